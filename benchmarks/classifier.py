"""Fitting and scoring SimplexClassifier, beside a bare Cholesky factorisation, KernelRidge and the plain formula."""

import importlib
import math
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack
from sklearn.kernel_ridge import KernelRidge

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import Array, Namespace, to_numpy

from .timing import machine, options, race_waited, scratch_bytes, table


def clusters(rows: int, features: int, classes: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Float32 rows around three centres a class, near enough to those of other classes to cause some errors."""
    centres = np.random.default_rng(0).standard_normal((3 * classes, features), np.float32) * (7 / features**0.5)
    rng = np.random.default_rng(seed + 1)
    which = rng.permutation(rows) % (3 * classes)
    X = rng.standard_normal((rows, features), np.float32)
    X += centres[which]
    return X, which % classes


def waiter(xp: Namespace) -> Callable[[], object]:
    return (lambda: None) if xp is np else xp.cuda.Device().synchronize


def seconds(run: Callable[[], object], xp: Namespace) -> float:
    waiter(xp)()
    start = time.perf_counter()
    run()
    waiter(xp)()
    return time.perf_counter() - start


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
    n, ours = len(y), ms.SimplexClassifier().fit(X, y)
    kernel_eszsl = ms.KernelESZSL(None, gamma="auto", feature_ridge=0.05)
    fits = {"`SimplexClassifier()`": partial(ours.fit, X, y), "`KernelESZSL`, RBF": partial(kernel_eszsl.fit, X, y)}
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


def formula(xp: Namespace, model: ms.SimplexClassifier) -> Callable[[Array], Array]:
    """The predictions with no checks and no tiles, and with everything that does not depend on the query prepared."""
    fitted = model.build_scorer().model
    points, coefficients, scale = fitted.points, fitted.coefficients.T, math.sqrt(2 * model.gamma_)

    def predict(x: Array) -> Array:
        queries = (x - fitted.kernel.centre) * scale
        k = queries @ points.vectors.T
        k -= points.half_norms
        k -= (queries * queries).sum(1)[:, None] / 2
        return (xp.exp(k, out=k) @ coefficients).argmax(1)

    return predict


def scoring(xp: Namespace, model: ms.SimplexClassifier, queries: Array) -> str:
    plain, lines = formula(xp, model), []
    for x, calls in ((queries[:1], 20), (queries, 1)):
        assert np.mean(to_numpy(model.predict(x) == plain(x))) > 0.999
        runs = {name: partial(getattr(model, name), x) for name in ("predict", "predict_proba")}
        runs["the plain formula"] = partial(plain, x)
        t = race_waited(runs, waiter(xp), calls, rounds=15 if calls > 1 else 2)
        for name, run in runs.items():
            scratch = f"{scratch_bytes(run) / 1e6:.1f} MB" if xp is np else ""
            lines.append(
                [f"{len(x):,}", name, f"{t[name] * 1e3:.3f} ms", f"{t[name] / t['the plain formula']:.2f}", scratch]
            )
    return table(["queries", "call", "time", "over the plain formula", "scratch memory"], lines)


def landmark_fit(xp: Namespace, rows: int, features: int, classes: int, landmarks: int) -> str:
    X, y = clusters(rows + rows // 20, features, classes)
    X, model = xp.asarray(X), ms.SimplexClassifier(landmarks=landmarks)
    ms.SimplexClassifier(landmarks=50).fit(X[:200], y[:200])  # so that no compilation is timed
    t = seconds(partial(model.fit, X[:rows], y[:rows]), xp)
    block = xp.ones((min(rows, 2 * landmarks), landmarks))
    gram = min(seconds(lambda: block.T @ block, xp) for _ in range(2)) * rows / len(block)
    title = f"A fit to {rows:,} rows of {features} features in {classes:,} classes, with {landmarks:,} landmarks.\n\n"
    line = [f"{t:.2f} s", f"{t / gram:.2f}", f"{model.score(X[rows:], y[rows:]):.1%}"]
    return title + table(["time", "over the bare float64 product of its normal equations", "accuracy"], [line])


def main() -> None:
    given = options(__doc__, devices=True)
    xp = importlib.import_module("cupy" if given.device == "cuda" else "numpy")
    shape = (200, 16, 5) if given.quick else (10_000, 512, 100)
    (X, y), queries = clusters(*shape), xp.asarray(clusters(*shape, seed=1)[0])
    X = xp.asarray(X)
    print(f"{machine('numpy', 'scipy', 'scikit-learn')}; on {xp.__name__}.\n")
    print("The exact fit to {:,} float32 rows of {} features in {} classes.\n".format(*shape))
    print(exact_fit(xp, X, y, rounds=1 if given.quick else 2), flush=True)
    print("Scoring with that model.\n")
    print(scoring(xp, ms.SimplexClassifier().fit(X, y), queries), flush=True)
    large = (30_000, 512, 100, 4_096) if xp is np else (100_000, 768, 1_000, 16_384)
    print(landmark_fit(xp, *((400, 16, 5, 60) if given.quick else large)))


if __name__ == "__main__":
    main()
