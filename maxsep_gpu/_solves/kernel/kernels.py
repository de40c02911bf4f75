"""Kernels. Each gives a block of its matrix, the diagonal, and the product of a block with coefficients."""

import math
import operator
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..._backends.gaussian import gaussian_of_products
from ..._core.arrays import Array, cast, clip, is_torch, join, namespace, on_device
from ..._core.rows import CHUNK, spans, take_rows
from .cholesky import symmetric_matrix

FAR = 1e12  # a scaled coordinate this large is far from every row, and its products do not overflow float32
TILE_ROWS = 512  # a product reads all the points for each tile, so a tile must use them this often
MATMUL_ROWS = 1_024  # a tile that holds only some of the points can be this tall, and still stay in the cache


@dataclass(frozen=True)
class Points:
    """Rows as a kernel has prepared them."""

    vectors: Array  # (n, d), in the type that the kernel is computed in
    half_norms: Array  # |vector|^2 / 2, (n,)

    @classmethod
    def of(cls, vectors: Array) -> "Points":
        if isinstance(vectors, np.ndarray):
            return cls(vectors, np.vecdot(vectors, vectors) / 2)
        return cls(vectors, namespace(vectors).sum(vectors * vectors, axis=1) / 2)

    def __len__(self) -> int:
        return self.vectors.shape[0]

    def __add__(self, later: "Points") -> "Points":
        if not len(self):
            return later
        return Points(join([self.vectors, later.vectors]), join([self.half_norms, later.half_norms]))

    def __getitem__(self, rows: slice | np.ndarray) -> "Points":
        if isinstance(rows, slice):
            return Points(self.vectors[rows, :], self.half_norms[rows])
        return Points(take_rows(self.vectors, rows), take_rows(self.half_norms, rows))


class Kernel:
    """A function of two rows."""

    def prepare(self, rows: Array) -> Points:
        """Finite rows, (n, d), in the form that the other methods take."""
        raise NotImplementedError

    def block(self, a: Points, b: Points) -> Array:
        raise NotImplementedError

    def diagonal(self, a: Points) -> Array:
        raise NotImplementedError

    def matmul(self, a: Points, b: Points, coefficients: Array) -> Array:
        """`block(a, b) @ coefficients`, a tile of the block at a time."""
        if len(a) * len(b) <= CHUNK:
            return self.block(a, b) @ coefficients

        def of_band(band: Points) -> Array:
            parts = spans(len(b), len(band), b.vectors)
            return reduce(operator.add, (self.block(band, b[part]) @ coefficients[part, :] for part in parts))

        return join([of_band(a[rows]) for rows in spans(len(a), len(b), b.vectors, MATMUL_ROWS)])

    def matrix(self, a: Points) -> Array:
        """`block(a, a)` as `Cholesky` takes it."""
        return symmetric_matrix(len(a), lambda rows, columns: self.block(a[rows], a[columns]), a.vectors)


@dataclass(frozen=True)
class Gaussian(Kernel):
    """exp(-gamma |x - z|^2) = exp(<p, q> - |p|^2 / 2 - |q|^2 / 2), with p = (x - centre) sqrt(2 gamma), and q for z.

    Centring keeps a common offset from cancelling digits, and scaling keeps the squares within the range of float32.
    """

    centre: Array  # (d,), in the type that the kernel is computed in
    gamma: float

    @np.errstate(all="ignore")
    def prepare(self, rows: Array) -> Points:
        """The centre is subtracted in the wider of the two types, so float64 rows lose no digits to their offset."""
        vectors = rows - self.centre
        vectors *= math.sqrt(2 * self.gamma)
        points = Points.of(cast(vectors, self.centre.dtype))
        if isinstance(rows, np.ndarray) and points.half_norms.max(initial=0) < FAR:  # a GPU would make us wait for this
            return points
        return Points.of(clip(points.vectors, -FAR, FAR))

    def block(self, a: Points, b: Points) -> Array:
        return gaussian_of_products(a.vectors @ b.vectors.T, a.half_norms, b.half_norms)

    def diagonal(self, a: Points) -> Array:
        return namespace(a.half_norms).ones_like(a.half_norms)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma <x, z> + coef0)^degree. By default it is the linear kernel."""

    dtype: Any
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    @np.errstate(all="ignore")
    def prepare(self, rows: Array) -> Points:
        return Points.of(cast(rows, self.dtype))

    @np.errstate(all="ignore")
    def block(self, a: Points, b: Points) -> Array:
        return (self.gamma * (a.vectors @ b.vectors.T) + self.coef0) ** self.degree

    @np.errstate(all="ignore")
    def diagonal(self, a: Points) -> Array:
        return (2 * self.gamma * a.half_norms + self.coef0) ** self.degree


def full_precision(like: Array) -> AbstractContextManager[Any]:
    """Enter the device of `like`, and keep torch's autocast from narrowing products in this thread.

    The coefficients of a kernel model are large and of both signs, so its sums need all the digits of float32.
    """
    if is_torch(like):
        return sys.modules["torch"].autocast(like.device.type, enabled=False)
    return on_device(like)
