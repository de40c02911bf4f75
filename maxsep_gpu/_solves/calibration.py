"""The seen-unseen curve (Chao et al., ECCV 2016): both accuracies at every penalty on the seen classes' scores."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, namespace, on_device, to_numpy
from .._core.labels import positions


class BestScores(NamedTuple):
    """Each row's best seen class and best unseen class. No penalty can make any other class win."""

    margin: np.ndarray  # by how much the seen one leads
    seen: np.ndarray  # the winners' columns
    unseen: np.ndarray

    @classmethod
    def of(cls, seen_scores: Array, unseen_scores: Array) -> "BestScores":
        """Columns count within each of the two arrays."""
        xp, both = namespace(seen_scores), (seen_scores, unseen_scores)
        with on_device(seen_scores), np.errstate(invalid="ignore"):
            first, second = (to_numpy(xp.max(scores, axis=1)).astype(np.float64) for scores in both)
            return cls(first - second, *(to_numpy(xp.argmax(scores, axis=1)) for scores in both))

    @classmethod
    def joined(cls, parts: list["BestScores"]) -> "BestScores":
        return cls(*map(np.concat, zip(*parts, strict=True)))

    def winners(self, seen_columns: np.ndarray, unseen_columns: np.ndarray) -> np.ndarray:
        """The best of all columns for each row, given those of each side. Equal scores go to the lower one."""
        seen, unseen = seen_columns[self.seen], unseen_columns[self.unseen]
        return np.where(self.margin == 0, np.minimum(seen, unseen), np.where(self.margin > 0, seen, unseen))


def harmonic_mean(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    return 2 * a * b / np.maximum(a + b, np.finfo(float).tiny)


def accuracy(y: np.ndarray, right: np.ndarray) -> float:
    """The mean over the classes of y of the share of their rows that are right."""
    _, index, counts = np.unique(y, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(index, right) / counts))


class Generalized(NamedTuple):
    """Per-class accuracies among all classes, their harmonic mean, and the area under the seen-unseen curve."""

    unseen: float
    seen: float
    harmonic: float
    ausuc: float


class Curve(NamedTuple):
    """Per-class accuracies between each two margins, as the penalty grows from below all of them to above."""

    margins: np.ndarray  # (m,), distinct and ascending
    unseen: np.ndarray  # (m + 1,)
    seen: np.ndarray

    def area(self) -> float:
        return float(np.trapezoid(self.seen, self.unseen))

    def best(self) -> tuple[float, float]:
        """The largest harmonic mean, and the middle of the range of penalties that reach it."""
        harmonic = harmonic_mean(self.unseen, self.seen)
        top = np.flatnonzero(harmonic == harmonic.max())
        edges = np.concat([self.margins[:1], self.margins, self.margins[-1:]])
        last = top[np.count_nonzero(top - top[0] == np.arange(top.size)) - 1]  # the end of the first run
        return float(harmonic.max()), float(edges[top[0]] + edges[last + 1]) / 2


class Evaluation:
    """Test rows of seen and unseen classes, against which their best scores are measured."""

    def __init__(self, y: np.ndarray, classes: np.ndarray, is_seen: np.ndarray) -> None:
        """`classes` labels the columns of the scores, and `is_seen` tells their sides."""
        order = np.argsort(classes)
        self.truth = order[positions(y, classes[order])]
        self.columns, self.is_seen = (np.flatnonzero(is_seen), np.flatnonzero(~is_seen)), is_seen[self.truth]
        if self.is_seen.all() or not self.is_seen.any():
            absent = "an unseen" if self.is_seen.any() else "a seen"
            raise ValueError(f"y has no row of {absent} class; generalized zero-shot measures need both kinds")
        counts = np.bincount(self.truth, minlength=classes.size)
        present = np.where(self.is_seen, np.count_nonzero(counts[is_seen]), np.count_nonzero(counts[~is_seen]))
        self.shares = 1 / (present * counts[self.truth])  # what a right row adds to its side's accuracy

    def curve(self, best: BestScores) -> Curve:
        if (odd := np.flatnonzero(np.isnan(best.margin))).size:
            raise ValueError(f"row {odd[0]} of scores holds a NaN, or has no finite best score; clean it")
        seen, unseen = self.columns[0][best.seen], self.columns[1][best.unseen]
        margins, rank = np.unique(best.margin, return_inverse=True)  # one sort: a row changes sides at its margin
        gained, lost = (np.bincount(rank, (winner == self.truth) * self.shares) for winner in (unseen, seen))
        return Curve(margins, np.append(0, np.cumsum(gained)), np.append(np.cumsum(lost[::-1])[::-1], 0))

    def measures(self, best: BestScores) -> Generalized:
        area, right = self.curve(best).area(), best.winners(*self.columns) == self.truth
        unseen, seen = (accuracy(self.truth[rows], right[rows]) for rows in (~self.is_seen, self.is_seen))
        return Generalized(unseen, seen, float(harmonic_mean(unseen, seen)), area)
