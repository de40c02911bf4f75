"""A thread pool that may be used from several threads at once and after a fork; Numba's own layers each fail one."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


def count() -> int:
    """NUMBA_NUM_THREADS, else OMP_NUM_THREADS, else the cores that this process may use."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[int], None], tasks: int, threads: int) -> None:
    """Call work(0) ... work(tasks - 1). The caller works too, so a busy or slow pool delays nothing."""
    queue = iter(range(tasks))

    def drain() -> None:
        for task in queue:
            work(task)

    helpers = []
    try:
        with suppress(RuntimeError):  # no new threads at interpreter shutdown
            for _ in range(min(threads, tasks) - 1):
                helpers.append(_pool.submit(drain))
        drain()
    finally:  # even on Ctrl-C, the buffers must outlive every kernel that writes to them
        for _ in queue:
            pass
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def _renew_pool() -> None:
    """Threads start on demand, and none survives a fork."""
    global _pool
    _pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="maxsep")


_pool: ThreadPoolExecutor
_renew_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)
