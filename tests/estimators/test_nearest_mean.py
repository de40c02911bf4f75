import numpy as np
import pytest
from scipy.spatial.distance import cdist

from maxsep_gpu import NearestMean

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
