"""The linear ESZSL estimator: rows become statistics, statistics become V, and V scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, on_device
from .._core.feature_names import as_table
from .._core.labels import relabelled, warn_if_spelt_alike
from .._core.rows import example
from .._scoring.prototypes import Prototypes
from .._solves.eszsl import Settings, check_prior, coefficients
from .._solves.signatures import Signatures, as_signatures
from .._solves.statistics import Statistics
from .._solves.training import class_weights, is_balanced, require_known_keys, statistics_of
from .base import as_vector
from .linear import LinearMap, linear_scorer
from .scorer import Scorer, map_to_dense
from .state import State, StoredState, export_statistics, restore_statistics
from .zero_shot import SignatureClassifier, SignatureSpaceMixin, as_penalty


@dataclass
class Solution:
    """V, solved when it is first needed, so that a stream of batches costs one solve."""

    statistics: Statistics
    signatures: Signatures
    settings: Settings

    def solve(self) -> Array:
        with on_device(self.statistics.sums):
            self.coef = coefficients(self.statistics, self.signatures, self.settings)
        return self.coef

    coef = cached_property(solve)

    @cached_property
    def scorers(self) -> dict[float, Scorer]:
        """The scorer of all candidates at the latest seen penalty. Building it would cost more than a query."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scorers"}


class ESZSL(SignatureSpaceMixin, SignatureClassifier):
    """Embarrassingly simple zero-shot learning (Romera-Paredes and Torr, ICML 2015).

        V = (X'X + feature_ridge I)^-1  X'Y S  (S'S + attribute_ridge I)^-1        scores = x V S_candidates'

    Args:
        signatures: a vector for each class, seen or unseen. Pass a mapping from label to vector, or a (C, a) array
            whose row i describes the label i. None uses the simplex over the labels of y, and the model then predicts
            as one-vs-all ridge regression does.
        feature_ridge: the ridge on X'X, at least 0. A ridge of 0 gives the solution of least norm.
        attribute_ridge: the ridge on S'S, at least 0.
        prior: pass "identity" if the signatures lie in the features' own space. V is then I plus a correction.
        class_weight: a mapping from label to the weight of its rows, or "balanced", which gives every class the same
            total weight. "balanced" needs all labels at once, so it rules out `partial_fit` and `merge`.
        seen_penalty: subtracted from the scores of the seen classes. Changing it needs no new fit.

    Attributes:
        classes_: the sorted labels of all candidates, which are the classes that the model can predict.
        seen_classes_: the classes that have rows of positive weight.

    Examples:
        The attributes are stripes and hooves. No zebra is among the rows.

        >>> from maxsep_gpu import ESZSL
        >>> signatures = {"tiger": [1, 0], "horse": [0, 1], "zebra": [1, 1]}
        >>> model = ESZSL(signatures).fit([[1, 0, 0], [0, 1, 0]], ["tiger", "horse"])
        >>> model.predict([[0.9, 0.8, 0.1]]).tolist()
        ['zebra']
    """

    _solution: Solution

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
        (matrix, columns), settings = as_table(X), self._settings()
        described = self._read_signatures(example(matrix), columns.width, settings.prior)
        statistics = statistics_of(matrix, as_vector(y), sample_weight, self.class_weight)
        solution = self._solution_for(statistics, described, settings, complete=True)
        warn_if_spelt_alike(solution.signatures.labels)
        solution.solve()
        return self._set_solution(solution)._finish_fit(columns)

    def partial_fit(self, X: Array, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of known classes or new ones. Any sequence of calls equals one `fit` to all the rows.

        `classes` is optional: it lists the labels that y may hold, and makes them candidates before they have rows.
        """
        self._require_streaming()
        matrix, columns = self._check_batch(X)
        batch = statistics_of(matrix, as_vector(y), sample_weight, self.class_weight).with_classes(classes)
        return self._add(batch, complete=classes is not None)._record_columns(columns)

    def merge(self, other: Self) -> Self:
        """Add the rows that `other` was fitted to, in place. This estimator's settings apply; `other` is unchanged.

        The two must have the same columns. They also need the same `class_weight`, since their sums include it.
        """
        self._require_streaming()
        columns = self._check_mergeable(other)
        other._require_streaming()
        if _unequal_weights(self.class_weight) != _unequal_weights(other.class_weight):
            raise ValueError(
                f"other has class_weight={other.class_weight!r} but this model has {self.class_weight!r}, and rows "
                "cannot be weighted again once they are summed; give both the same class_weight"
            )
        return self._add(other._solution.statistics, complete=False)._record_columns(columns)

    def relabel(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename or merge the classes of a model without signatures, in place, as if y had held the new labels.

        Args:
            mapping: from old label to new. The keys of `class_weight` are renamed too.

        Examples:
            >>> from maxsep_gpu import ESZSL
            >>> model = ESZSL().fit([[1, 0, 0], [0, 1, 0], [0, 0, 1]], ["cat", "dog", "puppy"])
            >>> model.relabel({"puppy": "dog"}).predict([[0, 0, 1]]).tolist()
            ['dog']
        """
        check_is_fitted(self)
        if self._candidates.described:
            raise ValueError(
                "relabel needs a model without signatures, since each class is tied to its own; fit again with the "
                "new labels, or use SimplexClassifier"
            )
        before = self._solution.statistics
        statistics = before.relabelled(mapping)
        class_weight = _renamed_weights(self.class_weight, before.labels, relabelled(before.labels, mapping)[1])
        if statistics.labels.size < 2 <= before.labels.size:
            raise ValueError("mapping merges all classes into one, but the simplex needs at least 2")
        warn_if_spelt_alike(statistics.labels, before.labels)
        self.class_weight = class_weight
        return self._set_solution(Solution(statistics, Signatures(statistics.labels), self._solution.settings))

    @property
    def coef_(self) -> Array:
        """V, (features, attributes), in the library and on the device of X."""
        check_is_fitted(self)
        return self._solution.coef

    def transform(self, X: Array) -> Array:
        """The rows in the space of the signatures, X V: (n, attributes), in float32 or wider."""
        X = self._check_rows(X)
        return map_to_dense(LinearMap(self.coef_), X, self._candidates.width)

    def build_scorer(self, classes: Any = None, signatures: Any = None, rows: float = math.inf) -> Scorer:
        # Other libraries' arrays belong to the stream, trace or autograd mode that made them, so they are not kept.
        if classes is not None or signatures is not None or not isinstance(self._reference_array(), np.ndarray):
            return super().build_scorer(classes, signatures, rows)
        penalty = self._seen_penalty()
        if (scorer := self._solution.scorers.get(penalty)) is None:
            scorer = super().build_scorer()
            self._solution.scorers = {penalty: scorer}
        return scorer

    def export_state(self) -> State:
        state, solution = super().export_state(), self._solution
        if isinstance(self.class_weight, Mapping):  # as pairs, since JSON would make the keys text
            state.facts["parameters"]["class_weight"] = list(self.class_weight.items())
        state.facts["settings"] = solution.settings
        solvable = solution.signatures.width and solution.statistics.seen.size
        state.arrays.update(export_statistics(solution.statistics), coef=solution.coef if solvable else None)
        return state

    def _restore_state(self, stored: StoredState) -> None:
        if isinstance(self.class_weight, list):
            self.class_weight = dict(self.class_weight)
        statistics = restore_statistics(stored, with_gram=True)
        self._candidates.find(statistics.labels)
        solution = Solution(statistics, self._candidates, Settings.checked(*stored.facts["settings"]))
        if "coef" in stored:
            solution.coef = stored.array("coef", "da")
        self._set_solution(solution)

    def _settings(self) -> Settings:
        self._seen_penalty()
        return Settings.checked(self.feature_ridge, self.attribute_ridge, self.prior)

    def _seen_penalty(self) -> float:
        return as_penalty(self.seen_penalty)

    def _require_streaming(self) -> None:
        if is_balanced(self.class_weight):
            raise ValueError(
                "class_weight='balanced' needs all the labels at once, so partial_fit and merge cannot use it; "
                "pass a mapping from label to weight"
            )

    def _read_signatures(self, like: Array, features: int, prior: str | None) -> Signatures | None:
        described = None if self.signatures is None else as_signatures(self.signatures, like)
        check_prior(prior, described, features)
        return described

    def _add(self, batch: Statistics, *, complete: bool) -> Self:
        """Add statistics to the model's own. `complete` says that they name every class that will come."""
        statistics = self._solution.statistics + batch if self.__sklearn_is_fitted__() else batch
        settings = self._settings()
        described = self._read_signatures(statistics.sums, statistics.sums.shape[1], settings.prior)
        solution = self._solution_for(statistics, described, settings, complete=complete or described is not None)
        warn_if_spelt_alike(solution.signatures.labels, self._known_labels())
        return self._set_solution(solution)

    def _solution_for(
        self, statistics: Statistics, described: Signatures | None, settings: Settings, *, complete: bool
    ) -> Solution:
        candidates = described or Signatures(statistics.labels)
        require_known_keys(self.class_weight, statistics.labels, candidates.labels, complete=complete)
        candidates.find(statistics.labels)
        return Solution(statistics, candidates, settings)

    def _set_solution(self, solution: Solution) -> Self:
        self._solution, self._candidates, self.seen_classes_ = solution, solution.signatures, solution.statistics.seen
        return self

    def _reference_array(self) -> Array:
        return self._solution.statistics.sums

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        return linear_scorer(labels, self._solution.coef, prototypes, rows)


def _unequal_weights(class_weight: Mapping | None) -> dict[Any, float]:
    return {label: weight for label, weight in (class_weight or {}).items() if weight != 1}


def _renamed_weights(class_weight: Any, old: np.ndarray, new: np.ndarray) -> Any:
    """`class_weight` for the new labels. Summed rows cannot be weighted again, so merged classes need equal weights."""
    if is_balanced(class_weight) and np.unique(new).size < new.size:
        raise ValueError("merging classes changes their 'balanced' weights; fit again with the new labels")
    if not isinstance(class_weight, Mapping):
        return class_weight
    weights: dict[Any, float] = {}
    for label, weight in zip(new.tolist(), class_weights(class_weight, old).tolist(), strict=True):
        if weights.setdefault(label, weight) != weight:
            raise ValueError(f"the classes merged into {label!r} differ in class_weight; fit again with the new labels")
    renamed = set(old.tolist()) | set(weights)
    return {label: weight for label, weight in class_weight.items() if label not in renamed} | _unequal_weights(weights)
