"""A fitted model against one set of candidates, as arguments for the scoring functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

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
    namespace,
    on_device,
    to_numpy,
)
from .._core.checks import require_memory
from .._core.rows import example, naming_rows, require_finite, spans, to_device_of
from .._scoring import functions

LEAST_ROWS = 256  # a product reads all of its weights for each chunk, so a chunk must use them this often


def map_chunks(function: Callable[[Array], Any], X: Array, width: int) -> Any:
    """`function` on the finite rows of X, a chunk at a time, in float32 or wider; lazily for a Dask array.

    `width` is the most entries that the function makes of a row. Its results are arrays or tuples of arrays.
    """
    if is_dask(X):
        return dask_blocks.map_rows(partial(map_chunks, function, width=width), X)
    results = []
    with on_device(X):
        for span in spans(X.shape[0], max(width, X.shape[1]), X, least=LEAST_ROWS):
            rows = floating(X[span, :], "X")
            rows = cast(rows, compute_dtype(rows))
            require_finite(rows, "X", span.start)
            results.append(function(rows))
        if len(results) == 1:
            return results[0]
        if isinstance(results[0], tuple):
            return tuple(_join(parts) for parts in zip(*results, strict=True))
        return _join(results)


def _join(parts: Any) -> Array:
    return np.concat(parts) if isinstance(parts[0], np.ndarray) else namespace(parts[0]).concat(parts)


def require_dense(X: Array, width: int, remedy: str) -> None:
    if not is_dask(X):
        require_memory((X.shape[0], width), 4, X, remedy)


def times(matrix: Array, rows: Array) -> Array:
    return functions.project(rows, matrix.T)


@dataclass(frozen=True)
class Scorer:
    """Scores are `<embed(x), prototype> + bias`."""

    labels: np.ndarray
    prototypes: Array | None  # None is the simplex
    embed: Callable[[Array], Array] | None = None
    width: int = 1  # the most entries that `embed` makes of a row
    bias: Array | None = None
    normalize: bool = False

    @classmethod
    def bilinear(cls, labels: np.ndarray, V: Array, signatures: Array | None, X: Array) -> "Scorer":
        """X V S', multiplied in the order that is cheaper for the rows of X."""
        (d, a), n, classes = V.shape, X.shape[0], labels.size
        if signatures is not None and not n * a * (d + classes) < classes * d * (a + n):
            return cls(labels, signatures @ V.T)
        return cls(labels, signatures, partial(times, cast(V, compute_dtype(floating(example(X), "X")))), a)

    def penalised(self, which: np.ndarray, penalty: float, like: Array) -> "Scorer":
        """With `penalty` subtracted from the scores of some classes."""
        if not penalty or not which.any():
            return self
        shift = to_device_of(np.where(which, -penalty, 0.0), like)
        return replace(self, bias=shift if self.bias is None else self.bias + shift)

    def scores(self, X: Array) -> Array:
        require_dense(X, self.labels.size, "predict and topk never hold all the scores")
        return map_chunks(partial(self._call, functions.project), X, max(self.width, self.labels.size))

    def predict(self, X: Array) -> Array:
        return self._select(lambda rows: self._named(self._call(functions.predict, rows)), X)

    def best(self, X: Array, n: int) -> tuple[Array, Array]:
        """The n best scores of each row, and their positions among the labels."""
        return self._select(lambda rows: tuple(self._call(functions.topk, rows, n)), X)

    def topk(self, X: Array, n: int) -> tuple[Array, Array]:
        values, indices = self.best(X, n)
        return values, dask_blocks.map_rows(self._named, indices) if is_dask(X) else self._named(indices)

    def _select(self, function: Callable[[Array], Any], X: Array) -> Any:
        """Without an embedding the kernels take X as it is: they widen and check it in the one pass that they make."""
        if self.embed or is_dask(X) or dtype_name(X.dtype) not in FLOAT_BYTES:
            return map_chunks(function, X, self.width)
        with naming_rows(X):
            return function(X)

    def _call(self, function: Callable[..., Any], rows: Array, *arguments: Any) -> Any:
        embedded = rows if self.embed is None else self.embed(rows)
        return function(embedded, *arguments, self.prototypes, normalize=self.normalize, bias=self.bias)

    def _named(self, indices: Array) -> Array:
        """The labels at these positions: beside them if they are numbers, else on the host."""
        if isinstance(indices, np.ndarray) or self.labels.dtype.kind in "US":
            return self.labels[to_numpy(indices)]
        labels = self.labels.astype(np.int64) if self.labels.dtype.kind == "u" else self.labels  # torch lacks most
        xp = namespace(indices)
        with on_device(indices):
            return xp.reshape(xp.take(to_device_of(labels, indices), xp.reshape(indices, (-1,))), indices.shape)
