"""Scoring with a kernel classifier: scores, probabilities and familiarity, a tile of the kernel at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core import dask_blocks
from .._core.arrays import Array, cast, is_dask, namespace, on_device
from .._core.labels import among
from .._core.rows import take_rows, to_device_of
from .._scoring import functions
from .._scoring.prototypes import Explicit
from .._solves.kernel.gaussian import Gaussian, full_precision
from .._solves.kernel.model import KernelModel
from .scorer import HOST_FLOATS, Scorer, map_chunks, map_to_dense


class Assessment(NamedTuple):
    """Each row's n best classes, best first, and how familiar the row is."""

    scores: Array  # (rows, n)
    labels: Array  # (rows, n)
    probabilities: Array  # (rows, n), among all classes
    familiarity: Array | None  # (rows,); None if the model had no row to leave out


@dataclass(frozen=True, kw_only=True)
class KernelScorer(Scorer):
    """The embedding is the kernel against the model's rows, and the prototypes are its coefficients."""

    prototypes: Explicit
    embed: Gaussian
    sharpness: float
    best_scores: Array  # these two are those of `Confidence`, on the model's device
    shares: Array

    @classmethod
    def of(cls, model: KernelModel, labels: np.ndarray) -> "KernelScorer":
        """Against the sorted `labels`. One that has neither a row nor a signature scores -inf."""
        coefficients, confidence, is_fitted = model.coefficients, model.confidence, among(labels, model.classes)
        with on_device(coefficients):
            if not is_fitted.all():
                coefficients = take_rows(coefficients, np.maximum(np.cumsum(is_fitted) - 1, 0))
            return cls(
                labels=labels,
                prototypes=Explicit(coefficients),
                embed=model.kernel,
                width=model.kernel.size,
                bias=None if is_fitted.all() else to_device_of(np.where(is_fitted, 0.0, -np.inf), coefficients),
                sharpness=confidence.sharpness,
                best_scores=to_device_of(confidence.best_scores, coefficients),
                shares=to_device_of(confidence.shares, coefficients),
            )

    def among(self, rows: np.ndarray) -> "KernelScorer":
        """Against the classes at these positions only."""
        with on_device(self.shares):
            bias = None if self.bias is None else take_rows(self.bias, rows)
            prototypes = Explicit(take_rows(self.prototypes.matrix, rows))
        return replace(self, labels=self.labels[rows], prototypes=prototypes, bias=bias)

    def predict(self, X: Array) -> Array:
        return self.labels[self._scores(X).argmax(1)] if _is_one_query(X) else super().predict(X)

    def scores(self, X: Array) -> Array:
        return self._map_to_dense(self._scores, X)

    def log_probabilities(self, X: Array) -> Array:
        return self._map_to_dense(self._log_probabilities, X)

    def probabilities(self, X: Array) -> Array:
        return self._map_to_dense(self._probabilities, X)

    def familiarity(self, X: Array) -> Array:
        if not self.best_scores.shape[0]:
            raise ValueError(
                "familiarity compares with training rows that were left out, but every row is alone in its class, "
                "apart from copies; give some classes a second row or a signature"
            )
        return map_chunks(self._familiarity, X, self.width)

    def assess(self, X: Array, n: int) -> Assessment:
        scores, indices, probabilities, familiarity = map_chunks(partial(self._assess, n), X, self.width)
        labels = dask_blocks.map_rows(self._labels_at, indices) if is_dask(X) else self._labels_at(indices)
        return Assessment(scores, labels, probabilities, familiarity[:, 0] if self.best_scores.shape[0] else None)

    def _map_to_dense(self, function: Callable[[Array], Array], X: Array) -> Array:
        return function(X) if _is_one_query(X) else map_to_dense(function, X, self.labels.size, self.width)

    def _apply(self, function: Callable[..., Any], rows: Array, *arguments: Any) -> Any:
        """A selection. The work is done in the model's type, and scores come back in that of the rows."""
        with full_precision(rows):
            result = function(self.embed(rows), *arguments, self.prototypes, bias=self.bias)
        return (cast(result.values, rows.dtype), result.indices) if isinstance(result, functions.TopK) else result

    def _scores(self, rows: Array) -> Array:
        with full_precision(rows):
            scores = self.embed(rows) @ self.prototypes.matrix.T
            return cast(scores if self.bias is None else scores + self.bias, rows.dtype)

    def _log_probabilities(self, rows: Array) -> Array:
        xp, scores = namespace(rows), self._scores(rows)
        logits = (scores - xp.max(scores, axis=1, keepdims=True)) * self.sharpness
        return logits - xp.log(xp.sum(xp.exp(logits), axis=1, keepdims=True))

    def _probabilities(self, rows: Array) -> Array:
        return namespace(rows).exp(self._log_probabilities(rows))

    def _familiarity(self, rows: Array) -> Array:
        return self._share_below(self._apply(functions.topk, rows, 1)[0][:, 0])

    def _assess(self, n: int, rows: Array) -> tuple[Array, ...]:
        """Dask needs the results in one shape, so the familiarity is repeated in each column."""
        xp = namespace(rows)
        with full_precision(rows):
            kernel = self.embed(rows)
            scores, indices = functions.topk(kernel, n, self.prototypes, bias=self.bias)
            total = functions.logsumexp(kernel, self.prototypes, radius=self.sharpness, bias=self.bias)
        probabilities = xp.exp(-xp.abs(total[:, None] - self.sharpness * scores))  # rounding must not take one past 1
        scores = cast(scores, rows.dtype)
        familiarity = xp.broadcast_to(self._share_below(scores[:, 0])[:, None], scores.shape)
        return scores, indices, cast(probabilities, rows.dtype), familiarity

    def _share_below(self, best: Array) -> Array:
        xp = namespace(best)
        ranks = xp.searchsorted(self.best_scores, xp.astype(best, self.best_scores.dtype), side="right")
        return cast(xp.take(self.shares, ranks), best.dtype)


def _is_one_query(X: Array) -> bool:
    """Whether X is one finite NumPy row, for which tiling and a kernel's launch would add a third to the time."""
    return type(X) is np.ndarray and X.shape[0] == 1 and X.dtype in HOST_FLOATS and bool(np.isfinite(X).all())
