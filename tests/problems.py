"""The textbook formulas, with one-hot matrices and pseudo-inverses, and small problems to try them on."""

import numpy as np


def eszsl(X, y, S, feature_ridge=1.0, attribute_ridge=1.0, weights=None, prior=False):
    X, S, seen = np.asarray(X, float), np.asarray(S, float), np.unique(y)
    Y, S = (y[:, None] == seen).astype(float), S[seen]
    weighted = X.T if weights is None else X.T * weights
    left = np.linalg.pinv(weighted @ X + feature_ridge * np.eye(X.shape[1]), rcond=1e-12)
    right = np.linalg.pinv(S.T @ S + attribute_ridge * np.eye(S.shape[1]), rcond=1e-12)
    if prior:
        return np.eye(X.shape[1]) + left @ weighted @ (Y - X @ S.T) @ S @ right
    return left @ weighted @ Y @ S @ right


def problem(rows=60, features=8, attributes=4, seen=6, unseen=3, noise=0.5, seed=0):
    """Rows that are a noisy linear image of their class's signature. The last classes have no rows."""
    rng = np.random.default_rng(seed)
    S, mixing = rng.normal(size=(seen + unseen, attributes)), rng.normal(size=(attributes, features))
    y = rng.permutation(np.arange(rows) % seen)
    return S[y] @ mixing + noise * rng.normal(size=(rows, features)), y, S


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
