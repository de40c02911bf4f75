"""The nearest class mean."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, cast, namespace, on_device
from .._core.labels import among
from .._core.rows import as_matrix, take_rows, to_device_of
from .._solves.signatures import Signatures
from .._solves.statistics import Statistics
from .._solves.training import gather
from .base import Streaming, as_vector
from .scorer import Scorer


class NearestMean(Streaming):
    """Predicts the class whose mean row is nearest. A class of five rows competes fairly with one of thousands.

    Args:
        metric: "cosine", whose scores are cosines, or "euclidean", whose scores are negative squared distances.

    Attributes:
        means_: (C, d), in the order of `classes_`. `signatures=` in a scoring method stands for other means.
    """

    def __init__(self, metric: str = "cosine") -> None:
        self.metric = metric

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (n, d), and its labels y, (n,). A memory map is read in chunks, a Dask array on its workers."""
        self._adopt(self._gather(as_matrix(X), as_vector(y), sample_weight), complete=True)
        return self._remember(X)

    @property
    def means_(self) -> Array:
        check_is_fitted(self)
        return self._candidates.vectors

    def _by_cosine(self) -> bool:
        if self.metric not in ("cosine", "euclidean"):
            raise ValueError(f"metric must be 'cosine' or 'euclidean', got {self.metric!r}")
        return self.metric == "cosine"

    def _gather(self, X: Array, y: Any, sample_weight: Any) -> Statistics:
        self._by_cosine()
        return gather(X, y, sample_weight, with_gram=False)

    def _adopt(self, statistics: Statistics, complete: bool = False) -> None:
        if complete:
            statistics.require_weight()
        with on_device(statistics.sums):
            counts = to_device_of(np.where(statistics.counts > 0, statistics.counts, 1.0)[:, None], statistics.sums)
            self._candidates = Signatures(statistics.labels, statistics.sums / counts, given=False)
        self._statistics, self.seen_classes_ = statistics, statistics.seen

    def _scorer(self, X: Array, classes: Any, signatures: Any) -> Scorer:
        scorer = super()._scorer(X, classes, signatures)
        if signatures is not None:
            return scorer
        self._statistics.require_weight()
        return scorer.penalised(~among(scorer.labels, self.seen_classes_), math.inf, self._like())  # no rows, no mean

    def _against(self, labels: np.ndarray, vectors: Array, X: Array) -> Scorer:
        if self._by_cosine():
            return Scorer(labels, vectors, normalize=True)
        # -|x - m|^2 = <(x, |x|^2), (2m, -1)> - |m|^2, about the means' centre so that an offset cancels no digits.
        xp = namespace(vectors)
        centre = xp.mean(take_rows(self.means_, np.flatnonzero(self._statistics.counts)), axis=0)
        means = vectors - centre
        prototypes = xp.concat([2 * means, -xp.ones_like(means[:, :1])], axis=1)
        return Scorer(labels, prototypes, partial(_lifted, centre), prototypes.shape[1], -xp.sum(means**2, axis=1))


def _lifted(centre: Array, rows: Array) -> Array:
    xp = namespace(rows)
    rows = cast(cast(rows, centre.dtype) - centre, rows.dtype)
    return xp.concat([rows, xp.sum(rows * rows, axis=1, keepdims=True)], axis=1)
