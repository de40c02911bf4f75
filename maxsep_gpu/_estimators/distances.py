"""Scoring by Euclidean distance to class means."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._backends import dispatch
from .._backends.interface import ScoreOptions
from .._core.arrays import Array, cast, join, namespace, on_device, to_numpy
from .._core.checks import integer
from .._core.rows import spans, take_rows, to_device_of
from .scorer import Scorer, map_chunks, map_to_dense


class NegativeDistances:
    """-|x - m|^2 for each row x and mean m, in the type of the means, which is the widest.

    The expansion 2 <x, m> - |x|^2 - |m|^2 needs only a matrix product, but it cancels where x is much nearer to m than
    to the origin. So it is taken about the means' centre, and the pairs that still lose half their digits are computed
    again from their differences.
    """

    def __init__(self, means: Array) -> None:
        xp, self.means = namespace(means), means
        with on_device(means):
            self.centre = xp.mean(means, axis=0)
            centred = means - self.centre
            self.doubled, self.squares = 2 * centred, xp.vecdot(centred, centred)

    @np.errstate(all="ignore")
    def __call__(self, rows: Array) -> Array:
        xp, centred = namespace(rows), rows - self.centre
        squares = xp.vecdot(centred, centred)[:, None]
        if not bool(xp.isfinite(xp.sum(squares))):
            raise ValueError(f"X is too large: its squared distances overflow {centred.dtype}; scale it down")
        scores = centred @ self.doubled.T
        scores -= squares
        scores -= self.squares
        cancelled = scores > -math.sqrt(xp.finfo(centred.dtype).eps) * squares
        if bool(xp.any(cancelled)):
            return xp.where(cancelled, self._from_differences(rows, to_numpy(cancelled)), scores)
        return scores

    def _from_differences(self, rows: Array, wanted: np.ndarray) -> Array:
        """(rows, means), with the exact scores where `wanted` is true and arbitrary values elsewhere."""
        xp, (i, j) = namespace(rows), np.nonzero(wanted)
        chunks = spans(i.size, rows.shape[1], rows)
        gaps = (take_rows(rows, i[pairs]) - take_rows(self.means, j[pairs]) for pairs in chunks)
        exact = join([0 - xp.sum(gap**2, axis=1) for gap in gaps])
        ranks = np.maximum(np.cumsum(wanted) - 1, 0)  # the array API cannot scatter, so each entry gathers
        return xp.reshape(xp.take(exact, to_device_of(ranks, rows)), wanted.shape)


@dataclass(frozen=True, kw_only=True)
class DistanceScorer(Scorer):
    """Scores are `bias - |x - prototype|^2`."""

    distances: NegativeDistances

    def scores(self, X: Array) -> Array:
        return map_to_dense(self._scores_of, X, self.labels.size)

    def predict(self, X: Array) -> Array:
        return map_chunks(lambda rows: self._labels_at(self._best_of(1, rows)[1][:, 0]), X, self.labels.size)

    def best(self, X: Array, n: int) -> tuple[Array, Array]:
        if (n := integer(n, "n", least=1)) > self.labels.size:
            raise ValueError(f"n must be at most the number of classes, {self.labels.size}, got {n}")
        return map_chunks(partial(self._best_of, n), X, self.labels.size)

    def _scores_of(self, rows: Array) -> Array:
        scores = self.distances(rows)
        return cast(scores if self.bias is None else scores + self.bias, rows.dtype)

    def _best_of(self, n: int, rows: Array) -> tuple[Array, Array]:
        scores, options = self.distances(rows), ScoreOptions(bias=self.bias, simplex=False)
        values, indices, _ = dispatch.backend(scores, self.bias).topk(scores, options, n, False)
        return cast(values, rows.dtype), indices
