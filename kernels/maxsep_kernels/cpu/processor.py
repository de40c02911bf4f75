"""Runs kernels on the CPU: compiles or loads each on first use, and deals its work items to threads."""

import ctypes
import functools
import struct
from collections.abc import Callable
from types import FunctionType
from typing import Any

from .. import contract
from ..sources import fingerprint
from . import threads
from .sizes import SHORT

GRAIN = 2**17  # elements in the smallest task: about 50 us, the time it takes to wake a thread
TASKS_A_THREAD = 4  # so that a thread that starts late or is interrupted holds up little

_CALL = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)  # releases the GIL


class Cpu:
    block = 2**19  # a packed block is still in the cache when the kernel reads it

    def __init__(
        self, thread_count: Callable[[], int] = threads.count, share: Callable[..., None] = threads.share
    ) -> None:
        self.thread_count, self.share = thread_count, share

    def chunk(self, rows: int, classes: int) -> int:
        if classes < 2 * GRAIN:
            return classes
        count = self.thread_count()
        if rows % count == 0 or rows >= TASKS_A_THREAD * count:
            return classes
        return max(GRAIN, -(-classes // (TASKS_A_THREAD * count)))

    def longest_list(self, classes: int) -> int:
        return classes

    def copies(self, scan: contract.Scan) -> int:
        return self._tasks(scan) if scan.chunks == 1 else scan.rows

    def run(self, kernel: str, dtype: str, scan: contract.Scan, *rest: tuple[Any, ...]) -> None:
        call, pack, _ = load(kernel, dtype, scan.chunks == 1 and scan.classes <= SHORT)
        arguments = pack(*sum(rest, scan))
        items, tasks = (scan.rows, 1) if kernel in contract.MERGES else (scan.rows * scan.chunks, self._tasks(scan))
        if tasks == 1:
            return call(arguments, 0, items, 0)
        return self.share(
            lambda task: call(arguments, items * task // tasks, items * (task + 1) // tasks, task),
            tasks,
            self.thread_count(),
        )

    def _tasks(self, scan: contract.Scan) -> int:
        worthwhile = scan.rows * scan.classes // GRAIN
        return 1 if worthwhile < 2 else min(worthwhile, scan.rows * scan.chunks, TASKS_A_THREAD * self.thread_count())


@functools.cache
def load(kernel: str, dtype: str, short: bool) -> tuple[Any, Any, Any]:
    """A kernel's entry point, the function that packs its arguments, and the object that owns its code."""
    import numba
    from numba import types

    from . import losses, scan, selection, short_rows

    modules = (short_rows,) if short else (scan, selection, losses)
    source = next(getattr(module, kernel) for module in modules if hasattr(module, kernel))
    # Numba's cache files are named after the function and miss edits to its helpers, so the name carries a fingerprint.
    function = FunctionType(source.__code__, source.__globals__)
    function.__qualname__ = f"{kernel}_{dtype}_{fingerprint('cpu')}"
    arguments = types.CPointer(types.Tuple(contract.signature(kernel, dtype, types)))
    build = functools.partial(numba.cfunc, types.void(arguments, *[types.int64] * 3), error_model="numpy")
    try:
        compiled = build(cache=True)(function)
    except (RuntimeError, OSError):  # nowhere to write a cache
        compiled = build(cache=False)(function)
    return _CALL(compiled.address), struct.Struct(contract.layout(kernel)).pack, compiled
