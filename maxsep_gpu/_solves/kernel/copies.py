"""Finding the rows that are copies of each other: exactly, but for rounding, or but for a little noise.

A row that is left out of a fit must take its copies with it. Otherwise its left-out scores are those of a training
row, and every new row looks unfamiliar beside it. Distances here are squared, in units of the rows' total variance.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..._core.arrays import Array, cast, join, to_numpy
from ..._core.rows import batches, spans, take_rows, to_device_of
from ..neighbours import nearest
from .data import Rows, rows_at

DIRECTIONS = 64  # a projection on this many random directions keeps a squared distance to about 18%
TREE_DIRECTIONS = 16  # a k-d tree is fast in this many; they shrink a distance fivefold once in 10^9 pairs
NEIGHBOURS, JUMP = 16, 3  # near copies are those of a row's nearest that come before such a jump in distance
CELL_ROWS, MOST_CELLS = 2_048, 2_048  # the rows of a cell on average; past that many cells, the cells grow


@dataclass(frozen=True)
class CopyFinder:
    """Compares rows by their sketches, which are random projections."""

    centre: Array  # (d,)
    projection: Array  # (d, at most DIRECTIONS)
    rounding: float  # rows this close are copies in any case; it covers rounding to bfloat16
    noise: float  # near copies are no farther apart than this

    @classmethod
    def of(cls, centre: Array, variance: float) -> "CopyFinder":
        """With few features both distances are smaller, since distinct rows then come close by chance."""
        d, rng = centre.shape[0], np.random.default_rng(0)
        width = min(d, DIRECTIONS)
        directions = np.linalg.qr(rng.normal(size=(d, width)))[0] * math.sqrt(d / width / variance)
        projection = cast(to_device_of(directions, centre), centre.dtype)
        return cls(centre, projection, min(1e-3, 1e-5 * d), 0.1 ** max(1, 16 / d))

    def sketch(self, X: Array) -> Array:
        chunks = (X[span, :] for span in spans(X.shape[0], X.shape[1], X))
        return join([cast(chunk - self.centre, self.centre.dtype) @ self.projection for chunk in chunks])

    def sketch_in_parts(self, rows: Rows) -> Iterable[Array]:
        """The sketches of each chunk; on a GPU, which holds all rows anyway, as one part that is waited for once."""
        parts = (self.sketch(chunk.X) for chunk in rows.chunks(rows.X.shape[1]))
        return [join(list(parts))] if rows.are_on_gpu else parts

    def tree_points(self, sketches: Array) -> np.ndarray:
        """Points for a k-d tree, in which rows that are equal but for rounding lie within a distance of 1."""
        width = min(sketches.shape[1], TREE_DIRECTIONS)
        return to_numpy(sketches[:, :width]) * math.sqrt(sketches.shape[1] / width / self.rounding)

    def group_equal(self, sketches: Array) -> np.ndarray:
        """A group number for each row, in order of first appearance: a row, and the later ones that round to it.

        Chains of close rows do not join, so a group stays small in dense data.
        """
        points = self.tree_points(sketches)
        tree, leaders = KDTree(points), np.arange(len(points))
        pending = np.isfinite(tree.query(points, k=[2], distance_upper_bound=1)[0][:, 0])
        for row in np.flatnonzero(pending):
            if pending[row]:
                close = np.array(tree.query_ball_point(points[row], 1))
                leaders[close[pending[close]]] = row
                pending[close] = False
        return np.unique(leaders, return_inverse=True)[1]

    def group(self, sketches: Array) -> np.ndarray:
        """The same, with near copies in one group too."""
        return self.join_near(sketches, self.group_equal(sketches), np.ones(sketches.shape[0], bool))

    def join_near(self, sketches: Array, groups: np.ndarray, is_close: np.ndarray) -> np.ndarray:
        """The groups of equal rows, with near copies joined. Only the rows that are close to another are tried."""
        firsts = np.unique(groups, return_index=True)[1]
        distinct, leaders, close = take_rows(sketches, firsts), np.arange(firsts.size), np.flatnonzero(is_close[firsts])
        if close.size:
            neighbours, distances, reach = self.reach(take_rows(distinct, close), distinct)
            leaders[close] = np.where(distances <= reach[:, None], neighbours, close[:, None]).min(axis=1)
        return np.unique(leaders[leaders], return_inverse=True)[1][groups]

    def group_many(self, rows: Rows) -> np.ndarray:
        """As `group`, for more rows than can be compared with each other. Each is compared with those of its cell.

        A border between cells may part near copies, so the groups of two different sets of cells are joined.
        """
        sketches = np.concat([to_numpy(part).astype(np.float16) for part in self.sketch_in_parts(rows)])
        step, n = max(CELL_ROWS, len(rows) // MOST_CELLS), len(rows)
        if n <= step:
            return self.group(np.float32(sketches))
        first, second = (self._group_in_cells(sketches, sketches[i::step].astype(np.float32)) for i in (0, step // 2))
        links = coo_array((np.ones(n, bool), (first, n + second)), (2 * n, 2 * n))
        return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]

    def _group_in_cells(self, sketches: np.ndarray, centres: np.ndarray) -> np.ndarray:
        cells = np.concat([nearest(np.float32(sketches[span]), centres, 1)[:, 0] for span in batches(len(sketches))])
        groups, count = np.empty(len(sketches), np.intp), 0
        for cell in np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1]):
            for members in (cell[span] for span in batches(cell.size) if cell.size):
                groups[members] = count + self.group(np.float32(sketches[members]))
                count = groups[members].max() + 1
        return groups

    def originals(self, rows: Rows, numbers: np.ndarray) -> "Originals":
        """The rows with these numbers, without those that are copies of others among them."""
        sketches = self.sketch(rows_at(rows.X, numbers))
        sketches = take_rows(sketches, np.unique(self.group_equal(sketches), return_index=True)[1])
        neighbours = sketches[:0, :]
        for part in self.sketch_in_parts(rows):
            neighbours = join([neighbours, part])
            neighbours = take_rows(neighbours, np.unique(nearest(sketches, neighbours, NEIGHBOURS + 2)))
        reach = np.maximum(self.reach(sketches, neighbours)[2], JUMP * self.rounding)
        leaders = np.unique(self.group(sketches), return_index=True)[1]
        unmatched = np.flatnonzero(Originals(self, take_rows(sketches, leaders), reach[leaders]).match(sketches) < 0)
        kept = np.union1d(leaders, unmatched)
        return Originals(self, take_rows(sketches, kept), reach[kept])

    def reach(self, queries: Array, sketches: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For queries that are among the sketches: their neighbours, the distances, and how far their copies reach."""
        neighbours, here, there = nearest(queries, sketches, NEIGHBOURS + 2), to_numpy(queries), to_numpy(sketches)
        distances = np.stack([np.square(there[column] - here).sum(axis=1) for column in neighbours.T], axis=1)
        is_last = (JUMP * distances[:, :-1] < distances[:, 1:]) & (distances[:, :-1] <= self.noise)
        last = np.max(distances[:, :-1] * is_last, axis=1, initial=0)
        return neighbours, distances, np.maximum(math.sqrt(JUMP) * last, self.rounding)  # halfway through the jump


@dataclass(frozen=True)
class Originals:
    """Some rows whose copies are to be found among more rows than memory holds."""

    finder: CopyFinder
    sketches: Array
    reach: np.ndarray

    def match(self, sketches: Array) -> np.ndarray:
        """The original that each row is, or is a copy of; otherwise -1."""
        if not self.reach.size:
            return np.full(sketches.shape[0], -1)
        closest = nearest(sketches, self.sketches, 1)[:, 0]
        distances = np.square(to_numpy(sketches - take_rows(self.sketches, closest))).sum(axis=1)
        return np.where(distances <= self.reach[closest], closest, -1)

    def match_rows(self, rows: Rows) -> np.ndarray:
        return np.concat([self.match(part) for part in self.finder.sketch_in_parts(rows)])

    def __add__(self, later: "Originals") -> "Originals":
        return Originals(self.finder, join([self.sketches, later.sketches]), np.concat([self.reach, later.reach]))
