"""The rows of a regression, read in chunks from memory, a memory map or a Dask array, and their moments."""

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from ..._core import dask_blocks
from ..._core.arrays import (
    Array,
    cast,
    compute_dtype,
    floating,
    is_dask,
    is_torch,
    namespace,
    on_device,
    on_gpu,
    to_numpy,
)
from ..._core.progress import Progress
from ..._core.rows import example, require_finite, spans, take_rows, to_device_of, widen
from .kernels import full_precision

Total = TypeVar("Total")
ROUND_BYTES = 2**32  # the partial sums that Dask may hold at once, unless a cluster has more workers than that feeds


@dataclass(frozen=True)
class OneHot:
    """A matrix with one entry a row, in the memory of its columns. A column of -1 is a row of zeros."""

    columns: np.ndarray
    width: int
    value: float = 1.0

    def __getitem__(self, rows: slice | np.ndarray) -> csr_array:
        columns = self.columns[rows]
        kept = np.flatnonzero(columns >= 0)
        return csr_array((np.full(kept.size, self.value), (kept, columns[kept])), (columns.size, self.width))


@dataclass(frozen=True)
class Rows:
    """Rows with their targets and ridges. A weight of w divides the ridge by w, so an infinite ridge drops a row."""

    X: Array  # (n, d), of any real type; it is read and converted only when it is needed
    targets: Any  # (n, C) on the host: dense, sparse or `OneHot`
    ridges: np.ndarray  # (n,)
    first: int = 0  # where these start among the rows that the user passed

    @classmethod
    def of_matrix(cls, X: Array) -> "Rows":
        """With no targets."""
        return cls(X, np.empty((X.shape[0], 0)), np.broadcast_to(1.0, X.shape[0]))

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def are_on_gpu(self) -> bool:
        """Whether all rows are in a GPU's memory. A second pass over them then costs less than a wait a chunk."""
        return not is_dask(self.X) and on_gpu(self.X)

    def after(self, anchors: "Rows") -> "Rows":
        """The targets and the ridges of the anchors, and then those of these rows. X has no columns."""
        parts = [anchors.targets[:], self.targets[:]]
        targets = vstack(parts, format="csr") if issparse(parts[1]) else np.concat([parts[0].toarray(), parts[1]])
        return Rows(np.empty((targets.shape[0], 0)), targets, np.concat([anchors.ridges, self.ridges]))

    def times(self, factor: float) -> "Rows":
        """With the ridges multiplied. One that all rows share still takes no memory."""
        ridges = self.ridges[:1] if self.ridges.strides == (0,) else self.ridges
        return Rows(self.X, self.targets, np.broadcast_to(ridges * factor, len(self)), self.first)

    def only(self, is_kept: np.ndarray) -> "Rows":
        """With no weight on the other rows."""
        return Rows(self.X, self.targets, np.where(is_kept, self.ridges, np.inf), self.first)

    def group_means(self, groups: np.ndarray, count: int) -> tuple[csr_array, np.ndarray]:
        """The mean target and the total weight of the groups from 0 up to `count`. A row of -1 is in none."""
        members = np.flatnonzero(groups >= 0)
        weights, groups = 1 / self.ridges[members], groups[members]
        totals = np.bincount(groups, weights, count)
        shares = csr_array((weights / totals[groups], (groups, np.arange(members.size))), (count, members.size))
        return csr_array(shares @ self.targets[members]), totals

    def chunks(self, width: int, least: int = 1) -> Iterator["Rows"]:
        """Consecutive parts, in float32 or wider, of a height that suits a result of `width` entries a row."""
        if is_dask(self.X):
            for span, block in dask_blocks.blocks_of(self.X):
                yield from self._part(span, block.compute()).chunks(width, least)
        else:
            yield from (self._part(s, computable(self.X[s, :])) for s in spans(len(self), width, self.X, least))

    def sum(self, function: Callable[["Rows", Progress], Total], progress: Progress, nbytes: int = 1) -> Total:
        """`function` of these rows. On Dask's workers it is summed over the blocks, whose results have `nbytes`."""
        if not is_dask(self.X):
            return function(self, progress)
        blocks, step = dask_blocks.blocks_of(self.X), max(dask_blocks.count_workers(), ROUND_BYTES // nbytes)

        def of_round(blocks: list[tuple[slice, Any]]) -> Total:
            calls = [(functools.partial(self._part(span, None)._call, function), block) for span, block in blocks]
            total = dask_blocks.sum_tasks([sys.modules["dask"].delayed(call)(block) for call, block in calls])
            progress.advance(blocks[-1][0].stop - blocks[0][0].start)
            return total

        return functools.reduce(operator.add, (of_round(blocks[i : i + step]) for i in range(0, len(blocks), step)))

    def _part(self, span: slice, X: Array) -> "Rows":
        return Rows(X, self.targets[span], self.ridges[span], self.first + span.start)

    def _call(self, function: Callable[["Rows", Progress], Total], block: Array) -> Total:
        with full_precision(block):
            return function(Rows(block, self.targets, self.ridges, self.first), Progress())


def computable(X: Array) -> Array:
    """X in float32 or wider, outside any autograd graph."""
    X = floating(X.detach() if is_torch(X) else X, "X")
    return cast(X, compute_dtype(X))


def no_rows(X: Array) -> Array:
    """An empty matrix as wide as X, in the library, on the device and in the type of a solve."""
    with on_device(like := example(X)):  # Dask's own example has no columns
        return computable(namespace(like).reshape(like, (0, X.shape[1])))


def rows_at(X: Array, numbers: np.ndarray) -> Array:
    """A copy of some rows, which must be finite, in float32 or wider."""
    if not numbers.size:
        return no_rows(X)
    if is_dask(X):
        order = np.argsort(numbers)  # Dask takes sorted rows block by block, without a shuffle
        rows = computable(take_rows(X[numbers[order]].compute(), np.argsort(order)))
    else:
        rows = computable(take_rows(X, numbers))
    require_finite(rows, numbers=numbers)
    return rows


def dense(matrix: Any, like: Array) -> Array:
    """A host matrix on the device and in the type of `like`. It is column-major, as the triangular solves take it."""
    columns = matrix.T.astype(np.float32 if like.dtype == namespace(like).float32 else np.float64)
    columns = columns.toarray(order="C") if issparse(columns) else np.ascontiguousarray(columns)
    return (columns if isinstance(like, np.ndarray) else cast(to_device_of(columns, like), like.dtype)).T


def weighted_sums(shares: Any, weights: np.ndarray, rows: Array) -> Array:
    """shares' diag(weights) rows, for a host matrix of shares, (n, C), which stays sparse beside NumPy rows."""
    shares = shares.multiply(weights[:, None]) if issparse(shares) else shares * weights[:, None]
    return (shares if isinstance(rows, np.ndarray) else dense(shares, rows)).T @ rows


@dataclass(frozen=True)
class Moments:
    """The weighted mean and scatter of rows, in the widest float type. They add over chunks and workers.

    The arrays stay on the device of the rows, so that no chunk waits for it. They are None while the weight is 0.
    """

    weight: float = 0.0
    mean: Array = None  # (d,)
    scatter: Array = None  # (d,): the weighted sums of squared distances from the mean
    largest_scatter: Array = None  # (): the most scatter that a row has within its chunk
    farthest_row: Array = None  # (): that row

    @classmethod
    def of(cls, rows: Rows, progress: Progress) -> "Moments":
        def of_chunk(chunk: Rows) -> Moments:
            if not rows.are_on_gpu:
                require_finite(chunk.X, first_row=chunk.first)
            progress.advance(len(chunk))
            return cls._of_chunk(chunk.X, 1 / chunk.ridges, chunk.first)

        if rows.are_on_gpu:
            require_finite(rows.X, first_row=rows.first)
        return functools.reduce(operator.add, map(of_chunk, rows.chunks(rows.X.shape[1])))

    @classmethod
    def of_matrix(cls, X: Array) -> "Moments":
        return cls.of(Rows.of_matrix(X), Progress())

    @classmethod
    @np.errstate(all="ignore")
    def _of_chunk(cls, X: Array, weights: np.ndarray, first: int) -> "Moments":
        """Distances are first taken from one of the rows, so the scatter of rows that are all alike is exactly 0."""
        if not weights.any():
            return cls()
        origin, weight = widen(X[int(weights.argmax()), :]), float(weights.sum())
        offsets, shares = X - origin, to_device_of(weights / weight, X)
        shift = shares @ offsets
        offsets -= shift
        offsets *= offsets
        xp, scatter = namespace(X), weight * (shares @ offsets)
        by_row = xp.sum(offsets, axis=1) * shares
        return cls(weight, origin + shift, scatter, weight * xp.max(by_row), first + xp.argmax(by_row))

    @property
    @np.errstate(all="ignore")
    def variance(self) -> float:
        """The sum of the features' variances. It is 0 if there are no rows."""
        if not self.weight:
            return 0.0
        if not math.isfinite(scatter := float(to_numpy(self.scatter).sum())):
            raise ValueError("X is too large: its sums of squares overflow; scale it down")
        return scatter / self.weight

    @np.errstate(all="ignore")
    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        with on_device(self.mean):
            weight, gap = self.weight + other.weight, other.mean - self.mean
            xp, is_farther = namespace(gap), other.largest_scatter > self.largest_scatter
            return Moments(
                weight,
                self.mean + gap * (other.weight / weight),
                self.scatter + other.scatter + gap**2 * (self.weight * other.weight / weight),
                xp.maximum(self.largest_scatter, other.largest_scatter),
                xp.where(is_farther, other.farthest_row, self.farthest_row),
            )
