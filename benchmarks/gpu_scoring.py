"""Scoring on a GPU, beside a device copy, cuBLAS and the portable code. `--device cpu` only rehearses the script."""

import importlib
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import torch

import maxsep_gpu as ms
from maxsep_gpu._backends import dispatch, portable
from maxsep_gpu._backends.interface import ScoreOptions

from .timing import machine, options, race_waited, table, waited

CALLS = 5  # in a row, so that the host's share of a call hides behind the GPU's
OURS: dict[str, Callable[..., object]] = {
    "project": ms.project,
    "backproject": ms.backproject,
    "predict": partial(ms.predict, check_finite=False),
    "topk(x, 5)": partial(ms.topk, n=5, check_finite=False),
    "logsumexp": ms.logsumexp,
}
PORTABLE: dict[str, Callable[..., object]] = {
    "project": lambda x: portable.project(x, ScoreOptions()),
    "backproject": lambda x: portable.backproject(x, 1.0),
    "predict": lambda x: portable.predict(x, ScoreOptions(), False)[0],
    "topk(x, 5)": lambda x: portable.topk(x, ScoreOptions(), 5, False)[:2],
    "logsumexp": lambda x: portable.logsumexp(x, ScoreOptions()),
}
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

    def rows(self, k: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(max(1, self.size // dtype.itemsize // k), k, dtype=dtype, device=self.device)

    def race(self, runs: dict[str, Callable[[], object]], calls: int = CALLS) -> dict[str, float]:
        return race_waited(runs, self.wait, calls, rounds=3)

    def bandwidth(self, k: int, dtype: torch.dtype) -> list[str]:
        x, shares = self.rows(k, dtype), []
        runs = {name: partial(function, x) for name, function in OURS.items()} | {"copy": x.clone}
        if k < 10_000:
            runs["dense"] = partial(torch.matmul, x, ms.prototypes(k, xp=torch, dtype=dtype, device=self.device).T)
        t = self.race(runs)
        for name, function in OURS.items():
            parts = _tensors(function(x))
            answers = parts[0][-1], _tensors(PORTABLE[name](x[-1:]))[0][0]
            if name == "predict":  # by score, as near ties may round either way
                answers = tuple(portable.scores(x[-1:], ScoreOptions())[0, index] for index in answers)
            torch.testing.assert_close(*answers, rtol=0.01, atol=1e-4)
            shares.append(f"{(x.nbytes + sum(p.nbytes for p in parts)) / t[name] / (2 * x.nbytes / t['copy']):.0%}")
        dense = f"{t['dense'] / t['project']:.1f}x" if "dense" in t else ""
        return [str(dtype)[6:], f"{k:,}", f"{2 * x.nbytes / t['copy'] / 1e9:,.0f} GB/s", *shares, dense]

    def over_portable(self, k: int) -> list[str]:
        x = self.xp.from_dlpack(self.rows(k))
        times = [self.race({"ours": partial(OURS[n], x), "portable": partial(PORTABLE[n], x)}, 1) for n in OURS]
        if self.device == "cuda":
            self.xp.get_default_memory_pool().free_all_blocks()
        return [f"{k:,}", *(f"{t['portable'] / t['ours']:.1f}x" for t in times)]

    def over_compiled(self, k: int) -> list[str]:
        """`project` and `predict` alone: each compilation takes seconds."""
        x, cells = self.rows(k), []
        for name in ("project", "predict"):
            torch.compiler.reset()
            compiled = torch.compile(PORTABLE[name], fullgraph=True, backend="inductor" if x.is_cuda else "eager")
            t = self.race({"ours": partial(OURS[name], x), "compiled": partial(compiled, x)})
            cells.append(f"{t['compiled'] / t['ours']:.1f}x")
        return [f"{k:,}", *cells]

    def host_cost(self, x: object) -> list[str]:
        cells = []
        for function in OURS.values():
            waited(partial(function, x), self.wait, 10)()
            start = time.perf_counter()
            for _ in range(500):
                function(x)
            cells.append(f"{(time.perf_counter() - start) / 500 * 1e6:.0f} us")
        return [type(x).__module__.partition(".")[0], *cells]


def _tensors(result: object) -> tuple[torch.Tensor, ...]:
    return tuple(result) if isinstance(result, tuple) else (result,)


def main() -> None:
    given = options(__doc__, devices=True)
    bench, torch.backends.cuda.matmul.allow_tf32 = Bench(given.device, 2**18 if given.quick else 10**9), False
    sizes, row = (
        (9, 999) if given.quick else (9, 99, 999, 9_999, 10**5, 10**7),
        torch.ones((1, 99), device=given.device),
    )
    show = partial(print, flush=True)
    show(f"{machine('torch', 'numba')}; {dispatch.backend_name(row)}; {bench.size:,} bytes of input.\n")
    show("Share of a device copy's bandwidth, counting bytes read and written.\n")
    rows = [bench.bandwidth(k, dtype) for dtype in (torch.float32, torch.bfloat16) for k in sizes]
    show(table(["type", "k", "copy", *OURS, "project over x @ P, TF32 off"], rows))
    show(table(["host cost of a call", *OURS], [bench.host_cost(x) for x in (row, bench.xp.from_dlpack(row))]))
    first = float(subprocess.check_output([sys.executable, "-c", FIRST_CALL.format(given.device)]))
    show(f"The first call of a process, once compiled, takes {first:.2f} s.\n")
    show(f"Speed-up over the portable code on {bench.xp.__name__}, in float32.\n")
    show(table(["k", *OURS], map(bench.over_portable, sizes)))
    show("Speed-up over the portable code under torch.compile, in float32.\n")
    show(table(["k", "project", "predict"], map(bench.over_compiled, sizes)))


if __name__ == "__main__":
    main()
