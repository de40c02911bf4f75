"""A search for cliffs on the CPU: every size, type, layout and option, as time over that of a copy."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

import maxsep_gpu as ms
from maxsep_kernels.cpu import threads

from .scoring import OPERATIONS, random_rows
from .timing import machine, options, race, table

PLOT = Path(__file__).parents[1] / "docs/images/time-against-classes.png"
SIZES = (1, 2, 4, 8, 16, 32, 64, 127, 128, 160, 256, 257, 1_024, 4_096, 10**4, 10**5, 10**6, 10**7)
DENSE_LIMIT = 10**4


def measure(x: object, copy: Callable[[], object], **keywords: object) -> dict[str, float]:
    """`backproject` has no options and needs two columns; `topk` takes as many as five."""
    k = x.shape[1]
    runs = {
        name: partial(f, x, **keywords)
        for name, f in OPERATIONS.items()
        if name != "backproject" or (k > 1 and not keywords)
    }
    return race(runs | {"topk(x, 5)": partial(ms.topk, x, min(5, k + 1), **keywords), "copy": copy}, rounds=7)


def ratios(times: dict[str, float]) -> list[str]:
    cells = [f"{times[name] / times['copy']:.2f}" if name in times else "" for name in OPERATIONS]
    return [f"{times['copy'] * 1e3:.3g} ms", *cells]


def variants(elements: int, k: int) -> list[list[str]]:
    x, rows = random_rows(elements, k), []
    strided = {"every other row": np.repeat(x, 2, axis=0)[::2], "column order": np.asfortranarray(x)}
    for name, array in {"float64": x.astype("f8"), "float16": x.astype("f2"), **strided}.items():
        rows.append([name, f"{k:,}", *ratios(measure(array, array.copy))])
    for dtype in (torch.float32, torch.bfloat16):
        tensor = torch.from_numpy(x).to(dtype)
        rows.append([str(dtype), f"{k:,}", *ratios(measure(tensor, tensor.clone))])
    for name, value in {"normalize": True, "bias": random_rows(1, k + 1)[0]}.items():
        rows.append([name, f"{k:,}", *ratios(measure(x, x.copy, **{name: value}))])
    return rows


def draw(times: dict[int, dict[str, float]], elements: int) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    lines = {"dense": "dense x @ P (NumPy)", "project": "project", "predict": "predict", "copy": "x.copy()"}
    for name, label in lines.items():
        points = [(k + 1, 1e3 * t[name]) for k, t in times.items() if name in t]
        axes.loglog(*zip(*points, strict=True), "k--" if name == "copy" else ".-", label=label)
    axes.set(xlabel="classes", ylabel="time, ms", title=f"Scoring {elements:,} float32 elements on a CPU")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def main() -> None:
    quick = options(__doc__).quick
    elements, times = 20_000 if quick else 20_000_000, {}
    print(f"{machine('numpy', 'numba', 'torch')}. Time over a copy's; {elements:,} float32 elements unless stated.\n")
    print(f"Our operations may use {threads.count()} threads, and take one for an input that is small.", end=" ")
    print(f"NumPy's copy uses one, and torch's up to {torch.get_num_threads()}.\n")
    for k in SIZES[:: 9 if quick else 1]:
        times[k] = measure(x := random_rows(elements, k), x.copy)
        if k <= DENSE_LIMIT:
            times[k] |= race({"dense": partial(np.matmul, x, ms.prototypes(k, dtype=np.float32).T)}, rounds=5, rest=0.1)
            time.sleep(0.2)  # until the threads of BLAS stop spinning
    print(table(["k", "copy", *OPERATIONS], [[f"{k:,}", *ratios(t)] for k, t in times.items()]))
    arrays = (random_rows(rows * k, k) for k in (9, 999) for rows in 10 ** np.arange(8) if rows * k <= 5 * elements)
    print(
        table(
            ["rows", "k", "copy", *OPERATIONS],
            [[*map("{:,}".format, x.shape), *ratios(measure(x, x.copy))] for x in arrays],
        )
    )
    print(table(["input", "k", "copy", *OPERATIONS], [row for k in (9, 999) for row in variants(elements, k)]))
    figure = draw(times, elements)
    if not quick:
        figure.savefig(PLOT, dpi=110)


if __name__ == "__main__":
    main()
