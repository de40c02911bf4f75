"""The linear ESZSL estimator."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, on_device
from .._core.labels import among, as_labels, positions
from .._core.rows import as_matrix, example
from .._solves.eszsl import Settings, check_prior, coefficients
from .._solves.signatures import Signatures, as_signatures
from .._solves.statistics import Statistics
from .._solves.training import gather
from .base import Bilinear, Streaming, as_penalty, as_vector


@dataclass
class Solution:
    """V, solved when it is first needed, so that a stream of batches costs one solve."""

    statistics: Statistics
    signatures: Signatures
    settings: Settings

    @cached_property
    def coef(self) -> Array:
        with on_device(self.statistics.sums):
            return coefficients(self.statistics, self.signatures, self.settings)


class LinearESZSL(Streaming, Bilinear):
    """ESZSL from statistics, wherever its settings come from."""

    signatures: Any
    _solution: Solution

    @property
    def coef_(self) -> Array:
        """V, (features, attributes)."""
        check_is_fitted(self)
        return self._solution.coef

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _gather(self, X: Array, y: Any, sample_weight: Any) -> Statistics:
        return gather(X, y, sample_weight)

    def _described_by(self, like: Array, features: int, prior: str | None) -> Signatures | None:
        with on_device(like):
            described = None if self.signatures is None else as_signatures(self.signatures, like)
        check_prior(prior, described, features)
        return described

    def _adopt(self, statistics: Statistics) -> None:
        settings = self._settings()
        described = self._described_by(statistics.sums, statistics.sums.shape[1], settings.prior)
        self._become(Solution(statistics, described or Signatures(statistics.labels), settings))

    def _become(self, solution: Solution, solve: bool = False) -> None:
        solution.signatures.find(solution.statistics.labels)
        if solve:
            _ = solution.coef
        self._solution, self._statistics, self._candidates = solution, solution.statistics, solution.signatures
        self.seen_classes_ = solution.statistics.seen


class ESZSL(LinearESZSL):
    """Embarrassingly simple zero-shot learning (Romera-Paredes and Torr, ICML 2015).

        V = (X'X + feature_ridge I)^-1  X'Y S  (S'S + attribute_ridge I)^-1        scores = x V S_candidates'

    Args:
        signatures: of seen and unseen classes alike: a (C, a) array whose row i describes label i, or a mapping from
            label to vector. None is the simplex over the labels of y, which predicts as one-vs-all ridge does.
        feature_ridge, attribute_ridge: at least 0. A ridge of 0 gives the minimum-norm answer.
        prior: "identity" if the signatures lie in the features' own space: V is then I plus a correction.
        class_weight: a mapping from label to the weight of its rows, or "balanced", which cannot stream.
        seen_penalty: subtracted from the scores of the seen classes. Changing it needs no new fit.

    Attributes:
        coef_: V, (d, a), in the library and on the device of X.
        classes_: the sorted labels of all candidates.
        seen_classes_: those that have rows of positive weight.
    """

    def __init__(
        self,
        signatures: Any = None,
        *,
        feature_ridge: float = 1.0,
        attribute_ridge: float = 1.0,
        prior: str | None = None,
        class_weight: Any = None,
        seen_penalty: float = 0.0,
    ) -> None:
        self.signatures = signatures
        self.feature_ridge = feature_ridge
        self.attribute_ridge = attribute_ridge
        self.prior = prior
        self.class_weight = class_weight
        self.seen_penalty = seen_penalty

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (n, d), and its labels y, (n,). A memory map is read in chunks, a Dask array on its workers."""
        matrix, settings = as_matrix(X), self._settings()
        described = self._described_by(example(matrix), matrix.shape[1], settings.prior)
        statistics = self._gather(matrix, as_vector(y), sample_weight)
        if isinstance(self.class_weight, Mapping):
            keys = as_labels(list(self.class_weight), "the keys of class_weight")
            known = described.labels if described else statistics.labels
            if not among(statistics.labels, keys).all():  # a stray key is then more likely a typo than a spare
                positions(keys, known, "is in class_weight but is not a class; check its spelling and type")
        self._become(Solution(statistics, described or Signatures(statistics.labels), settings), solve=True)
        return self._remember(X)

    def _settings(self) -> Settings:
        as_penalty(self.seen_penalty)
        return Settings.checked(self.feature_ridge, self.attribute_ridge, self.prior)

    def _gather(self, X: Array, y: Any, sample_weight: Any) -> Statistics:
        return gather(X, y, sample_weight, self.class_weight)

    def _require_streaming(self) -> None:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the labels at once, so partial_fit and merge cannot use it; "
                "pass a mapping from label to weight"
            )
