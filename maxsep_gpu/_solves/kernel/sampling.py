"""Drawing the landmarks, and other rows to leave out, in one pass and in memory that does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from ..._core.labels import in_one_type
from .confidence import SAMPLE
from .data import LabelledRows

RESERVED_SHARE = 4  # one landmark in this many is shared equally among the classes, so rare classes get several


@dataclass(frozen=True)
class Draw:
    """The rows with the lowest random keys, overall and in each class. Draws from parts of the rows add."""

    landmarks: int
    keys: np.ndarray  # ascending
    numbers: np.ndarray  # the row numbers
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, data: LabelledRows, landmarks: int, seed: int) -> "Draw":
        """A row's key depends on the seed and its number alone, so the way that the rows are split changes nothing."""
        keys = np.random.Generator(np.random.PCG64(seed).advance(data.first_row)).random(data.size)
        rows = np.flatnonzero(data.weights)
        return cls(landmarks, keys[rows], data.first_row + rows, data.labels[rows], data.weights[rows])._trimmed()

    def __add__(self, other: "Draw") -> "Draw":
        keys, numbers = np.concat([self.keys, other.keys]), np.concat([self.numbers, other.numbers])
        labels = np.concat(in_one_type(self.labels, other.labels))
        return Draw(self.landmarks, keys, numbers, labels, np.concat([self.weights, other.weights]))._trimmed()

    def split(self) -> tuple["Draw", "Draw"]:
        """The landmarks, and rows to leave out. Those include landmarks only if there are too few others."""
        reserved = self._reserved()
        order, count = np.argsort(~reserved, kind="stable"), max(self.landmarks, int(reserved.sum()))
        return self.take(order[:count]), self.take(order[-SAMPLE:])

    def _reserved(self) -> np.ndarray:
        """The rows that are reserved for their class. The quota falls as classes arrive, so trimming loses none."""
        _, columns, counts = np.unique(self.labels, return_inverse=True, return_counts=True)
        order, ranks = np.argsort(columns, kind="stable"), np.empty_like(columns)
        ranks[order] = np.arange(order.size) - np.repeat(np.cumsum(counts) - counts, counts)
        return ranks < max(self.landmarks // (RESERVED_SHARE * max(counts.size, 1)), 1)

    def _trimmed(self) -> "Draw":
        ordered = self.take(np.argsort(self.keys))
        return ordered.take(ordered._reserved() | (np.arange(self.keys.size) < self.landmarks + SAMPLE))

    def take(self, rows: np.ndarray) -> "Draw":
        return Draw(self.landmarks, self.keys[rows], self.numbers[rows], self.labels[rows], self.weights[rows])
