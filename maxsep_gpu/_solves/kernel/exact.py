"""The exact solve, dual = (K + ridge / w)^-1 T, and leaving rows out of it in closed form.

With B the inverse of that matrix, a row's scores from a fit without it are t_i - dual_i / B_ii. Copies of a row act as
one row of their total weight: with u the indicator of the group, its scores are mean(t) - u' dual / u' B u.
Now u' B u = |L^-1 u|^2, and for rows that come last this needs only the last block of the Cholesky factor L.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..._core.arrays import Array, cast, device, namespace, to_numpy
from ..._core.checks import require_memory
from ..._core.rows import take_rows, to_device_of
from .cholesky import cholesky, cholesky_solve, solve_triangular
from .confidence import SAMPLE, LeftOut
from .copies import group_copies
from .data import LabelledRows
from .gaussian import Gaussian
from .model import KernelModel
from .problem import Problem
from .progress import Progress

GROUPS = 1_024  # groups left out in one triangular solve


def require_exact_memory(rows: int, like: Array) -> None:
    itemsize = namespace(like).finfo(like.dtype).bits // 8
    require_memory((rows, rows), itemsize, like, "this is the kernel matrix of the rows, so lower landmarks")


def fit_exact(problem: Problem, data: LabelledRows, progress: Progress) -> KernelModel:
    """The model of rows that all have a positive weight. Its kernel is against the signatures and then those rows."""
    system = System.of(problem, data)
    own_weights = system.group_weights[system.groups, system.columns]
    usable = problem.has_classmates(system.columns, own_weights) & system.is_row
    groups = np.random.default_rng(problem.settings.seed).permutation(np.unique(system.groups[usable]))[:SAMPLE]
    solution = system.solve(groups, progress)
    rows = np.flatnonzero(usable & (solution.places >= 0))
    left_out = LeftOut(solution.left_out[solution.places[rows]], system.columns[rows], system.weights[rows])
    model = KernelModel.of(
        problem.classes, problem.sizes, problem.settings.balanced, system.kernel, solution.dual, left_out
    )
    return replace(model, left_out=None)


def leave_out_all(problem: Problem, data: LabelledRows, progress: Progress) -> np.ndarray:
    """Each row's scores from a fit without itself and its copies, (n, C), before any division by the class sizes."""
    system = System.of(problem, data)
    solution = system.solve(np.unique(system.groups[system.is_row]), progress)
    return solution.left_out[solution.places[system.is_row]]


class Solution(NamedTuple):
    dual: Array  # (C, n)
    left_out: np.ndarray  # (groups that were left out, C)
    places: np.ndarray  # (n,): each row's place in `left_out`, or -1


@dataclass(frozen=True)
class System:
    """The signatures and then the rows, as the n rows of one linear system."""

    problem: Problem
    kernel: Gaussian
    columns: np.ndarray  # (n,): each row's class
    weights: np.ndarray  # (n,)
    groups: np.ndarray  # (n,): rows with the same number are copies
    group_weights: scipy.sparse.csr_array  # (groups, C)

    @classmethod
    def of(cls, problem: Problem, data: LabelledRows) -> "System":
        parts, finder = (problem.signatures, data), problem.copy_finder()
        columns = np.concat([problem.columns(part.labels) for part in parts])
        weights = np.concat([part.weights for part in parts])
        groups = group_copies(np.concat([finder.project(part.rows) for part in parts]))
        group_weights = scipy.sparse.csr_array((weights, (groups, columns)), (groups.max() + 1, problem.classes.size))
        return cls(problem, problem.kernel_against(data.rows), columns, weights, groups, group_weights)

    @property
    def is_row(self) -> np.ndarray:
        """False for the signatures."""
        return np.arange(self.groups.size) >= self.problem.signatures.size

    def solve(self, left_out: np.ndarray, progress: Progress) -> Solution:
        """Solve with the rows of the groups `left_out` last in the factor, and leave each of those groups out."""
        places = np.full(self.group_weights.shape[0], -1)
        places[left_out] = np.arange(left_out.size)
        order = np.argsort(places[self.groups], kind="stable")
        like = self.kernel.points

        progress.stage(f"building the kernel matrix of {order.size:,} rows")
        ridges = cast(to_device_of(self.problem.settings.ridge / self.weights[order], like), like.dtype)
        matrix = self.kernel.take(order).ridged_matrix(ridges)
        progress.stage("factorising it")
        factor = cholesky(matrix)
        dual = cholesky_solve(
            factor, _one_hot(self.columns[order], self.problem.classes.size, like) * self.problem.target
        )

        class_weights = self.group_weights[left_out].toarray()
        scores = class_weights * (self.problem.target / class_weights.sum(axis=1, keepdims=True))
        progress.stage(f"leaving out {left_out.size:,} rows, one at a time", left_out.size)
        for first in range(0, left_out.size, GROUPS):
            count = min(GROUPS, left_out.size - first)
            scores[first : first + count] -= _residuals(factor, dual, places[self.groups[order]] - first, count)
            progress.advance(count)
        return Solution(take_rows(dual, np.argsort(order)).T, scores, places[self.groups])


def _residuals(factor: Array, dual: Array, groups: np.ndarray, count: int) -> np.ndarray:
    """u' dual / |L^-1 u|^2 for the groups 0 to count - 1. `groups` is each row's group, in ascending order."""
    starts = np.searchsorted(groups, np.arange(count + 1))
    first = int(starts[0]) if 2 * starts[0] > groups.size else 0  # a block is solved as a copy, so only if it is small
    whitened = solve_triangular(factor[first:, first:], _one_hot(groups[first:], count, factor))
    whitened *= whitened
    sums = np.add.reduceat(to_numpy(dual[int(starts[0]) : int(starts[-1]), :]), starts[:-1] - starts[0])
    return sums / to_numpy(namespace(factor).sum(whitened, axis=0))[:, None]


def _one_hot(columns: np.ndarray, width: int, like: Array) -> Array:
    """Column-major, as the triangular solves take it. A number outside the width gives a row of zeros."""
    xp = namespace(like)
    return cast(xp.arange(width, device=device(like))[:, None] == to_device_of(columns, like), like.dtype).T
