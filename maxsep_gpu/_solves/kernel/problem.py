"""The regression that `SimplexClassifier` solves: its classes, its centre and gamma, and its signatures as rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, DType, cast, namespace
from ..._core.labels import among, positions, union
from ..._core.rows import take_rows, to_device_of
from ..statistics import Statistics, accumulate
from .copies import CopyFinder
from .data import LabelledRows
from .gaussian import Gaussian
from .moments import Moments


class TooLittleDataError(ValueError):
    """The rows do not determine a model, though more rows could."""


class Settings(NamedTuple):
    gamma: float | None  # None is 1 over the rows' total variance
    ridge: float
    balanced: bool
    landmarks: int
    seed: int


@dataclass(frozen=True)
class Summary:
    """What one pass over the rows yields: each class's weight and sum, and the moments of all rows."""

    statistics: Statistics
    moments: Moments

    @classmethod
    def of(cls, data: LabelledRows) -> "Summary":
        statistics = accumulate(data.rows, data.labels, data.weights, with_gram=False, first_row=data.first_row)
        return cls(statistics, Moments.of(data.rows, data.weights))

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.statistics + other.statistics, self.moments + other.moments)


@dataclass(frozen=True)
class Problem:
    settings: Settings
    classes: np.ndarray  # (C,): the sorted labels that have a signature or a row of positive weight
    sizes: np.ndarray  # (C,): the total weight of each, with 1 for a signature
    signatures: LabelledRows  # moved among the rows, in the type of the solve
    centre: Array  # (d,), in the type of the solve
    variance: float

    @classmethod
    def of(cls, summary: Summary, signatures: LabelledRows, settings: Settings, dtype: DType) -> "Problem":
        statistics, moments = summary.statistics, summary.moments
        classes = union(statistics.seen, np.unique(signatures.labels))
        _require_classes(classes, statistics)
        sizes = np.bincount(positions(signatures.labels, classes), minlength=classes.size).astype(float)
        sizes[positions(statistics.seen, classes)] += statistics.counts[statistics.counts > 0]
        moved = cast(signatures.rows + _signature_shift(statistics, signatures), dtype)
        if statistics.seen.size < 2 or moments.variance <= 0:  # such rows do not show how far apart classes lie
            moments += Moments.of(moved)
        if moments.variance <= 0:
            raise TooLittleDataError(
                "the rows of X, and the signatures if any, are all alike, so nothing tells the classes apart; "
                "check how the features were computed"
            )
        signatures = LabelledRows(moved, signatures.labels, signatures.weights)
        return cls(settings, classes, sizes, signatures, cast(moments.mean, dtype), moments.variance)

    @property
    def gamma(self) -> float:
        return self.settings.gamma or 1 / self.variance

    @property
    def target(self) -> float:
        return simplex_target(self.classes.size)

    def columns(self, labels: np.ndarray) -> np.ndarray:
        return positions(labels, self.classes)

    def kernel_against(self, rows: Array) -> Gaussian:
        """The kernel against the signatures and then these rows."""
        parts = (Gaussian.against(part, self.centre, self.gamma).points for part in (self.signatures.rows, rows))
        return Gaussian.of_points(namespace(rows).concat(list(parts)), self.centre, self.gamma)

    def copy_finder(self) -> CopyFinder:
        return CopyFinder.of(self.centre, self.variance)

    def has_classmates(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Whether these classes keep a row or a signature when this much of their weight is left out."""
        return weights < self.sizes[columns] * (1 - 1e-9)  # the two sums were taken in different orders


def simplex_target(classes: int) -> float:
    """A row's target in its own class. Its prototype has the cosines 1 and -1/k with the simplex, raised by 1/k."""
    return classes / (classes - 1)


def _require_classes(classes: np.ndarray, statistics: Statistics) -> None:
    if statistics.labels.size and not statistics.seen.size and classes.size < 2:
        raise TooLittleDataError("every row has a weight of zero; give rows of at least 2 classes a positive one")
    if not classes.size:
        raise TooLittleDataError("X has no rows and there are no signatures; fitting needs at least 2 classes")
    if classes.size == 1:
        raise TooLittleDataError(
            f"there is only 1 class, {classes[0].item()!r}, but at least 2 are needed; "
            "add rows or a signature of another class"
        )


def _signature_shift(statistics: Statistics, signatures: LabelledRows) -> Array:
    """The sum of the gaps from signatures to their classes' means, over their number plus one.

    Names and examples of the same classes differ by a common offset. The extra 1 shrinks an estimate from few classes.
    """
    paired = np.flatnonzero(among(signatures.labels, statistics.seen))
    if not paired.size:
        return 0.0
    classes = positions(signatures.labels[paired], statistics.labels)
    means = take_rows(statistics.sums, classes) / to_device_of(statistics.counts[classes, None], statistics.sums)
    return namespace(means).sum(means - take_rows(signatures.rows, paired), axis=0) / (paired.size + 1)
