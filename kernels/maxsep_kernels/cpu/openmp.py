"""Borrowing another library's OpenMP threads.

They spin for milliseconds after each of that library's operations, so threads of ours would fight them for the cores.
"""

import ctypes
import os
from collections.abc import Callable

from . import threads

_BODY = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_IMPORTER = os.getpid()


class Team:
    """The OpenMP runtime that the shared library at `path` is linked to; our own pool if it has none."""

    def __init__(self, path: str) -> None:
        self.runtime = ctypes.CDLL(path)
        self.usable = all(hasattr(self.runtime, f"GOMP_parallel_{name}") for name in ("start", "end"))

    def share(self, work: Callable[[int], None], tasks: int, count: int) -> None:
        """As `threads.share`. The caller's part runs outside any callback, where ctypes would swallow a Ctrl-C."""
        if not self.usable or count == 1 or os.getpid() != _IMPORTER:  # after a fork, GNU's runtime hangs
            return threads.share(work, tasks, count)
        queue = iter(range(tasks))

        def drain(_: object = None) -> None:
            for task in queue:
                work(task)

        body = _BODY(drain)
        try:
            self.runtime.GOMP_parallel_start(body, None, count)
            drain()
        finally:
            self.runtime.GOMP_parallel_end()
