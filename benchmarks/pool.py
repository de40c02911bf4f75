"""The time and memory of picking rows, and of a fit with unlabelled ones: beside bare products, and at a million."""

import importlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import Namespace

from .classifier import best_seconds, clusters, like_banking77, peak_bytes, seconds
from .jobs import Job
from .timing import machine, options, table


def beside_the_limits(xp: Namespace, job: Job, rounds: int) -> str:
    X, n = xp.asarray(job.train_x), 10 * (job.train_y.max() + 1)
    transposed, partly = X.T.copy(), job.labelling(ms.representatives(X, n // 2)).train_y
    runs = {
        f"picking {n} rows": partial(ms.representatives, X, n),
        "X times a copy of its transpose": lambda: X @ transposed,
        f"a fit with {n // 2} labels and the pool": partial(ms.SimplexClassifier(unlabelled=-1).fit, X, partly),
        "a fit with all labels": partial(ms.SimplexClassifier().fit, X, job.train_y),
    }
    times = list(best_seconds(runs, xp, rounds).items())
    pairs = zip(times[::2], times[1::2], strict=True)
    lines = [[name, f"{t:.3f} s", other, f"{t / limit:.2f}"] for (name, t), (other, limit) in pairs]
    return table(["job", "time", "against", "ratio"], lines)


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
    xp, (name, job) = (
        importlib.import_module("cupy" if given.device == "cuda" else "numpy"),
        like_banking77(given.quick),
    )
    print(f"{machine('numpy', 'scipy')}; on {xp.__name__}.\n\nOn {name}.\n")
    print(beside_the_limits(xp, job, rounds=1 if given.quick else 3), flush=True)
    if xp is np:
        shape = (500, 16, 5) if given.quick else (1_000_000, 128, 20)
        print("Clusters of {1} features in {2} classes in a float16 memory map, with ten picks a class.".format(*shape))
        print("Memory is what NumPy and Python allocate.\n")
        with tempfile.TemporaryDirectory() as folder:
            print(at_ten_times_the_rows(*memory_map(Path(folder, "X.npy"), *shape), labels=10 * shape[2]))


if __name__ == "__main__":
    main()
