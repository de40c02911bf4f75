"""SimplexClassifier past its landmarks: beside its peers, and its memory at ten times the rows."""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline

import maxsep_gpu as ms

from . import jobs
from .classifier import clusters, peak_bytes, seconds
from .peers import standardised
from .pool import memory_map
from .timing import machine, table


def beside_peers(job: jobs.Job, landmarks: list[int], iterations: int, with_nystroem: bool) -> str:
    """`iterations` bounds the time of logistic regression."""
    job, peer = standardised(job), LogisticRegression(C=10, tol=1e-6, max_iter=iterations)
    models = {
        f"`SimplexClassifier(ridge=0.05, landmarks={m})`": ms.SimplexClassifier(ridge=0.05, landmarks=m)
        for m in landmarks
    }
    for m in landmarks if with_nystroem else ():
        steps = Nystroem(gamma=1, n_components=m, random_state=0), RidgeClassifier(0.05, copy_X=False)
        models[f"`Nystroem(n_components={m})` and `RidgeClassifier`"] = make_pipeline(*steps)
    lines = []
    for name, model in (models | {"`ESZSL()`": ms.ESZSL(), "`LogisticRegression`": peer}).items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            t = seconds(partial(model.fit, *job[:2]), np)
        note = f", {peer.n_iter_[0]} of at most {iterations} iterations" if model is peer else ""
        lines.append([name + note, f"{t:.1f} s", f"{model.score(*job[2:]):.1%}"])
    return table(["model", "fit", "accuracy"], lines)


def at_ten_times_the_rows(X: np.ndarray, y: np.ndarray, landmarks: int) -> str:
    lines, model = [], ms.SimplexClassifier(ridge=0.05, landmarks=landmarks)
    for n in (len(y) // 10, len(y)):
        peak = peak_bytes(partial(model.fit, X[:n], y[:n]))
        lines.append([f"{n:,}", *(f"{size / 1e6:,.0f} MB" for size in (X[:n].nbytes, peak))])
    return table(["rows", "size of the file", "peak memory of the fit"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the script works")
    parser.add_argument("--landmarks", type=int, nargs="+", default=[4096], help="time grows with their square")
    given = parser.parse_args()
    shape, landmarks, few = ((400, 16, 5), [60], 30) if given.quick else ((100_000, 768, 1_000), given.landmarks, 1_024)
    rows, width = shape[0], shape[1:]
    print(f"{machine('numpy', 'scikit-learn')}.\n")
    print("{:,} float32 rows of {} features in {:,} classes, each of three Gaussian clusters.\n".format(*shape))
    job = jobs.Job(*clusters(*shape), *clusters(rows // 10, *width, seed=1))
    print(beside_peers(job, landmarks, iterations=40, with_nystroem=False), flush=True)
    print("The pixels of all 60,000 images of Fashion-MNIST.\n")
    job = jobs.digits() if given.quick else jobs.fashion_mnist(60_000, 10_000)
    print(beside_peers(job, [few, *landmarks], iterations=400, with_nystroem=True), flush=True)
    del job
    print(f"The clusters in a float16 memory map, with {few:,} landmarks. Memory is what NumPy and Python allocate.\n")
    with tempfile.TemporaryDirectory() as folder:
        print(at_ten_times_the_rows(*memory_map(Path(folder, "X.npy"), 10 * rows, *width), few))


if __name__ == "__main__":
    main()
