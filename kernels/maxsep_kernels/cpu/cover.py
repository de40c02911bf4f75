"""The inner loop of greedy facility location: how much a row of similarities would add to a cover."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba import types

from ..scalars import Pointer, advance
from . import threads
from .cache import compile_cached
from .memory import load, load_masked, prefetch
from .processor import MIN_TASK_ELEMENTS
from .sizes import LANES, PREFETCH_DISTANCE
from .vector import lane_sum, maximum

_ENTRY_POINT = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 3)  # a call releases the GIL


def gains(similarities: np.ndarray, rows: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """`maximum(similarities[rows] - cover, 0).sum(axis=1)` in float32, in one pass. `rows` must be in range."""
    similarities, cover = np.ascontiguousarray(similarities, np.float32), np.ascontiguousarray(cover, np.float32)
    out = np.empty(rows.size, np.float32)
    arrays = similarities, cover, out, np.ascontiguousarray(rows, np.int64)
    call = functools.partial(_compiled()[0], *(array.ctypes.data for array in arrays), cover.size)
    if (tasks := rows.size * cover.size // (2 * MIN_TASK_ELEMENTS)) < 2:
        call(0, rows.size)
    else:
        threads.share(lambda i: call(rows.size * i // tasks, rows.size * (i + 1) // tasks), tasks, threads.count())
    return out


def _gains(
    similarities: Pointer, cover: Pointer, out: Pointer, rows: Pointer, width: int, first: int, last: int
) -> None:
    whole = width - width % LANES
    for i in range(first, last):
        x = advance(similarities, rows[i] * width)
        total = maximum(0, load_masked(x, whole, width - whole) - load_masked(cover, whole, width - whole))
        for j in range(0, whole, LANES):
            prefetch(x, j + PREFETCH_DISTANCE)
            total += maximum(0, load(x, j) - load(cover, j))
        out[i] = lane_sum(total)


@functools.cache
def _compiled() -> tuple[Any, Any]:
    """The entry point, and Numba's object, which keeps the machine code alive."""
    signature = types.void(*[types.CPointer(types.float32)] * 3, types.CPointer(types.int64), *[types.int64] * 3)
    compiled = compile_cached(_gains, signature, "gains")
    return _ENTRY_POINT(compiled.address), compiled
