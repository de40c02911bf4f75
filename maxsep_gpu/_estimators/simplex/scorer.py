"""Scoring with a `SimplexClassifier`: scores, probabilities, sets, familiarity and explanations, a tile at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, cast, namespace, on_device
from ..._core.checks import integer
from ..._core.errors import Argument, Message
from ..._core.labels import to_host
from ..._core.rows import take_rows, to_device_of
from ..._solves.kernel.kernels import MATMUL_ROWS, TILE_ROWS, full_precision
from ..._solves.kernel.leave_one_out import least_probability
from ..._solves.neighbours import largest
from ..scorer import HOST_FLOATS, look_up_labels, map_chunks, map_to_dense
from .examples import Head
from .model import Model
from .space import Neighbours


class Assessment(NamedTuple):
    """Each row's n best classes, best first, and how familiar the row is."""

    scores: Array  # (rows, n)
    labels: Array  # (rows, n)
    probabilities: Array  # (rows, n), among all classes
    familiarity: Array | None  # (rows,); None if the model had no row to leave out


class Explanation(NamedTuple):
    """The training rows that add most to the score of each query's best class, largest first."""

    rows: Array  # (queries, n): their numbers, with -1 for a signature
    contributions: Array  # (queries, n)


@dataclass(frozen=True)
class SimplexScorer:
    """A model against some of its classes. The work is done in the model's type, and results are in the rows'."""

    model: Model
    labels: np.ndarray
    head: Head
    coefficients: Array  # (labels, m)
    bias: Array | None  # this and the rest are the model's, on its device
    neighbours: Neighbours
    ranks: tuple[tuple[Array, Array], ...]

    @classmethod
    def of(cls, model: Model, labels: np.ndarray, head: Head) -> "SimplexScorer":
        like = model.coefficients
        with on_device(like):
            bias = None if model.bias is None else cast(to_device_of(model.bias, like), like.dtype)
            ranks = tuple((to_device_of(r.values, like), to_device_of(r.shares, like)) for r in model.familiarity)
            return cls(model, labels, head, like, bias, Neighbours.among(model.is_neighbour, like), ranks)

    @property
    def tag_type(self) -> str | None:
        return self.head.tag_type

    def among(self, columns: np.ndarray) -> "SimplexScorer":
        """Against the classes at these positions only."""
        bias = None if self.bias is None else take_rows(self.bias, columns)
        return replace(self, labels=self.labels[columns], coefficients=take_rows(self.coefficients, columns), bias=bias)

    def predict(self, X: Array) -> Array:
        """The label of each row's best class; with tags, a 0/1 matrix."""
        return self.head.decision(self, X)

    def best_labels(self, X: Array) -> Array:
        if _is_one_query(X):
            return self.labels[self._scores(X).argmax(1)]
        return self._labels_at(self._map(lambda rows: self._best(1, rows)[1][:, 0], X))

    def best(self, X: Array, n: int) -> tuple[Array, Array]:
        """The n best scores of each row, and their positions among the labels."""
        return self._map(partial(self._best, _at_most(n, self.labels.size, "classes")), X)

    def best_with_probability(self, X: Array) -> tuple[np.ndarray, np.ndarray]:
        """The position of each row's best class, and its probability, on the host."""

        def best(rows: Array) -> tuple[Array, Array]:
            values, columns = largest(self._log_probabilities(rows), 1)
            return columns, values

        columns, values = self._map(best, X)
        return to_host(columns)[:, 0], np.exp(to_host(values)[:, 0])

    def topk(self, X: Array, n: int) -> tuple[Array, Array]:
        """The n best scores of each row, and their labels."""
        scores, indices = self.best(X, n)
        return scores, self._labels_at(indices)

    def scores(self, X: Array) -> Array:
        return self._map_to_dense(self._scores, X)

    def map_scores(self, function: Callable[[Array], Array], X: Array) -> Array:
        """A function of the scores that keeps their shape."""
        return self._map_to_dense(lambda rows: function(self._scores(rows)), X)

    def log_probabilities(self, X: Array) -> Array:
        return self._map_to_dense(self._log_probabilities, X)

    def probabilities(self, X: Array) -> Array:
        return self._map_to_dense(self._probabilities, X)

    def sets(self, X: Array, error: float) -> Array:
        if self.model.own_probabilities is None and self.model.pooled is not None:
            raise ValueError(
                Message(
                    "after a fit with unlabelled rows, predict_set keeps its promise only if some labelled rows were "
                    "drawn at random; fit again with their numbers as ",
                    Argument("random_rows"),
                )
            )
        if self.model.own_probabilities is None:
            raise ValueError("this model was stored without what predict_set needs; fit it again")
        least = least_probability(self.model.own_probabilities, error)
        calibrated = replace(self, model=replace(self.model, softening=1.0))
        return self._map_to_dense(lambda rows: calibrated._probabilities(rows) >= least, X)

    def require_familiarity(self) -> None:
        self.head.require_one_label("familiarity")
        if not self.ranks:
            raise ValueError(
                "familiarity compares with training rows that were left out, but every row is alone in its class, "
                "apart from copies; give some classes a second row or a signature"
            )

    def familiarity(self, X: Array) -> Array:
        self.require_familiarity()
        return self._map(lambda rows: self._assess(1, rows)[3][:, 0], X, TILE_ROWS)

    def assess(self, X: Array, n: int) -> Assessment:
        assess = partial(self._assess, _at_most(n, self.labels.size, "classes"))
        scores, indices, probabilities, familiarity = self._map(assess, X, TILE_ROWS)
        return Assessment(scores, self._labels_at(indices), probabilities, familiarity[:, 0] if self.ranks else None)

    def explain(self, X: Array, n: int) -> Explanation:
        if self.model.sources is None:
            raise ValueError(
                "explain names training rows, but this model is compact: it holds landmarks in their place; "
                "fit again with landmarks at least the number of rows"
            )
        n = _at_most(n, len(self.model.points), "rows and signatures in the model")
        sources = to_device_of(self.model.sources, self.coefficients)
        return Explanation(*self._map(partial(self._explain, sources, n), X, TILE_ROWS))

    def _map(self, function: Callable[[Array], Any], X: Array, least: int = MATMUL_ROWS) -> Any:
        """A function that holds a whole `_block` takes chunks of TILE_ROWS."""
        return map_chunks(function, X, max(self.labels.size, len(self.model.points)), least=least)

    def _map_to_dense(self, function: Callable[[Array], Array], X: Array) -> Array:
        if _is_one_query(X):
            return function(X)
        return map_to_dense(function, X, self.labels.size, len(self.model.points), least=MATMUL_ROWS)

    def _labels_at(self, indices: Array) -> Array:
        return look_up_labels(self.labels, indices)

    def _products(self, rows: Array) -> Array:
        """The scores without the bias."""
        with full_precision(rows):
            return self.model.kernel.matmul(self.model.kernel.prepare(rows), self.model.points, self.coefficients.T)

    def _block(self, rows: Array) -> tuple[Array, Array]:
        """The kernel against the points, and the scores without the bias."""
        with full_precision(rows):
            block = self.model.kernel.block(self.model.kernel.prepare(rows), self.model.points)
            return block, block @ self.coefficients.T

    def _biased(self, values: Array) -> Array:
        return values if self.bias is None else values + self.bias

    def _scores(self, rows: Array) -> Array:
        return cast(self._biased(self._products(rows)), rows.dtype)

    def _best(self, n: int, rows: Array) -> tuple[Array, Array]:
        scores, indices = largest(self._products(rows), n, self.bias)
        return cast(scores, rows.dtype), indices

    def _log_probabilities(self, rows: Array) -> Array:
        return self._linked(cast(self._products(rows), rows.dtype))

    def _linked(self, products: Array) -> Array:
        return self.head.log_probabilities(self.model, products, self.bias)

    def _probabilities(self, rows: Array) -> Array:
        return namespace(rows).exp(self._log_probabilities(rows))

    def _assess(self, n: int, rows: Array) -> tuple[Array, ...]:
        """Dask needs the results in one shape, so the familiarity is repeated in each column."""
        xp, (block, products) = namespace(rows), self._block(rows)
        scores, indices = largest(products, n, self.bias)
        probabilities = xp.exp(xp.take_along_axis(self._linked(cast(products, rows.dtype)), indices, axis=1))
        measures = [scores[:, 0], self.neighbours.mean(block)] if self.ranks[1:] else [scores[:, 0]]
        familiarity = xp.ones_like(scores[:, 0], dtype=rows.dtype)
        for (values, shares), measure in zip(self.ranks, measures, strict=False):
            share = xp.take(shares, xp.searchsorted(values, xp.astype(measure, values.dtype), side="right"))
            familiarity = xp.minimum(familiarity, cast(share, rows.dtype))
        return cast(scores, rows.dtype), indices, probabilities, xp.broadcast_to(familiarity[:, None], scores.shape)

    def _explain(self, sources: Array, n: int, rows: Array) -> tuple[Array, Array]:
        xp, (block, products) = namespace(rows), self._block(rows)
        best = largest(products, 1, self.bias)[1][:, 0]
        contributions, points = largest(block * xp.take(self.coefficients, best, axis=0), n)
        return xp.reshape(xp.take(sources, xp.reshape(points, (-1,))), points.shape), cast(contributions, rows.dtype)


def _at_most(n: Any, most: int, what: str) -> int:
    if (n := integer(n, "n", least=1)) > most:
        raise ValueError(f"n must be at most the number of {what}, {most}, got {n}")
    return n


def _is_one_query(X: Array) -> bool:
    """Whether X is one finite NumPy row, for which tiling and a kernel's launch would add a third to the time."""
    return type(X) is np.ndarray and X.shape[0] == 1 and X.dtype in HOST_FLOATS and bool(np.isfinite(X).all())
