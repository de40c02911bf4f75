"""Slow, obvious versions of everything, in float64 or wider, sharing no code with the package."""

import numpy as np
from scipy import linalg, special

# Relative to a row's largest absolute logit: the documented accuracy, and one rounding of a result.
ACCURACY = {"float16": 5e-6, "bfloat16": 5e-6, "float32": 5e-6, "float64": 1e-12}
ROUNDING = {"float16": 2.0**-11, "bfloat16": 2.0**-8, "float32": 0.0, "float64": 0.0}


def recursive(k):
    """Kasarla et al.'s definition, one prototype a row."""
    matrix = np.array([[1.0, -1.0]])
    for n in range(2, k + 1):
        matrix = np.block(
            [[np.ones((1, 1)), np.full((1, n), -1 / n)], [np.zeros((n - 1, 1)), np.sqrt(1 - n**-2) * matrix]]
        )
    return matrix.T


def helmert(k):
    return -np.sqrt((k + 1) / k) * linalg.helmert(k + 1)[::-1, ::-1].T


def logits(x, prototypes=None, *, radius=1.0, normalize=False, bias=None):
    """By the dense product."""
    x = np.asarray(x, np.float64)
    matrix = helmert(x.shape[-1]) if prototypes is None else np.asarray(prototypes, np.float64)
    if normalize:
        x, matrix = unit(x), unit(matrix)
    return radius * x @ matrix.T + (0 if bias is None else np.asarray(bias, np.float64))


def unit(x):
    norms = np.linalg.norm(x, axis=-1, keepdims=True)
    return x / np.where(norms == 0, 1, norms)


def coefficients(k):
    m = np.arange(k, 0, -1.0)
    a = np.sqrt((k + 1) / k * m / (m + 1))
    return a, a / m


def running_sum(terms):
    """From 0 on. Terms are split into a part on a coarse grid, whose sums are exact, and a tiny rest."""
    grid = 2.0 ** (np.ceil(np.log2(np.abs(terms).sum() + 1e-300)) - 50)
    coarse = np.round(terms / grid) * grid
    return np.append(0, np.cumsum(coarse) + np.cumsum(terms - coarse))


def long_logits(row):
    """One row too long for a matrix."""
    a, b = coefficients(len(row))
    return np.append(a * row, 0) - running_sum(b * row)


def long_backproject(row):
    a, b = coefficients(len(row) - 1)
    return a * row[:-1] - b * running_sum(row[::-1].astype(np.float64))[-2:0:-1]


def targets(classes, labels, weight, smoothing, ignore_index=-100):
    """Each row's weighted target distribution."""
    mass = (1 - smoothing) * (labels[:, None] == np.arange(classes)) + smoothing / classes
    return mass * (1 if weight is None else weight) * (labels != ignore_index)[:, None]


def losses(z, labels, weight=None, smoothing=0.0):
    mass = targets(z.shape[1], labels, weight, smoothing)
    return -(mass * np.where(mass == 0, 0, special.log_softmax(z, axis=1))).sum(axis=1)


def gradients(x, w, radius, normalize):
    """From the logits' gradient w to those of x and the bias."""
    dx = radius * w @ helmert(x.shape[1])
    if normalize:
        norms = np.linalg.norm(x, axis=1, keepdims=True)
        dx = (dx - unit(x) * (dx * unit(x)).sum(axis=1, keepdims=True)) / np.where(norms == 0, np.inf, norms)
    return dx, w.sum(axis=0)


def magnitude(*arrays):
    """Each row's largest finite absolute value, (..., 1)."""
    return np.max([np.abs(np.where(np.isfinite(a), a, 0)).max(axis=-1, keepdims=True) for a in arrays], axis=0)


def assert_close(actual, expected, dtype, scale=None, stored=False):
    """`stored` allows for the rounding of a result that comes in a half type."""
    actual = np.asarray(actual, np.float64)
    assert actual.shape == expected.shape
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    actual, expected = np.where(finite, actual, 0), np.where(finite, expected, 0)
    allowed = ACCURACY[dtype] * (magnitude(expected) if scale is None else scale)
    if stored and ROUNDING[dtype]:
        allowed = allowed + ROUNDING[dtype] * np.abs(expected) + 2.0**-25  # float16's subnormals
    error = np.abs(actual - expected)
    assert (error <= allowed).all(), f"off by {np.max(error)}, where {np.max(allowed)} at most is allowed"


def assert_best(values, indices, z, dtype, scale=None):
    """By score, since logits that tie mathematically may round either way."""
    scale = magnitude(z) if scale is None else scale
    assert ((indices >= 0) & (indices < z.shape[-1])).all()
    assert (np.diff(np.sort(indices, axis=-1), axis=-1) > 0).all()
    best = -np.sort(-z, axis=-1)[..., : indices.shape[-1]]
    assert_close(np.take_along_axis(z, indices, axis=-1), best, dtype, 2 * scale)
    if values is not None:
        assert_close(values, best, dtype, scale)
        ahead, behind = values[..., :-1], values[..., 1:]
        assert ((ahead > behind) | ((ahead == behind) & (np.diff(indices, axis=-1) > 0))).all()
