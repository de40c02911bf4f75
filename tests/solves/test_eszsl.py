import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxsep_gpu import ESZSL, KernelESZSL, factor_weights, prototypes, solve_eszsl

from ..libraries import without_jax
from ..problems import close, eszsl, problem

ridges = st.sampled_from([0.01, 1.0, 30.0])
sizes = {"rows": st.integers(2, 30), "features": st.integers(1, 12), "attributes": st.integers(1, 8)}
problems = st.builds(problem, **sizes, seen=st.integers(2, 6), seed=st.integers(0, 2**32))


@pytest.mark.parametrize(("rows", "attributes"), [(60, 4), (60, 9), (7, 4), (7, 9)])  # primal and dual, on both sides
@pytest.mark.parametrize("ridge", [0.0, 0.3])
def test_equals_the_formula(lib, rows, attributes, ridge):
    X, y, S = problem(rows, attributes=attributes)
    V = solve_eszsl(lib.array(X), lib.array(y), lib.array(S), feature_ridge=ridge, attribute_ridge=2 * ridge)
    close(lib.numpy(V), eszsl(X, y, S, ridge, 2 * ridge))


@given(problems, ridges, ridges)
def test_the_objective_is_stationary(data, gamma, lam):
    X, y, S = data
    V, seen = solve_eszsl(X, y, S, feature_ridge=gamma, attribute_ridge=lam), S[np.unique(y)]
    residual = X @ V @ seen.T - (y[:, None] == np.unique(y))
    gradient = X.T @ residual @ seen + gamma * V @ seen.T @ seen + lam * X.T @ X @ V + gamma * lam * V
    assert np.abs(gradient).max() < 1e-8


@given(problems, ridges)
def test_primal_equals_dual(data, ridge):
    X, y, S = data
    dual = KernelESZSL(S, kernel="linear", feature_ridge=ridge).fit(X, y)
    close(dual.decision_function(X), ESZSL(S, feature_ridge=ridge).fit(X, y).decision_function(X), 1e-7)


@given(problems, st.integers(0, 2**32))
def test_the_order_of_rows_and_labels_is_immaterial(data, seed):
    (X, y, S), rng = data, np.random.default_rng(seed)
    rows, renamed = rng.permutation(y.size), rng.permutation(len(S))
    close(solve_eszsl(X[rows], renamed[y[rows]], S[np.argsort(renamed)]), solve_eszsl(X, y, S), 1e-8)


@pytest.mark.parametrize("rows", [60, 7])
def test_the_simplex_needs_no_matrix(lib, rows):
    X, y, _ = problem(rows)
    close(lib.numpy(solve_eszsl(lib.array(X), y, None, attribute_ridge=0.5)), eszsl(X, y, prototypes(5), 1, 0.5))
    announced = ESZSL(attribute_ridge=0).partial_fit(lib.array(X), y, classes=range(9))
    close(lib.numpy(announced.coef_), eszsl(X, y, prototypes(8), 1, 0))


@pytest.mark.parametrize(
    ("X", "dtype", "y", "S", "expected"),
    [
        (np.full((2, 2), 1e4), "float32", [0, 0], [[1]], np.full((2, 1), 1e4 / (4e8 + 1))),  # float32 loses the ridge
        (16 * np.eye(3), "uint8", [0, 1, 2], np.eye(3), np.eye(3) * 8 / 257),  # a uint8 Gram matrix wraps
        (np.eye(2, 3), "float64", [0, 1], np.eye(2), np.eye(3, 2) / 4),
    ],
)
@without_jax
def test_known_values(lib, X, dtype, y, S, expected):
    close(lib.numpy(solve_eszsl(lib.array(X, dtype), y, lib.array(S))), expected, 1e-7)


def test_factor_weights_with_more_attributes_than_classes(lib):
    weights = np.array([[1.0, -2, 3, 0.5], [4, 5, -6, 0]])
    V = lib.numpy(factor_weights(lib.array(weights), lib.array([[1, 0, 0], [1, 1, 1]])))
    close(np.array([[1, 0, 0], [1, 1, 1], [0, 0, 0]]) @ V.T, np.vstack([weights, np.zeros(4)]))


def test_factor_weights_is_least_squares():
    weights, _, S = problem(9)
    S[:, 3] = S[:, 0]
    close(factor_weights(weights, S), np.linalg.lstsq(S, weights)[0].T)
    with pytest.raises(ValueError, match=r"same classes in their rows, got shapes \(8, 9\) and \(9, 4\)"):
        factor_weights(weights.T, S)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signatures": np.ones((3, 5))}, r"label [345] has no signature.*\(classes, attributes\).*transpose"),
        ({"y": -np.ones(60, int)}, "label -1 has no signature"),
        ({"y": ["a"] * 60}, "label 'a' has no signature"),
        ({"y": [0] * 59 + ["a"]}, "all whole numbers or all text"),
        ({"y": [0.5] * 60}, "not continuous"),
        ({"y": [0, 1]}, "60 rows but y has 2"),
        ({"signatures": np.full((9, 4), np.nan)}, "row 0 of signatures holds a NaN"),
        ({"signatures": {0: [1, 2], 1: [1]}}, "all of one length"),
        ({"feature_ridge": -1}, "feature_ridge must be finite and at least 0"),
        ({"attribute_ridge": np.nan}, "attribute_ridge must be finite"),
        ({"X": np.full((60, 8), 1e200)}, "X is too large"),
        ({"X": np.broadcast_to(1.0, (10**7, 10**7)), "y": np.broadcast_to(0, 10**7)}, "GB of memory"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        solve_eszsl(**dict(zip(("X", "y", "signatures"), problem(), strict=True)) | change)
