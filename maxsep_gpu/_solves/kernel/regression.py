"""Plain kernel ridge regression, dual = (K + ridge I)^-1 targets, as `KernelESZSL` needs it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array, cast, compute_dtype, namespace
from ..._core.checks import require_memory
from ..._core.rows import require_finite, widen
from ..ridge import resolution, ridge_solve
from .cholesky import FactorisationError, cholesky, cholesky_solve, symmetric_matrix, with_diagonal
from .gaussian import Gaussian

FEWEST_NARROW_ROWS = 2_048  # fewer rows are solved in float64 in a fraction of a second
REMEDY = "the kernel matrix has a row a sample, so use fewer rows, ESZSL or SimplexClassifier"


@dataclass(frozen=True)
class Polynomial:
    """The kernel (gamma <x, z> + coef0)^degree against fixed rows z. By default it is the linear kernel."""

    points: Array  # z, (m, d)
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    def __call__(self, rows: Array) -> Array:
        return self._between(cast(rows, self.points.dtype), self.points)

    def block(self, rows: slice, columns: slice) -> Array:
        return self._between(self.points[rows, :], self.points[columns, :])

    def ridged_matrix(self, ridge: float) -> Array:
        matrix = symmetric_matrix(self.points.shape[0], self.block, self.points)
        return with_diagonal(matrix, namespace(matrix).linalg.diagonal(matrix) + ridge)

    @np.errstate(all="ignore")
    def _between(self, left: Array, right: Array) -> Array:
        return (self.gamma * (left @ right.T) + self.coef0) ** self.degree


def is_well_conditioned_in_float32(rows: Array, gamma: float, variance: float, ridge: float) -> bool:
    """Whether a Gaussian kernel of many float32 or half rows keeps about four digits of its scores in float32.

    The condition number is at most n / ridge, and the error of an exponent grows with gamma times the variance.
    """
    n, xp = rows.shape[0], namespace(rows)
    is_narrow = compute_dtype(rows) == xp.float32 and n >= FEWEST_NARROW_ROWS
    return is_narrow and ridge >= 16 * n * float(xp.finfo(xp.float32).eps) and gamma * variance <= 16


def kernel_ridge(kernel: Gaussian | Polynomial, rows: Array, targets: Array, ridge: float) -> Array:
    """The dual coefficients of the kernel against `rows`, in the widest type, by a Cholesky factorisation in place.

    A system that may be singular or indefinite takes the general solve, which gives the minimum-norm answer.
    """
    xp, n = namespace(rows), rows.shape[0]
    require_memory((n, n), xp.finfo(rows.dtype).bits // 8, rows, REMEDY)
    if ridge > 0:
        matrix = kernel.ridged_matrix(ridge)
        largest = float(xp.max(xp.abs(xp.linalg.diagonal(matrix))))
        if rows.dtype != targets.dtype or ridge > resolution(matrix) * n * largest:  # float32 was checked beforehand
            with suppress(FactorisationError):
                return widen(cholesky_solve(cholesky(matrix), cast(targets, rows.dtype)))
        del matrix
    require_memory((4, n, n), 8, rows, REMEDY)
    return general_kernel_ridge(kernel(rows), targets, ridge)


def general_kernel_ridge(matrix: Array, targets: Array, ridge: float) -> Array:
    """The same for any square kernel matrix."""
    require_memory((4, *matrix.shape), 8, matrix, REMEDY)
    require_finite(matrix, "the kernel matrix")
    return ridge_solve(widen(matrix), targets, ridge)
