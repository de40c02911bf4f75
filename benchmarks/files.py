"""`maxsep fit` and `maxsep score` on .npy files of 0.4 and 4 GB with a warm cache, beside the call in memory. Linux."""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import maxsep_gpu as ms

from .timing import machine, options, race, table

FEATURES, CLASSES = 999, 100
# The peak of resident memory counts the libraries and the mapped pages of the file too.
MEASURED = """
import atexit, maxsep_gpu.cli
atexit.register(lambda: print(open("/proc/self/status").read()))
maxsep_gpu.cli.main()
"""
COMMANDS = {
    "fit": "fit X.npy y.npy -o model.npz",
    "score, the simplex, to .npz": "score X.npy -o out.npz",
    "score, the simplex, to .csv": "score X.npy -o out.csv",
    "score --model, to .csv": "score X.npy --model model.npz -o out.csv",
}


def write_inputs(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (rows, FEATURES))
    for first in range(0, rows, 50_000):
        rng.standard_normal(out=X[first : first + 50_000], dtype=np.float32)
    np.save(folder / "y.npy", np.arange(rows) % CLASSES)
    os.sync()


def command(folder: Path, arguments: str) -> tuple[float, float]:
    """The best time in seconds, and the peak memory in MB."""
    line, said = [sys.executable, "-c", MEASURED, *arguments.split(), "--device", "cpu"], []
    seconds = race({0: lambda: said.append(subprocess.check_output(line, cwd=folder, text=True))}, rounds=2)[0]
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", said[-1])[0]) * 1024 / 1e6


def in_memory(folder: Path) -> list[float]:
    X, y, model = np.load(folder / "X.npy"), np.load(folder / "y.npy"), ms.load(folder / "model.npz")
    np.testing.assert_array_equal(np.load(folder / "out.npz")["label"], ms.topk(X, 1).indices)
    runs = {"fit": partial(ms.ESZSL().fit, X, y), "simplex": partial(ms.topk, X, 1), "model": partial(model.topk, X, 1)}
    times = race(runs, rounds=2, rest=0.2)
    return [times[name] for name in ("fit", "simplex", "simplex", "model")]


def main() -> None:
    sizes, results = (1_000, 2_000) if options(__doc__).quick else (1_000, 100_000, 1_000_000), []
    with tempfile.TemporaryDirectory() as name:
        for rows in sizes:
            write_inputs(Path(name), rows)
            results.append([command(Path(name), arguments) for arguments in COMMANDS.values()])
        calls = in_memory(Path(name))
    lines = [
        [
            name,
            *(f"{seconds:.2f} s" for seconds, _ in runs),
            f"{runs[-1][1]:.0f} MB",
            f"{runs[-1][0] / (call + runs[0][0]):.2f}",
        ]
        for name, call, *runs in zip(COMMANDS, calls, *results, strict=True)
    ]
    print(f"{machine('numpy', 'numba', 'pyarrow')}. float32, {FEATURES} features, {CLASSES} classes in the model.\n")
    header = ["command", "start-up (1,000 rows)", *(f"{rows * FEATURES * 4 / 1e9:.1f} GB" for rows in sizes[1:])]
    print(table([*header, "peak memory", "time over the call in memory plus start-up"], lines))


if __name__ == "__main__":
    main()
