"""What every estimator promises about its input: columns, labels, and a failure that changes nothing."""

import numpy as np
import pyarrow
import pytest

from maxsep_gpu import load, save
from maxsep_gpu._core.arrays import to_numpy

from ..libraries import need, without_jax
from ..problems import close
from .every import X, Y, every_kind, make, merging, streaming

COLUMNS = list("abcdefgh")
WORDS = np.array(["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis"])


@pytest.fixture
def frame():
    return need("pandas").DataFrame(X, columns=COLUMNS)


@every_kind
def test_columns_are_taken_by_name(kind, frame, tmp_path):
    model = make(kind).fit(frame, Y)
    if model.savable:
        save(model, tmp_path / "model.npz")
        model = load(tmp_path / "model.npz")
    expected, shuffled = make(kind).fit(X, Y).decision_function(X), frame[COLUMNS[::-1]].assign(note="text")
    assert model.feature_names_in_.tolist() == COLUMNS
    for rows in (X, frame, shuffled, pyarrow.table(shuffled), need("pandas").DataFrame(X)):
        close(model.decision_function(rows), expected)
    with pytest.warns(UserWarning, match="shares no column name.*by position"):
        close(model.decision_function(frame.add_prefix("x")), expected)
    with pytest.raises(ValueError, match="lacks 1 of the model's 8 columns: 'c'"):
        model.predict(frame.rename(columns={"c": "C"}))
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


@streaming
def test_a_later_batch_is_taken_by_name(kind, frame):
    model = make(kind).fit(frame, Y).partial_fit(frame[COLUMNS[::-1]][:20], Y[:20])
    close(model.decision_function(X), make(kind).fit(X, Y).partial_fit(X[:20], Y[:20]).decision_function(X))
    assert model.feature_names_in_.tolist() == COLUMNS


@merging
def test_merging_keeps_the_names_and_refuses_another_order(kind, frame):
    first, second = make(kind).fit(frame, Y), make(kind).fit(frame[COLUMNS[::-1]], Y)
    for start in (make(kind), make(kind).fit(X, Y)):
        with pytest.raises(ValueError, match="in another order"):
            start.merge(first).merge(second)


@every_kind
def test_a_failed_fit_changes_nothing(kind, frame):
    model = make(kind).fit(frame, Y)
    before = model.decision_function(frame)
    with pytest.raises(TypeError, match="mix text with other types"):
        model.fit(frame.iloc[:, :5].set_axis(["a", 1, 2, 3, 4], axis=1), Y[::-1])
    with pytest.raises(ValueError, match="row 3 of X"):
        model.fit(np.where(np.arange(60)[:, None] == 3, np.nan, X[:, :5]), Y)
    assert np.array_equal(model.decision_function(frame), before)
    assert model.feature_names_in_.tolist() == COLUMNS


@every_kind
def test_columns_of_vectors(kind, frame):
    pd, expected = need("pandas"), make(kind).fit(X, Y).decision_function(X)
    series, named = pd.Series(X.tolist()), make(kind).fit(frame, Y)
    for rows in (series, series.to_frame("embedding"), list(need("torch").tensor(X)), frame.astype("Float64")):
        close(make(kind).fit(rows, Y).decision_function(rows), expected)
        close(named.decision_function(rows), expected)
    holed = frame.astype("Float64")
    holed.iloc[7, 2] = pd.NA
    for call in (named.predict, lambda rows: named.fit(rows, Y)):
        with pytest.raises(ValueError, match="row 7 of X"):
            call(holed)


@every_kind
def test_score_refuses_labels_of_another_type(kind):
    with pytest.raises(ValueError, match="no label could match"):
        make(kind).fit(X, Y).score(X, Y.astype(str))


@every_kind
@pytest.mark.parametrize("first", [2**59, 2**63 - 3])
def test_large_ids_stay_exact(kind, first):
    ids = np.uint64(first) + np.arange(9, dtype=np.uint64)
    model, small = make(kind, ids).fit(X, ids[Y].tolist()), make(kind).fit(X, Y)
    assert model.predict(X).tolist() == ids[small.predict(X)].tolist()
    assert model.score(X, ids[Y]) == small.score(X, Y)
    chosen = model.predict(X, classes=ids[[2, 1]].astype(np.int64))
    assert chosen.tolist() == ids[small.predict(X, classes=[2, 1])].tolist()


@streaming
@pytest.mark.parametrize("rows", [60, 3])
def test_large_ids_of_two_types_in_one_stream(kind, rows):
    ids, (x, y) = 2**59 + np.arange(9), (X, Y) if kind == "ESZSLCV" else (X[:rows], Y[:rows])
    model = make(kind, ids).fit(x, ids[y].astype(np.uint64)).partial_fit(X[-3:], ids[Y[-3:]])
    small = make(kind).fit(x, y).partial_fit(X[-3:], Y[-3:])
    assert model.classes_.tolist() == ids[small.classes_].tolist()
    close(model.decision_function(X), small.decision_function(X))


@without_jax
@pytest.mark.parametrize("ids", [np.uint64(2**63) + np.arange(6, dtype=np.uint64), np.arange(6, dtype=">i4")])
def test_labels_that_a_device_cannot_hold_as_they_are(lib, ids):
    predicted = make("ESZSL").fit(lib.array(X), ids[Y]).predict(lib.array(X))
    assert to_numpy(predicted).tolist() == ids[make("ESZSL").fit(X, Y).predict(X)].tolist()


@every_kind
def test_one_class_spelt_twice_warns(kind):
    words = np.array(["Cafe", "cafe", *WORDS[2:]])
    with pytest.warns(UserWarning, match="'Cafe' and 'cafe'"):
        assert {"Cafe", "cafe"} < set(make(kind, words).fit(X, words[Y]).classes_)


@merging
def test_a_stream_warns_of_a_second_spelling_once(kind):
    model = make(kind).partial_fit(X, WORDS[Y])
    with pytest.warns(UserWarning, match="'Ant' and 'ant'"):
        model.partial_fit(X[:1], ["Ant"])
    assert model.partial_fit(X[:2], ["Ant", "yak"]).classes_.size == 8


@every_kind
def test_every_array_stays_on_the_gpu_of_the_data(kind, two_gpus, tmp_path):
    with two_gpus.cuda.Device(1):
        rows, holed = two_gpus.asarray(X), two_gpus.asarray(np.where(np.arange(60)[:, None] == 3, np.nan, X))
    settings = {"ESZSL": {"seen_penalty": 0.5}, "KernelESZSL": {"seen_penalty": 0.5}}
    settings |= {"NearestMean": {"metric": "euclidean"}, "ESZSLCV": {"objective": "gzsl"}}
    model, host = (make(kind).set_params(**settings.get(kind, {})).fit(data, Y) for data in (rows, X))
    for each, data, few in ((model, rows, rows[:5]), (host, X, X[:5])):
        if hasattr(each, "partial_fit"):
            each.partial_fit(few, Y[:5], classes=range(7))
        if kind in ("ESZSL", "NearestMean"):
            each.relabel({0: 1}).merge(make(kind).fit(data, Y))
    if model.savable:
        save(model, tmp_path / "model.npz")
        model = load(tmp_path / "model.npz", xp=two_gpus, device=rows.device)
    calls = [lambda m, x: m.decision_function(x, classes=[4, 2]), lambda m, x: m.topk(x, 2).labels]
    calls += [lambda m, x: m.predict(x)] + [lambda m, x: m.transform(x)] * hasattr(model, "transform")
    for call in calls:
        result = call(model, rows)
        assert result.device.id == 1
        close(result.get(), call(host, X), 1e-7)
    assert model.score(rows, Y) == host.score(X, Y)
    for call in (model.predict, model.decision_function, lambda x: model.fit(x, Y)):
        with pytest.raises(ValueError, match="row 3 of X"):
            call(holed)
    assert two_gpus.cuda.Device().id == 0
