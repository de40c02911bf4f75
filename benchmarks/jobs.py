"""The labelled data and the jobs on which `SimplexClassifier` is measured, in the comparison and in the tests."""

import gzip
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # where Debian's dataset-fashion-mnist puts it
DRAWS = range(5)  # the seeds of a job that keeps a random part of the rows


class Job(NamedTuple):
    train_x: np.ndarray
    train_y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray

    def keeping(self, rows: np.ndarray) -> "Job":
        return self._replace(train_x=self.train_x[rows], train_y=self.train_y[rows])

    def drawn(self, counts: np.ndarray | int, seed: int) -> "Job":
        """With this many random training rows of each class, or all that it has."""
        rng, classes = np.random.default_rng(seed), np.unique(self.train_y)
        pairs = zip(classes, np.broadcast_to(counts, classes.shape), strict=True)
        return self.keeping(np.concat([rng.permutation(np.flatnonzero(self.train_y == c))[:n] for c, n in pairs]))

    def long_tail(self, seed: int) -> "Job":
        """With 80 rows of the first class, falling geometrically to 2 of the last."""
        classes = np.unique(self.train_y).size
        return self.drawn(np.round(80 / 40 ** np.linspace(0, 1, classes)).astype(int), seed)


def banking77(arrays: Mapping[str, np.ndarray]) -> Job:
    """From the arrays of banking77.npz, which docs/zero-shot.md describes."""
    rows = {name: arrays[name].astype(np.float32) for name in ("train_x", "test_x")}
    return Job(train_y=arrays["train_y"], test_y=arrays["test_y"], **rows)


def digits() -> Job:
    X, y = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(X.astype(np.float32), y, test_size=0.5, random_state=0)
    return Job(train_x, train_y, test_x, test_y)


def fashion_mnist(folder: Path, train: int, test: int) -> Job:
    """The pixels of the first images of Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017)."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    parts = []
    for part, n in (("train", train), ("t10k", test)):
        images = read(f"{part}-images-idx3", 16).reshape(-1, 784)[:n]
        parts += [images / np.float32(255), read(f"{part}-labels-idx1", 8)[:n]]
    return Job(*parts)
