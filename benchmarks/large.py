"""SimplexClassifier past its landmarks: beside LogisticRegression, and its memory at ten times the rows."""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import maxsep_gpu as ms

from .classifier import clusters, peak_bytes, seconds
from .timing import machine, table

ITERATIONS = 40  # of LogisticRegression, which bounds its time


def beside_logistic_regression(rows: int, features: int, classes: int, landmarks: list[int]) -> str:
    (X, y), test = clusters(rows, features, classes), clusters(rows // 10, features, classes, seed=1)
    models = {f"`SimplexClassifier(landmarks={m})`": ms.SimplexClassifier(landmarks=m) for m in landmarks}
    models["`ESZSL()`"] = ms.ESZSL()
    peer = LogisticRegression(C=10 / X[:10_000].var(axis=0).sum(), max_iter=ITERATIONS)
    lines = []
    for name, model in (models | {"`LogisticRegression`": peer}).items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            t = seconds(partial(model.fit, X, y), np)
        steps = f", {peer.n_iter_[0]} of at most {ITERATIONS} iterations" if model is peer else ""
        lines.append([name + steps, f"{t:.1f} s", f"{model.score(*test):.1%}"])
    return table(["model", "fit", "accuracy"], lines)


def at_ten_times_the_rows(rows: int, features: int, classes: int, landmarks: int) -> str:
    lines, labels = [], np.empty(10 * rows, np.int64)
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", np.float16, (10 * rows, features))
        for part in range(10):
            span = slice(part * rows, (part + 1) * rows)
            X[span], labels[span] = clusters(rows, features, classes, seed=part)
        for n in (rows, 10 * rows):
            peak = peak_bytes(partial(ms.SimplexClassifier(landmarks=landmarks).fit, X[:n], labels[:n]))
            lines.append([f"{n:,}", f"{X[:n].nbytes / 1e6:,.0f} MB", f"{peak / 1e6:.0f} MB"])
        del X
    return table(["rows", "size of the file", "peak memory of the fit"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the script works")
    parser.add_argument("--landmarks", type=int, nargs="+", default=[4096], help="time grows with their square")
    given = parser.parse_args()
    shape, landmarks, few = ((400, 16, 5), [60], 30) if given.quick else ((100_000, 768, 1_000), given.landmarks, 1_024)
    print(f"{machine('numpy', 'scikit-learn')}.\n")
    print("{:,} float32 rows of {} features in {:,} classes, each of three Gaussian clusters.\n".format(*shape))
    print(beside_logistic_regression(*shape, landmarks), flush=True)
    print(f"Such rows in a float16 memory map, with {few:,} landmarks. Memory is what NumPy and Python allocate.\n")
    print(at_ten_times_the_rows(*shape, few))


if __name__ == "__main__":
    main()
