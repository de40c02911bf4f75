"""What the estimators share: choosing the candidates, scoring them, and adding up statistics."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._core.arrays import Array, on_device, require_same_device
from .._core.checks import real
from .._core.labels import among, as_labels, positions, union
from .._core.rows import as_matrix, example
from .._solves.signatures import Signatures, as_signatures
from .._solves.statistics import Statistics
from .._solves.training import as_targets
from .scorer import Scorer, map_chunks, require_dense, times


class TopLabels(NamedTuple):
    """The best scores of each row, best first, and their labels."""

    scores: Array
    labels: Array


def as_vector(y: Any) -> Any:
    """scikit-learn accepts a column of labels, with a warning."""
    return column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.shape[1:] == (1,) else y


def as_penalty(value: Any) -> float:
    if not math.isfinite(penalty := real(value, "seen_penalty")):
        raise ValueError(f"seen_penalty must be finite, got {penalty}")
    return penalty


class Classifier(ClassifierMixin, BaseEstimator):
    """Scores rows against classes that are described by vectors.

    Every scoring method takes `classes`, to choose among those only and in that order, and `signatures`, an array or
    a mapping that describes other classes in place of the fitted ones.
    """

    _candidates: Signatures
    seen_classes_: np.ndarray

    def decision_function(self, X: Array, *, classes: Any = None, signatures: Any = None) -> Array:
        """The scores, (n, candidates). Two classes without signatures give the second's lead over the first, (n,)."""
        X = self._features(X)
        scores = self._scorer(X, classes, signatures).scores(X)
        if classes is None and signatures is None and scores.shape[1] == 2 and not self._candidates.described:
            with on_device(scores):
                return scores[:, 1] - scores[:, 0]
        return scores

    def predict(self, X: Array, *, classes: Any = None, signatures: Any = None) -> Array:
        """The best candidate's label for each row, (n,). Labels that are text come back as a NumPy array."""
        X = self._features(X)
        return self._scorer(X, classes, signatures).predict(X)

    def topk(self, X: Array, n: int, *, classes: Any = None, signatures: Any = None) -> TopLabels:
        """The `.scores` and `.labels` of each row's n best candidates, best first."""
        X = self._features(X)
        return TopLabels(*self._scorer(X, classes, signatures).topk(X, n))

    def score(self, X: Array, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        predicted = as_labels(self.predict(X), "the predictions")
        labels, weights = as_targets(predicted, y, sample_weight)
        return float(np.average(predicted == labels, weights=weights))

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels of all candidates."""
        check_is_fitted(self)
        return self._candidates.labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_candidates")

    def _features(self, X: Any) -> Array:
        """X, checked against the fit."""
        check_is_fitted(self)
        matrix = as_matrix(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        require_same_device(example(matrix), "X", self._like(), "the model")
        return matrix

    def _remember(self, X: Any) -> Self:
        """Note the width of X and the names of its columns, last, so that a failed fit changes nothing."""
        validate_data(self, X, skip_check_array=True)
        return self

    def _scorer(self, X: Array, classes: Any, signatures: Any) -> Scorer:
        like = self._like()
        with on_device(like):
            described = self._candidates if signatures is None else as_signatures(signatures, like)
            if signatures is not None and described.width != self._candidates.width:
                raise ValueError(
                    f"signatures must have shape (classes, {self._candidates.width}), one class a row, "
                    f"got shape {(described.labels.size, described.width)}"
                )
            labels, vectors = described.chosen(classes, like)
            scorer = self._against(labels, vectors, X)
            if signatures is not None and described.numbered:  # these row numbers are not the labels of the fit
                return scorer
            return scorer.penalised(among(labels, self.seen_classes_), self._penalty(), like)

    def _penalty(self) -> float:
        return as_penalty(getattr(self, "seen_penalty", 0.0))

    def _like(self) -> Array:
        """An array in the library and on the device of the fit."""
        raise NotImplementedError

    def _against(self, labels: np.ndarray, vectors: Array | None, X: Array) -> Scorer:
        raise NotImplementedError


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    """A classifier that first maps rows into the space of the signatures."""

    def transform(self, X: Array) -> Array:
        """The rows in the space of the signatures, X V: (n, attributes), in float32 or wider."""
        X = self._features(X)
        require_dense(X, self._n_features_out, "predict and topk never hold all of it")
        embed, width = self._embedding()
        return map_chunks(embed, X, width)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._candidates.width

    def _embedding(self) -> tuple[Callable[[Array], Array], int]:
        """The map, and the most entries that it makes of a row."""
        raise NotImplementedError


class Bilinear(Transformer):
    """A model with the scores X V S'."""

    coef_: Array

    def _embedding(self) -> tuple[Callable[[Array], Array], int]:
        return partial(times, self.coef_), self.coef_.shape[1]

    def _like(self) -> Array:
        return self.coef_

    def _against(self, labels: np.ndarray, vectors: Array | None, X: Array) -> Scorer:
        return Scorer.bilinear(labels, self.coef_, vectors, X)


class Streaming(Classifier):
    """A model that is a function of additive statistics."""

    _statistics: Statistics

    def partial_fit(self, X: Array, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of known classes or new ones. Any sequence of calls equals one `fit` to all the rows.

        `classes` is optional: it lists the labels that y may hold, and makes them candidates before they have rows.
        """
        self._require_streaming()
        fitted = self.__sklearn_is_fitted__()
        statistics = self._gather(self._features(X) if fitted else as_matrix(X), as_vector(y), sample_weight)
        if classes is not None:
            announced = np.unique(as_labels(classes, "classes"))
            positions(statistics.labels, announced, "is in y but not in classes; add it, or leave classes out")
            statistics = statistics.over(union(statistics.labels, announced))
        self._adopt(self._statistics + statistics if fitted else statistics)
        return self if fitted else self._remember(X)

    def merge(self, other: Self) -> Self:
        """Add the rows that `other` was fitted to, in place. This estimator's settings apply; `other` is unchanged."""
        if type(other) is not type(self):
            raise TypeError(f"other must be a fitted {type(self).__name__}, got {type(other).__name__}")
        self._require_streaming()
        other._require_streaming()
        check_is_fitted(other)
        fitted = self.__sklearn_is_fitted__()
        if fitted and other.n_features_in_ != self.n_features_in_:
            raise ValueError(f"other has {other.n_features_in_} features, but this model has {self.n_features_in_}")
        ours, theirs = (getattr(model, "feature_names_in_", None) for model in (self, other))
        if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
            raise ValueError("other was fitted to columns with other names, or in another order; align them")
        self._adopt(self._statistics + other._statistics if fitted else other._statistics)
        self.n_features_in_: int = other.n_features_in_
        return self

    def _like(self) -> Array:
        return self._statistics.sums

    def _require_streaming(self) -> None:
        """Refuse settings under which statistics do not add."""

    def _gather(self, X: Array, y: Any, sample_weight: Any) -> Statistics:
        raise NotImplementedError

    def _adopt(self, statistics: Statistics) -> None:
        """Become the model of these statistics."""
        raise NotImplementedError
