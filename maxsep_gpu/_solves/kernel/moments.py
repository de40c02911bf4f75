"""The weighted mean and total variance of rows, which add over chunks and workers."""

import functools
import math
import operator
from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array, namespace
from ..._core.rows import spans, to_device_of, widen


@dataclass(frozen=True)
class Moments:
    weight: float = 0.0
    mean: Array = None  # (d,); None while the weight is 0
    scatter: float = 0.0  # the weighted sum of squared distances from the mean

    @classmethod
    def of(cls, rows: Array, weights: np.ndarray | None = None) -> "Moments":
        """The moments of finite rows, taken a chunk at a time in the widest float type."""
        weights = np.ones(rows.shape[0]) if weights is None else weights
        chunks = (cls._of_chunk(rows[span, :], weights[span]) for span in spans(weights.size, rows.shape[1], rows))
        return functools.reduce(operator.add, chunks)

    @classmethod
    @np.errstate(all="ignore")
    def _of_chunk(cls, rows: Array, weights: np.ndarray) -> "Moments":
        """Distances are taken from one of the rows, so the scatter of rows that are all alike is exactly 0."""
        if not weights.any():
            return cls()
        xp, weight = namespace(rows), float(weights.sum())
        origin = widen(rows[int(weights.argmax()), :])
        offsets, shares = widen(rows) - origin, to_device_of(weights / weight, rows)
        shift = shares @ offsets
        offsets *= offsets
        return cls(weight, origin + shift, weight * float(xp.sum(shares @ offsets - shift**2)))

    @property
    def variance(self) -> float:
        """The sum of the features' variances. It is 0 if there are no rows."""
        if not math.isfinite(self.scatter):
            raise ValueError("X is too large: its sums of squares overflow; scale it down")
        return self.scatter / self.weight if self.weight else 0.0

    @np.errstate(all="ignore")
    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        between = float(namespace(gap).sum(gap**2)) * self.weight * other.weight / weight
        return Moments(weight, self.mean + gap * (other.weight / weight), self.scatter + other.scatter + between)
