"""Which arguments the scoring functions take, and what they say about the others."""

import numpy as np
import pytest

import maxsep_gpu as ms

from ..libraries import Library, need

X = np.ones((2, 2))


def test_integers_and_booleans_become_the_default_float(lib):
    for values in ([[1, 0]], [[True, False]]):
        z = ms.project(lib.array(values), radius=0.1)
        assert z.dtype == lib.xp.asarray(1.0).dtype
        np.testing.assert_allclose(lib.numpy(z), [[0.1, -0.05, -0.05]], rtol=1e-6)


def test_lists_follow_x(lib):
    assert lib.numpy(ms.predict(lib.array([1.0, 0]), [[1, 0], [0, 1]], bias=[0, 2])) == 1
    assert isinstance(ms.project([1, 0]), np.ndarray)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ms.project(X, radius=0), ValueError, "radius must be positive and finite, got 0"),
        (lambda: ms.backproject(X, radius=np.nan), ValueError, "radius must be positive"),
        (lambda: ms.project(X, radius="2"), TypeError, "radius must be a plain number"),
        (lambda: ms.project(X, normalize="l2"), TypeError, "normalize must be True or False"),
        (lambda: ms.project(3.0), ValueError, r"x needs a last axis .* shape \(\)"),
        (lambda: ms.project(np.ones((2, 0))), ValueError, "length 1 or more"),
        (lambda: ms.backproject(np.ones(1)), ValueError, "w needs a last axis of length 2"),
        (lambda: ms.project([[1, 2], [3]]), ValueError, "x must be rectangular"),
        (lambda: ms.project(X + 1j), TypeError, "x must hold real numbers .* complex128"),
        (lambda: ms.project(["a", "b"]), TypeError, "x must hold real numbers"),
        (lambda: ms.project(np.ma.masked_array(X)), TypeError, "masked array"),
        (lambda: ms.project(need("scipy.sparse").eye(2)), TypeError, "sparse"),
        (lambda: ms.project(X, np.ones((2, 3))), ValueError, r"prototypes must have shape \(classes, 2\)"),
        (lambda: ms.project(X, bias=[0, 0]), ValueError, r"bias must have .* \(3,\), got shape \(2,\)"),
        (lambda: ms.project(np.ones((10**7, 1)), np.ones((10**7, 1))), MemoryError, "GB.*topk"),
        (lambda: ms.project(np.broadcast_to(1.0, (10**7, 10**7))), ValueError, "800,000.1 GB.*topk"),
        (lambda: ms.topk(X, 5), ValueError, "at most the number of classes, 3, got 5"),
        (lambda: ms.topk(X, 0), ValueError, "n must be at least 1"),
        (lambda: ms.topk(X, X), TypeError, "n must be an integer"),
        (lambda: ms.predict(X, bias=[0, np.nan, 0]), ValueError, "bias holds nan"),
        (lambda: ms.topk(X, 1, bias=[0, np.inf, 0]), ValueError, "bias holds inf"),
        (lambda: ms.predict(X, bias=[-np.inf] * 3), ValueError, "at least one class active"),
        (lambda: ms.predict(X, [[1, np.nan]]), ValueError, "prototypes hold a NaN"),
        (lambda: ms.predict([[[1, 1], [1, 1]], [[np.nan, 1], [1, 1]]]), ValueError, r"row \(1, 0\) of x"),
        (lambda: ms.predict(np.full(1000, 3e38, "f4")), ValueError, "row 0 of x is too large"),
        (lambda: ms.predict(1e200 * X, normalize=True), ValueError, "row 0 of x is too large"),
        (lambda: ms.project(X, need("torch").ones(2, 2)), TypeError, "x is a numpy array but prototypes is a torch"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_mixed_devices_are_named():
    lib = Library.load("strict")
    with pytest.raises(ValueError, match=r"device1.*CPU_DEVICE"):
        ms.project(lib.array(X), bias=lib.xp.zeros(3))
