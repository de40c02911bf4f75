"""What every estimator shares: checking rows against the fit, the scoring methods, and the common part of its state.

A subclass's `fit` sets `_candidates` and `seen_classes_`, and ends with `_finish_fit`. It does so only once nothing
can fail, so that a failed fit leaves the model as it was. It also writes `build_scorer` and `_reference_array`, and
adds its own arrays in `export_state` or `_fitted_state`, and in `_restore_state`.
"""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .._core.arrays import Array, on_device, require_same_device
from .._core.feature_names import Columns, as_matrix_by_name, as_table
from .._core.labels import as_labels, matches
from .._core.rows import example
from .._solves.signatures import Signatures
from .._solves.training import as_targets
from .scorer import HOST_FLOATS, Scorer
from .sklearn_tools import wants_one_column
from .state import State, StoredState


class TopLabels(NamedTuple):
    """The best scores of each row, best first, and their labels."""

    scores: Array
    labels: Array


def as_vector(y: Any) -> Any:
    """scikit-learn accepts a column of labels, with a warning."""
    return column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.shape[1:] == (1,) else y


class Classifier(ClassifierMixin, BaseEstimator):
    """Scores rows against classes. Every scoring method takes `classes`, to choose among those only, in that order."""

    savable: ClassVar[bool] = True
    format_version: ClassVar[int] = 1  # of its model files
    seen_classes_: np.ndarray
    n_features_in_: int
    encoder_: str  # only if someone sets it, as `maxsep fit` does: the name of the text encoder that made the rows
    encoder_record_: dict[str, Any]  # what else is known of that encoder
    _candidates: Signatures

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels of all candidates."""
        check_is_fitted(self)
        return self._candidates.labels

    def decision_function(self, X: Array, *, classes: Any = None) -> Array:
        """The scores, (n, candidates). Two classes without signatures give the second's lead over the first, (n,)."""
        X = self._check_rows(X)
        scores = self.build_scorer(classes).scores(X)
        return self._in_sklearn_shape(scores) if classes is None else scores

    def predict(self, X: Array, *, classes: Any = None) -> Array:
        """The best candidate's label for each row, (n,). Labels that are text come back as a NumPy array."""
        X = self._check_rows(X)
        return self.build_scorer(classes).predict(X)

    def topk(self, X: Array, n: int, *, classes: Any = None) -> TopLabels:
        """The `.scores` and `.labels` of each row's n best candidates, best first."""
        X = self._check_rows(X)
        return TopLabels(*self.build_scorer(classes).topk(X, n))

    def score(self, X: Array, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        predicted = as_labels(self.predict(X), "the predictions")
        labels, weights = as_targets(predicted, y, sample_weight)
        if not (labels.size if weights is None else weights.any()):
            raise ValueError("score needs at least one row of positive weight")
        return float(np.average(matches(labels, predicted), weights=weights))

    def build_scorer(self, classes: Any = None) -> Scorer:
        """The fitted model against these classes, for scoring many batches whose columns are already checked."""
        raise NotImplementedError

    def export_state(self) -> State:
        """The fitted model and its arguments as plain values and arrays, which `save` writes."""
        state, parameters = self._fitted_state(), self.get_params(deep=False)
        parameters.pop("signatures", None)
        if not isinstance(parameters.get("random_state"), (int, np.integer, type(None))):
            del parameters["random_state"]
        state.facts["parameters"] = parameters
        return state

    @classmethod
    def from_state(cls, stored: StoredState) -> Self:
        """The model whose `export_state` was stored."""
        model = cls(**stored.facts["parameters"] | ({"signatures": None} if cls._takes_signatures() else {}))
        model._restore(stored)
        if (given := model._stored_signatures(stored)).vectors is not None:
            by_label = {label: given.vectors[i, :] for i, label in enumerate(given.labels.tolist())}
            model.set_params(signatures=given.vectors if given.numbered else by_label)
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_candidates")

    @classmethod
    def _takes_signatures(cls) -> bool:
        return "signatures" in cls._get_param_names()

    def _fitted_state(self) -> State:
        """`export_state` without the arguments."""
        candidates, names = self._candidates, self._columns().names
        facts: dict[str, Any] = {"version": self.format_version, "features": self.n_features_in_}
        facts["numbered"] = candidates.numbered
        if hasattr(self, "encoder_"):
            facts["encoder"] = self.encoder_
        if hasattr(self, "encoder_record_"):
            facts["encoder_record"] = self.encoder_record_
        arrays = {
            "classes": candidates.labels,
            "seen": self.seen_classes_,
            "signatures": candidates.vectors if candidates.described else None,
            "feature_names": None if names is None else names.astype(str),
        }
        return State(facts, arrays)

    def _restore(self, stored: StoredState) -> None:
        """Take back a `_fitted_state`."""
        stored.sizes["d"] = stored.facts["features"]
        names = stored.labels("feature_names", "d").astype(object) if "feature_names" in stored else None
        self._record_columns(Columns(stored.facts["features"], names))
        if "encoder" in stored.facts:
            self.encoder_ = str(stored.facts["encoder"])
        if "encoder_record" in stored.facts:
            self.encoder_record_ = dict(stored.facts["encoder_record"])
        self._restore_classes(stored)
        self._restore_state(stored)

    def _restore_classes(self, stored: StoredState) -> None:
        self._candidates, self.seen_classes_ = self._stored_signatures(stored), stored.sorted_labels("seen", "s")
        stored.sizes["a"] = self._candidates.width

    def _stored_signatures(self, stored: StoredState) -> Signatures:
        vectors = stored.array("signatures", "ca") if "signatures" in stored else None
        return Signatures(stored.sorted_labels("classes", "c"), vectors, stored.facts["numbered"])

    def _restore_state(self, stored: StoredState) -> None:
        """Take back what this class added to the state."""
        raise NotImplementedError

    def _reference_array(self) -> Array:
        """Any array of the fit. Its library and device are the model's."""
        raise NotImplementedError

    def _check_rows(self, X: Any) -> Array:
        """X as a matrix with the columns of the fit, in the model's library and on its device. No value is read."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        like = self._reference_array()
        # The general checks would take most of the time of one query, and a plain NumPy matrix needs none of them.
        is_plain = type(X) is type(like) is np.ndarray and X.ndim == 2 and X.dtype in HOST_FLOATS
        matrix = X if is_plain else as_matrix_by_name(X, self._columns().names)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input"
            )
        if not is_plain:
            require_same_device(example(matrix), "X", like, "the model")
        return matrix

    def _check_batch(self, X: Any) -> tuple[Array, Columns]:
        """The X of `partial_fit`, and the model's columns after it: the first batch decides them."""
        return (self._check_rows(X), self._columns()) if self.__sklearn_is_fitted__() else as_table(X)

    def _check_mergeable(self, other: Self) -> Columns:
        """Refuse a model of another kind or of other columns. Returns the columns of the two together."""
        if type(other) is not type(self):
            raise TypeError(f"other must be a fitted {type(self).__name__}, got {type(other).__name__}")
        check_is_fitted(other)
        theirs = other._columns()
        ours = self._columns() if self.__sklearn_is_fitted__() else theirs
        if theirs.width != ours.width:
            raise ValueError(f"other has {theirs.width} features, but this model has {ours.width}")
        if ours.names is not None and theirs.names is not None and not np.array_equal(ours.names, theirs.names):
            raise ValueError("other was fitted to columns with other names, or in another order; align them")
        return theirs if ours.names is None else ours

    def _columns(self) -> Columns:
        return Columns(self.n_features_in_, getattr(self, "feature_names_in_", None))

    def _finish_fit(self, columns: Columns) -> Self:
        """The last step of `fit`. The encoder of earlier rows says nothing of these."""
        for name in ("encoder_", "encoder_record_"):
            self.__dict__.pop(name, None)
        return self._record_columns(columns)

    def _record_columns(self, columns: Columns) -> Self:
        self.n_features_in_ = columns.width
        if columns.names is not None:
            self.feature_names_in_ = columns.names
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _known_labels(self) -> np.ndarray | None:
        return self._candidates.labels if self.__sklearn_is_fitted__() else None

    def _in_sklearn_shape(self, scores: Array) -> Array:
        """The scores of all candidates, or the second one's lead where scikit-learn's convention for two applies."""
        if not wants_one_column(self._candidates, self.seen_classes_):
            return scores
        with on_device(scores):
            return scores[:, 1] - scores[:, 0]
