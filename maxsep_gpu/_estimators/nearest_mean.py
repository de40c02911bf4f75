"""The nearest class mean."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, on_device
from .._core.feature_names import as_table
from .._core.labels import among, warn_if_spelt_alike
from .._core.rows import to_device_of
from .._scoring.prototypes import Prototypes
from .._solves.signatures import Signatures
from .._solves.statistics import Statistics
from .._solves.training import statistics_of
from .base import as_vector
from .distances import DistanceScorer, NegativeDistances
from .scorer import Scorer
from .state import State, StoredState, export_statistics, restore_statistics
from .zero_shot import SignatureClassifier


class NearestMean(SignatureClassifier):
    """Predicts the class whose mean row is nearest. A class of five rows competes fairly with one of thousands.

    Pass `signatures=` to a scoring method to compare the rows with other means than the fitted ones.

    Args:
        metric: "cosine", whose scores are cosines, or "euclidean", whose scores are negative squared distances.

    Examples:
        >>> from maxsep_gpu import NearestMean
        >>> model = NearestMean().fit([[1, 0], [0, 1]], ["east", "north"])
        >>> model.partial_fit([[-1, 0]], ["west"]).predict([[-3, 1]]).tolist()
        ['west']
    """

    _statistics: Statistics

    def __init__(self, metric: str = "cosine") -> None:
        self.metric = metric

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (n, d), and its labels y, (n,). A memory map is read in chunks, a Dask array on its workers."""
        self._check_metric()
        matrix, columns = as_table(X)
        statistics = statistics_of(matrix, as_vector(y), sample_weight, with_gram=False)
        statistics.require_weight()
        warn_if_spelt_alike(statistics.labels)
        return self._set_statistics(statistics)._finish_fit(columns)

    def partial_fit(self, X: Array, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of known classes or new ones. Any sequence of calls equals one `fit` to all the rows.

        `classes` is optional: it lists the labels that y may hold. One without rows is never predicted.
        """
        self._check_metric()
        matrix, columns = self._check_batch(X)
        batch = statistics_of(matrix, as_vector(y), sample_weight, with_gram=False).with_classes(classes)
        return self._add(batch)._record_columns(columns)

    def merge(self, other: Self) -> Self:
        """Add the rows that `other` was fitted to, in place. This estimator's metric applies; `other` is unchanged."""
        self._check_metric()
        columns = self._check_mergeable(other)
        return self._add(other._statistics)._record_columns(columns)

    def relabel(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename, merge or drop classes, in place, as if the model had been fitted to the edited data.

        Args:
            mapping: from old label to new. None drops the class and its rows.

        Examples:
            >>> from maxsep_gpu import NearestMean
            >>> model = NearestMean().fit([[1, 0], [0, 1], [0, 3], [5, 5]], ["cat", "dog", "puppy", "spam"])
            >>> model.relabel({"puppy": "dog", "spam": None}).means_.tolist()
            [[1.0, 0.0], [0.0, 2.0]]
        """
        check_is_fitted(self)
        statistics = self._statistics.relabelled(mapping)
        if self.seen_classes_.size and not statistics.seen.size:
            raise ValueError("mapping drops every class that has rows; keep at least one")
        warn_if_spelt_alike(statistics.labels, self._known_labels())
        return self._set_statistics(statistics)

    @property
    def means_(self) -> Array:
        """(classes, features), in the order of `classes_`."""
        check_is_fitted(self)
        return self._candidates.vectors

    def build_scorer(self, classes: Any = None, signatures: Any = None, rows: float = math.inf) -> Scorer:
        scorer = super().build_scorer(classes, signatures, rows)
        if signatures is not None or self.seen_classes_.size == self._candidates.labels.size:
            return scorer
        self._statistics.require_weight()
        has_no_mean = ~among(scorer.labels, self.seen_classes_)
        return scorer.penalised(has_no_mean, math.inf, self._reference_array())

    def export_state(self) -> State:
        state = super().export_state()
        state.arrays.update(export_statistics(self._statistics))
        return state

    def _restore_state(self, stored: StoredState) -> None:
        self._set_statistics(restore_statistics(stored, with_gram=False))

    def _check_metric(self) -> str:
        if self.metric not in ("cosine", "euclidean"):
            raise ValueError(f"metric must be 'cosine' or 'euclidean', got {self.metric!r}")
        return self.metric

    def _add(self, batch: Statistics) -> Self:
        statistics = self._statistics + batch if self.__sklearn_is_fitted__() else batch
        warn_if_spelt_alike(statistics.labels, self._known_labels())
        return self._set_statistics(statistics)

    def _set_statistics(self, statistics: Statistics) -> Self:
        with on_device(statistics.sums):
            counts = to_device_of(np.where(statistics.counts > 0, statistics.counts, 1.0)[:, None], statistics.sums)
            self._candidates = Signatures(statistics.labels, statistics.sums / counts, given=False)
        self._statistics, self.seen_classes_ = statistics, statistics.seen
        return self

    def _reference_array(self) -> Array:
        return self._statistics.sums

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        if self._check_metric() == "cosine":
            return Scorer(labels, prototypes, normalize=True)
        means = prototypes.take(np.arange(labels.size), self._reference_array())
        return DistanceScorer(labels, prototypes, distances=NegativeDistances(means))
