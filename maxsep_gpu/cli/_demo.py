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
from .._scoring.functions import predict
from .._scoring.matrix import prototypes

ROWS, CLASSES = 2_000, 5_000


def run(xp: Namespace) -> None:
    """Classify digits in simplex space, then race the dense product, with the arrays of `xp`."""
    train, test, train_labels, test_labels = train_test_split(*load_digits(return_X_y=True), random_state=0)
    print(
        "Fitting digits into simplex space. The first run compiles the kernels, which takes a few seconds.", flush=True
    )
    model = ESZSL().fit(xp.asarray(train, dtype=xp.float32), xp.asarray(train_labels))
    features = model.transform(xp.asarray(test, dtype=xp.float32))
    right = int((to_numpy(predict(features)) == test_labels).sum())
    print(f"Accuracy: {right / len(test):.1%} ({right} of {len(test)} held-out digits)")
    print(f"Backend:  {backend_name(features)}")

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
