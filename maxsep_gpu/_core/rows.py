"""Feature matrices that may be larger than memory: checking them, and walking them a chunk at a time."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

from .arrays import (
    Array,
    DType,
    as_array,
    cast,
    device,
    floating,
    is_dask,
    is_torch,
    namespace,
    on_device,
    on_gpu,
    require_same_device,
    to_numpy,
    widest_float,
)

CHUNK = 2**21  # entries at once: 16 MB in float64, small enough for the allocator to reuse without page faults
GPU_CHUNK = 2**25  # a GPU needs this much work to hide the launches around it
BATCH = 2**14


def as_matrix(value: Any, name: str = "X") -> Array:
    """A 2-D array of real numbers in its own type: nothing is read or converted yet, so a memory map stays one."""
    X = as_array(value, name)
    if isinstance(X, np.ndarray) and X.dtype.kind == "O":
        try:
            X = X.astype(np.float64)
        except ValueError as error:
            raise ValueError(f"{name} must hold only numbers, so leave out its columns of text: {error}") from None
    if "complex" in str(X.dtype):
        raise ValueError(f"Complex data not supported: {name} must hold real numbers, got {X.dtype}")
    if X.ndim != 2:
        raise ValueError(f"{name} must be 2-D, got shape {tuple(X.shape)}. Reshape your data to one vector a row")
    if X.shape[1] == 0:
        raise ValueError(f"{name} has 0 feature(s) (shape={tuple(X.shape)}) while a minimum of 1 is required.")
    floating(example(X), name)
    return X


def example(X: Array) -> Array:
    """An empty matrix with the type, library and device of X, or of its blocks if it is a Dask array."""
    return X._meta if is_dask(X) else X[:0, :]


def wide_dtype(like: Array) -> DType:
    """The type of statistics and solves on the device of `like`: float64 where it has that."""
    return widest_float(namespace(like), device(like))


def widen(x: Array) -> Array:
    """x in the type of statistics and solves, outside any autograd graph."""
    return cast(x.detach() if is_torch(x) else x, wide_dtype(x))


def to_device_of(values: np.ndarray, like: Array) -> Array:
    """Host numbers in the library and on the device of `like`; floats take its widest type."""
    dtype = wide_dtype(like) if values.dtype.kind == "f" else None
    with on_device(like):
        copy = None if isinstance(like, np.ndarray) else True  # torch refuses to share read-only memory quietly
        return namespace(like).asarray(values, dtype=dtype, device=device(like), copy=copy)


def wide_matrix(value: Any, name: str, like: Array, like_name: str = "X") -> Array:
    """A small, finite matrix argument, on the device of `like` and in the type of solves."""
    matrix = widen(as_matrix(require_same_device(value, name, like, like_name), name))
    require_finite(matrix, name)
    return matrix


def take_rows(x: Array, rows: np.ndarray) -> Array:
    """The rows of x with these host numbers."""
    if isinstance(x, np.ndarray):
        return x[rows]
    with on_device(x):
        return namespace(x).take(x, to_device_of(rows, x), axis=0)


def as_row_numbers(values: Any, name: str, n: int) -> np.ndarray:
    """Distinct numbers of some of n rows, or a mask over all of them, as a NumPy vector of numbers."""
    numbers = to_numpy(as_array(sorted(values) if isinstance(values, (set, frozenset)) else values, name))
    if numbers.dtype == bool and numbers.shape == (n,):
        return np.flatnonzero(numbers)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must be a list of row numbers, or a mask of all {n:,} rows, "
            f"got {numbers.dtype} of shape {numbers.shape}"
        )
    if (stray := numbers[(numbers < 0) | (numbers >= n)]).size:
        raise ValueError(f"{name} holds {stray[0]}, which is out of range: the {n:,} rows are numbered from 0")
    if (repeated := np.flatnonzero(np.diff(np.sort(numbers)) == 0)).size:
        raise ValueError(f"{name} holds row {np.sort(numbers)[repeated[0]]} more than once; name each row once")
    return numbers.astype(np.intp)


def batches(n: int) -> Iterator[slice]:
    """Slices that cover n values on the host, so that work on one value a row needs no memory that grows with n."""
    return (slice(first, min(first + BATCH, n)) for first in range(0, max(n, 1), BATCH))


def spans(n: int, width: int, like: Array, least: int = 1) -> Iterator[slice]:
    """Slices that cover n rows of `width` entries in chunks of `least` rows or more; one empty slice for no rows."""
    step = max((GPU_CHUNK if on_gpu(like) else CHUNK) // width, least)
    return (slice(first, min(first + step, n)) for first in range(0, max(n, 1), step))


@np.errstate(all="ignore")
def require_finite(X: Array, name: str = "X", first_row: int = 0, numbers: np.ndarray | None = None) -> None:
    """Name the first row of X that holds a NaN or an infinity.

    Of the rows that the user passed, X is those from `first_row` on, or those with these `numbers`.
    """
    xp, chunks = namespace(X), list(spans(X.shape[0], X.shape[1], X))

    def is_finite(span: slice, axis: int | None = None) -> Array:
        return xp.all(xp.isfinite(floating(X[span, :], name)), axis=axis)

    with on_device(X):
        if on_gpu(X) and bool(reduce(operator.and_, map(is_finite, chunks))):  # This waits for the GPU only once.
            return
        for span in chunks:
            if not bool(is_finite(span)):
                row = first_row + span.start + to_numpy(is_finite(span, axis=1)).argmin()
                row = row if numbers is None else numbers[row]
                raise ValueError(f"row {row} of {name} holds a NaN or an infinity; remove or replace it")


@contextmanager
def naming_rows(X: Array, name: str = "X", first_row: int = 0) -> Iterator[None]:
    """If work on X fails and X is not finite, report that in the user's terms: the work may have seen only a chunk."""
    try:
        yield
    except ValueError:
        require_finite(X, name, first_row)
        raise
