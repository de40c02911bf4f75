"""Scoring on a GPU, beside a device copy, cuBLAS and the portable code. `--device cpu` only rehearses the script."""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import torch

import maxsep_gpu as ms
from maxsep_gpu._backends import dispatch, portable
from maxsep_gpu._backends.interface import ScoreOptions, Target

from .timing import machine, options, print_table, race_waited, waited

CALLS = 5  # in a row, so that the host's share of a call hides behind the GPU's
PLAIN = ScoreOptions()
# Each takes the rows and their labels.
OURS: dict[str, Callable[..., object]] = {
    "project": lambda x, _: ms.project(x),
    "backproject": lambda x, _: ms.backproject(x),
    "predict": lambda x, _: ms.predict(x, check_finite=False),
    "topk(x, 5)": lambda x, _: ms.topk(x, 5, check_finite=False),
    "cross_entropy": partial(ms.cross_entropy, reduction="none"),
}
PORTABLE: dict[str, Callable[..., object]] = {
    "project": lambda x, _: portable.project(x, PLAIN),
    "backproject": lambda x, _: portable.backproject(x, 1.0),
    "predict": lambda x, _: portable.predict(x, PLAIN, False)[0],
    "topk(x, 5)": lambda x, _: portable.topk(x, PLAIN, 5, False)[:2],
    "cross_entropy": lambda x, labels: portable.cross_entropy(x, PLAIN, Target(labels))[0],
}
COMPILED = ("project", "predict", "cross_entropy")  # each compilation takes seconds
FIRST_CALL = """
import time, torch, maxsep_gpu
x = torch.ones((1, 99), device="{}")
start = time.perf_counter()
maxsep_gpu.predict(x).item()
print(time.perf_counter() - start)
"""


class Bench:
    def __init__(self, device: str, size: int) -> None:
        self.device, self.size = device, size
        self.xp = importlib.import_module("cupy" if device == "cuda" else "numpy")
        self.wait = torch.cuda.synchronize if device == "cuda" else lambda: None

    def problem(self, k: int, dtype: torch.dtype = torch.float32) -> tuple[torch.Tensor, torch.Tensor]:
        rows = max(1, self.size // dtype.itemsize // k)
        return torch.randn(rows, k, dtype=dtype, device=self.device), torch.randint(k + 1, (rows,), device=self.device)

    def race(self, runs: dict[str, Callable[[], object]], calls: int = CALLS) -> dict[str, float]:
        return race_waited(runs, self.wait, calls, rounds=2)

    def bandwidth(self, k: int, dtype: torch.dtype) -> list[str]:
        (x, labels), shares = self.problem(k, dtype), []
        runs = {name: partial(function, x, labels) for name, function in OURS.items()} | {"copy": x.clone}
        if k < 10_000:
            runs["dense"] = partial(torch.matmul, x, ms.prototypes(k, xp=torch, dtype=dtype, device=self.device).T)
        t = self.race(runs)
        for name, function in OURS.items():
            parts = _tensors(function(x, labels))
            answers = parts[0][-1], _tensors(PORTABLE[name](x[-1:], labels[-1:]))[0][0]
            if name == "predict":  # by score, as near ties may round either way
                answers = tuple(portable.scores(x[-1:], PLAIN)[0, index] for index in answers)
            torch.testing.assert_close(*answers, rtol=0.01, atol=1e-4)
            moved = x.nbytes + sum(part.nbytes for part in parts) + labels.nbytes * (name == "cross_entropy")
            shares.append(f"{moved / t[name] / (2 * x.nbytes / t['copy']):.0%}")
        dense = f"{t['dense'] / t['project']:.1f}x" if "dense" in t else ""
        return [str(dtype)[6:], f"{k:,}", f"{2 * x.nbytes / t['copy'] / 1e9:,.0f} GB/s", *shares, dense]

    def over_portable(self, k: int) -> list[str]:
        given = [self.xp.from_dlpack(tensor) for tensor in self.problem(k)]
        runs = [{"ours": partial(OURS[name], *given), "portable": partial(PORTABLE[name], *given)} for name in OURS]
        times = [self.race(pair, 1) for pair in runs]
        if self.device == "cuda":
            self.xp.get_default_memory_pool().free_all_blocks()
        return [f"{k:,}", *(f"{t['portable'] / t['ours']:.1f}x" for t in times)]

    def over_compiled(self, k: int) -> list[str]:
        given, cells = self.problem(k), []
        for name in COMPILED:
            torch.compiler.reset()
            compiled = torch.compile(PORTABLE[name], backend="inductor" if self.device == "cuda" else "eager")
            t = self.race({"ours": partial(OURS[name], *given), "compiled": partial(compiled, *given)})
            cells.append(f"{t['compiled'] / t['ours']:.1f}x")
        return [f"{k:,}", *cells]

    def one_row(self, k: int) -> list[str]:
        """Replayed from a graph, which leaves out the host's share. The row fits in a large GPU's cache."""
        x = torch.randn(1, k, device=self.device)
        runs = {"sum": x.sum, "predict": partial(ms.predict, x, check_finite=False)}
        runs |= {f"top {n}": partial(ms.topk, x, n, check_finite=False) for n in (5, 100)}
        if self.device == "cuda":
            runs = {name: _captured(run) for name, run in runs.items()}
        return [f"{seconds * 1e6:.0f} us" for seconds in self.race(runs, calls=50).values()]

    def host_cost(self, *given: object) -> list[str]:
        cells = []
        for function in OURS.values():
            waited(partial(function, *given), self.wait, 10)()
            start = time.perf_counter()
            for _ in range(500):
                function(*given)
            cells.append(f"{(time.perf_counter() - start) / 500 * 1e6:.0f} us")
        return [type(given[0]).__module__.partition(".")[0], *cells]


def _captured(run: Callable[[], object]) -> Callable[[], object]:
    run()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run()
    return graph.replay


def _first_call(device: str, **environment: str) -> float:
    command = [sys.executable, "-c", FIRST_CALL.format(device)]
    return float(subprocess.check_output(command, env=os.environ | environment))


def _tensors(result: object) -> tuple[torch.Tensor, ...]:
    return tuple(result) if isinstance(result, tuple) else (result,)


def main() -> None:
    given = options(__doc__, devices=True)
    bench, torch.backends.cuda.matmul.allow_tf32 = Bench(given.device, 2**18 if given.quick else 10**9), False
    sizes = (9, 999) if given.quick else (9, 16, 32, 64, 99, 128, 256, 999, 9_999, 10**5, 10**6, 10**7)
    some = sizes[:1] if given.quick else (9, 999, 10**5)
    row = torch.ones((1, 99), device=given.device), torch.ones(1, dtype=torch.int64, device=given.device)
    show = partial(print, flush=True)
    show(f"{machine('torch', 'numba')}; {dispatch.backend_name(row[0])}; {bench.size:,} bytes of input.\n")
    show("Share of a device copy's bandwidth, counting the bytes of the arguments and the results.\n")
    rows = (bench.bandwidth(k, dtype) for dtype in (torch.float32, torch.bfloat16) for k in sizes)
    print_table(["type", "k", "copy", *OURS, "project over x @ P, TF32 off"], rows)
    show(f"One float32 row of k = {sizes[-1]:,}.\n")
    print_table(["x.sum()", "predict", "top 5", "top 100"], [bench.one_row(sizes[-1])])
    costs = [bench.host_cost(*row), bench.host_cost(*map(bench.xp.from_dlpack, row))]
    print_table(["host cost of a call", *OURS], costs)
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (_first_call(given.device, NUMBA_CACHE_DIR=empty) for _ in range(2))
    show(f"The first call of a process takes {cold:.1f} s if it compiles, and {warm:.2f} s from the cache.\n")
    show(f"Speed-up over the portable code on {bench.xp.__name__}, in float32.\n")
    print_table(["k", *OURS], map(bench.over_portable, some))
    show("Speed-up over the portable code under torch.compile, in float32.\n")
    print_table(["k", *COMPILED], map(bench.over_compiled, some))


if __name__ == "__main__":
    main()
