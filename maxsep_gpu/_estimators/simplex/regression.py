"""A kernel regression of any size: the exact solve up to a number of landmarks, and the Nystroem solve past it.

Nothing here knows of labels. *Anchors* are a few rows that are always points of the model and are never left out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._core.arrays import Array, cast, is_dask, join, namespace, to_numpy
from ..._core.errors import Argument, Message
from ..._core.progress import Progress
from ..._core.rows import batches, spans, take_rows, wide_dtype, widen
from ..._solves.centres import choose_landmarks, draw
from ..._solves.kernel import exact, nystroem
from ..._solves.kernel.cholesky import require_factor_memory
from ..._solves.kernel.copies import Originals
from ..._solves.kernel.data import Rows, dense, rows_at
from ..._solves.kernel.kernels import TILE_ROWS, Gaussian, Points
from ..._solves.kernel.leave_one_out import SAMPLE, LeftOut
from ..._solves.neighbours import nearest
from .space import Neighbours, Space

MOST_TUNING_ROWS, FEWEST_TUNING_ROWS = 4_000, 200


class Judges(NamedTuple):
    """Rows that a solve must leave out, each with its copies."""

    rows: np.ndarray  # their numbers
    groups: np.ndarray  # for every row, the group of judges that it belongs to, counted from 0; otherwise -1
    originals: Originals | None  # one of each group, for a Nystroem solve


@dataclass(frozen=True)
class LeaveOut:
    """Which rows a solve leaves out: a sample of the eligible ones, and the judges. A mask of None holds all rows."""

    sample: int  # the most groups; a Nystroem solve takes as many as it can spare, unless this is 0
    eligible: np.ndarray | None = None
    judges: Judges | None = None
    is_neighbour: np.ndarray | None = None  # the rows that may count towards another's nearness


@dataclass(frozen=True)
class Solution:
    points: Points  # m of them: the anchors, and then the rows or the landmarks
    coefficients: Array  # (m, C)
    sources: np.ndarray | None  # (m,): each point's row, or -1 for an anchor; None for landmarks
    is_neighbour: np.ndarray  # (m,): the points that count towards a row's nearness
    left_out: LeftOut  # the sample
    judged: LeftOut | None  # the groups of judges
    # (K + ridges)^-1 times a matrix on the host, which has a line for each anchor and then for each row of some weight.
    # This holds the factor, so a solution should not outlive its use.
    inverse_times: Callable[[Any], np.ndarray] = field(repr=False)


@dataclass(frozen=True)
class Regression:
    """Each method takes the rows of the space, with their targets and ridges, and a factor on all ridges."""

    space: Space
    anchors: Rows
    landmarks: int
    seed: int
    progress: Progress

    @property
    def kernel(self) -> Gaussian:
        return self.space.kernel

    def quiet(self) -> "Regression":
        return replace(self, progress=Progress())

    def solve(self, rows: Rows, factor: float, leave_out: LeaveOut) -> Solution:
        solve = self._exact if self._is_exact(rows) else self._compact
        return solve(self.anchors.times(factor), rows.times(factor), leave_out)

    def scores(self, solution: Solution) -> np.ndarray:
        """The scores of all rows of the space."""
        space, first, coefficients = self.space, len(self.anchors), solution.coefficients
        if solution.sources is None or not space.keeps_product:
            return to_numpy(self.kernel.matmul(space.points, solution.points, cast(coefficients, space.X.dtype)))
        scores, sources = (
            self.kernel.block(space.points, solution.points[:first]) @ coefficients[:first, :],
            solution.sources[first:],
        )
        for span in spans(sources.size, len(space), scores):
            scores += space.kernel_rows(sources[span]).T @ coefficients[first:, :][span, :]
        return to_numpy(scores)

    def judges(self, numbers: np.ndarray) -> Judges | None:
        """These rows with their copies. A Nystroem solve holds a kernel row for each, so it takes only a sample."""
        if not numbers.size:
            return None
        if len(self.space) <= self.landmarks:
            groups = self.space.groups
            judging = np.unique(groups[numbers])
            return Judges(numbers, np.where(np.isin(groups, judging), np.searchsorted(judging, groups), -1), None)
        most, every = min(SAMPLE, len(self.space) // 2), Rows.of_matrix(self.space.X)
        numbers = np.sort(np.random.default_rng(self.seed).permutation(numbers)[:most])
        originals = self.space.geometry.finder.originals(every, numbers)
        groups = originals.match_rows(every)
        return Judges(numbers[groups[numbers] >= 0], groups, originals)

    def best_factor(
        self, rows: Rows, eligible: np.ndarray | None, factors: Sequence[float], loss: Callable[[LeftOut], float]
    ) -> float | None:
        """The factor on the ridges with the least left-out loss on a sample; None if too few rows can be left out.

        The factors ascend, and the search ends once the loss rises.
        """
        rng, weighted = np.random.default_rng(self.seed), np.isfinite(rows.ridges)
        chance = 1.0 if self._is_exact(rows) else 2 * MOST_TUNING_ROWS / np.count_nonzero(weighted)
        numbers = draw(len(rows), lambda span: chance * weighted[span], rng)
        if numbers.size < FEWEST_TUNING_ROWS:
            return None
        space = self.space
        if numbers.size > 3 * MOST_TUNING_ROWS:  # the search's matrices would add to the peak beside so large a product
            space = Space(space.X, space.geometry, keeps_product=False)
        equal = space.equal[numbers] if space.keeps_product else space.among(numbers, 0, keeps_product=False).equal
        _, firsts, equal = np.unique(equal, return_index=True, return_inverse=True)
        targets, weights = _without_x(rows, numbers).group_means(equal, firsts.size)

        some = rng.permutation(len(self.anchors))[: MOST_TUNING_ROWS // 2]
        anchors = replace(_without_x(self.anchors, some), X=take_rows(self.anchors.X, some))
        chosen = rng.permutation(firsts.size)[: MOST_TUNING_ROWS - len(anchors)]
        numbers = numbers[firsts[chosen]]
        space = space.among(numbers, len(anchors))
        rows = Rows(space.X, targets[chosen], 1 / weights[chosen])
        sample = self._sample(anchors, rows, space.groups, None if eligible is None else eligible[numbers], SAMPLE)
        if sample.size < FEWEST_TUNING_ROWS:
            return None
        self.progress.stage(f"trying {len(factors)} ridges on {len(rows):,} rows")
        losses = [np.inf]
        for solved in _solve_exactly(space, anchors, rows, sample, Progress(), factors):
            losses.append(loss(solved[1]))
            del solved  # and with it the factor, before the next is made
            if losses[-1] > losses[-2]:
                break
        return factors[int(np.argmin(losses[1:]))]

    def leave_out_each(
        self, rows: Rows, factor: float, landmarks: Points, is_wanted: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The numbers of some rows at a time, and their scores from a fit without each of them and its copies.

        A row without weight may be passed over, unless it is wanted.
        """
        anchors, rows = self.anchors.times(factor), rows.times(factor)
        if not self._is_exact(rows):
            yield from self._leave_out_each_with_landmarks(anchors, rows, landmarks)
            return
        space, kept = self._weighted_space(rows)
        groups, every = space.groups, np.arange(space.groups.max(initial=-1) + 1)
        ((coefficients, found, _),) = _solve_exactly(space, anchors, _without_x(rows, kept), every, self.progress)
        yield kept, found.scores[groups]
        points = self.kernel.prepare(anchors.X) + space.points
        others = np.flatnonzero(is_wanted & ~np.isfinite(rows.ridges))
        for span in spans(others.size, rows.X.shape[1], coefficients):
            queries = self.kernel.prepare(rows_at(rows.X, others[span]))
            yield others[span], to_numpy(self.kernel.matmul(queries, points, coefficients))

    def _leave_out_each_with_landmarks(
        self, anchors: Rows, rows: Rows, landmarks: Points
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows with copies come a second time, with the scores that then count."""
        finder, weighted = self.space.geometry.finder, np.isfinite(rows.ridges)
        self.progress.stage(f"finding the copies among {len(rows):,} rows")
        groups = finder.group_many(rows)
        sizes = np.bincount(groups[weighted], minlength=groups.max() + 1)
        shared = np.flatnonzero(sizes > 1)

        # A large group without a landmark of its own would pull at those of its neighbours, and speak for them.
        largest = shared[np.argsort(-sizes[shared], kind="stable")[: len(landmarks) // 8]]
        members = np.flatnonzero(np.isin(groups, largest))
        firsts = members[np.unique(groups[members], return_index=True)[1]]
        landmarks = landmarks + self.kernel.prepare(rows_at(rows.X, firsts))

        nobody = Originals(finder, anchors.X[:0, :], np.empty(0))
        coefficients, _, cholesky = nystroem.solve(self.kernel, rows, anchors, landmarks, nobody, self.progress)
        self.progress.stage(f"leaving out {len(rows):,} rows, one at a time", len(rows))
        first = 0
        for scores in nystroem.leave_out_each(self.kernel, rows, landmarks, coefficients, cholesky):
            yield np.arange(first, first := first + len(scores)), scores
            self.progress.advance(len(scores))

        for first in range(0, shared.size, nystroem.LEAST_ROWS):
            some = shared[first : first + nystroem.LEAST_ROWS]
            members, places = np.flatnonzero(np.isin(groups, some) & weighted), np.full(len(rows), -1)
            places[members] = np.searchsorted(some, groups[members])
            scores = nystroem.leave_out_groups(self.kernel, rows, places, landmarks, coefficients, cholesky)
            yield from ((members[span], scores[places[members[span]]]) for span in batches(members.size))

    def _is_exact(self, rows: Rows) -> bool:
        return int(np.isfinite(rows.ridges).sum()) <= self.landmarks

    def _weighted_space(self, rows: Rows) -> tuple[Space, np.ndarray]:
        """The space of the rows that have some weight, and their numbers."""
        kept = np.flatnonzero(np.isfinite(rows.ridges))
        is_whole = kept.size == len(rows) and not is_dask(rows.X) and rows.X.dtype == self.kernel.centre.dtype
        return self.space if is_whole else self.space.among(kept, len(self.anchors)), kept

    def _exact(self, anchors: Rows, rows: Rows, leave_out: LeaveOut) -> Solution:
        space, kept = self._weighted_space(rows)
        rows, points, groups = _without_x(rows, kept), self.kernel.prepare(anchors.X), space.groups
        eligible = None if leave_out.eligible is None else leave_out.eligible[kept]
        sample = self._sample(anchors, rows, groups, eligible, leave_out.sample)
        judging = np.empty(0, np.intp)
        if leave_out.judges is not None:  # they come with all rows, so their groups are among these
            judging = np.unique(groups[leave_out.judges.rows])
        left_out = np.concat([np.setdiff1d(sample, judging, assume_unique=True), judging])

        leaders = np.unique(groups, return_index=True)[1]
        counts = np.isin(np.arange(len(rows)), leaders)
        if leave_out.is_neighbour is not None:
            counts &= np.isin(groups, groups[leave_out.is_neighbour[kept]])
        counts = np.append(np.ones(len(anchors), bool), counts)
        nearness = space.nearness(leaders[left_out], points, counts, skip=1)

        ((coefficients, found, factor),) = _solve_exactly(space, anchors, rows, left_out, self.progress)
        found = replace(found, nearness=nearness)
        return Solution(
            points + space.points,
            coefficients,
            np.append(np.full(len(anchors), -1), kept),
            counts,
            found[np.flatnonzero(np.isin(left_out, sample))],
            found[np.arange(left_out.size - judging.size, left_out.size)] if judging.size else None,
            lambda matrix: to_numpy(factor.solve(matrix)),
        )

    def _compact(self, anchors: Rows, rows: Rows, leave_out: LeaveOut) -> Solution:
        kernel, like, judges = self.kernel, self.kernel.centre, leave_out.judges
        if namespace(like).finfo(wide_dtype(like)).bits < 64:
            raise ValueError(
                Message(
                    "more rows than ",
                    Argument("landmarks", self.landmarks),
                    " need float64, which this device lacks; raise landmarks, fit on another device, "
                    "or for JAX set jax_enable_x64",
                )
            )
        remedy = Message("this is the matrix of the landmarks, so lower ", Argument("landmarks"))
        require_factor_memory(len(anchors) + self.landmarks, 8, like, remedy)
        eligible = (
            np.broadcast_to(leave_out.sample > 0, len(rows)) if leave_out.eligible is None else leave_out.eligible
        )
        shaping = rows
        if judges is not None:
            shaping, eligible = _without_judges(rows, judges), eligible & (judges.groups < 0)
        finder, rng = self.space.geometry.finder, np.random.default_rng(self.seed)
        centres, held, originals = choose_landmarks(
            kernel, finder, shaping, eligible, self.landmarks, rng, self.progress
        )

        # With barely more rows than landmarks, the centres are the rows themselves, and leave room for those held out.
        spare = held.vectors[: min(max(self.landmarks - centres.shape[0], 0), len(held)), :]
        points = Points.of(join([kernel.prepare(anchors.X).vectors, centres, spare]))
        require_factor_memory(len(points), 8, like, "each class needs a landmark, so use fewer classes, or ESZSL")
        counts = np.arange(len(points)) < len(points) - spare.shape[0]
        if leave_out.is_neighbour is not None and not leave_out.is_neighbour.all():
            nearest_rows = nearest(points.vectors[len(anchors) :, :], self.space.points.vectors, 1)[:, 0]
            counts[len(anchors) :] &= leave_out.is_neighbour[nearest_rows]

        sampled = len(held)
        if judges is not None and judges.originals is not None:
            firsts = judges.rows[np.unique(judges.groups[judges.rows], return_index=True)[1]]
            held, originals = held + kernel.prepare(rows_at(rows.X, firsts)), originals + judges.originals
        coefficients, found, cholesky = nystroem.solve(kernel, rows, anchors, points, originals, self.progress)
        neighbours, tiles = Neighbours.among(counts, points.vectors), spans(len(held), len(points), like, TILE_ROWS)
        nearness = join([neighbours.mean(kernel.block(held[span], points)) for span in tiles])
        found = replace(found, nearness=to_numpy(nearness))

        def inverse_times(matrix: Any) -> np.ndarray:
            """W - W F A^-1 F' W, by the Woodbury identity."""
            every, weights = points[: len(anchors)] + self.space.points, 1 / np.append(anchors.ridges, rows.ridges)
            weighted = csr_array(matrix).toarray() * weights[:, None]
            solved = cholesky.solve(widen(kernel.matmul(points, every, dense(weighted, like))))
            return weighted - weights[:, None] * to_numpy(kernel.matmul(every, points, cast(solved, like.dtype)))

        judged = None if judges is None else found[np.arange(sampled, len(held))]
        return Solution(points, coefficients, None, counts, found[np.arange(sampled)], judged, inverse_times)

    def _sample(
        self, anchors: Rows, rows: Rows, groups: np.ndarray, eligible: np.ndarray | None, size: int
    ) -> np.ndarray:
        """Some groups of copies to leave out. None of them is alone in having some target."""
        if not (size and groups.size):
            return np.empty(0, np.intp)
        members = csr_array((np.ones(groups.size), (groups, np.arange(groups.size))))
        has = members @ rows.targets[:] != 0
        is_usable = has @ (has.sum(axis=0) + (anchors.targets[:] != 0).sum(axis=0) == 1) == 0
        if eligible is not None:
            is_usable &= members @ eligible > 0
        return np.random.default_rng(self.seed).permutation(np.flatnonzero(is_usable))[:size]


def _solve_exactly(
    space: Space, anchors: Rows, rows: Rows, left_out: np.ndarray, progress: Progress, factors: Sequence[float] = (1.0,)
) -> Iterator[tuple[Array, LeftOut, exact.Factor]]:
    """`exact.solve` for the anchors and all rows of a space. `left_out` holds groups of that space."""
    first, points = len(anchors), space.kernel.prepare(anchors.X)
    groups = np.append(np.arange(first), first + space.groups)

    def kernel_matrix(order: np.ndarray) -> Array:
        return space.kernel_matrix(points, order[first:] - first)

    return exact.solve(kernel_matrix, rows.after(anchors), groups, first + left_out, progress, factors)


def _without_x(rows: Rows, numbers: np.ndarray) -> Rows:
    """The targets and the ridges of some rows."""
    return Rows(np.empty((numbers.size, 0)), rows.targets[numbers], rows.ridges[numbers])


def _without_judges(rows: Rows, judges: Judges) -> Rows:
    """The rows that may shape the landmarks. A target that only judges have keeps one of them, and so a landmark."""
    is_kept = judges.groups < 0
    totals = sum((is_kept[span] / rows.ridges[span]) @ rows.targets[span] for span in batches(len(rows)))
    holders, columns = rows.targets[judges.rows].nonzero()
    columns, firsts = np.unique(columns, return_index=True)
    is_kept[judges.rows[holders[firsts[np.asarray(totals)[columns] == 0]]]] = True
    return rows.only(is_kept)
