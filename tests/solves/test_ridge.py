import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from maxsep_gpu import ESZSL, ESZSLCV, solve_eszsl

from ..libraries import without_jax
from ..problems import close, eszsl, problem

sizes = {"rows": st.integers(2, 30), "features": st.integers(1, 12), "attributes": st.integers(1, 8)}


@without_jax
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


DIGITS, DIGIT_LABELS = load_digits(return_X_y=True)
SECONDS = 1.7e9 + np.arange(DIGIT_LABELS.size)


def by_svd(X, y, ridge):
    """One-vs-all ridge scores, without forming X'X."""
    left, values, _ = np.linalg.svd(X, full_matrices=False)
    left, values = left[:, values > 1e-14 * values[0]], values[values > 1e-14 * values[0]]
    return left * (values**2 / (values**2 + ridge)) @ (left.T @ np.eye(10)[y])


@without_jax
@pytest.mark.parametrize(("copies", "ridge", "rows"), [(2, 1, None), (2, 0, None), (1, 0, None), (2, 1, 50)])
def test_timestamps_among_pixels(lib, copies, ridge, rows):
    X, y = np.column_stack([DIGITS, *[SECONDS] * copies])[:rows], DIGIT_LABELS[:rows]
    scores = lib.numpy(ESZSL(feature_ridge=ridge).fit(lib.array(X), y).decision_function(lib.array(X)))
    expected = by_svd(X, y, ridge)
    assert np.array_equal(scores.argmax(1), expected.argmax(1))
    assert np.mean(scores.argmax(1) == y) == pytest.approx(1 if rows else 0.947, abs=5e-4)


@pytest.mark.filterwarnings("ignore:the best .* ridge")
def test_the_search_is_not_blinded_by_a_timestamp():
    X, y, S = problem(240, seen=12)
    plain = ESZSLCV(S, attribute_ridges=[1]).fit(X, y)
    timed = ESZSLCV(S, attribute_ridges=[1]).fit(np.column_stack([X, SECONDS[:240], SECONDS[:240]]), y)
    assert timed.cv_scores_.max() == pytest.approx(plain.cv_scores_.max(), abs=0.05)


def test_attributes_of_very_different_sizes():
    X, y, S = problem(attributes=9)
    S[:, 0] = 1.7e9
    close(solve_eszsl(X, y, S, attribute_ridge=0), eszsl(X, y, np.eye(6), 1, 0) @ np.linalg.pinv(S[:6]).T, 1e-5)


@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize("X", [DIGITS + 1e7, DIGITS + 1e8, np.column_stack([DIGITS, 1e9 * SECONDS])[:50]])
def test_a_warning_where_the_gram_matrix_cannot_hold_the_answer(X, ridge):
    with pytest.warns(UserWarning, match="cannot hold the answer.*centre and scale"):
        ESZSL(feature_ridge=ridge).fit(X, DIGIT_LABELS[: len(X)])


def test_no_warning_for_columns_that_are_dependent_but_for_their_rounding():
    X, y, _ = problem(600)
    X = X.astype(np.float32)
    assert ESZSL(feature_ridge=0).fit(wider := np.column_stack([X, X[:, 0] + X[:, 1]]), y).score(wider, y) > 0.8
