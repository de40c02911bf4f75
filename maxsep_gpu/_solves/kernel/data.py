"""The rows of a fit, with their labels and weights: in memory, in a memory map, or in a Dask array."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ..._core import dask_blocks
from ..._core.arrays import Array, cast, compute_dtype, floating, is_dask, is_torch, namespace, on_device
from ..._core.labels import in_one_type
from ..._core.rows import example, require_finite, spans, take_rows
from ..training import as_targets
from .progress import Progress

Total = TypeVar("Total")
ROUND_BYTES = 2**32  # the partial sums that Dask may hold at once, unless a cluster has more workers than that feeds


@dataclass(frozen=True)
class LabelledRows:
    """Rows of any float or integer type, which are read and converted only when they are needed."""

    rows: Array  # (n, d)
    labels: np.ndarray  # (n,)
    weights: np.ndarray  # (n,)
    first_row: int = 0  # where these start among the rows that the user passed

    @classmethod
    def of(cls, X: Array, y: Any, sample_weight: Any = None, first_row: int = 0) -> "LabelledRows":
        labels, weights = as_targets(X, y, sample_weight, first_row)
        weights = np.broadcast_to(1.0, labels.shape) if weights is None else weights
        return cls(X.detach() if is_torch(X) else X, labels, weights, first_row)

    @property
    def size(self) -> int:
        return self.rows.shape[0]

    @property
    def example(self) -> Array:
        """An empty matrix in the library, on the device and in the type of the solve."""
        return _computable(example(self.rows))

    def chunks(self, width: int, least: int = 1) -> Iterator["LabelledRows"]:
        """Consecutive parts, in float32 or wider, of a height that suits a result of `width` entries a row."""
        for span in spans(self.size, width, self.rows, least):
            rows = _computable(self.rows[span, :])
            yield LabelledRows(rows, self.labels[span], self.weights[span], self.first_row + span.start)

    def take(self, numbers: np.ndarray) -> "LabelledRows":
        with on_device(self.rows):
            return LabelledRows(take_rows(self.rows, numbers), self.labels[numbers], self.weights[numbers])

    def weighted(self) -> "LabelledRows":
        """The rows whose weight is not 0."""
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    def rows_at(self, numbers: np.ndarray) -> Array:
        return _computable(take_rows(self.rows, numbers))

    def in_memory(self) -> "LabelledRows":
        """A checked copy in float32 or wider, which later changes to the user's arrays do not reach."""
        with on_device(self.rows):
            require_finite(self.rows)
            rows = _computable(self.rows)
            rows = namespace(rows).asarray(rows, copy=True) if rows is self.rows else rows
        return replace(self, rows=rows, labels=self.labels.copy(), weights=self.weights.copy())

    def sum(self, function: Callable[["LabelledRows", Progress], Total], progress: Progress, nbytes: int = 1) -> Total:
        """`function` of these rows, which are one block."""
        return function(self, progress)

    def __add__(self, later: "LabelledRows") -> "LabelledRows":
        """These rows followed by the later ones. An empty side has no say in the types of the result."""
        if not (self.size and later.size):
            return self if self.size else later
        labels = np.concat(in_one_type(self.labels, later.labels))
        with on_device(self.rows):
            rows = namespace(self.rows).concat([self.rows, later.rows])
        return LabelledRows(rows, labels, np.concat([self.weights, later.weights]))


@dataclass(frozen=True)
class DaskRows:
    """The same for a Dask array. Its labels and weights are checked block by block, on the workers."""

    rows: Array
    labels: Array
    weights: Array | None

    @classmethod
    def of(cls, X: Array, y: Any, sample_weight: Any = None) -> "DaskRows":
        if np.isnan(X.shape[0]):
            raise ValueError("X has chunks of unknown height; call X.compute_chunk_sizes() first")
        if not (is_dask(y) or hasattr(y, "to_dask_array")):
            y = as_targets(X, y)[0]
        weights = None if sample_weight is None else dask_blocks.as_row_blocks(sample_weight, "sample_weight", X)
        return cls(X, dask_blocks.as_row_blocks(y, "y", X), weights)

    @property
    def size(self) -> int:
        return self.rows.shape[0]

    @property
    def example(self) -> Array:
        """An empty matrix in the library, on the device and in the type of the solve."""
        with on_device(like := example(self.rows)):  # Dask's own example has no columns
            return _computable(namespace(like).reshape(like, (0, self.rows.shape[1])))

    def rows_at(self, numbers: np.ndarray) -> Array:
        order = np.argsort(numbers)  # Dask takes sorted rows block by block, without a shuffle
        return _computable(take_rows(self.rows[numbers[order]].compute(), np.argsort(order)))

    def in_memory(self) -> LabelledRows:
        return LabelledRows.of(*sys.modules["dask"].compute(self.rows, self.labels, self.weights)).in_memory()

    def sum(self, function: Callable[[LabelledRows, Progress], Total], progress: Progress, nbytes: int = 1) -> Total:
        """The sum of `function` over the blocks, in rounds if the results, of `nbytes` each, would not all fit."""
        edges = np.unique(np.cumsum([0, *self.rows.chunks[0]])).tolist()
        starts = edges[: -1 : max(_workers(), ROUND_BYTES // nbytes)]
        rounds = map(slice, starts, [*starts[1:], self.size])
        return functools.reduce(operator.add, (self._round(function, span, progress) for span in rounds))

    def _round(self, function: Callable[[LabelledRows, Progress], Total], span: slice, progress: Progress) -> Total:
        weights = None if self.weights is None else self.weights[span]
        of_block = functools.partial(_of_block, function, span.start)
        total = dask_blocks.sum_blocks(of_block, self.rows[span], y=self.labels[span], sample_weight=weights)
        progress.advance(span.stop - span.start)
        return total


def as_labelled_rows(X: Array, y: Any, sample_weight: Any = None) -> LabelledRows | DaskRows:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    return (DaskRows if is_dask(X) else LabelledRows).of(X, y, sample_weight)


def _computable(rows: Array) -> Array:
    rows = floating(rows, "X")
    return cast(rows, compute_dtype(rows))


def _of_block(
    function: Callable[[LabelledRows, Progress], Total],
    offset: int,
    X: Array,
    first_row: int,
    y: Any,
    sample_weight: Any,
) -> Total:
    return function(LabelledRows.of(X, y, sample_weight, offset + first_row), Progress())


def _workers() -> int:
    """The workers of the Dask cluster in use; 1 without a cluster."""
    client: Any = getattr(sys.modules["dask.base"].get_scheduler(), "__self__", None)
    return max(len(client.nthreads()), 1) if hasattr(client, "nthreads") else 1
