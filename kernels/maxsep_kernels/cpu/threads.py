"""A thread pool that works when called from several threads at once, and after a fork.

Each of Numba's own threading layers that needs no extra package fails at one of the two.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


def count() -> int:
    """Return NUMBA_NUM_THREADS, else OMP_NUM_THREADS, else the number of cores that this process may use."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[int], None], tasks: int, threads: int) -> None:
    """Call work(0) ... work(tasks - 1) on several threads. The caller is one of them, so it never waits to start."""
    queue = iter(range(tasks))

    def run_queued() -> None:
        for task in queue:
            work(task)

    futures = []
    try:
        with suppress(RuntimeError):  # No thread can start while the interpreter shuts down.
            for _ in range(min(threads, tasks) - 1):
                futures.append(_pool.submit(run_queued))
        run_queued()
    finally:  # Even after Ctrl-C, wait for running kernels: their buffers are freed when this returns.
        for _ in queue:
            pass
        for future in futures:
            if not future.cancel():
                future.result()


def _renew_pool() -> None:
    """Create the pool, again in a forked child, which inherits no threads. Its threads start when first needed."""
    global _pool
    _pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="maxsep")


_pool: ThreadPoolExecutor
_renew_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)
