"""The inner loop of spreading labels: a sparse matrix of neighbours times a dense matrix of classes."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba import types

from ..scalars import Pointer, advance
from .cache import compile_cached
from .memory import load_masked, store_masked
from .sizes import LANES
from .vector import multiply_add, splat

_ENTRY_POINT = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 2)  # A call releases the GIL.


def sparse_times(graph: Any, values: np.ndarray) -> np.ndarray:
    """Return `graph @ values` for a CSR matrix, in the type of the values, which is float32 or float64."""
    if graph.shape[1] != values.shape[0]:
        raise ValueError(f"values must have {graph.shape[1]} rows, got {values.shape[0]}")
    floats = [np.require(part, values.dtype, ["C", "A"]) for part in (values, graph.data)]
    integers = [np.require(part, np.int64, ["C", "A"]) for part in (graph.indptr, graph.indices)]
    out = np.empty((graph.shape[0], values.shape[1]), values.dtype)
    entry_point, _ = _compiled(values.dtype.name)
    entry_point(*(array.ctypes.data for array in (out, *floats, *integers)), *out.shape)
    return out


def _sparse_times(
    out: Pointer, values: Pointer, weights: Pointer, starts: Pointer, columns: Pointer, count: int, width: int
) -> None:
    for i in range(count):
        for j in range(0, width, LANES):
            lanes = min(LANES, width - j)
            total = load_masked(values, 0, 0)  # Zeros. The sum stays in registers, where SciPy's goes through memory.
            for link in range(starts[i], starts[i + 1]):
                row = load_masked(advance(values, columns[link] * width), j, lanes)
                total = multiply_add(splat(weights[link]), row, total)
            store_masked(advance(out, i * width), j, total, lanes)


@functools.cache
def _compiled(dtype: str) -> tuple[Any, Any]:
    """Return the entry point, and Numba's object, which keeps the machine code alive."""
    numbers, integers = types.CPointer(getattr(types, dtype)), types.CPointer(types.int64)
    signature = types.void(numbers, numbers, numbers, integers, integers, types.int64, types.int64)
    compiled = compile_cached(_sparse_times, signature, f"sparse_times_{dtype}")
    return _ENTRY_POINT(compiled.address), compiled
