"""Scoring by Euclidean distance to class means."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._backends import dispatch
from .._backends.interface import ScoreOptions
from .._core.arrays import Array, DType, cast, join, namespace, on_device, to_numpy
from .._core.checks import integer
from .._core.rows import spans, take_rows, to_device_of
from .scorer import Attempt, Scorer, map_chunks, map_to_dense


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
        xp, (scores, overflowed, cancelled) = namespace(rows), self._expanded(rows)
        if bool(overflowed):
            raise ValueError(f"X is too large: its squared distances overflow {scores.dtype}; scale it down")
        if bool(xp.any(cancelled)):
            return xp.where(cancelled, self._from_differences(rows, to_numpy(cancelled)), scores)
        return scores

    def attempt(self, rows: Array) -> tuple[Array, Array]:
        """The scores without a wait for the GPU, and whether they need the checks of a call."""
        scores, overflowed, cancelled = self._expanded(rows)
        return scores, overflowed | namespace(rows).any(cancelled)

    def _expanded(self, rows: Array) -> tuple[Array, Array, Array]:
        """The scores by the expansion, whether any overflowed, and which of them lost half their digits."""
        xp, centred = namespace(rows), rows - self.centre
        squares = xp.vecdot(centred, centred)[:, None]
        scores = centred @ self.doubled.T
        scores -= squares
        scores -= self.squares
        return scores, ~xp.isfinite(xp.sum(squares)), scores > -math.sqrt(xp.finfo(centred.dtype).eps) * squares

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
        checked, attempt = self._from_distances(self._biased)
        return map_to_dense(checked, X, self.labels.size, attempt=attempt)

    def predict(self, X: Array) -> Array:
        return self._labels_at(self.best(X, 1)[1][:, 0])

    def best(self, X: Array, n: int) -> tuple[Array, Array]:
        if (n := integer(n, "n", least=1)) > self.labels.size:
            raise ValueError(f"n must be at most the number of classes, {self.labels.size}, got {n}")
        checked, attempt = self._from_distances(partial(self._best_of, n))
        return map_chunks(checked, X, self.labels.size, attempt=attempt)

    def _from_distances(self, finish: Callable[[Array, DType], Any]) -> tuple[Callable[[Array], Any], Attempt]:
        """The function and the attempt of `map_chunks`. `finish` takes the negative distances and the rows' type."""

        def attempt(rows: Array) -> tuple[Any, Array]:
            scores, fault = self.distances.attempt(rows)
            return finish(scores, rows.dtype), fault

        return partial(self._finished, finish), attempt

    def _finished(self, finish: Callable[[Array, DType], Any], rows: Array) -> Any:
        return finish(self.distances(rows), rows.dtype)

    def _biased(self, scores: Array, dtype: DType) -> Array:
        return cast(scores if self.bias is None else scores + self.bias, dtype)

    def _best_of(self, n: int, scores: Array, dtype: DType) -> tuple[Array, Array]:
        options = ScoreOptions(bias=self.bias, simplex=False)
        values, indices, _ = dispatch.backend(scores, self.bias).topk(scores, options, n, False)
        return cast(values, dtype), indices
