"""Reading tables beside pyarrow alone, memory at ten times the rows, and commands on a large .npy file. Linux.

All files are in the system's cache, so these are the costs of parsing and copying, not of a disk.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

import maxsep_gpu as ms
from maxsep_gpu._files.formats import Source
from maxsep_gpu._files.inputs import Inputs
from maxsep_gpu._files.labels.classes import Rules

from .timing import machine, options, race, table

FEATURES, CLASSES, DISTINCT_ROWS = 384, 100, 1000
# The peak of resident memory counts the libraries and the mapped pages of a file too.
MEASURED = """
import atexit, maxsep_gpu.cli
atexit.register(lambda: print(open("/proc/self/status").read()))
maxsep_gpu.cli.main()
"""
FORMATS = {
    "wide.csv": "CSV, a column a feature",
    "cells.csv": "CSV, a list a cell",
    "rows.jsonl": "JSON Lines",
    "lists.parquet": "Parquet, a list a row",
    "wide.parquet": "Parquet, a column a feature",
}


def write_table(path: Path, rows: int) -> None:
    """Ids, labels and float32 vectors. Text repeats its lines, which saves time here and none in parsing."""
    n = rows if path.suffix == ".parquet" else DISTINCT_ROWS
    X = np.random.default_rng(0).standard_normal((n, FEATURES), np.float32)
    columns = {"id": [f"row-{i}" for i in range(n)], "label": [f"class-{i % CLASSES}" for i in range(n)]}
    if path.stem == "wide":
        columns |= {f"e{i}": column for i, column in enumerate(X.T)}
    elif path.suffix == ".parquet":
        columns["embedding"] = pa.FixedSizeListArray.from_arrays(X.ravel(), FEATURES)
    else:
        vectors = X.astype(float).round(7).tolist()
        columns["embedding"] = vectors if path.suffix == ".jsonl" else list(map(str, vectors))

    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.table(columns), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in pa.table(columns).to_pylist()) * (rows // n))
    else:
        pyarrow.csv.write_csv(pa.table(columns), path)
        header, _, lines = path.read_bytes().partition(b"\n")
        path.write_bytes(header + b"\n" + lines * (rows // n))


def read_with_pyarrow(path: Path) -> int:
    """The whole file at once, on all threads, to blocks of vectors that NumPy can view."""
    readers: dict[str, Callable] = {".csv": pyarrow.csv.read_csv, ".jsonl": pyarrow.json.read_json}
    read = readers.get(path.suffix, pyarrow.parquet.read_table)(path)
    if path.stem == "wide":
        return sum(batch.to_tensor().shape[0] for batch in read.drop_columns(["id", "label"]).to_batches())
    if path.stem == "cells":
        return len(pc.split_pattern(pc.ascii_trim(read["embedding"], "[]"), ", ").cast(pa.list_(pa.float64())))
    return read.num_rows


def read_with_maxsep(path: Path) -> int:
    """Find the layout, and turn every row into a checked NumPy row with its label's code and its id."""
    inputs, labels = Inputs(), Source(path, "label")
    rows = inputs.open_rows(str(path), labels, id_column="id")
    inputs.read_labels(labels, rows, Rules())
    return sum(len(chunk.X) for chunk in rows.chunks())


def command(folder: Path, arguments: str) -> tuple[float, float]:
    """The time in seconds, and the peak memory in MB."""
    line, start = [sys.executable, "-c", MEASURED, *arguments.split(), "--device", "cpu"], time.perf_counter()
    said = subprocess.check_output(line, cwd=folder, text=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int(re.findall(r"VmHWM:\s*(\d+)", said)[0]) * 1024 / 1e6


def measure_table(folder: Path, name: str, rows: int) -> list[str]:
    path, peaks = folder / name, []
    for size in (rows // 10, rows):
        write_table(path, size)
        peaks.append(command(folder, f"fit {name} --label label --id id --method eszsl -o model.npz")[1])
    assert read_with_maxsep(path) == read_with_pyarrow(path) == rows
    times = race({"pyarrow": partial(read_with_pyarrow, path), "maxsep": partial(read_with_maxsep, path)}, rounds=3)
    megabytes = path.stat().st_size / 1e6
    path.unlink()
    return [
        FORMATS[name],
        f"{megabytes:.0f} MB",
        *(f"{seconds:.2f} s" for seconds in times.values()),
        f"{times['maxsep'] / times['pyarrow']:.2f}",
        *(f"{peak:.0f} MB" for peak in peaks),
    ]


def measure_arrays(folder: Path, rows: int) -> list[list[str]]:
    commands = {
        "fit --method eszsl": "fit X.npy y.npy --method eszsl -o model.npz",
        "score, the simplex, to .npz": "score X.npy -o out.npz",
        "score --model, to .csv": "score X.npy --model model.npz -o out.csv",
    }
    runs, part = [], np.random.default_rng(0).standard_normal((DISTINCT_ROWS, FEATURES), np.float32)
    for size in (DISTINCT_ROWS, DISTINCT_ROWS, rows):  # the first round fills the kernels' cache
        X, y = np.tile(part, (size // DISTINCT_ROWS, 1)), np.arange(size) % CLASSES
        np.save(folder / "X.npy", X)
        np.save(folder / "y.npy", y)
        runs.append([command(folder, arguments) for arguments in commands.values()])
    np.testing.assert_array_equal(np.load(folder / "out.npz")["label"], ms.topk(X, 1).indices)
    calls = [partial(ms.ESZSL().fit, X, y), partial(ms.topk, X, 1), partial(ms.load(folder / "model.npz").topk, X, 1)]
    in_memory = race(dict(zip(commands, calls, strict=True)), rounds=1)
    return [
        [name, f"{start:.2f} s", f"{seconds:.2f} s", f"{in_memory[name]:.2f} s", f"{peak:.0f} MB"]
        for name, (start, _), (seconds, peak) in zip(commands, *runs[1:], strict=True)
    ]


def main() -> None:
    quick = options(__doc__).quick
    table_rows, array_rows = (10_000, 2_000) if quick else (60_000, 500_000)
    print(f"{machine('numpy', 'numba', 'pyarrow')}. {FEATURES} features, {CLASSES} classes.")
    print("pyarrow reads each file whole, to vectors that NumPy can view. A Parquet file is one row group.\n")
    with tempfile.TemporaryDirectory() as folder:
        lines = [measure_table(Path(folder), name, table_rows) for name in list(FORMATS)[: 1 if quick else None]]
        peaks = [f"peak of `fit`, {rows:,} rows" for rows in (table_rows // 10, table_rows)]
        print(table([f"reading {table_rows:,} rows", "file", "pyarrow", "maxsep", "ratio", *peaks], lines))
        size = f"{array_rows * FEATURES * 4 / 1e9:.1f} GB"
        header = ["command on .npy", "start-up (1,000 rows)", size, "the call in memory", "peak memory"]
        print(table(header, measure_arrays(Path(folder), array_rows)))


if __name__ == "__main__":
    main()
