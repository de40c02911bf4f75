import numpy as np
import pytest
from hypothesis import strategies as st

from maxsep_gpu import solve_eszsl

from ..problems import close, eszsl, problem

sizes = {"rows": st.integers(2, 30), "features": st.integers(1, 12), "attributes": st.integers(1, 8)}


@pytest.mark.parametrize("ridge", [0.0, 1e-30])
def test_a_singular_system_gets_the_minimum_norm_answer(lib, ridge):
    X, y, S = problem()
    X, S = np.column_stack([X, X[:, 0], X[:, 1] - X[:, 2], 0 * y]), np.column_stack([S, S[:, 0]])
    V = solve_eszsl(lib.array(X), y, lib.array(S), feature_ridge=ridge, attribute_ridge=ridge)
    close(lib.numpy(V), np.linalg.pinv(X) @ np.eye(6)[y] @ np.linalg.pinv(S[:6]).T)


def test_features_of_very_different_sizes_are_not_dropped():
    X, y, S = problem()
    units = np.logspace(-6, 9, 8)
    close(solve_eszsl(X * units, y, S, feature_ridge=0) * units[:, None], eszsl(X, y, S, 0))
