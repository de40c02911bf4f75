"""Runs kernels on the CPU: compiles or loads each on first use, and divides its work items among threads."""

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import contract
from . import threads
from .sizes import MAX_SHORT_ROW

MIN_TASK_ELEMENTS = 2**17  # About 50 us of work, which is the time that it takes to wake a thread.
TASKS_PER_THREAD = 4  # With several tasks each, a thread that starts late or is interrupted delays the rest little.

# A call through this prototype releases the GIL.
_ENTRY_POINT = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Cpu:
    """The `contract.Processor` for the host. `share` runs its tasks, as `threads.share` does."""

    block = 2**19  # A packed block of this size is still in the cache when the kernel reads it.

    def __init__(
        self, thread_count: Callable[[], int] = threads.count, share: Callable[..., None] = threads.share
    ) -> None:
        self.thread_count, self.share = thread_count, share

    def chunk(self, rows: int, classes: int, rereads: bool = False) -> int:
        """Split rows only if they are long, and too few to keep every thread equally busy."""
        if classes < 2 * MIN_TASK_ELEMENTS:
            return classes
        count = self.thread_count()
        if rows % count == 0 or rows >= TASKS_PER_THREAD * count:
            return classes
        return max(MIN_TASK_ELEMENTS, -(-classes // (TASKS_PER_THREAD * count)))

    def longest_list(self, classes: int) -> int:
        return classes

    def copies(self, scan: contract.Scan) -> int:
        return self._tasks(scan) if scan.chunks == 1 else scan.rows

    def run(self, kernel: str, dtype: str, scan: contract.Scan, *rest: tuple[Any, ...]) -> None:
        short = scan.chunks == 1 and scan.classes <= MAX_SHORT_ROW and kernel not in contract.WITHOUT_SCAN
        call, pack, _ = load(kernel, dtype, short)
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
        most = scan.rows * scan.classes // MIN_TASK_ELEMENTS
        return 1 if most < 2 else min(most, scan.rows * scan.chunks, TASKS_PER_THREAD * self.thread_count())


class Kernel(NamedTuple):
    """A compiled kernel."""

    call: Callable[[bytes, int, int, int], None]  # Takes the packed arguments, a range of work items and a task number.
    pack: Callable[..., bytes]
    compiled: Any  # Numba's object, which keeps the machine code alive.


@functools.cache
def load(name: str, dtype: str, short: bool) -> Kernel:
    """Compile a kernel, for short rows or for long ones, or read it from the disk cache."""
    from numba import types

    from . import gaussian, losses, scan, selection, short_rows
    from .cache import compile_cached

    modules = (short_rows,) if short else (scan, selection, losses, gaussian)
    function = next(getattr(module, name) for module in modules if hasattr(module, name))
    arguments = types.CPointer(types.Tuple(contract.signature(name, dtype, types)))
    signature = types.void(arguments, *[types.int64] * 3)
    compiled = compile_cached(function, signature, f"{name}_{dtype}_{'short' if short else 'long'}")
    return Kernel(_ENTRY_POINT(compiled.address), struct.Struct(contract.layout(name)).pack, compiled)
