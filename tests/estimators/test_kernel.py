import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import cross_val_score

from maxsep_gpu import ESZSL, KernelESZSL

from ..problems import close, problem


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed"])
def test_kernels(lib, kernel):
    X, y, S = problem()
    K = pairwise_kernels(X, X[:40], "rbf" if kernel == "precomputed" else kernel)
    X, y = K if kernel == "precomputed" else X, y[:40]
    expected = K @ np.linalg.solve(K[:40] + 2 * np.eye(40), S[y]) @ np.linalg.inv(S[:6].T @ S[:6] + np.eye(4)) @ S.T
    model = KernelESZSL(lib.array(S), kernel=kernel, feature_ridge=2).fit(lib.array(X[:40]), y)
    close(lib.numpy(model.decision_function(lib.array(X))), expected)
    assert np.array_equal(
        lib.numpy(model.topk(lib.array(X), 1, classes=[6, 7]).labels), 6 + expected[:, 6:8].argmax(1)[:, None]
    )


def test_cross_validation_slices_a_precomputed_kernel():
    X, y, S = problem()
    scores = cross_val_score(KernelESZSL(S, kernel="precomputed"), X @ X.T, y)
    assert np.array_equal(scores, cross_val_score(ESZSL(S), X, y))
