"""Fitting, tuning and querying ESZSL, beside bare products, scikit-learn and the usual loop of pseudo-inverses."""

import importlib
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import Array, Namespace, to_numpy

from .timing import machine, options, race_waited, scratch_bytes, table

GRID = 10.0 ** np.arange(-3, 4)


def problem(y: np.ndarray, features: int, attributes: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows that are a noisy linear image of their class's signature, and the signatures."""
    rng = np.random.default_rng(0)
    S = rng.standard_normal((y.max() + 1, attributes), np.float32) / np.float32(attributes**0.5)
    means = S @ rng.standard_normal((attributes, features), np.float32)
    return means[y] + 8 * rng.standard_normal((y.size, features), np.float32), S


def timed(runs: dict[str, Callable[[], object]], xp: Namespace) -> dict[str, float]:
    wait = (lambda: None) if xp is np else xp.cuda.Device().synchronize
    return race_waited(runs, wait, calls=1, rounds=3)


def fitting(xp: Namespace, rows: int, features: int, classes: int) -> str:
    y = np.random.default_rng(0).permutation(rows) % classes
    X, lines = problem(y, features, 32)[0], []
    wide = xp.asarray(X, dtype=np.float64)
    for data in (xp.asarray(X), wide):
        ours, peer = ms.ESZSL(), RidgeClassifier(fit_intercept=False)
        runs = {"ours": partial(ours.fit, data, y), "gram": lambda: wide.T @ wide}
        t = timed(runs | ({"peer": partial(peer.fit, data, y)} if xp is np else {}), xp)
        lines.append([str(data.dtype), f"{t['ours']:.3f} s", f"{t['ours'] / t['gram']:.2f}", "", ""])
        if xp is np:
            assert np.mean(ours.predict(X[:500]) == peer.predict(X[:500])) > 0.99
            memory = (scratch_bytes(partial(ms.ESZSL().fit, data[:n], y[:n])) / 1e6 for n in (rows // 10, rows))
            lines[-1][3:] = f"{t['peer'] / t['ours']:.1f}x", "{:.0f} MB, {:.0f} MB".format(*memory)
    header = ["X", "ESZSL().fit", "time over a float64 X.T @ X", "speed-up over RidgeClassifier"]
    return table([*header, "scratch for a tenth of the rows, and all"], lines)


def querying(features: int, classes: int) -> str:
    y, lines = np.arange(20 * classes) % classes, []
    for attributes in (None, 32, features):
        X, S = problem(y, features, attributes or 32)
        ours, x = ms.ESZSL(S if attributes else None).fit(X, y), X[:1]
        W = ms.project(ours.coef_, S if attributes else None).astype(np.float32)
        assert np.array_equal(ours.predict(X[:20]), (X[:20] @ W).argmax(1))
        peer = RidgeClassifier(fit_intercept=False).fit(X, y)
        runs = {"ours": partial(ours.predict, x), "bare": lambda x=x, W=W: (x @ W).argmax(1)}
        t = race_waited(runs | {"peer": partial(peer.predict, x)}, lambda: None, calls=200, rounds=7)
        signatures = f"{attributes} attributes" if attributes else "the simplex"
        ratios = f"{t['ours'] / t['bare']:.1f}", f"{t['peer'] / t['ours']:.0f}x"
        lines.append([signatures, f"{t['ours'] * 1e6:.1f} µs", *ratios])
    header = ["signatures", "ESZSL.predict", "time over (x @ W).argmax(1)", "speed-up over RidgeClassifier"]
    return f"One float32 query of {features} features, among {classes} classes.\n\n" + table(header, lines)


def direct(xp: Namespace, X: Array, Y: Array, S: Array) -> Array:
    right = xp.linalg.solve(S.T @ S + xp.eye(S.shape[1]), S.T).T
    return xp.linalg.solve(X.T @ X + xp.eye(X.shape[1]), X.T @ Y @ right)


def pseudo_inverses(X: np.ndarray, Y: np.ndarray, S: np.ndarray, feature: float, attribute: float) -> np.ndarray:
    left = np.linalg.pinv(X.T @ X + feature * np.eye(X.shape[1]))
    return left @ (X.T @ Y @ S) @ np.linalg.pinv(S.T @ S + attribute * np.eye(S.shape[1]))


def usual_loop(X: np.ndarray, y: np.ndarray, S: np.ndarray, train: np.ndarray, seen: int) -> np.ndarray:
    """The validation accuracy of each pair of ridges, then a fit to all rows with the best."""
    Y, scores = np.eye(len(S))[y], np.zeros((GRID.size, GRID.size))
    known, held = (X[train], Y[train, :seen], S[:seen]), X[~train]
    for i, j in np.ndindex(scores.shape):
        V = pseudo_inverses(*known, GRID[i], GRID[j])
        scores[i, j] = ms.metrics.per_class_accuracy(y[~train], seen + (held @ V @ S[seen:].T).argmax(axis=1))
    pseudo_inverses(X, Y, S, *GRID[list(np.unravel_index(scores.argmax(), scores.shape))])
    return scores


def searching(xp: Namespace, rows: tuple[int, int], features: int, attributes: int, classes: tuple[int, int]) -> str:
    y = np.concat([np.arange(rows[0]) % classes[0], classes[0] + np.arange(rows[1]) % classes[1]])
    (X, S), train = (array.astype(np.float64) for array in problem(y, features, attributes)), y < classes[0]
    data: list[Any] = [xp.asarray(array) for array in (X, np.eye(len(S))[y], S)]
    np.testing.assert_allclose(*map(to_numpy, (ms.solve_eszsl(data[0], y, data[2]), direct(xp, *data))), atol=1e-9)
    search = ms.ESZSLCV(data[2], feature_ridges=GRID, attribute_ridges=GRID, cv=[(train, ~train)])
    t = timed({"ours": partial(search.fit, data[0], y), "direct": partial(direct, xp, *data)}, xp)
    line = [f"{t['ours']:.2f} s", f"{t['ours'] / t['direct']:.1f}", ""]
    if xp is np:  # once, since it is slow
        start = time.perf_counter()
        np.testing.assert_allclose(usual_loop(X, y, S, train, classes[0]), search.cv_scores_, atol=0.002)
        line[2] = f"{(time.perf_counter() - start) / t['ours']:.0f}x"
    sizes = f"{train.sum():,} training and {(~train).sum():,} validation rows, {features:,} features"
    title = f"A 7 x 7 search and the refit: {sizes}, {attributes} attributes, {classes[0]} + {classes[1]} classes.\n\n"
    return title + table(["ESZSLCV.fit", "time over one direct solve", "speed-up over the usual loop"], [line])


def main() -> None:
    given = options(__doc__, devices=True)
    warnings.filterwarnings("ignore", "the best .* on the edge|every class has rows")
    xp = importlib.import_module("cupy" if given.device == "cuda" else "numpy")
    shape = (600, 16, 10) if given.quick else (100_000, 768, 1_000)
    print(f"{machine('numpy', 'scikit-learn')}; on {xp.__name__}.\n")
    print("A fit to {:,} rows of {} features in {:,} classes.\n".format(*shape))
    print(fitting(xp, *shape), flush=True)
    if xp is np:
        print(querying(384, 77), flush=True)
    print(searching(xp, *(((200, 100), 16, 6, (10, 5)) if given.quick else ((5_875, 2_946), 1_024, 312, (100, 50)))))


if __name__ == "__main__":
    main()
