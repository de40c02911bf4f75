"""The main job through CuPy and our CUDA kernels, checked against NumPy. `--device cpu` only rehearses the script.

It builds the prototypes, fits and scores Banking77, and measures `project` against a copy. Without the data in
MAXSEP_DATA it takes generated rows of the same shape. Each line is printed as soon as it is known.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import maxsep_gpu as ms
from maxsep_gpu._backends.dispatch import backend_name
from maxsep_gpu._core.arrays import Namespace, to_numpy

from .classifier import like_banking77, seconds, waiter
from .jobs import Job
from .timing import options, print_table, race_waited

AGREEMENT = 0.995  # The least share of predictions that must equal NumPy's. Rounding may break a near tie either way.


def check_prototypes(xp: Namespace, k: int) -> str:
    simplex = ms.prototypes(k, xp=xp)
    np.testing.assert_allclose(to_numpy(simplex), ms.prototypes(k), atol=1e-12)
    np.testing.assert_allclose(to_numpy(simplex @ simplex.T), ((k + 1) * np.eye(k + 1) - 1) / k, atol=1e-12)
    backend = backend_name(simplex)
    assert backend == ("Numba CPU kernels" if xp is np else "Numba CUDA kernels"), f"scoring fell back to {backend}"
    return f"`prototypes({k}, xp={xp.__name__})` equals NumPy's, and is scored by the {backend}.\n"


def fit_and_score(xp: Namespace, job: Job, estimator: Callable[[], Any]) -> list[str]:
    """The first fit and its predictions compile the kernels, so a second round is timed."""
    X, queries, model = xp.asarray(job.train_x), xp.asarray(job.test_x), estimator()
    predicted = to_numpy(model.fit(X, job.train_y).predict(queries))
    times = seconds(partial(model.fit, X, job.train_y), xp), seconds(partial(model.predict, queries), xp)
    expected = estimator().fit(job.train_x, job.train_y).predict(job.test_x)
    agreement = np.mean(predicted == expected)
    assert agreement >= AGREEMENT, f"only {agreement:.2%} of the predictions equal NumPy's"
    shares = np.mean(predicted == job.test_y), np.mean(expected == job.test_y), agreement
    return [f"`{model}`", *(f"{share:.2%}" for share in shares), *(f"{t * 1e3:.1f} ms" for t in times)]


def against_a_copy(xp: Namespace, k: int, elements: int) -> list[str]:
    some = np.random.default_rng(0).standard_normal((8, k), np.float32)
    x = xp.tile(xp.asarray(some), (max(1, elements // some.size), 1))
    logits = ms.project(x)
    np.testing.assert_allclose(to_numpy(logits[-8:]), ms.project(some), atol=1e-4)
    times = race_waited({"copy": x.copy, "project": partial(ms.project, x)}, waiter(xp), calls=5, rounds=2)
    copy, ours = 2 * x.nbytes / times["copy"], (x.nbytes + logits.nbytes) / times["project"]
    return [f"{k:,}", f"{x.nbytes / 1e6:,.0f} MB", f"{copy / 1e9:,.0f} GB/s", f"{ours / copy:.0%}"]


def run(xp: Namespace, name: str, job: Job, elements: int) -> None:
    k = int(job.train_y.max())
    print(check_prototypes(xp, k), flush=True)
    print(f"On {name}: {len(job.test_y):,} queries in {k + 1} classes.\n")
    header = ["model", "accuracy", "NumPy's accuracy", "same predictions", "fit", "predict"]
    print_table(header, (fit_and_score(xp, job, estimator) for estimator in (ms.ESZSL, ms.SimplexClassifier)))
    header = ["k", "float32 input", "a copy's bandwidth", "`project`'s share of it"]
    print_table(header, (against_a_copy(xp, size, elements) for size in (k, 999)))


def main() -> None:
    given = options(__doc__, devices=True)
    xp = importlib.import_module("cupy" if given.device == "cuda" else "numpy")
    run(xp, *like_banking77(given.quick), elements=2**14 if given.quick else 2**27)


if __name__ == "__main__":
    main()
