"""The labelled data and the jobs on which `SimplexClassifier` is measured, in the benchmarks and in the tests."""

import gzip
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

DATA = Path(os.environ.get("MAXSEP_DATA", "."))  # docs/comparison.md describes its files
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
        return self.keeping(self.shots(counts, seed))

    def long_tail(self, seed: int) -> "Job":
        """With 80 rows of the first class, falling geometrically to 2 of the last."""
        classes = np.unique(self.train_y).size
        return self.drawn(np.round(80 / 40 ** np.linspace(0, 1, classes)).astype(int), seed)

    def tenfold(self, seed: int) -> "Job":
        """With classes in a random order, whose training rows fall geometrically from all to a tenth."""
        sizes = np.bincount(self.train_y)
        shares = np.random.default_rng(seed).permutation(0.1 ** np.linspace(0, 1, sizes.size))
        return self.drawn(np.ceil(sizes * shares).astype(int), seed)

    def with_wrong_labels(self) -> "Job":
        """With every tenth training label changed to another class."""
        rows, classes = np.arange(self.train_y.size), self.train_y.max() + 1
        wrong = (self.train_y + 1 + rows // 10 % (classes - 1)) % classes
        return self._replace(train_y=np.where(rows % 10, self.train_y, wrong))

    def labelling(self, rows: np.ndarray) -> "Job":
        """With -1 in place of the other training rows' labels."""
        return self._replace(train_y=np.where(np.isin(np.arange(self.train_y.size), rows), self.train_y, -1))

    def shots(self, counts: np.ndarray | int, seed: int) -> np.ndarray:
        """The numbers of this many random training rows of each class, or of all that it has."""
        rng, classes = np.random.default_rng(seed), np.unique(self.train_y)
        pairs = zip(classes, np.broadcast_to(counts, classes.shape), strict=True)
        return np.concat([rng.permutation(np.flatnonzero(self.train_y == c))[:n] for c, n in pairs])


def embedded(name: str, folder: Path = DATA) -> Job:
    """The embedded texts of banking77, hwu64 or nlupp."""
    with np.load(folder / f"{name}.npz") as arrays:
        X, T = (arrays[key].astype(np.float32) for key in ("train_x", "test_x"))
        return Job(X, arrays["train_y"].astype(int), T, arrays["test_y"].astype(int))


def class_names(name: str, folder: Path = DATA) -> np.ndarray:
    """The embedded names of such a data set's classes."""
    with np.load(folder / f"{name}.npz") as arrays:
        return arrays["signatures"]


def digits() -> Job:
    X, y = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(X.astype(np.float32), y, test_size=0.5, random_state=0)
    return Job(train_x, train_y, test_x, test_y)


def fashion_mnist(train: int, test: int, folder: Path = FASHION_MNIST) -> Job:
    """The pixels of the first images of Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017)."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    parts = []
    for part, n in (("train", train), ("t10k", test)):
        images = read(f"{part}-images-idx3", 16).reshape(-1, 784)[:n]
        parts += [images / np.float32(255), read(f"{part}-labels-idx1", 8)[:n].astype(int)]
    return Job(*parts)
