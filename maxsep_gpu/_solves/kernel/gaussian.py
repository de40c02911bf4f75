"""The Gaussian kernel exp(-gamma |x - z|^2) against fixed rows z, as one matrix product and an exponential."""

import math
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.arrays import Array, cast, is_cupy, is_torch, namespace, on_device
from ..._core.checks import positive
from ..._core.rows import take_rows
from .cholesky import symmetric_matrix, with_diagonal

FAR = 1e12  # a scaled coordinate this large is far from every row, and its products do not overflow float32


@dataclass(frozen=True)
class Gaussian:
    """With p = (z - centre) sqrt(2 gamma), and q likewise for x, the kernel is exp(<q, p> - |q|^2 / 2 - |p|^2 / 2).

    Centring keeps a common offset from cancelling digits, and scaling keeps the squares within the range of float32.
    """

    centre: Array  # (d,)
    gamma: float
    points: Array  # p, (m, d), in the type that the kernel is computed in
    half_norms: Array  # |p|^2 / 2, (m,)

    @classmethod
    def against(cls, rows: Array, centre: Array, gamma: float) -> "Gaussian":
        """The kernel against `rows`, computed in the type of the centre."""
        return cls.of_points(_scaled(rows, centre, gamma), centre, gamma)

    @classmethod
    def of_points(cls, points: Array, centre: Array, gamma: float) -> "Gaussian":
        """The kernel against rows that are already centred and scaled."""
        return cls(centre, gamma, points, _half_norms(points))

    @property
    def size(self) -> int:
        return self.points.shape[0]

    def take(self, rows: np.ndarray) -> "Gaussian":
        return self.of_points(take_rows(self.points, rows), self.centre, self.gamma)

    @np.errstate(all="ignore")
    def __call__(self, rows: Array) -> Array:
        """The kernel between finite `rows`, (n, d), and the fixed rows: (n, m)."""
        queries = _clip(_scaled(rows, self.centre, self.gamma), -FAR, FAR)
        exponents = queries @ self.points.T
        exponents -= self.half_norms
        exponents -= _half_norms(queries)[:, None]
        return _exp(_clip(exponents, -math.inf, 0.0))  # with a large gamma, rounding can pass 0 by much

    @np.errstate(all="ignore")
    def block(self, rows: slice, columns: slice) -> Array:
        """A block of the kernel matrix of the fixed rows.

        No exponent is clipped here. If the product rounds its operands, as TF32 does, the matrix is then still that
        of the rounded points up to a scaling of its rows and columns, and so positive semi-definite.
        """
        exponents = self.points[rows, :] @ self.points[columns, :].T
        exponents -= self.half_norms[columns]
        exponents -= self.half_norms[rows][:, None]
        return _exp(exponents)

    def ridged_matrix(self, ridges: Array | float) -> Array:
        """The kernel matrix of the fixed rows with `ridges` added to its diagonal, as `cholesky` takes it."""
        matrix = symmetric_matrix(self.size, self.block, self.points)
        return with_diagonal(matrix, namespace(matrix).ones_like(self.half_norms) + ridges)


def as_gamma(value: Any) -> float | None:
    """A positive gamma, or None for "auto"."""
    if not isinstance(value, str):
        return positive(value, "gamma")
    if value != "auto":
        raise ValueError(f"gamma must be 'auto' or a positive number, got {value!r}")
    return None


def full_precision(like: Array) -> AbstractContextManager[Any]:
    """Enter the device of `like`, and keep torch's autocast from narrowing products in this thread.

    The coefficients of a kernel model are large and of both signs, so its sums need all the digits of float32.
    """
    if is_torch(like):
        return sys.modules["torch"].autocast(like.device.type, enabled=False)
    return on_device(like)


def _scaled(rows: Array, centre: Array, gamma: float) -> Array:
    """The centre is subtracted in the wider of the two types, so float64 rows lose no digits to their offset."""
    return cast((rows - centre) * math.sqrt(2 * gamma), centre.dtype)


def _half_norms(points: Array) -> Array:
    if isinstance(points, np.ndarray):
        return np.vecdot(points, points) / 2
    return namespace(points).sum(points * points, axis=1) / 2


def _clip(values: Array, low: float, high: float) -> Array:
    """In place where the library allows it."""
    if isinstance(values, np.ndarray) or is_cupy(values):
        return values.clip(low, high, out=values)
    return values.clamp_(low, high) if is_torch(values) else namespace(values).clip(values, low, high)


def _exp(exponents: Array) -> Array:
    """The exponentials, in place where the library allows it."""
    if isinstance(exponents, np.ndarray) or is_cupy(exponents):  # CuPy serves NumPy's ufuncs on its own device
        return np.exp(exponents, out=exponents)
    return exponents.exp_() if is_torch(exponents) else namespace(exponents).exp(exponents)
