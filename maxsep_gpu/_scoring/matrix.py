"""The simplex as a dense matrix, for export and inspection. Scoring never needs it."""

from typing import Any

import array_api_compat as compat
import numpy as np

from .._backends import portable
from .._backends.interface import ScoreOptions
from .._core.arrays import (
    FLOAT_BYTES,
    Array,
    DType,
    Namespace,
    cast,
    dtype_name,
    example_array,
    is_traced,
    namespace,
    require_same_device,
    to_numpy,
    widest_float,
)
from .._core.checks import integer, integer_array, require_memory
from .context import call_context

BAND = 256  # rows filled at once; only a band's square on the diagonal needs a mask
REMEDY = "project, predict and topk score without the matrix, and classes= builds chosen rows"


def prototypes(
    k: int,
    *,
    xp: Namespace | None = None,
    dtype: DType | None = None,
    device: Any = None,
    classes: Array | None = None,
    dim: int | None = None,
    seed: int = 0,
) -> Array:
    """k + 1 unit vectors at pairwise cosine -1/k, one a row: shape (k + 1, k).

    Args:
        k: the dimension, one less than the number of classes.
        xp: the array library, such as `numpy` (the default), `cupy`, `torch` or `jax.numpy`.
        dtype: a float type of that library; its default one if None.
        device: where the array is built, such as "cuda:1" for CuPy or torch.
        classes: integers from 0 to k, to build only those rows.
        dim: rotate the simplex into `dim >= k` dimensions.
        seed: picks that rotation, which is the same on every backend.

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.prototypes(2).round(3).tolist()
        [[1.0, 0.0], [-0.5, 0.866], [-0.5, -0.866]]
        >>> ms.prototypes(1_000_000, classes=[0, 7]).shape
        (2, 1000000)
    """
    k, seed = integer(k, "k", least=1), integer(seed, "seed", least=0)
    width = k if dim is None else integer(dim, "dim", least=k)
    like = example_array(np if xp is None else xp, dtype, device)
    xp, where = namespace(like), compat.device(like)
    with call_context(like):
        rows = None if classes is None else _class_numbers(classes, k, like)
        shape = (k + 1, width) if rows is None else (*rows.shape, width)
        require_memory(shape, FLOAT_BYTES[dtype_name(like.dtype)], like, REMEDY)
        if dim is not None:
            rotated = xp.asarray(_rotated(k, width, seed), dtype=like.dtype, device=where)
            return rotated if rows is None else xp.reshape(xp.take(rotated, xp.reshape(rows, (-1,)), axis=0), shape)
        a, b = (cast(c, like.dtype) for c in portable.coefficients(k, xp, widest_float(xp, where), where))
        if rows is None and compat.is_writeable_array(like):
            return _in_bands(a, b)
        return _entries(xp.arange(k + 1, device=where) if rows is None else rows, a, b)


def create_prototypes(nr_prototypes: int) -> np.ndarray:
    """The matrix of Kasarla et al.'s function of this name: NumPy float32, (nr_prototypes, nr_prototypes - 1).

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.create_prototypes(100).shape
        (100, 99)
    """
    return prototypes(integer(nr_prototypes, "nr_prototypes", least=2) - 1, dtype=np.float32)


def _class_numbers(classes: Any, k: int, like: Array) -> Array:
    classes = integer_array(require_same_device(classes, "classes", like, "the result"), "classes")
    if not is_traced(classes):
        host = to_numpy(classes)
        if (stray := host[(host < 0) | (host > k)]).size:
            raise ValueError(f"classes must be between 0 and k = {k}, got {stray[0]}")
    return classes


def _entries(rows: Array, a: Array, b: Array) -> Array:
    """Row j holds -b before its diagonal, a on it and zeros after it."""
    xp = namespace(a)
    i, j = xp.arange(a.shape[0], device=compat.device(a)), rows[..., None]
    return xp.where(i < j, -b, xp.where(i == j, a, xp.zeros_like(a)))


def _in_bands(a: Array, b: Array) -> Array:
    """The whole matrix, written in place so that no temporary array is as large as it."""
    xp, k, where = namespace(a), a.shape[0], compat.device(a)
    matrix = xp.zeros((k + 1, k), dtype=a.dtype, device=where)
    for first in range(0, k + 1, BAND):
        stop = min(first + BAND, k + 1)
        square = slice(first, min(stop, k))
        matrix[first:stop, :first] = -b[:first]
        matrix[first:stop, square] = _entries(xp.arange(stop - first, device=where), a[square], b[square])
    return matrix


def _rotated(k: int, dim: int, seed: int) -> np.ndarray:
    """The simplex in a random orthonormal basis of k vectors in dim dimensions, drawn on the host for every backend."""
    require_memory((4, dim, k), 8, np.empty(0), "a rotation is dense even for a few classes: leave dim out")
    basis, triangle = np.linalg.qr(np.random.default_rng(seed).standard_normal((dim, k)))
    basis *= np.sign(np.diagonal(triangle))  # QR fixes each vector only up to its sign
    return np.ascontiguousarray(portable.project(basis, ScoreOptions()).T)
