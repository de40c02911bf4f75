"""The top 5 of explicit prototypes on the CPU, beside faiss, torch and the bare matrix product."""

from functools import partial

import faiss
import numpy as np
import torch

import maxsep_gpu as ms

from .timing import machine, options, race, scratch_bytes, table

FEATURES = 384


def compare(rows: int, classes: int) -> list[str]:
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal((n, FEATURES), np.float32) for n in (rows, classes))
    index, tensor, tensor_w = faiss.IndexFlatIP(FEATURES), torch.from_numpy(x), torch.from_numpy(w)
    index.add(w)
    np.testing.assert_allclose(ms.topk(x, 5, w).values, index.search(x, 5)[0], atol=1e-3)
    runs = {
        "ours": partial(ms.topk, x, 5, w),
        "product": partial(np.matmul, x, w.T, out=np.empty((rows, classes), np.float32)),
        "faiss": partial(index.search, x, 5),
        "torch": lambda: (tensor @ tensor_w.T).topk(5),
    }
    t = race(runs, rounds=9, rest=0.2)
    ratios = [f"{t['ours'] / t['product']:.2f}", *(f"{t[peer] / t['ours']:.2f}x" for peer in ("faiss", "torch"))]
    return [
        f"{classes:,}",
        f"{rows:,}",
        f"{t['ours'] * 1e3:.0f} ms",
        *ratios,
        f"{scratch_bytes(runs['ours']) / 1e6:.0f} MB",
    ]


def main() -> None:
    shapes = [(100, 77)] if options(__doc__).quick else [(100_000, 77), (30_000, 1_000), (2_000, 50_000)]
    print(f"{machine('numpy', 'numba', 'torch', 'faiss-cpu')}. float32, {FEATURES} dimensions.\n")
    header = [
        "classes",
        "rows",
        "topk(x, 5, W)",
        "time over x @ W.T into a ready array",
        "speed-up over faiss IndexFlatIP",
    ]
    print(table([*header, "over torch's product and topk", "scratch"], [compare(*shape) for shape in shapes]))


if __name__ == "__main__":
    main()
