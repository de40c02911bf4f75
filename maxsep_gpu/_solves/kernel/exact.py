"""The exact solve, coefficients = (K + ridges)^-1 T, and leaving rows out of it in closed form.

With B the inverse of that matrix, a row's scores from a fit without it are t_i - coefficients_i / B_ii. Copies of a row
act as one row of their total weight: with u the indicator of the group, its scores are
mean(t) - u' coefficients / u' B u. For rows that come last, u' B u needs only the last block of the Cholesky factor.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.arrays import Array, cast, namespace, to_numpy
from ..._core.progress import Progress
from ..._core.rows import take_rows, to_device_of
from .cholesky import Cholesky, with_diagonal
from .data import OneHot, Rows, dense
from .leave_one_out import LeftOut

GROUPS = 512  # groups left out in one triangular solve


@dataclass(frozen=True)
class Factor:
    """The factor of K + ridges, whose rows are in another order than the caller's."""

    cholesky: Cholesky
    order: np.ndarray

    def solve(self, targets: Any) -> Array:
        """(K + ridges)^-1 targets, for a matrix on the host."""
        solved = self.cholesky.solve(dense(targets[self.order], self.cholesky.lower))
        return take_rows(solved, np.argsort(self.order))


def solve(
    kernel_matrix: Callable[[np.ndarray], Array],
    rows: Rows,
    groups: np.ndarray,
    left_out: np.ndarray,
    progress: Progress,
    factors: Sequence[float] = (1.0,),
) -> Iterator[tuple[Array, LeftOut, Factor]]:
    """The coefficients, (n, C), and the scores of the groups `left_out`, with the ridges times each of the factors.

    `kernel_matrix(order)` gives K, whose diagonal is 1, for the rows in that order. The rows' X is not read.
    """
    places = np.full(groups.max() + 1, -1)
    places[left_out] = np.arange(left_out.size)
    members = np.flatnonzero(places[groups] >= 0)
    members = members[np.argsort(places[groups[members]], kind="stable")]
    order = _with_last(members, len(rows))
    means, weights = rows.group_means(places[groups], left_out.size)
    places = places[groups[order]]

    progress.stage(f"building the kernel matrix of {len(rows):,} rows")
    matrix = kernel_matrix(order)
    xp, ridges = namespace(matrix), cast(to_device_of(rows.ridges[order], matrix), matrix.dtype)
    for factor in factors:
        progress.stage("factorising it")
        cholesky = Cholesky(
            with_diagonal(xp.asarray(matrix, copy=True) if factors[1:] else matrix, 1 + factor * ridges)
        )
        coefficients = cholesky.solve(dense(rows.targets[order], matrix))

        progress.stage(f"leaving out {left_out.size:,} rows, one at a time", left_out.size)
        scores = means.toarray()
        for first in range(0, left_out.size, GROUPS):
            count = min(GROUPS, left_out.size - first)
            scores[first : first + count] -= _residuals(cholesky, coefficients, places - first, count)
            progress.advance(count)
        yield take_rows(coefficients, np.argsort(order)), LeftOut.of(scores, means, weights), Factor(cholesky, order)
        del cholesky  # before the next copy of the matrix is made


def _with_last(last: np.ndarray, n: int) -> np.ndarray:
    """An order of n rows that ends with these, and moves as few others as it can."""
    order, first = np.arange(n), n - last.size
    order[last[last < first]] = np.setdiff1d(np.arange(first, n), last)
    order[first:] = last
    return order


def _residuals(cholesky: Cholesky, coefficients: Array, groups: np.ndarray, count: int) -> np.ndarray:
    """u' coefficients / u' B u for the groups 0 to count - 1. `groups` is each row's group, in ascending order."""
    starts = np.searchsorted(groups, np.arange(count + 1))
    first = int(starts[0]) if 2 * starts[0] >= groups.size else 0  # a block is solved as a copy, so only if it is small
    members = OneHot(np.where(groups < count, groups, -1), count)[first:]
    sums = np.add.reduceat(to_numpy(coefficients[int(starts[0]) : int(starts[-1]), :]), starts[:-1] - starts[0])
    return sums / cholesky.inverse_forms(dense(members, coefficients))[:, None]
