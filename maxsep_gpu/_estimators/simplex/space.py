"""All that needs no labels: the kernel, the copies and the neighbour graph, from one product of the rows."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._backends.gaussian import gaussian_of_products
from ..._core.arrays import Array, cast, device, join, namespace, on_gpu, to_numpy
from ..._core.rows import as_matrix, as_row_numbers, spans, take_rows, to_device_of
from ..._solves.kernel.cholesky import BAND, GPU_BAND, is_mutable
from ..._solves.kernel.copies import CopyFinder
from ..._solves.kernel.data import Moments, Rows, no_rows, rows_at
from ..._solves.kernel.kernels import TILE_ROWS, Gaussian, Points, full_precision
from ..._solves.kernel.leave_one_out import NEAREST
from ..._solves.neighbours import largest

MOST_ROWS = 16_384  # of a pool. Their product takes 1.1 GB
GRAPH_NEIGHBOURS = 10


class Geometry(NamedTuple):
    """The centre of some rows and their spread."""

    kernel: Gaussian
    finder: CopyFinder
    variance: float

    @classmethod
    def of(cls, centre: Array, variance: float, gamma: float | None = None) -> "Geometry":
        return cls(Gaussian(centre, gamma or 1 / variance), CopyFinder.of(centre, variance), variance)

    @classmethod
    def of_matrix(cls, X: Array) -> "Geometry":
        moments = Moments.of_matrix(X)
        return cls.of(cast(moments.mean, no_rows(X).dtype), moments.variance or 1.0)


class Space:
    """Some rows, and how they lie to each other. Each part is computed when it is first needed.

    A solve or a round of picks turns the product into its own matrix in place, so it is the last use of a space that
    is not shared.

    Args:
        X: finite rows in float32 or wider. If only `among` is used, they may be a memory map or a Dask array.
        keeps_product: whether to hold the (n, n) product. Otherwise each use computes the parts that it reads.
        room: the rows and columns to leave free before the product, for a solve's signatures.
    """

    def __init__(self, X: Array, geometry: Geometry, *, keeps_product: bool, room: int = 0) -> None:
        self.X, self.geometry, self.kernel, self.room = X, geometry, geometry.kernel, room
        self.keeps_product = keeps_product and is_mutable(geometry.kernel.centre)
        self.is_shared = False
        self._spare = threading.local()  # each thread reuses its copy, since a gigabyte of new pages stalls the machine

    @classmethod
    def shared(cls, X: Array) -> "Space":
        """A complete space for many picks and fits, also from several threads. Each works on a copy of the product."""
        matrix = as_matrix(X)
        with full_precision(no_rows(matrix)):
            rows = rows_at(matrix, np.arange(matrix.shape[0]))
            space = cls(rows, Geometry.of_matrix(rows), keeps_product=True)
            space.is_shared = True
            _ = space.groups, space.graph
        return space

    def __len__(self) -> int:
        return self.X.shape[0]

    def among(self, numbers: np.ndarray, room: int, *, keeps_product: bool = True) -> "Space":
        """The space of some of the rows. It reads its product from ours, if we keep one."""
        part = Space(rows_at(self.X, numbers), self.geometry, keeps_product=keeps_product, room=room)
        if self.keeps_product and keeps_product:
            xp, columns = namespace(part.X), to_device_of(numbers, part.X)
            part._matrix = part._empty(room)
            for span in part._spans(len(self)):
                part._product[span, :] = xp.take(take_rows(self._product, numbers[span]), columns, axis=1)
        return part

    @cached_property
    def points(self) -> Points:
        return self.kernel.prepare(self.X)

    @cached_property
    def equal(self) -> np.ndarray:
        """A group number for each row, which it shares with the rows that are equal to it but for rounding."""
        leaders, close = np.arange(len(self)), np.flatnonzero(self._is_close)
        if close.size:
            groups = self.geometry.finder.group_equal(take_rows(self._sketches, close))
            leaders[close] = close[np.unique(groups, return_index=True)[1]][groups]
        return np.unique(leaders, return_inverse=True)[1]

    @cached_property
    def distinct(self) -> np.ndarray:
        """The first row of each group of equal ones."""
        return np.unique(self.equal, return_index=True)[1]

    @cached_property
    def groups(self) -> np.ndarray:
        """As `equal`, with near copies in one group too."""
        if not self._is_close.any():
            return self.equal
        return self.geometry.finder.join_near(self._sketches, self.equal, self._is_close)

    @cached_property
    def graph(self) -> csr_array:
        """Links each distinct row with its nearest by angle, and those that it is nearest to. Each row sums to 1."""
        n, scales = self.distinct.size, self._inverse_lengths
        mask = Neighbours.among(np.isin(np.arange(len(self)), self.distinct), scales).mask
        near = self._map(self.distinct, lambda rows, _: largest(rows * scales, min(GRAPH_NEIGHBOURS + 1, n), mask)[1])
        starts, ends = np.arange(n).repeat(near.shape[1]), self.equal[near].ravel()
        links = csr_array((np.float32(starts != ends), (starts, ends)), (n, n))
        links = links + links.T
        return csr_array(links.multiply(1 / np.maximum(links.sum(axis=1), 1)[:, None]))

    def averaged(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Values of the distinct rows, each replaced by the mean of its neighbours' in the graph, that many times."""
        from maxsep_kernels.cpu.votes import sparse_times

        for _ in range(steps):
            values = sparse_times(self.graph, values)
        return values

    def kernel_rows(self, numbers: np.ndarray) -> Array:
        """The kernel between these rows and all rows."""
        if not self.keeps_product:
            return self.kernel.block(self.points[numbers], self.points)
        half_norms = self.points.half_norms
        return gaussian_of_products(take_rows(self._product, numbers), take_rows(half_norms, numbers), half_norms)

    def nearness(self, numbers: np.ndarray, anchors: Points, is_neighbour: np.ndarray, skip: int) -> np.ndarray:
        """The mean kernel value of these rows with their nearest neighbours among the anchors and the rows."""
        neighbours, means = Neighbours.among(is_neighbour, anchors.vectors), []
        for span in spans(numbers.size, len(self) + 1, self.X, 1 if self.keeps_product else TILE_ROWS):
            block = self.kernel_rows(numbers[span])
            if len(anchors):
                block = join([self.kernel.block(self.points[numbers[span]], anchors), block], axis=1)
            means.append(neighbours.mean(block, skip))
        return to_numpy(join(means))

    def kernel_matrix(self, anchors: Points, order: np.ndarray) -> Array:
        """The kernel matrix of the anchors and then the rows in this order, as `Cholesky` takes it."""
        if not self.keeps_product:
            return self.kernel.matrix(anchors + self.points[order])
        xp, room, matrix = namespace(self.X), len(anchors), self._give_up_product(len(anchors))
        inner, moved = matrix[room:, room:], np.flatnonzero(order != np.arange(len(self)))
        targets, sources, columns = (to_device_of(numbers, matrix) for numbers in (moved, order[moved], order))
        for stripe in spans(len(self), max(moved.size, 1), matrix):
            inner[targets, stripe] = inner[sources, stripe]
        half_norms = take_rows(self.points.half_norms, order)
        for rows in self._spans(len(self)):
            later = slice(rows.start, None)
            products = xp.take(inner[rows, :], columns[later], axis=1)
            inner[rows, later] = gaussian_of_products(products, half_norms[rows], half_norms[later])
        if room:
            matrix[:room, :room] = self.kernel.block(anchors, anchors)
            matrix[:room, room:] = xp.take(self.kernel.block(anchors, self.points), columns, axis=1)
        return matrix

    def similarities(self, weights: Array) -> Array:
        """The whole matrix of `similarities_of` the rows themselves."""
        if not self.keeps_product:
            return self.similarities_of(self.points, weights)
        matrix, scales = self._give_up_product(0), self._inverse_lengths
        for rows in self._spans(len(self)):
            matrix[rows, :] = _similarities(matrix[rows, :], scales[rows], scales, weights)
        return matrix

    def similarities_of(self, others: Points, weights: Array) -> Array:
        """exp(-|x - z|^2) for other rows x and our rows z, each centred and at unit length, times the weight of z."""
        products = others.vectors @ self.points.vectors.T
        return _similarities(products, _inverse_lengths(others), self._inverse_lengths, weights)

    @cached_property
    def _matrix(self) -> Array:
        """The product, after the room. Half of it is computed, and mirrored."""
        matrix, vectors = self._empty(self.room), self.points.vectors
        inner, step = matrix[self.room :, self.room :], GPU_BAND if on_gpu(matrix) else BAND
        for first in range(0, len(self), step):
            rows, later = slice(first, first + step), slice(first, None)
            if isinstance(matrix, np.ndarray):
                np.matmul(vectors[rows], vectors[later].T, out=inner[rows, later])
            else:
                inner[rows, later] = vectors[rows, :] @ vectors[later, :].T
            for start in range(first + step, len(self), step):  # a square block stays in the cache while it is turned
                inner[start : start + step, rows] = inner[rows, start : start + step].T
        return matrix

    @property
    def _product(self) -> Array:
        return self._matrix[self.room :, self.room :]

    @cached_property
    def _sketches(self) -> Array:
        return self.geometry.finder.sketch(self.X)

    @cached_property
    def _inverse_lengths(self) -> Array:
        return _inverse_lengths(self.points)

    @cached_property
    def _is_close(self) -> np.ndarray:
        """Whether a row may have a copy. The margins cover the error of a sketch, and the rounding of the product."""
        if not self.keeps_product or len(self) < 2:
            return np.ones(len(self), bool)
        finder, half_norms = self.geometry.finder, self.points.half_norms
        reach, bias = 2 * max(finder.noise, finder.rounding) * self.geometry.variance * self.kernel.gamma, -half_norms

        def is_close(products: Array, rows: slice) -> Array:
            return largest(products, 2, bias)[0][:, 1] >= (1 - 1e-4) * half_norms[rows] - reach

        return self._map(np.arange(len(self)), is_close)

    def _map(self, numbers: np.ndarray, function: Callable[[Array, slice], Array]) -> np.ndarray:
        """The joined results of a function that reads a span of these rows of the product. The numbers ascend."""

        def products(span: slice) -> Array:
            if not self.keeps_product:
                return self.points[numbers[span]].vectors @ self.points.vectors.T
            return self._product[span, :] if numbers.size == len(self) else take_rows(self._product, numbers[span])

        tiles = spans(numbers.size, len(self) + 1, self.X, 1 if self.keeps_product else TILE_ROWS)
        return to_numpy(join([function(products(span), span) for span in tiles]))

    def _give_up_product(self, room: int) -> Array:
        """The product after this much room, for the caller to overwrite. It lasts until this thread asks again."""
        if self.is_shared or room != self.room:
            if getattr(self._spare, "room", None) != room:
                self._spare.room, self._spare.matrix = room, self._empty(room)
            self._spare.matrix[room:, room:] = self._product
            return self._spare.matrix
        matrix, self.keeps_product = self._matrix, False
        del self._matrix
        return matrix

    def _empty(self, room: int) -> Array:
        size = room + len(self)
        return namespace(self.X).empty((size, size), dtype=self.kernel.centre.dtype, device=device(self.X))

    def _spans(self, width: int) -> list[slice]:
        return list(spans(len(self), max(width, 1), self.X))


class Neighbours(NamedTuple):
    """The points that count towards a row's nearness."""

    number: int  # of the nearest ones whose mean is taken
    mask: Array | None  # (m,): 0 for a point that counts, and otherwise -inf

    @classmethod
    def among(cls, counts: np.ndarray, like: Array) -> "Neighbours":
        mask = None if counts.all() else cast(to_device_of(np.where(counts, 0.0, -np.inf), like), like.dtype)
        return cls(min(NEAREST, max(int(counts.sum()) - 1, 1)), mask)

    def mean(self, block: Array, skip: int = 0) -> Array:
        """The mean of each row's largest kernel values, after the first `skip`."""
        values = largest(block, min(self.number + skip, block.shape[1]), self.mask)[0]
        return namespace(block).sum(values[:, skip:], axis=1) / self.number


def copies_of(X: Array, rows: np.ndarray) -> np.ndarray:
    """A mask over X that holds these rows, their copies and their near copies."""
    matrix = as_matrix(X)
    numbers, every = as_row_numbers(rows, "rows", matrix.shape[0]), Rows.of_matrix(matrix)
    if not numbers.size:
        return np.zeros(len(every), bool)
    with full_precision(no_rows(matrix)):
        is_copy = Geometry.of_matrix(matrix).finder.originals(every, numbers).match_rows(every) >= 0
    is_copy[numbers] = True
    return is_copy


def _inverse_lengths(points: Points) -> Array:
    """A row at the centre gets 0, so that it counts as orthogonal to all, and not as close to all."""
    xp, squares = namespace(points.half_norms), 2 * points.half_norms
    return xp.where(squares > 0, squares, xp.full_like(squares, np.inf)) ** -0.5


def _similarities(products: Array, row_scales: Array, column_scales: Array, weights: Array) -> Array:
    """weight exp(2 cosine - 2), for weights of at most 1. The products may be overwritten."""
    xp = namespace(products)
    products *= 2 * column_scales
    products *= row_scales[:, None]
    return gaussian_of_products(products, xp.ones_like(row_scales), 1 - xp.log(weights))
