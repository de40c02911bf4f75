"""`maxsep demo`: the main job on data that ships with scikit-learn."""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from .._backends.dispatch import backend_name
from .._core.arrays import Array, Namespace, to_numpy
from .._estimators.eszsl import ESZSL
from .._estimators.simplex import SimplexClassifier
from .._scoring.functions import predict
from .._scoring.matrix import prototypes

ROWS, CLASSES = 2_000, 5_000


def run(xp: Namespace) -> None:
    """Classify digits, then race the simplex scan against the dense product, with the arrays of `xp`."""
    _classify_digits(xp)
    _race_the_dense_product(xp)


def _classify_digits(xp: Namespace) -> None:
    train, test, train_labels, test_labels = train_test_split(*load_digits(return_X_y=True), random_state=0)
    train, test = (xp.asarray(rows, dtype=xp.float32) for rows in (train, test))
    print("Fitting SimplexClassifier to digits. The first run compiles kernels, which takes a few seconds.", flush=True)
    model = SimplexClassifier().fit(train, train_labels)
    for name, fitted in (("Accuracy", model), ("Linear ESZSL", ESZSL().fit(train, train_labels))):
        right = int((to_numpy(fitted.predict(test)) == test_labels).sum())
        print(f"{name}: {right / test_labels.size:.1%} ({right} of {test_labels.size} held-out digits)")
    scrambled = xp.asarray(np.random.default_rng(0).permuted(to_numpy(test), axis=1))
    digits, noise = (np.mean(to_numpy(model.familiarity(rows)) < 0.05) for rows in (test, scrambled))
    print(f"Familiarity below 0.05: {digits:.0%} of those digits, and {noise:.0%} once their pixels are shuffled")
    print(f"Backend: {backend_name(test)}")


def _race_the_dense_product(xp: Namespace) -> None:
    x = xp.asarray(np.random.default_rng(0).standard_normal((ROWS, CLASSES - 1), np.float32))
    matrix = prototypes(CLASSES - 1, xp=xp, dtype=xp.float32)
    ours, answer = _timed(partial(predict, x))
    dense, dense_answer = _timed(lambda: (x @ matrix.T).argmax(1))
    print(f"{ROWS:,} rows, {CLASSES:,} classes: scan {ours * 1e3:.2f} ms, dense product {dense * 1e3:.2f} ms")
    print(f"Speed-up: {dense / ours:.0f}x, with the same class for {np.mean(answer == dense_answer):.1%} of the rows")


def _timed(classify: Callable[[], Array]) -> tuple[float, np.ndarray]:
    """The best of three times after a warm-up, and the classes. Bringing them to the host waits for a GPU."""
    answer = to_numpy(classify())
    return min(timeit.repeat(lambda: to_numpy(classify()), number=1, repeat=3)), answer
