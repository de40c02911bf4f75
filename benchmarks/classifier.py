"""Fitting and scoring SimplexClassifier, beside a bare Cholesky factorisation, KernelRidge and the bare products."""

import importlib
import math
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import lapack
from sklearn.kernel_ridge import KernelRidge

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import Array, Namespace, to_numpy

from . import jobs
from .timing import machine, options, race_waited, scratch_bytes, table


def clusters(rows: int, features: int, classes: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Float32 rows around three centres a class, near enough to those of other classes to cause some errors."""
    centres = np.random.default_rng(0).standard_normal((3 * classes, features), np.float32) * (7 / features**0.5)
    rng = np.random.default_rng(seed + 1)
    which = rng.permutation(rows) % (3 * classes)
    X = rng.standard_normal((rows, features), np.float32)
    X += centres[which]
    return X, which % classes


def like_banking77(quick: bool) -> tuple[str, jobs.Job]:
    """Banking77, or clusters of its shape on a machine that lacks it."""
    if not quick and (jobs.DATA / "banking77.npz").exists():
        return "Banking77", jobs.embedded("banking77")
    rows, queries, *shape = (400, 100, 16, 5) if quick else (10_003, 3_080, 384, 77)
    return f"{rows:,} synthetic rows", jobs.Job(*clusters(rows, *shape), *clusters(queries, *shape, seed=1))


def waiter(xp: Namespace) -> Callable[[], object]:
    return (lambda: None) if xp is np else xp.cuda.Device().synchronize


def seconds(run: Callable[[], object], xp: Namespace) -> float:
    waiter(xp)()
    start = time.perf_counter()
    run()
    waiter(xp)()
    return time.perf_counter() - start


def best_seconds(runs: dict[Any, Callable[[], object]], xp: Namespace, rounds: int) -> dict[Any, float]:
    """Long runs take turns, so that a slow spell of the machine falls on all of them."""
    turns = [[seconds(run, xp) for run in runs.values()] for _ in range(rounds)]
    return dict(zip(runs, np.min(turns, axis=0).tolist(), strict=True))


def peak_bytes(run: Callable[[], object]) -> int:
    """The most that NumPy and Python hold at once during a call."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def bare_cholesky(n: int, xp: Namespace) -> float:
    """The seconds of a float32 factorisation alone; on the CPU in place, in memory that is already mapped."""
    matrix = xp.full((n, n), 0.5, dtype=np.float32)
    xp.fill_diagonal(matrix, 1)
    factorise = partial(lapack.spotrf, lower=1, clean=0, overwrite_a=1) if xp is np else xp.linalg.cholesky
    return seconds(partial(factorise, matrix.T), xp)


def exact_fit(xp: Namespace, X: Array, y: np.ndarray, rounds: int) -> str:
    n, ours = len(y), ms.SimplexClassifier(ridge=0.05).fit(X, y)
    kernel_eszsl = ms.KernelESZSL(None, gamma="auto", feature_ridge=0.05)
    fits = {
        "`SimplexClassifier(ridge=0.05)`": partial(ours.fit, X, y),
        "`KernelESZSL`, RBF": partial(kernel_eszsl.fit, X, y),
    }
    if xp is np:
        peer = KernelRidge(alpha=0.05, kernel="rbf", gamma=ours.gamma_)
        for dtype in ("float64", "float32"):  # it solves in the wider of the types of its rows and its targets
            fits[f"`KernelRidge`, {dtype} targets"] = partial(peer.fit, X, np.eye(y.max() + 1, dtype=dtype)[y])
    peaks = {name: peak_bytes(fit) for name, fit in fits.items()}
    best, bare = dict.fromkeys(fits, math.inf), math.inf
    for _ in range(rounds):
        bare = min(bare, bare_cholesky(n, xp))
        best = {name: min(best[name], seconds(fit, xp)) for name, fit in fits.items()}
    expected = peer.predict(X[:200] / 2).argmax(1) if xp is np else to_numpy(kernel_eszsl.predict(X[:200] / 2))
    assert np.mean(to_numpy(ours.predict(X[:200] / 2)) == expected) > 0.95

    def line(name: str, t: float) -> list[str]:
        memory = f"{peaks[name] / (4 * n * n):.2f}" if xp is np else ""
        return [name, f"{t:.3f} s", f"{t / bare:.2f}", f"{t / next(iter(best.values())):.2f}", memory]

    header = ["fit", "time", f"over a bare Cholesky ({bare:.3f} s)", "over ours", "peak memory, in n x n matrices"]
    return table(header, [line(name, t) for name, t in best.items()])


def bare_products(model: ms.SimplexClassifier, x: Array, xp: Namespace, tile: int) -> Callable[[], None]:
    """The queries times the points, and that times the coefficients, in tiles and into memory that is already there."""
    fitted = model.build_scorer().model
    points, coefficients = fitted.points.vectors, fitted.coefficients.T
    block, scores = xp.zeros((tile, len(points)), x.dtype), xp.zeros((len(x), coefficients.shape[1]), x.dtype)

    def products() -> None:
        for first in range(0, len(x), tile):
            rows = x[first : first + tile]
            xp.matmul(xp.matmul(rows, points.T, out=block[: len(rows)]), coefficients, out=scores[first : first + tile])

    return products


def scoring(xp: Namespace, models: dict[str, ms.SimplexClassifier], queries: Array) -> str:
    lines = []
    for (title, model), x in product(models.items(), (queries[:1], queries)):
        runs = {name: partial(getattr(model, name), x) for name in ("predict", "predict_proba", "assess")}
        tiles = {min(tile, len(x)) for tile in (512, 2048, len(x))}
        bare = {tile: bare_products(model, x, xp, tile) for tile in tiles}
        t = race_waited(runs | bare, waiter(xp), calls=20 if len(x) == 1 else 1, rounds=25)
        ratios = [t["predict"] / min(map(t.get, tiles)), t["predict_proba"] / t["predict"], t["assess"] / t["predict"]]
        scratch = f"{scratch_bytes(runs['predict']) / 1e6:.1f} MB" if xp is np else ""
        lines.append([title, f"{len(x):,}", f"{t['predict'] * 1e3:.3f} ms", *(f"{r:.2f}" for r in ratios), scratch])
    header = ["model", "queries", "`predict`", "over its two bare products", "`predict_proba` over it"]
    return table([*header, "`assess` over it", "scratch memory"], lines)


def landmark_fit(xp: Namespace, rows: int, features: int, classes: int, landmarks: int) -> str:
    X, y = clusters(rows + rows // 20, features, classes)
    X, model = xp.asarray(X), ms.SimplexClassifier(ridge=0.05, landmarks=landmarks)
    ms.SimplexClassifier(landmarks=50).fit(X[:200], y[:200])  # so that no compilation is timed
    block = xp.ones((min(rows, 2 * landmarks), landmarks))
    times = best_seconds({"fit": partial(model.fit, X[:rows], y[:rows]), "gram": lambda: block.T @ block}, xp, 2)
    t, gram = times["fit"], times["gram"] * rows / len(block)
    title = f"A fit to {rows:,} rows of {features} features in {classes:,} classes, with {landmarks:,} landmarks.\n\n"
    line = [f"{t:.2f} s", f"{t / gram:.2f}", f"{model.score(X[rows:], y[rows:]):.1%}"]
    return title + table(["time", "over the bare float64 product of its normal equations", "accuracy"], [line])


def main() -> None:
    given = options(__doc__, devices=True)
    xp = importlib.import_module("cupy" if given.device == "cuda" else "numpy")
    shape = (200, 16, 5) if given.quick else (10_000, 512, 100)
    (X, y), rounds = clusters(*shape), 1 if given.quick else 3
    print(f"{machine('numpy', 'scipy', 'scikit-learn')}; on {xp.__name__}.\n")
    print("The exact fit to {:,} float32 rows of {} features in {} classes.\n".format(*shape))
    print(exact_fit(xp, xp.asarray(X), y, min(rounds, 2)), flush=True)
    name, job = like_banking77(given.quick)
    X, y, few = xp.asarray(job.train_x), job.train_y, 64 if given.quick else 1024
    print(f"On {name}.\n")
    models = {"exact": ms.SimplexClassifier(), f"{few:,} landmarks": ms.SimplexClassifier(landmarks=few)}
    print(scoring(xp, {title: model.fit(X, y) for title, model in models.items()}, xp.asarray(job.test_x)), flush=True)
    large = (30_000, 512, 100, 4_096) if xp is np else (100_000, 768, 1_000, 16_384)
    print(landmark_fit(xp, *((400, 16, 5, 60) if given.quick else large)))


if __name__ == "__main__":
    main()
