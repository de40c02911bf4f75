"""Data and tools that would silently give a poor `SimplexClassifier`."""

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from maxsep_gpu import SimplexClassifier

from ...kernel_reference import blobs
from ...libraries import need

X, y, QUERIES, S = blobs(300, 40, 10)
NAMES = np.array(list("abcdefghij"))


@pytest.mark.parametrize("landmarks", [1000, 50])
def test_one_wild_cell_is_named_by_its_row(landmarks):
    rows = X.copy()
    rows[123, 7] = 9999
    with pytest.warns(UserWarning, match="row 123 of X alone holds 100% of the variance.*remove that row"):
        SimplexClassifier(landmarks=landmarks).fit(rows, y)


@pytest.mark.parametrize("column", [1.7e9 + 60.0 * np.arange(300), np.arange(300) % 90], ids=["times", "counts"])
def test_a_column_of_another_scale_is_named(column):
    with pytest.warns(UserWarning, match="column 40 of X holds .* StandardScaler"):
        SimplexClassifier().fit(np.c_[X, column], y)


def test_similar_descriptions_are_told_apart():
    rng = np.random.default_rng(0)
    common, first, second = np.linalg.qr(rng.normal(size=(100, 3)))[0].T
    signatures, labels = common + 0.1 * np.array([first, second]), np.arange(40) % 2
    rows = 0.6 * common + 0.4 * np.array([first, second])[labels] + rng.normal(0, 0.07, (40, 100))
    model = SimplexClassifier(np.float32(signatures)).fit(np.empty((0, 100), np.float32), [])
    assert np.array_equal(model.predict(np.float32(rows)), labels)
    assert np.array_equal(model.predict_proba(np.float32(rows)).argmax(1), labels)


def test_signatures_in_another_space_get_a_warning():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 40)))[0]
    with pytest.warns(UserWarning, match="no nearer to the rows of their own classes than chance"):
        SimplexClassifier(S).fit(X @ rotation, y)


@pytest.mark.parametrize(
    "run",
    [
        lambda model, labels: BaggingClassifier(model, n_estimators=2).fit(X, labels),
        lambda model, labels: OneVsRestClassifier(model).fit(X, labels),
        lambda model, labels: cross_val_predict(model, X, labels, cv=2, method="predict_proba"),
    ],
    ids=["bagging", "one against the rest", "cross_val_predict"],
)
@pytest.mark.parametrize(
    ("signatures", "labels"), [(dict(zip(NAMES, S, strict=True)), NAMES[y]), (np.r_[S, -S], y)], ids=["text", "unseen"]
)
def test_tools_that_renumber_the_labels_are_named(run, signatures, labels):
    with pytest.raises(ValueError, match=r"renumbers the labels from 0.*as an array"):
        run(SimplexClassifier(signatures), labels)


def test_the_way_that_this_error_names_works():
    assert BaggingClassifier(SimplexClassifier(S), n_estimators=2).fit(X, NAMES[y]).score(X, NAMES[y]) > 0.9
    odds = cross_val_predict(SimplexClassifier(S), X, NAMES[y], cv=2, method="predict_proba")
    assert np.mean(odds.argmax(1) == y) > 0.9


@pytest.mark.parametrize("labels", [["j", "c"], [9, 2], [1, 0], [1, 2], [0, 1]], ids=str)
def test_a_series_of_signatures_is_read_by_its_index(labels):
    series = need("pandas").Series([S[3], S[5]], index=labels)
    truth, mapping = NAMES[y] if isinstance(labels[0], str) else y, dict(zip(labels, S[[3, 5]], strict=True))
    expected = SimplexClassifier(mapping).fit(X, truth).decision_function(QUERIES)
    assert np.array_equal(SimplexClassifier().fit(X, truth).describe(series).decision_function(QUERIES), expected)


def test_a_series_may_describe_the_first_classes_only():
    model = SimplexClassifier(need("pandas").Series(list(S[:2]))).fit(X, y)
    assert np.array_equal(model.predict_proba(X), SimplexClassifier({0: S[0], 1: S[1]}).fit(X, y).predict_proba(X))


def test_a_series_renames_classes():
    model = SimplexClassifier().fit(X, NAMES[y]).relabel(need("pandas").Series({"b": "z", "a": "c"}))
    assert "".join(model.classes_) == "cdefghijz"


def test_labels_that_look_like_ids():
    rows = np.random.default_rng(0).normal(size=(1_100, 4))
    with pytest.warns(UserWarning, match="look like ids"):
        SimplexClassifier(landmarks=50).fit(rows, np.arange(1_100))
    with pytest.raises(ValueError, match="30,000 different labels in 30,000 rows, so they look like ids"):
        SimplexClassifier(landmarks=1024).fit(np.broadcast_to(0.0, (30_000, 4)), np.arange(30_000))
