"""The base of the estimators that can score classes which are described after the fit."""

import math
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._core.arrays import Array
from .._core.checks import real
from .._core.labels import among
from .._scoring.prototypes import Prototypes
from .._solves.signatures import Signatures, as_signatures
from .base import Classifier, TopLabels
from .scorer import Scorer


def as_penalty(value: Any) -> float:
    if not math.isfinite(penalty := real(value, "seen_penalty")):
        raise ValueError(f"seen_penalty must be finite, got {penalty}")
    return penalty


class SignatureClassifier(Classifier):
    """Every scoring method also takes `signatures`: an array or a mapping of other classes, in place of the fitted."""

    def decision_function(self, X: Array, *, classes: Any = None, signatures: Any = None) -> Array:
        """The scores, (n, candidates). Two classes without signatures give the second's lead over the first, (n,)."""
        X = self._check_rows(X)
        scores = self.build_scorer(classes, signatures, X.shape[0]).scores(X)
        return self._in_sklearn_shape(scores) if classes is None and signatures is None else scores

    def predict(self, X: Array, *, classes: Any = None, signatures: Any = None) -> Array:
        """The best candidate's label for each row, (n,). Labels that are text come back as a NumPy array."""
        X = self._check_rows(X)
        return self.build_scorer(classes, signatures, X.shape[0]).predict(X)

    def topk(self, X: Array, n: int, *, classes: Any = None, signatures: Any = None) -> TopLabels:
        """The `.scores` and `.labels` of each row's n best candidates, best first."""
        X = self._check_rows(X)
        return TopLabels(*self.build_scorer(classes, signatures, X.shape[0]).topk(X, n))

    def build_scorer(self, classes: Any = None, signatures: Any = None, rows: float = math.inf) -> Scorer:
        """The fitted model against these classes. The number of `rows` to come tells how much preparation pays."""
        like = self._reference_array()
        candidates = self._candidates if signatures is None else self._check_signatures(signatures)
        scorer = self._scorer_for(*candidates.chosen(classes, like), rows)
        if not (penalty := self._seen_penalty()) or (signatures is not None and candidates.numbered):
            return scorer  # the row numbers of a new array are not the labels of the fit
        return scorer.penalised(among(scorer.labels, self.seen_classes_), penalty, like)

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        """The model's scores against these class vectors, without a penalty."""
        raise NotImplementedError

    def _seen_penalty(self) -> float:
        return 0.0

    def _check_signatures(self, signatures: Any) -> Signatures:
        described = as_signatures(signatures, self._reference_array())
        if described.width != self._candidates.width:
            raise ValueError(
                f"signatures must have shape (classes, {self._candidates.width}), one class a row, "
                f"got shape {(described.labels.size, described.width)}"
            )
        return described


class SignatureSpaceMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """Tells scikit-learn about a `transform` into the space of the signatures."""

    _candidates: Signatures

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._candidates.width
