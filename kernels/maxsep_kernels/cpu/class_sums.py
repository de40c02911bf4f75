"""Adding each row to the sum of its class, in one pass."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba import types

from ..scalars import Pointer, advance
from .cache import compile_cached
from .memory import load, prefetch, store
from .sizes import LANES

_ENTRY_POINT = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2)  # A call releases the GIL.


def add_rows(sums: np.ndarray, rows: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return the result of `np.add.at(sums, index, rows)` for float32 or float64 sums, which may be overwritten."""
    if rows.shape != (index.size, sums.shape[1]):
        raise ValueError(f"rows must have shape {(index.size, sums.shape[1])}, got {rows.shape}")
    if index.size and not 0 <= index.min() <= index.max() < sums.shape[0]:
        raise IndexError(f"index must lie between 0 and {sums.shape[0] - 1}")
    sums = np.require(sums, requirements=["C", "A", "W"])
    rows, index = np.require(rows, sums.dtype, ["C", "A"]), np.require(index, np.int64, ["C", "A"])
    entry_point, _ = _compiled(sums.dtype.name)
    entry_point(sums.ctypes.data, rows.ctypes.data, index.ctypes.data, *rows.shape)
    return sums


def _add_rows(sums: Pointer, rows: Pointer, index: Pointer, count: int, width: int) -> None:
    whole = width - width % LANES
    for i in range(count):
        total, row = advance(sums, index[i] * width), advance(rows, i * width)
        next_total = advance(sums, index[min(i + 1, count - 1)] * width)  # The processor cannot foresee this jump.
        for j in range(0, whole, LANES):
            prefetch(next_total, j)
            prefetch(row, width + j)
            store(total, j, load(total, j) + load(row, j))
        for j in range(whole, width):
            total[j] += row[j]


@functools.cache
def _compiled(dtype: str) -> tuple[Any, Any]:
    """Return the entry point, and Numba's object, which keeps the machine code alive."""
    numbers = types.CPointer(getattr(types, dtype))
    signature = types.void(numbers, numbers, types.CPointer(types.int64), types.int64, types.int64)
    compiled = compile_cached(_add_rows, signature, f"add_rows_{dtype}")
    return _ENTRY_POINT(compiled.address), compiled
