import numpy as np
import pytest
from scipy.spatial.distance import cdist

from maxsep_gpu import NearestMean

from ..libraries import without_jax
from ..problems import close, problem


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_nearest_mean(lib, metric):
    X, y, _ = problem()
    means = np.array([X[y == label].mean(0) for label in range(6)])
    expected = 1 - cdist(X, means, metric) if metric == "cosine" else -cdist(X, means, "sqeuclidean")
    model = NearestMean(metric).partial_fit(lib.array(X[y < 3]), y[y < 3], classes=range(6))
    assert lib.numpy(model.predict(lib.array(X))).max() == 2  # a class without rows never wins
    model.merge(NearestMean(metric).fit(lib.array(X[y >= 3]), y[y >= 3]))
    close(lib.numpy(model.means_), means)
    close(lib.numpy(model.decision_function(lib.array(X))), expected)
    close(lib.numpy(model.topk(lib.array(X), 1).scores)[:, 0], expected.max(1))


def test_euclidean_means_far_from_the_origin():
    X, y, _ = problem()
    far = (X + 1e5).astype(np.float32)
    assert np.array_equal(*(NearestMean("euclidean").fit(rows, y).predict(rows) for rows in (X, far)))


@without_jax
@pytest.mark.parametrize(("dtype", "offset"), [("float32", 5e6), ("float64", 5e13)])
def test_close_means_among_distant_ones(lib, dtype, offset):
    rng = np.random.default_rng(0)
    means = np.array([[offset, 0], [offset + 850, 0], [-offset, 0], [0, -3 * offset]], dtype)
    X = np.vstack([means[:1] + rng.uniform(0, 850, (200, 2)), means]).astype(dtype)
    expected = -cdist(X, means, "sqeuclidean")
    model = NearestMean("euclidean").fit(lib.array(means), range(4))
    np.testing.assert_allclose(lib.numpy(model.decision_function(lib.array(X))), expected, rtol=1e-6)
    np.testing.assert_allclose(lib.numpy(model.topk(lib.array(X), 2).scores), -np.sort(-expected)[:, :2], rtol=1e-6)
    assert np.array_equal(lib.numpy(model.predict(lib.array(X))), expected.argmax(1))


def test_relabel_equals_a_fit_to_the_edited_rows(lib):
    X, y, _ = problem()
    weights, kept, edited = np.linspace(1, 2, 60), y != 5, np.array([1, 0, 2, 2, 9, -1])[y]
    model = NearestMean().fit(lib.array(X), y, weights)
    assert model.relabel({0: 1, 1: 0, 3: 2, 4: 9, 5: None}) is model
    fresh = NearestMean().fit(X[kept], edited[kept], weights[kept])
    assert model.classes_.tolist() == model.seen_classes_.tolist() == [0, 1, 2, 9]
    close(lib.numpy(model.means_), fresh.means_)
    close(lib.numpy(model.partial_fit(lib.array(X), y).means_), fresh.partial_fit(X, y).means_)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({7: 0}, "label 7 is in mapping but is not a class"),
        ({"0": 1}, "label '0' is in mapping"),
        ({0: "ant"}, "all whole numbers or all text"),
        (dict.fromkeys(range(6)), "drops every class"),
    ],
)
def test_a_bad_relabel_changes_nothing(mapping, message):
    X, y, _ = problem()
    model = NearestMean().fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.relabel(mapping)
    close(model.decision_function(X), NearestMean().fit(X, y).decision_function(X))
