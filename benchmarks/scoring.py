"""Scoring against the simplex on the CPU, beside a copy of the input and the dense product."""

import platform
import subprocess
import sys
import timeit
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
import torch

import maxsep_gpu as ms
from maxsep_gpu._backends.adapters import NUMPY_KERNELS
from maxsep_kernels.cpu import threads
from maxsep_kernels.launch import Launcher
from tests import reference

from .timing import AVX2, has_feature, in_new_process, machine, options, race, scratch_bytes, table

OPERATIONS: dict[str, Callable[[np.ndarray], object]] = {
    "project": ms.project,
    "backproject": ms.backproject,
    "predict": ms.predict,
    "topk(x, 5)": partial(ms.topk, n=5),
    "logsumexp": ms.logsumexp,
}
HUGE_PAGE, ADDRESSES = 2**21, 8
CACHED = 100_000  # elements: the input and the result then fit in a second-level cache of 1 MB
WRITERS = ["np.copyto", "project(x, out=)", "backproject(x, out=)"]
COPY_TABLES = {
    "Time over that of `x.copy()`, with one thread on both sides. Both allocate their result.": ["copy", *OPERATIONS],
    "The same with two threads on both sides.": ["copy", *OPERATIONS],
    "Time over that of `np.copyto`, into an array that exists, with one thread on both sides.": WRITERS,
    f"Nanoseconds an element, for {CACHED:,} in the cache, where arithmetic is the limit; one thread.": WRITERS,
}
START_UP = """
import time
start = time.perf_counter()
import maxsep_gpu
imported = time.perf_counter()
maxsep_gpu.predict([[1.0] * 99])
print(imported - start, time.perf_counter() - imported)
"""


def random_rows(elements: int, k: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((max(1, elements // k), k), np.float32)


def with_threads(count: int, function: Callable[[np.ndarray], object], x: np.ndarray) -> None:
    NUMPY_KERNELS.processor.thread_count = lambda: count
    function(x)
    NUMPY_KERNELS.processor.thread_count = threads.count


def check(x: np.ndarray) -> None:
    """Check the last row of each result that is timed."""
    z, g = reference.long_logits(x[-1])[None], reference.long_backproject(x[-1])[None]
    reference.assert_close(ms.project(x)[-1:], z, "float32")
    reference.assert_close(ms.backproject(x)[-1:], g, "float32", reference.magnitude(g, x[-1:]))
    reference.assert_best(None, ms.predict(x)[-1:, None], z, "float32")
    reference.assert_best(*(part[-1:] for part in ms.topk(x, 5)), z, "float32")
    reference.assert_close(ms.logsumexp(x)[-1:, None], np.logaddexp.reduce(z, axis=1, keepdims=True), "float32")


def copy_on_two_threads(x: np.ndarray) -> np.ndarray:
    out = np.empty_like(x)
    sources, targets = np.array_split(x.reshape(-1), 2), np.array_split(out.reshape(-1), 2)
    threads.share(lambda half: np.copyto(targets[half], sources[half]), 2, 2)
    return out


def race_at_several_addresses(runs: dict[Hashable, Callable[[], object]]) -> dict[Hashable, float]:
    """Return the best time of each run, over several addresses for its result.

    The ends of a new array that do not fill a huge page are mapped in small pages, which is slow. Where an array
    happens to start therefore changes the time of a copy by up to a fifth, and a process reuses the same address.
    """
    spacers, races = [], []
    for _ in range(ADDRESSES):
        spacers.append(np.empty(2**26 + HUGE_PAGE // ADDRESSES, np.uint8))  # Never written, so it takes no memory.
        races.append(race(runs, rounds=1))
    return {name: min(times[name] for times in races) for name in runs}


def with_allocation(x: np.ndarray) -> list[list[str]]:
    """A row for one thread and one for two: a copy's time, and each operation's over that."""
    runs = {("copy", 1): x.copy, ("copy", 2): partial(copy_on_two_threads, x)}
    runs |= {(name, n): partial(with_threads, n, f, x) for name, f in OPERATIONS.items() for n in (1, 2)}
    t = race_at_several_addresses(runs)
    return [
        [f"{t['copy', n] * 1e3:.1f} ms", *(f"{t[name, n] / t['copy', n]:.2f}" for name in OPERATIONS)] for n in (1, 2)
    ]


def race_into_ready_arrays(x: np.ndarray, project: Callable, backproject: Callable) -> list[float]:
    """The seconds of `np.copyto` and of the two functions, on one thread. None of them allocates its result."""
    outs = [np.empty((len(x), x.shape[1] + extra), x.dtype) for extra in (0, 1, -1)]
    functions = (lambda x, out: np.copyto(out, x), project, backproject)
    times = race({i: partial(with_threads, 1, partial(f, out=outs[i]), x) for i, f in enumerate(functions)})
    np.testing.assert_allclose(outs[1][-1], ms.project(x[-1]), atol=1e-5)
    np.testing.assert_allclose(outs[2][-1], ms.backproject(x[-1]), atol=1e-5)
    return list(times.values())


def without_allocation(x: np.ndarray) -> list[str]:
    copy, *ours = race_into_ready_arrays(x, ms.project, ms.backproject)
    return [f"{copy * 1e3:.1f} ms", *(f"{seconds / copy:.2f}" for seconds in ours)]


def in_the_cache(x: np.ndarray) -> list[str]:
    """This calls the launcher, since the public functions' checks would take as long as the work."""
    launcher = Launcher(NUMPY_KERNELS.memory, NUMPY_KERNELS.processor, "float32")
    return [
        f"{seconds / x.size * 1e9:.2f}" for seconds in race_into_ready_arrays(x, launcher.project, launcher.backproject)
    ]


def rows_against_a_copy(elements: int) -> list[list[list[str]]]:
    """The rows of each of COPY_TABLES, with the instructions that this process compiles for."""
    tables: list[list[list[str]]] = [[] for _ in COPY_TABLES]
    for k in (9, 99, 999, 9_999, 10**6):
        check(x := random_rows(elements, k))
        rows = [*with_allocation(x), without_allocation(x)]
        if k < CACHED:
            rows.append(in_the_cache(random_rows(CACHED, k)))
        for lines, row in zip(tables, rows, strict=False):
            lines.append([f"{k:,}", *row])
    return tables


def instruction_sets() -> dict[str, dict[str, str]]:
    """The processor's own, and AVX2 if it has more: each with the environment that makes Numba compile for it."""
    if has_feature("avx512f"):
        return {"AVX-512": {}, "AVX2": AVX2}
    return {"AVX2" if has_feature("avx2") else platform.machine(): {}}


def against_a_copy(elements: int) -> str:
    measured = {
        name: in_new_process("scoring", f"rows_against_a_copy({elements})", environment)
        for name, environment in instruction_sets().items()
    }
    return "\n".join(
        f"{title}\n\n"
        + table(["instructions", "k", *header], [[name, *row] for name in measured for row in measured[name][i]])
        for i, (title, header) in enumerate(COPY_TABLES.items())
    )


def against_the_dense_product(elements: int, sizes: tuple[int, ...]) -> str:
    rows = []
    for k in sizes:
        x, matrix = random_rows(elements, k), ms.prototypes(k, dtype=np.float32).T
        tensor, tensor_matrix = torch.from_numpy(x), torch.from_numpy(matrix)
        np.testing.assert_allclose(ms.project(tensor[:9]), x[:9] @ matrix, atol=1e-4)
        runs = {"ours": partial(ms.project, x), "numpy": partial(np.matmul, x, matrix)}
        runs |= {"ours on torch": partial(ms.project, tensor), "torch": partial(torch.matmul, tensor, tensor_matrix)}
        t = race(runs, rounds=7, rest=0.2)
        speed_ups = (t["numpy"] / t["ours"], t["torch"] / t["ours"], t["torch"] / t["ours on torch"])
        rows.append([f"{k:,}", f"{t['ours'] * 1e3:.1f} ms", *(f"{ratio:.1f}x" for ratio in speed_ups)])
    return table(["k", "project", "over NumPy's x @ P", "over torch's", "on a tensor, over torch's"], rows)


def fixed_costs(elements: int, k: int) -> str:
    built = race({"ours": partial(ms.prototypes, k), "full": partial(np.full, (k + 1, k), 1.0)})
    rows = [[f"prototypes({k}) over np.full of that shape", f"{built['ours'] / built['full']:.2f}"]]
    scratch = max(scratch_bytes(partial(f, random_rows(elements, 10**6))) for f in OPERATIONS.values())
    rows.append(["most scratch of any operation at a million classes (a row is 4,000 kB)", f"{scratch / 1e3:.0f} kB"])
    for name, function in OPERATIONS.items():
        seconds = min(timeit.repeat(partial(function, random_rows(1, 99)), number=200, repeat=50)) / 200
        rows.append([f"{name} of one row, k = 99", f"{seconds * 1e6:.0f} us"])
    starts = np.min(
        [np.array(subprocess.check_output([sys.executable, "-c", START_UP]).split(), float) for _ in range(3)], 0
    )
    rows += [
        ["import maxsep_gpu", f"{starts[0]:.2f} s"],
        ["first call in a new process, once compiled", f"{starts[1]:.2f} s"],
    ]
    return table(["", "measured"], rows)


def main() -> None:
    quick = options(__doc__).quick
    elements = 100_000 if quick else 20_000_000
    print(f"{machine('numpy', 'numba', 'torch')}. float32, {elements:,} elements unless stated.\n")
    print(against_a_copy(elements))
    print(f"Speed-up over the dense product, with {threads.count()} threads on both sides and allocation included.\n")
    print(against_the_dense_product(elements, (9, 99) if quick else (9, 99, 999, 9_999)))
    print(fixed_costs(elements, 99 if quick else 4_999))


if __name__ == "__main__":
    main()
