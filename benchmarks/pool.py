"""The time and memory of picking rows, and of a fit with unlabelled ones: beside bare products, and at a million."""

import importlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import Namespace

from .classifier import bare_cholesky, best_seconds, clusters, peak_bytes, seconds
from .timing import machine, options, table


def beside_the_floor(xp: Namespace, rows: int, features: int, classes: int, rounds: int) -> str:
    """No exact fit can do without one product of the rows and one factorisation."""
    X, y = clusters(rows, features, classes)
    X, labels = xp.asarray(X), rows // 20
    picks = ms.representatives(X, labels)
    drawn = np.random.default_rng(0).choice(rows, labels // 3, replace=False)
    partly = np.where(np.isin(np.arange(rows), np.append(picks[: -drawn.size], drawn)), y, -1)
    fit = ms.SimplexClassifier().fit
    runs = {
        "a fit with all labels and `ridge=0.05`": partial(ms.SimplexClassifier(ridge=0.05).fit, X, y),
        "a fit with all labels": partial(fit, X, y),
        f"a fit with {labels} labels and the pool": partial(fit, X, partly),
        f"the same, with {drawn.size} of them as `random_rows`": partial(fit, X, partly, random_rows=drawn),
        f"a round of {drawn.size} picks": partial(ms.representatives, X, drawn.size, labelled=picks, labels=y[picks]),
    }
    times = best_seconds(runs | {"product": lambda: X @ X.T}, xp, rounds)
    product, cholesky = times.pop("product"), min(bare_cholesky(rows, xp) for _ in range(rounds))
    lines = [[name, f"{t:.2f} s", f"{t / (product + cholesky):.2f}"] for name, t in times.items()]
    floor = f"over `X @ X.T` ({product:.2f} s) and a Cholesky factorisation ({cholesky:.2f} s)"
    return table([f"{rows:,} rows of {features:,} features, {classes} classes", "time", floor], lines)


def peak_memory(rows: int, features: int, classes: int) -> str:
    X, y = clusters(rows, features, classes)
    partly = np.where(np.arange(rows) < rows // 50, y, -1)
    runs = {"a fit with all labels": y, "a fit with a pool": partly}
    peaks = {name: peak_bytes(partial(ms.SimplexClassifier().fit, X, labels)) for name, labels in runs.items()}
    lines = [[name, f"{peak / 1e9:.2f} GB", f"{peak / (4 * rows**2):.2f}"] for name, peak in peaks.items()]
    return table([f"{rows:,} rows of {features} features", "peak memory", "in n x n matrices"], lines)


def memory_map(path: Path, rows: int, features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Clusters as float16 in a file, and their labels."""
    X, y = np.lib.format.open_memmap(path, "w+", np.float16, (rows, features)), np.empty(rows, np.int64)
    for seed, part in enumerate(np.split(np.arange(rows), 10)):
        X[part], y[part] = clusters(part.size, features, classes, seed)
    return X, y


def at_ten_times_the_rows(X: np.ndarray, y: np.ndarray, labels: int) -> str:
    lines = []
    for n in (len(y) // 10, len(y)):
        pick, model, partly = (
            partial(ms.representatives, X[:n], labels),
            ms.SimplexClassifier(unlabelled=-1),
            -np.ones(n, int),
        )
        rows = pick()
        partly[rows] = y[rows]
        fit = partial(model.fit, X[:n], partly)
        times = [seconds(pick, np), seconds(fit, np), 10 * seconds(partial(model.predict, X[: n // 10]), np)]
        peaks = [peak_bytes(pick), peak_bytes(fit)]
        lines.append([f"{n:,}", *(f"{t:.1f} s" for t in times), *(f"{peak / 1e9:.2f} GB" for peak in peaks)])
    header = ["rows", "picking", "fit", "scoring them all (from a tenth)", "peak memory of picking", "of the fit"]
    return table(header, lines)


def main() -> None:
    given = options(__doc__, devices=True)
    xp = importlib.import_module("cupy" if given.device == "cuda" else "numpy")
    print(f"{machine('numpy', 'scipy')}; on {xp.__name__}. The rows are synthetic clusters in float32.\n")
    for shape in [(600, 16, 5)] if given.quick else [(6_000, 1_536, 77), (10_003, 384, 77)]:
        print(beside_the_floor(xp, *shape, rounds=1 if given.quick else 3), flush=True)
    if xp is np:
        print(peak_memory(*(600, 16, 5) if given.quick else (16_384, 384, 77)), flush=True)
        shape = (500, 16, 5) if given.quick else (1_000_000, 128, 20)
        print("Clusters of {1} features in {2} classes in a float16 memory map, with ten picks a class.".format(*shape))
        print("Memory is what NumPy and Python allocate.\n")
        with tempfile.TemporaryDirectory() as folder:
            print(at_ten_times_the_rows(*memory_map(Path(folder, "X.npy"), *shape), labels=10 * shape[2]))


if __name__ == "__main__":
    main()
