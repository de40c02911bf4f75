import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import cross_val_score

from maxsep_gpu import ESZSL, KernelESZSL, load, save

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


def test_gamma_auto_does_not_depend_on_the_units():
    X, y, S = problem()
    model = KernelESZSL(S, gamma="auto").fit(X * 1e-6 + 1, y)
    assert model.gamma_ == pytest.approx(1e12 / X.var(0).sum())
    close(model.transform(X * 1e-6 + 1), KernelESZSL(S, gamma=1 / X.var(0).sum()).fit(X, y).transform(X), 1e-7)
    assert KernelESZSL(S).fit(X, y).gamma_ == 1 / 8
    with pytest.raises(ValueError, match="all alike"):
        model.fit(np.full((60, 8), 0.1, np.float32), y)


@pytest.mark.parametrize(("ridge", "dtype"), [(1.0, "float32"), (1e-5, "float64")])
def test_many_float32_rows_stay_float32_if_the_ridge_allows(ridge, dtype, monkeypatch, tmp_path):
    monkeypatch.setattr("maxsep_gpu._estimators.kernel.FEWEST_NARROW_ROWS", 50)
    X, y, S = problem()
    X = np.float32(X)
    model = KernelESZSL(S, feature_ridge=ridge).fit(X, y)
    assert (model.export_state().arrays["rows"].dtype, model.dual_coef_.dtype) == (dtype, "float64")
    close(model.transform(X), KernelESZSL(S, feature_ridge=ridge).fit(np.float64(X), y).transform(X), 1e-4)
    save(model, tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").transform(X), model.transform(X))


def test_an_indefinite_kernel_takes_the_general_solve():
    X, y, S = problem()
    K = pairwise_kernels(X, metric="poly", coef0=-2)
    expected = KernelESZSL(S, kernel="precomputed").fit(K, y).dual_coef_
    close(KernelESZSL(S, kernel="poly", coef0=-2).fit(X, y).dual_coef_, expected, 1e-7)
