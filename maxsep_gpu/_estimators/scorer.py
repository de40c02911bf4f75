"""A fitted model against one set of candidates: scoring rows in chunks, on any device or on Dask workers."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._core import dask_blocks
from .._core.arrays import (
    FLOAT_BYTES,
    Array,
    cast,
    compute_dtype,
    dtype_name,
    floating,
    is_dask,
    join,
    namespace,
    on_device,
    on_gpu,
    to_numpy,
)
from .._core.checks import require_memory
from .._core.rows import naming_rows, require_finite, spans, to_device_of
from .._scoring import functions
from .._scoring.call import Call
from .._scoring.prototypes import Prototypes

LEAST_ROWS = 256  # a product reads all of its weights for each chunk, so a chunk must use them this often
MOST_ENTRIES = 2**24  # unless so many rows would make more entries than this
HOST_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


# The work on a chunk without any wait for the GPU: its result, and a scalar array that is nonzero if that may be wrong.
Attempt: TypeAlias = Callable[[Array], tuple[Any, Array]]


def map_chunks(
    function: Callable[[Array], Any],
    X: Array,
    width: int,
    first_row: int = 0,
    least: int = LEAST_ROWS,
    attempt: Attempt | None = None,
) -> Any:
    """`function` on the finite rows of X, a chunk at a time, in float32 or wider; lazily for a Dask array.

    `width` is the most entries that the function makes of a row. Its results are arrays or tuples of arrays.

    A function that checks its own results would wait for a GPU in every chunk, so it comes with an `attempt`. On a GPU,
    the function takes only the first chunk, for which it checks its arguments, and those whose attempt reports a fault.
    """
    if is_dask(X):
        return _map_blocks(function, X, width)
    width = max(width, X.shape[1])
    chunks = list(spans(X.shape[0], width, X, least=max(1, min(least, MOST_ENTRIES // width))))

    def rows_in(span: slice) -> Array:
        rows = floating(X[span, :], "X")
        rows = cast(rows, compute_dtype(rows))
        if not on_gpu(X):  # The host checks each chunk as it reads it, since X may be a file.
            require_finite(rows, "X", first_row + span.start)
        return rows

    with on_device(X):
        if on_gpu(X):
            require_finite(X, "X", first_row)
        results, later = [function(rows_in(chunks[0]))], chunks[1:]
        if on_gpu(X) and attempt and later:
            attempts, faults = zip(*(attempt(rows_in(span)) for span in later), strict=True)
            outcomes = zip(later, attempts, to_numpy(namespace(X).stack(faults)), strict=True)
            results += [function(rows_in(span)) if failed else result for span, result, failed in outcomes]
        else:
            results += [function(rows_in(span)) for span in later]
        if isinstance(results[0], tuple):
            return tuple(join(parts) for parts in zip(*results, strict=True))
        return join(results)


def _map_blocks(function: Callable[[Array], Any], X: Array, width: int) -> Any:
    """Each block comes with the numbers of its rows, so that an error names a row of the whole array."""
    import dask.array as da

    if math.isnan(X.shape[0]):
        return dask_blocks.map_rows(partial(_on_block, function, width), X)
    return dask_blocks.map_rows(partial(_on_block, function, width), X, da.arange(X.shape[0], chunks=(X.chunks[0],)))


def _on_block(function: Callable[[Array], Any], width: int, block: Array, numbers: Array | None = None) -> Any:
    if numbers is None:
        require_finite(block, "a block of X")
    return map_chunks(function, block, width, int(numbers[0]) if numbers is not None and block.shape[0] else 0)


def map_to_dense(
    function: Callable[[Array], Array],
    X: Array,
    columns: int,
    width: int = 1,
    least: int = LEAST_ROWS,
    attempt: Attempt | None = None,
) -> Array:
    """`map_chunks` for a result of (rows, columns), which is refused at once if it cannot fit in memory."""
    if not is_dask(X):
        require_memory((X.shape[0], columns), 4, X, "predict and topk never hold all of it")
    return map_chunks(function, X, max(columns, width), least=least, attempt=attempt)


@dataclass(frozen=True)
class Scorer:
    """Scores are `<embed(x), prototype> + bias`."""

    labels: np.ndarray
    prototypes: Prototypes | Array | None  # as the scoring functions take them
    embed: Callable[[Array], Array] | None = None
    width: int = 1  # the most entries that `embed` makes of a row
    bias: Array | None = None
    normalize: bool = False

    def penalised(self, which: np.ndarray, penalty: float, like: Array) -> "Scorer":
        """With `penalty` subtracted from the scores of some classes."""
        if not penalty or not which.any():
            return self
        with on_device(like):
            shift = to_device_of(np.where(which, -penalty, 0.0), like)
            return replace(self, bias=shift if self.bias is None else self.bias + shift)

    def scores(self, X: Array) -> Array:
        """(n, classes)."""
        return map_to_dense(partial(self._apply, functions.project), X, self.labels.size, self.width)

    def predict(self, X: Array) -> Array:
        """The label of each row's best class."""
        return self._labels_at(self._select(partial(self._apply, functions.predict), self._attempt_predict, X))

    def best(self, X: Array, n: int) -> tuple[Array, Array]:
        """The n best scores of each row, and their positions among the labels."""
        attempt = partial(self._attempt_topk, n)
        return self._select(lambda rows: tuple(self._apply(functions.topk, rows, n)), attempt, X)

    def topk(self, X: Array, n: int) -> tuple[Array, Array]:
        """The n best scores of each row, and their labels."""
        values, indices = self.best(X, n)
        return values, self._labels_at(indices)

    def _select(self, function: Callable[[Array], Any], attempt: Attempt, X: Array) -> Any:
        """Without an embedding the kernels take X as it is: they widen and check it in the one pass that they make."""
        if self.embed or is_dask(X) or dtype_name(X.dtype) not in FLOAT_BYTES:
            return map_chunks(function, X, self.width, attempt=attempt)
        with naming_rows(X):
            return function(X)

    def _apply(self, function: Callable[..., Any], rows: Array, *arguments: Any) -> Any:
        return function(self._embedded(rows), *arguments, self.prototypes, normalize=self.normalize, bias=self.bias)

    def _attempt_predict(self, rows: Array) -> tuple[Array, Array]:
        call = Call(self._embedded(rows), self.prototypes, 1.0, self.normalize, self.bias)
        indices, finite = call.scoring().predict(call.rows, call.options, True)
        return indices, finite.fault

    def _attempt_topk(self, n: int, rows: Array) -> tuple[tuple[Array, Array], Array]:
        call = Call(self._embedded(rows), self.prototypes, 1.0, self.normalize, self.bias)
        values, indices, finite = call.scoring().topk(call.rows, call.options, operator.index(n), True)
        return (values, indices), finite.fault

    def _embedded(self, rows: Array) -> Array:
        return rows if self.embed is None else self.embed(rows)

    def _labels_at(self, indices: Array) -> Array:
        return look_up_labels(self.labels, indices)


def look_up_labels(labels: np.ndarray, indices: Array) -> Array:
    """`labels_at`, lazily for a Dask array. Each block stays apart, and on its own device."""
    if not is_dask(indices):
        return labels_at(labels, indices)
    with on_device(indices._meta):
        shown = labels_at(labels, namespace(indices._meta).zeros((0,) * indices.ndim, dtype=indices.dtype))
        return indices.map_blocks(partial(labels_at, labels), meta=shown)


def labels_at(labels: np.ndarray, indices: Array) -> Array:
    """The labels at these positions, on their device if it can hold them exactly, and otherwise on the host."""
    if isinstance(indices, np.ndarray) or (placed := _labels_on_device_of(labels, indices)) is None:
        return labels[to_numpy(indices)]
    xp = namespace(indices)
    with on_device(indices):
        return xp.reshape(xp.take(placed, xp.reshape(indices, (-1,))), indices.shape)


def _labels_on_device_of(labels: np.ndarray, indices: Array) -> Array | None:
    """None for text, and for ids beyond the library's integers: torch lacks uint64, and JAX may have 32 bits."""
    if labels.dtype.kind in "US":
        return None
    limit = namespace(indices).iinfo(indices.dtype).max
    if labels.dtype.kind != "f" and max(int(labels.max()), -int(labels.min())) > limit:
        return None
    return to_device_of(labels.astype(np.int64) if labels.dtype.kind == "u" else labels, indices)
