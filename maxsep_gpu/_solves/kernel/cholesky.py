"""Symmetric positive definite systems in the memory of one matrix: building it, factorising it, and solving.

Only the upper triangle of a row-major matrix is written or read. Its transpose is then the lower triangle of a
column-major matrix, which LAPACK and cuSOLVER overwrite with the factor without a copy.
"""

import ctypes
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.linalg

from ..._core.arrays import Array, device, dtype_name, is_cupy, is_jax, is_torch, namespace, on_gpu, to_numpy
from ..._core.checks import TooLargeError, require_memory

Block: TypeAlias = Callable[[slice, slice], Array]  # the entries of a matrix in some rows and columns

BAND = 512  # rows filled at once: enough for an efficient product, and few entries below the diagonal are computed
GPU_BAND = 2048  # a GPU needs a larger product to fill its multiprocessors
SYRK_OPERATIONS = 2**36  # about half a second
SMALL = 600  # up to this size NumPy's general routines cost less than waking SciPy's threads, which then spin
MOST_CUPY_ROWS = 46_340  # CuPy binds only cuSOLVER's 32-bit potrf, whose sizes can overflow past 2^31 entries


class FactorisationError(np.linalg.LinAlgError):
    """A matrix is not positive definite to working precision. This is a ValueError."""


def symmetric_matrix(size: int, block: Block, like: Array) -> Array:
    """The symmetric (size, size) matrix whose entries are `block(rows, columns)`, in the type of `like`."""
    if not is_mutable(like):
        return block(slice(0, size), slice(0, size))
    matrix = namespace(like).empty((size, size), dtype=like.dtype, device=device(like))
    for rows, columns in _bands(matrix):
        matrix[rows, columns] = block(rows, columns)
    return matrix


def add_blocks(matrix: Array, block: Block) -> Array:
    """The sum of a result of `symmetric_matrix`, which is overwritten, and another symmetric matrix."""
    if not is_mutable(matrix):
        return matrix + block(slice(0, matrix.shape[0]), slice(0, matrix.shape[0]))
    for rows, columns in _bands(matrix):
        view = matrix[rows, columns]
        view += block(rows, columns)
    return matrix


def add_gram(matrix: Array, rows: Array) -> Array:
    """matrix + rows' rows, for a result of `symmetric_matrix`, which is overwritten.

    SciPy's syrk has threads of its own, which would fight NumPy's for the cores, so it pays only for a long product.
    """
    if isinstance(matrix, np.ndarray) and rows.size * rows.shape[1] > SYRK_OPERATIONS:
        syrk = scipy.linalg.get_blas_funcs("syrk", (matrix,))
        return syrk(1.0, rows.T, beta=1.0, c=matrix.T, lower=1, overwrite_c=1).T
    return add_blocks(matrix, lambda left, right: rows[:, left].T @ rows[:, right])


def with_diagonal(matrix: Array, diagonal: Array) -> Array:
    """The square, row-major `matrix` with another diagonal. The matrix is overwritten."""
    xp, size = namespace(matrix), matrix.shape[0]
    if not is_mutable(matrix):
        return xp.where(xp.eye(size, dtype=xp.bool, device=device(matrix)), diagonal, matrix)
    matrix.reshape(-1)[:: size + 1] = diagonal
    return matrix


class Cholesky:
    """The lower triangular L with L L' = matrix, for a result of `symmetric_matrix`, which is overwritten.

    A pivot is a diagonal entry minus a sum of up to n squares, so one that is no larger than the rounding error of that
    sum counts as a failure too.
    """

    def __init__(self, matrix: Array) -> None:
        xp = namespace(matrix)
        noise = xp.linalg.diagonal(matrix) * (2 * math.sqrt(matrix.shape[0]) * float(xp.finfo(matrix.dtype).eps))
        self.lower, failed = _factorise(matrix.T)  # the entries above its diagonal are arbitrary
        if failed or not bool(xp.all(xp.linalg.diagonal(self.lower) ** 2 > noise)):  # a NaN fails the comparison
            raise FactorisationError(f"the matrix is not positive definite in {dtype_name(matrix.dtype)}")

    def solve(self, rhs: Array) -> Array:
        """matrix^-1 rhs."""
        return _solve_triangular(self.lower, _solve_triangular(self.lower, rhs), transposed=True)

    def inverse_forms(self, columns: Array) -> np.ndarray:
        """u' matrix^-1 u = |L^-1 u|^2 for each column u. Columns that are shorter than L have zeros before them."""
        first = self.lower.shape[0] - columns.shape[0]
        whitened = _solve_triangular(self.lower[first:, first:], columns)
        whitened *= whitened
        return to_numpy(namespace(whitened).sum(whitened, axis=0))


def require_factor_memory(size: int, itemsize: int, like: Array, remedy: str) -> None:
    """Refuse a matrix that the device of `like` cannot hold or factorise."""
    require_memory((size, size), itemsize, like, remedy)
    if is_cupy(like) and size > MOST_CUPY_ROWS:
        raise TooLargeError(f"CuPy can factorise at most {MOST_CUPY_ROWS:,} rows, but there are {size:,}; {remedy}")


def is_mutable(x: Array) -> bool:
    return isinstance(x, np.ndarray) or is_torch(x) or is_cupy(x)


def _solve_triangular(factor: Array, rhs: Array, *, transposed: bool = False) -> Array:
    """Z with L Z = rhs, or with L' Z = rhs. Only the lower triangle of the factor is read."""
    xp = namespace(factor)
    if isinstance(factor, np.ndarray) and len(factor) <= SMALL:
        return np.linalg.solve(np.tril(factor).T if transposed else np.tril(factor), rhs)
    if isinstance(factor, np.ndarray):
        factor = np.asfortranarray(factor)  # SciPy would transpose a block of it while copying, which is slower
        return scipy.linalg.solve_triangular(factor, rhs, trans=int(transposed), lower=True, check_finite=False)
    if is_cupy(factor):
        import cupyx.scipy.linalg

        return cupyx.scipy.linalg.solve_triangular(factor, rhs, trans=int(transposed), lower=True)
    if is_torch(factor):
        return xp.linalg.solve_triangular(factor.T if transposed else factor, rhs, upper=transposed)
    if is_jax(factor):
        import jax.scipy.linalg

        return jax.scipy.linalg.solve_triangular(factor, rhs, trans=int(transposed), lower=True)
    return xp.linalg.solve(factor.T if transposed else factor, rhs)  # the array API has no triangular solve


def _bands(matrix: Array) -> list[tuple[slice, slice]]:
    """The rows and columns of blocks that cover the upper triangle."""
    size, step = matrix.shape[0], GPU_BAND if on_gpu(matrix) else BAND
    return [(slice(first, min(first + step, size)), slice(first, size)) for first in range(0, size, step)]


def _factorise(lower: Array) -> tuple[Array, bool]:
    """Each library's own Cholesky factor of a column-major matrix, and whether it reported a failure."""
    xp = namespace(lower)
    if isinstance(lower, np.ndarray) and len(lower) > SMALL:
        lower = np.asfortranarray(lower)
        return lower, _lapack_potrf(lower) != 0
    if is_cupy(lower):
        return lower, _cusolver_potrf(lower) != 0
    if is_torch(lower):
        factor, info = xp.linalg.cholesky_ex(lower, out=(lower, lower.new_zeros((), dtype=xp.int32)))
        return factor, bool(info)
    try:
        # NumPy would widen the entries that were never written too, and take a signalling NaN among them for a failure.
        return xp.linalg.cholesky(np.tril(lower) if isinstance(lower, np.ndarray) else lower), False
    except np.linalg.LinAlgError:
        return lower, True


def _lapack_potrf(lower: np.ndarray) -> int:
    """Factorise in place and return the status. SciPy's wrapper would hold the GIL, and stall every other thread."""
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", "spotrf" if lower.itemsize == 4 else "dpotrf")
    potrf = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_void_p] * 4)(address)
    size, stride, info = ctypes.c_int(len(lower)), ctypes.c_int(max(len(lower), 1)), ctypes.c_int()
    potrf(b"L", ctypes.byref(size), lower.ctypes.data, ctypes.byref(stride), ctypes.byref(info))
    return info.value


def _cusolver_potrf(lower: Array) -> int:
    """Factorise in place and return the status. `cupy.linalg.cholesky` copies the matrix and drops the status."""
    import cupy
    from cupy_backends.cuda.libs import cublas, cusolver

    name, size = "spotrf" if lower.dtype == np.float32 else "dpotrf", lower.shape[0]
    arguments = (cupy.cuda.device.get_cusolver_handle(), cublas.CUBLAS_FILL_MODE_LOWER, size, lower.data.ptr, size)
    length = getattr(cusolver, f"{name}_bufferSize")(*arguments)
    workspace, info = cupy.empty(length, lower.dtype), cupy.zeros(1, np.int32)
    getattr(cusolver, name)(*arguments, workspace.data.ptr, length, info.data.ptr)
    return int(info.get()[0])
