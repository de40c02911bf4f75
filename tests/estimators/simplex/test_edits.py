"""`partial_fit`, `relabel` and `describe` equal a fresh fit, also after a model has been through a file."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from maxsep_gpu import SimplexClassifier, load, save

from ...kernel_reference import Reference, assert_same, blobs
from ...libraries import need, without_jax
from ...problems import close

X, y, QUERIES, S = blobs()
NAMES = np.array(["ant", "bee", "cat", "dog"])


@without_jax
def test_edits_on_every_library(lib):
    model = SimplexClassifier().fit(lib.array(X[:30]), NAMES[y[:30]])
    assert model.partial_fit(lib.array(X[30:]), NAMES[y[30:]]) is model
    assert model.describe({"owl": lib.array(-S[0]), "cat": lib.array(S[2])}) is model
    assert model.relabel({"ant": "bee", "cat": "ant", "dog": None}) is model
    expected = SimplexClassifier({"owl": -S[0], "ant": S[2]}).fit(X[y < 3], NAMES[[1, 1, 0]][y[y < 3]])
    assert_same(model, expected, lib.array, lib.numpy)
    assert np.array_equal(model.suspects().rows, expected.suspects().rows)
    assert model.signatures is None


def test_a_stream_may_start_with_one_class(tmp_path):
    model, order = SimplexClassifier(), np.argsort(y, kind="stable")
    model.partial_fit(X[order[:1]], y[order[:1]]).partial_fit(X[order[1:3]], y[order[1:3]])
    with pytest.raises(NotFittedError, match="fewer than 2 classes"):
        model.predict(QUERIES)
    save(model, tmp_path / "model.npz")
    assert_same(load(tmp_path / "model.npz").partial_fit(X[order[3:]], y[order[3:]]), SimplexClassifier().fit(X, y))


def test_a_class_without_rows_is_never_predicted():
    expected = SimplexClassifier().fit(X[y != 1], y[y != 1]).predict_proba(QUERIES)
    announced = SimplexClassifier().partial_fit(X[y != 1], y[y != 1], classes=[3, 2, 1, 0])
    for model in (announced, SimplexClassifier().fit(X, y, y != 1)):
        close(model.predict_proba(QUERIES), np.insert(expected, 1, 0, axis=1))
        assert 1 not in model.predict(X)
        assert 1 not in model.suspects().labels
        with pytest.raises(ValueError, match="none of classes has a row"):
            model.predict_proba(QUERIES, classes=[1])


def test_rows_of_no_weight_keep_their_numbers_among_the_suspects():
    model = SimplexClassifier().fit(X, y, np.arange(60) >= 5)
    found, scores = model.suspects(), model.decision_function(X[:5])
    margins = found.margins[np.argsort(found.rows)]
    close(margins[:5], scores[range(5), y[:5]] - np.where(np.eye(4)[y[:5]], -np.inf, scores).max(1))
    close(np.sort(margins[5:]), SimplexClassifier().fit(X[5:], y[5:]).suspects().margins)


def test_merged_classes_keep_both_signatures_until_described_again():
    merged = np.array([0, 1, 2, 0])
    model = SimplexClassifier(S).fit(X, y).relabel({3: 0})
    close(
        model.decision_function(QUERIES),
        Reference(X, merged[y], None, list(zip(merged, S, strict=True))).scores(QUERIES),
    )
    assert_same(model.describe({0: S[0]}), SimplexClassifier(S[:3]).fit(X, merged[y]))


def test_rows_after_signatures_alone_decide_the_type():
    model = SimplexClassifier(S).fit(np.empty((0, 6)), []).partial_fit(np.float32(X), y)
    assert np.array_equal(
        model.predict_proba(QUERIES), SimplexClassifier(S).fit(np.float32(X), y).predict_proba(QUERIES)
    )


@without_jax
@pytest.mark.parametrize("landmarks", [100, 30])
def test_files_open_on_every_library(lib, landmarks, tmp_path):
    signatures = {"bee": S[1], "owl": -S[0]}
    model = (
        SimplexClassifier(signatures, landmarks=landmarks).fit(X, NAMES[y], np.arange(60) % 3).relabel({"owl": "emu"})
    )
    save(model, tmp_path / "first.npz")
    loaded = load(tmp_path / "first.npz", xp=lib.xp, device=lib.device)
    assert_same(loaded, model, lib.array, lib.numpy)
    save(loaded.relabel({"ant": "cat"}), tmp_path / "second.npz")
    loaded = load(tmp_path / "second.npz")
    assert_same(loaded, model.relabel({"ant": "cat"}))
    assert_same(clone(loaded).fit(X, NAMES[y]), clone(model).fit(X, NAMES[y]))


def test_a_file_keeps_float32_and_holds_the_rows_once(tmp_path):
    rows, labels, queries, signatures = (np.float32(part) for part in blobs(200, 300))
    model = SimplexClassifier(signatures).fit(rows, labels)
    save(model, tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").predict_proba(queries), model.predict_proba(queries))
    assert (tmp_path / "model.npz").stat().st_size < 1.3 * rows.nbytes


def test_columns_go_by_name():
    frame = need("pandas").DataFrame(X, columns=list("abcdef"))
    model = SimplexClassifier().fit(frame[:30], y[:30]).partial_fit(frame[30:][list("fedcba")], y[30:])
    close(model.familiarity(frame[list("bacdef")]), SimplexClassifier().fit(X, y).familiarity(X))
