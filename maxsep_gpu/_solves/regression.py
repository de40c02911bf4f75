"""A kernel regression of any size: the exact solve up to a number of landmarks, and the Nystroem solve past it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import Array, cast, is_dask, join, namespace, to_numpy
from .._core.progress import Progress
from .._core.rows import spans, take_rows, to_device_of, wide_dtype
from .centres import choose_landmarks, draw
from .kernel import exact, nystroem
from .kernel.cholesky import require_factor_memory
from .kernel.copies import CopyFinder, Originals
from .kernel.data import Rows
from .kernel.kernels import TILE_ROWS, Gaussian, Points
from .kernel.leave_one_out import NEAREST, SAMPLE, LeftOut
from .neighbours import largest

MOST_TUNING_ROWS, FEWEST_TUNING_ROWS = 4_000, 200


class Solution(NamedTuple):
    points: Points  # m of them: the anchors, and then the rows or the landmarks
    coefficients: Array  # (m, C)
    sources: np.ndarray | None  # (m,): each point's row, or -1 for an anchor; None for landmarks
    is_distinct: np.ndarray  # (m,): the points that count as a row's neighbours
    left_out: LeftOut


@dataclass(frozen=True)
class Regression:
    """Each method takes anchors and rows. Anchors are a few rows that are always points, and are never left out."""

    kernel: Gaussian
    finder: CopyFinder
    landmarks: int
    seed: int
    progress: Progress

    def solve(self, anchors: Rows, rows: Rows, eligible: np.ndarray | None = None, sample: int = 0) -> Solution:
        """The solution, with a sample of the `eligible` rows left out. An exact solve can take a larger `sample`."""
        eligible = np.broadcast_to(True, len(rows)) if eligible is None else eligible
        if self._is_exact(rows):
            return self._exact(anchors, rows, eligible, max(sample, SAMPLE))
        return self._compact(anchors, rows, eligible)

    def best_factor(
        self, anchors: Rows, rows: Rows, factors: Sequence[float], loss: Callable[[LeftOut], float]
    ) -> float | None:
        """The factor on the ridges with the least left-out loss on a sample; None if too few rows can be left out.

        The factors ascend, and the search ends once the loss rises.
        """
        rng, weighted = np.random.default_rng(self.seed), np.isfinite(rows.ridges)
        chance = 1.0 if self._is_exact(rows) else 2 * MOST_TUNING_ROWS / np.count_nonzero(weighted)
        rows = rows.take(draw(len(rows), lambda span: chance * weighted[span], rng))
        if len(rows) < FEWEST_TUNING_ROWS:
            return None
        rows = rows.merged(self.finder.group_equal(self.finder.sketch(rows.X)))
        anchors = anchors.take(rng.permutation(len(anchors))[: MOST_TUNING_ROWS // 2])
        rows = anchors + rows.take(rng.permutation(len(rows))[: MOST_TUNING_ROWS - len(anchors)])
        groups, left_out = self._choose_groups(rows, np.arange(len(rows)) >= len(anchors), SAMPLE)
        if left_out.size < FEWEST_TUNING_ROWS:
            return None
        self.progress.stage(f"trying {len(factors)} ridges on {len(rows):,} rows")
        solutions = exact.solve(self.kernel, rows, groups, left_out, Progress(), factors)
        losses = [np.inf]
        for _, found in solutions:
            losses.append(loss(found))
            if losses[-1] > losses[-2]:
                break
        return factors[int(np.argmin(losses[1:]))]

    def leave_out_each(self, anchors: Rows, rows: Rows, landmarks: Points) -> Iterator[np.ndarray]:
        """Every row's scores from a fit without it, a chunk at a time. The exact solve leaves out its copies too."""
        if not self._is_exact(rows):
            nobody = Originals(self.finder, anchors.X[:0, :], np.empty(0))
            coefficients, _, cholesky = nystroem.solve(self.kernel, rows, anchors, landmarks, nobody, self.progress)
            self.progress.stage(f"leaving out {len(rows):,} rows, one at a time", len(rows))
            for scores in nystroem.leave_out_each(self.kernel, rows, landmarks, coefficients, cholesky):
                self.progress.advance(len(scores))
                yield scores
            return
        kept = np.flatnonzero(np.isfinite(rows.ridges))
        fitted = anchors + rows.take(kept)
        groups = self.finder.group(self.finder.sketch(fitted.X))
        left_out, places = np.unique(groups[len(anchors) :], return_inverse=True)
        ((coefficients, found),) = exact.solve(self.kernel, fitted, groups, left_out, self.progress)
        points = self.kernel.prepare(fitted.X)
        for chunk in rows.chunks(max(rows.X.shape[1], coefficients.shape[1])):
            scores, was_fitted = np.empty((len(chunk), coefficients.shape[1])), np.isfinite(chunk.ridges)
            scores[was_fitted] = found.scores[places[np.searchsorted(kept, chunk.first + np.flatnonzero(was_fitted))]]
            others = self.kernel.prepare(take_rows(chunk.X, np.flatnonzero(~was_fitted)))
            scores[~was_fitted] = to_numpy(self.kernel.matmul(others, points, coefficients))
            yield scores

    def _is_exact(self, rows: Rows) -> bool:
        return int(np.isfinite(rows.ridges).sum()) <= self.landmarks

    def _exact(self, anchors: Rows, rows: Rows, eligible: np.ndarray, sample: int) -> Solution:
        kept = np.flatnonzero(np.isfinite(rows.ridges))
        is_whole = kept.size == len(rows) and not is_dask(rows.X) and rows.X.dtype == self.kernel.centre.dtype
        rows, sources = anchors + (rows if is_whole else rows.take(kept)), np.append(np.full(len(anchors), -1), kept)
        groups, left_out = self._choose_groups(rows, np.append(eligible, False)[sources], sample)
        ((coefficients, found),) = exact.solve(self.kernel, rows, groups, left_out, self.progress)
        points, leaders = self.kernel.prepare(rows.X), np.unique(groups, return_index=True)[1]
        is_distinct = np.isin(np.arange(len(rows)), leaders)
        nearness = self._nearness(points[leaders[left_out]], points, is_distinct, skip=1)
        return Solution(points, coefficients, sources, is_distinct, replace(found, nearness=nearness))

    def _compact(self, anchors: Rows, rows: Rows, eligible: np.ndarray) -> Solution:
        like = self.kernel.centre
        if namespace(like).finfo(wide_dtype(like)).bits < 64:
            raise ValueError(
                f"more rows than landmarks={self.landmarks:,} need float64, which this device lacks; raise landmarks, "
                "fit on another device, or for JAX set jax_enable_x64"
            )
        remedy = "this is the matrix of the landmarks, so lower landmarks"
        require_factor_memory(len(anchors) + self.landmarks, 8, like, remedy)
        rng = np.random.default_rng(self.seed)
        centres, held, originals = choose_landmarks(
            self.kernel, self.finder, rows, eligible, self.landmarks, rng, self.progress
        )
        # With barely more rows than landmarks, the centres are the rows themselves, and leave room for those held out.
        spare = held.vectors[: min(max(self.landmarks - centres.shape[0], 0), len(held)), :]
        points = Points.of(join([self.kernel.prepare(anchors.X).vectors, centres, spare]))
        require_factor_memory(len(points), 8, like, "each class needs a landmark, so use fewer classes, or ESZSL")
        is_distinct = np.arange(len(points)) < len(points) - spare.shape[0]
        coefficients, found, _ = nystroem.solve(self.kernel, rows, anchors, points, originals, self.progress)
        nearness = self._nearness(held, points, is_distinct, skip=0)
        return Solution(points, coefficients, None, is_distinct, replace(found, nearness=nearness))

    def _choose_groups(self, rows: Rows, eligible: np.ndarray, sample: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's group of copies, and the groups to leave out. None of those is alone in having some target."""
        groups = self.finder.group(self.finder.sketch(rows.X))
        members = csr_array((np.ones(groups.size), (groups, np.arange(groups.size))))
        has = members @ rows.targets[:] != 0
        usable = np.flatnonzero((members @ eligible > 0) & (has @ (has.sum(axis=0) == 1) == 0))
        return groups, np.random.default_rng(self.seed).permutation(usable)[:sample]

    def _nearness(self, queries: Points, points: Points, is_distinct: np.ndarray, skip: int) -> np.ndarray:
        neighbours = Neighbours.among(is_distinct, points.vectors)
        tiles = spans(len(queries), len(points), points.vectors, TILE_ROWS)
        return np.concat([to_numpy(neighbours.mean(self.kernel.block(queries[s], points), skip)) for s in tiles])


class Neighbours(NamedTuple):
    """The points that count towards a row's nearness."""

    number: int  # of the nearest ones whose mean is taken
    mask: Array | None  # (m,): 0 for a point that counts, and otherwise -inf

    @classmethod
    def among(cls, is_distinct: np.ndarray, like: Array) -> "Neighbours":
        mask = None if is_distinct.all() else cast(to_device_of(np.where(is_distinct, 0.0, -np.inf), like), like.dtype)
        return cls(min(NEAREST, max(int(is_distinct.sum()) - 1, 1)), mask)

    def mean(self, block: Array, skip: int = 0) -> Array:
        """The mean of each row's largest kernel values, after the first `skip`."""
        values = largest(block, min(self.number + skip, block.shape[1]), self.mask)[0]
        return namespace(block).sum(values[:, skip:], axis=1) / self.number
