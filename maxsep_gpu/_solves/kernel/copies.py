"""Finding the rows that are copies of each other, exactly or but for rounding.

A row that is left out of a fit must take its copies with it. Otherwise its left-out scores are those of a training
row, and every new row looks unfamiliar beside it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..._core.arrays import Array, cast, to_numpy
from ..._core.rows import to_device_of

# Copies lie within this squared distance, in units of the rows' total variance. It covers rounding to bfloat16. With
# few features it is smaller, since distinct rows then come close to each other by chance.
SQUARED_DISTANCE, SQUARED_DISTANCE_PER_FEATURE = 1e-3, 1e-5
DIRECTIONS = 16  # a projection on this many random directions shrinks a distance fivefold once in 10^9 pairs


@dataclass(frozen=True)
class CopyFinder:
    """Compares rows by a random projection, in which copies are within a distance of 1 and a k-d tree is fast."""

    centre: Array  # (d,)
    projection: Array  # (d, at most DIRECTIONS)

    @classmethod
    def of(cls, centre: Array, variance: float) -> "CopyFinder":
        """For rows with this centre and total variance. They are projected in the type of the centre."""
        d = centre.shape[0]
        radius = math.sqrt(variance * min(SQUARED_DISTANCE, SQUARED_DISTANCE_PER_FEATURE * d))
        directions = (
            np.eye(d) if d <= DIRECTIONS else np.random.default_rng(0).normal(0, DIRECTIONS**-0.5, (d, DIRECTIONS))
        )
        return cls(centre, cast(to_device_of(directions / radius, centre), centre.dtype))

    def project(self, rows: Array) -> np.ndarray:
        return to_numpy(cast(rows - self.centre, self.centre.dtype) @ self.projection)


def group_copies(projected: np.ndarray) -> np.ndarray:
    """A group number for each row, counted in order of first appearance.

    A group is a row and the later rows near it. Chains of near rows do not join, so a group stays small in dense data.
    """
    tree, leaders = KDTree(projected), np.arange(len(projected))
    pending = np.isfinite(tree.query(projected, k=[2], distance_upper_bound=1)[0][:, 0])
    for row in np.flatnonzero(pending):
        if pending[row]:
            near = np.array(tree.query_ball_point(projected[row], 1))
            leaders[near[pending[near]]] = row
            pending[near] = False
    return np.unique(leaders, return_inverse=True)[1]


def match_copies(projected: np.ndarray, leaders: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are copies of one of the `leaders`, and which one each is a copy of."""
    distances, nearest = leaders.query(projected, distance_upper_bound=1)
    rows = np.flatnonzero(np.isfinite(distances))
    return rows, nearest[rows]
