"""Scoring with a linear model, X V S', in the order of products that is cheapest."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.arrays import Array, cast, on_device
from .._scoring import functions
from .._scoring.prototypes import Explicit, Prototypes
from .scorer import HOST_FLOATS, Scorer

SMALL_MODEL = 2**20  # entries of V S'. Past this, one query's product takes longer than the general path's checks
FEW_SCORES = 2**12  # past this, the kernels select faster than NumPy


@dataclass(frozen=True)
class LinearMap:
    """rows @ matrix, in the rows' type. The matrix is converted once for each type."""

    matrix: Array
    converted: dict[Any, Array] = field(default_factory=dict)

    def in_type_of(self, rows: Array) -> Array:
        if rows.dtype not in self.converted:
            self.converted[rows.dtype] = cast(self.matrix, rows.dtype)
        return self.converted[rows.dtype]

    def __call__(self, rows: Array) -> Array:
        return functions.project(rows, self.in_type_of(rows).T)


@dataclass(frozen=True, kw_only=True)
class SmallModelScorer(Scorer):
    """Also holds V S' on the host, and scores a few rows with it in plain NumPy, since overhead is all their cost."""

    weights: LinearMap

    def scores(self, X: Array) -> Array:
        scores = self._score_few(X)
        return super().scores(X) if scores is None else scores

    def predict(self, X: Array) -> Array:
        scores = self._score_few(X)
        return super().predict(X) if scores is None else self.labels[scores.argmax(axis=1)]

    @np.errstate(all="ignore")
    def _score_few(self, X: Array) -> np.ndarray | None:
        """None for what the general path must score or refuse. A NaN or an infinity in a row reaches its scores."""
        if type(X) is not np.ndarray or X.dtype not in HOST_FLOATS or X.shape[0] * self.labels.size > FEW_SCORES:
            return None
        scores = X @ self.weights.in_type_of(X)
        if self.bias is not None:
            scores += self.bias
        return scores if np.isfinite(scores).all() else None


def linear_scorer(labels: np.ndarray, V: Array, prototypes: Prototypes, rows: float) -> Scorer:
    """The scorer for this many rows, which is infinite for one that will be kept."""
    (d, a), classes = V.shape, labels.size
    if isinstance(prototypes, Explicit) and classes * d * (a / max(rows, 1) + 1) <= a * (d + classes):
        with on_device(V):
            scorer = Scorer(labels, Explicit(prototypes.matrix @ V.T))
    else:
        scorer = Scorer(labels, prototypes, LinearMap(V), a)
    if rows == math.inf and isinstance(V, np.ndarray) and d * classes <= SMALL_MODEL:
        return SmallModelScorer(**vars(scorer), weights=LinearMap(functions.project(V, prototypes)))
    return scorer
