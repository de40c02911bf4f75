"""Run kernels on another library's OpenMP threads.

Those threads spin for milliseconds after each of that library's operations, so our own pool would compete with them for
the cores. benchmarks/scoring.py measures the difference.
"""

import ctypes
import os
from collections.abc import Callable

from . import threads

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_PARENT_PID = os.getpid()


class Team:
    """The thread team of the OpenMP runtime that the shared library at `path` links to, or our pool if it has none."""

    def __init__(self, path: str) -> None:
        self.runtime = ctypes.CDLL(path)
        self.usable = all(hasattr(self.runtime, f"GOMP_parallel_{name}") for name in ("start", "end"))

    def share(self, work: Callable[[int], None], tasks: int, count: int) -> None:
        """Work as `threads.share` does. The caller's tasks run outside the callback, in which ctypes ignores Ctrl-C."""
        if not self.usable or count == 1 or os.getpid() != _PARENT_PID:  # GNU's runtime hangs after a fork.
            return threads.share(work, tasks, count)
        queue = iter(range(tasks))

        def run_queued(_: object = None) -> None:
            for task in queue:
                work(task)

        callback = _CALLBACK(run_queued)
        try:
            self.runtime.GOMP_parallel_start(callback, None, count)
            run_queued()
        finally:
            self.runtime.GOMP_parallel_end()
