"""Kernel ridge regression onto the simplex, with probabilities and a measure of familiarity."""

import threading
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..._core.arrays import Array, on_device
from ..._core.checks import integer, positive_or_auto, real
from ..._core.errors import Argument, Message, TrainingRowsError
from ..._core.feature_names import as_table
from ..._core.labels import distinct, positions, to_host, warn_if_spelt_alike
from ..._core.partial_labels import Markers, as_partial_labels, as_tags, is_auto, settle_markers
from ..._core.progress import Progress
from ..._core.rows import take_rows
from ..._solves.kernel.data import no_rows
from ..._solves.signatures import Signatures
from ..pickles import PickledAsState, upgraded_simplex
from ..sklearn_tools import refuse_renumbered_labels, wants_one_column
from ..state import State, StoredState
from .examples import Examples, Mark, as_examples, as_feature_signatures, find_classes, moved
from .fingerprints import are_among, bearings_of
from .fit import Fit, Settings, fit
from .report import Report
from .scorer import Assessment, Explanation, SimplexScorer
from .space import Space
from .state import export_fit, restore_fit
from .suspects import Suspects, as_training_examples, find_suspects

USUAL_LEVEL = 0.05  # below which users reject a row as unfamiliar
_LOCKS: WeakKeyDictionary = WeakKeyDictionary()  # outside the estimators, which are copied and pickled


class SimplexClassifier(PickledAsState):
    """A kernel classifier for embeddings, in closed form, that needs no tuning: from no examples to millions.

        K = exp(-gamma |x_i - x_j|^2)        scores = k(x) (K + ridge / w)^-1 T, each class times a factor

    A row of T holds the cosines of its class's simplex prototype with all C prototypes, raised so that the wrong
    classes get 0 (simplex-coded least squares: Mroueh, Poggio, Rosasco and Slotine, NeurIPS 2012). The accuracy comes
    from the kernel and the factors. The probabilities and `familiarity` come from rows that are left out of the fit.

    Args:
        signatures: descriptions of classes in the features' own space, such as embedded names: a (C, d) array whose
            row i describes label i, or a mapping from label to vector, which may cover only some classes. Each becomes
            one more row of its class, so a class needs no other rows.
        gamma: a positive number, or "auto" for 1 over the rows' total variance, which makes the model independent of
            their scale.
        ridge: a positive number, or "auto" for whichever of 0.05, 0.2, 0.8 and 3.2 suits left-out rows best. A larger
            one fits the rows less closely, which suits noisy labels.
        balanced: how far the scores make up for the classes' sizes. "auto" suits traffic in which the classes are as
            common as among the rows: it multiplies by share^(1/4) / size^(1/2), where the shares are drawn towards
            equal ones as far as chance explains the sizes. True divides by the root of the size, which suits per-class
            accuracy on a long tail, and False does nothing.
        landmarks: up to this many rows the solve is exact, and the model holds its rows. Past it the model is compact:
            its basis is this many k-means centres (Nystroem), and the rows are read in chunks.
        unlabelled: what marks a row without a label in y. The model spreads the labels over those rows, and learns
            from them. With "auto" that is None, NaN, "" and -1, but -1 is a class beside only 1 or beside other
            negative labels, and is refused as ambiguous beside only 0, or 0 and 1. Any other number or text is the
            marker, along with None and NaN. None makes every value a label.
        random_state: seeds every sample of the rows.
        verbose: whether to print the progress of a fit on stderr.

    Attributes:
        classes_: the sorted labels of all classes; or the tags, in the order of their columns.
        seen_classes_: those that have rows of positive weight.
        gamma_: the gamma in use.
        ridge_: the ridge in use.
        transduction_: a label for each row of X, those without one included.
        random_rows_: the numbers of the rows that were drawn at random.
        markers_: the values beside None and NaN that mark a row without a label, as the first fit settled them.
        multilabel_: whether y was a matrix of tags.

    A fit or an edit replaces the model whole, so other threads may go on predicting. Edits take turns.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from maxsep_gpu import SimplexClassifier
        >>> X, y = load_digits(return_X_y=True)
        >>> model = SimplexClassifier().fit(X[::2], y[::2])
        >>> round(model.score(X[1::2], y[1::2]), 2)
        0.99
        >>> model.predict_proba(X[1:2]).round(2).tolist()
        [[0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]]
    """

    format_version = 3
    fitted_attributes = ("_fit",)
    _fit: Fit

    def __init__(
        self,
        signatures: Any = None,
        *,
        gamma: float | str = "auto",
        ridge: float | str = "auto",
        balanced: bool | str = "auto",
        landmarks: int = 16384,
        unlabelled: Any = "auto",
        random_state: Any = 0,
        verbose: bool | None = False,
    ) -> None:
        self.signatures = signatures
        self.gamma = gamma
        self.ridge = ridge
        self.balanced = balanced
        self.landmarks = landmarks
        self.unlabelled = unlabelled
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Array, y: Any, sample_weight: Any = None, *, random_rows: Any = None) -> Self:
        """Fit to X, (n, d), and its labels y, (n,), or a 0/1 matrix of tags, (n, tags), dense or sparse.

        X may be a memory map or a Dask array, or empty with signatures. A weight counts as that many copies of its row.
        Weights are not rescaled, so keep them near 1. A fit starts from the constructor's arguments: what `relabel` and
        `describe` did to the signatures is forgotten.

        Args:
            random_rows: the numbers of rows that were drawn at random from all rows of X, or a mask. Each is scored by
                a fit that saw neither it nor its copies, which gives `report`, the probabilities and `predict_set`.
                They train the model too.
        """
        return self.fit_with(X, y, sample_weight, random_rows=random_rows)

    def fit_with(
        self,
        X: Array,
        y: Any,
        sample_weight: Any = None,
        *,
        random_rows: Any = None,
        memorised: Any = None,
        space: Space | None = None,
    ) -> Self:
        """`fit`, for this package's own callers.

        Args:
            memorised: the rows that the encoder was trained on, which therefore calibrate nothing.
            space: a shared space of the same X.
        """
        matrix, columns = as_table(X)
        with self._lock():
            examples, markers = self._first_examples(matrix, y, sample_weight)
            self._solve(examples.with_marks(random_rows, memorised), markers, is_fresh=True, space=space)
            return self._finish_fit(columns)

    def partial_fit(self, X: Array, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of known classes or new ones, in place. The result equals one `fit` to all the rows, and costs one.

        The batch that passes `landmarks` is the last, since the model then lets its rows go. `classes` is optional: it
        lists the labels that y may hold, and one without rows or a signature is never predicted.
        """
        with self._lock():
            matrix, columns = self._check_batch(X)
            if self.__sklearn_is_fitted__():
                markers = self._markers_for_batch(y)
                batch = as_examples(matrix, y, sample_weight, markers)
                with on_device(batch.signatures):
                    examples = self._fit.examples.extended(batch)
            else:
                examples, markers = self._first_examples(matrix, y, sample_weight, classes)
                batch = as_examples(matrix, y, None, markers)
            if classes is not None:
                announced = distinct(as_partial_labels(classes, "classes", markers)[0])
                positions(batch.classes, announced, "is in y but not in classes; add it, or leave classes out")
                examples = examples.with_classes(announced)
            self._solve(examples, markers)
            return self._record_columns(columns)

    def correct(self, rows: Any, labels: Any) -> Self:
        """Change the labels of some training rows, in place, as if the model had been fitted to the edited data.

        Args:
            rows: their numbers, as `suspects` and `explain` give them. The numbers close up after a removal.
            labels: one for each. None removes the row, and the `unlabelled` marker takes its label away.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[0], [1], [4], [5], [9]], ["low", "high", "high", "high", "spam"])
            >>> model.correct([1, 4], ["low", None]).predict([[1], [8]]).tolist()
            ['low', 'high']
        """
        with self._lock():
            return self._solve(self._current().examples.corrected(rows, labels, self.markers_), self.markers_)

    def relabel(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename, merge or drop classes, in place, as if the model had been fitted to the edited data.

        Args:
            mapping: from old label to new. None drops the class, with its rows and its signature. Renaming needs
                no refit. Past `landmarks` rows, classes can also be merged, unless they have signatures.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[1, 0], [0, 1], [0, 3], [5, 5]], ["cat", "dog", "puppy", "spam"])
            >>> model.relabel({"puppy": "dog", "spam": None}).classes_.tolist()
            ['cat', 'dog']
        """
        with self._lock():
            old = self._current()
            examples, columns = old.examples.relabelled(mapping, self.markers_)
            is_renaming = examples.classes.size == columns.size
            if not is_renaming and examples.X is not None:
                return self._solve(examples, self.markers_)
            new = _regrouped(old, examples, columns)
            warn_if_spelt_alike(examples.classes, old.examples.classes)
            self._fit = new
            return self

    def describe(self, mapping: Mapping[Any, Any]) -> Self:
        """Add or replace the signatures of some classes, new ones too, in place.

        Args:
            mapping: from label to a vector in the features' own space.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[1, 0], [0, 1]], ["east", "north"])
            >>> model.describe({"west": [-1, 0]}).predict([[-0.9, 0.1]]).tolist()
            ['west']
        """
        with self._lock():
            examples = self._current().examples
            examples.head.require_one_label("describe")
            examples.require_rows("describe")
            with on_device(examples.signatures):
                signatures = as_feature_signatures(mapping, examples.signatures)
                return self._solve(examples.described_by(signatures, self.markers_), self.markers_)

    def decision_function(self, X: Array, *, classes: Any = None) -> Array:
        """The scores, (n, candidates); for tags, logits. Two undescribed classes give the second's lead, (n,)."""
        X, current = self._check_rows(X), self._solved()
        scores, examples = _scorer_of(current, classes).scores(X), current.examples
        candidates = Signatures(examples.classes, examples.signatures if examples.described.size else None)
        if classes is not None or self.multilabel_ or not wants_one_column(candidates, examples.classes[current.seen]):
            return scores
        with on_device(scores):
            return scores[:, 1] - scores[:, 0]

    def predict_proba(self, X: Array, *, classes: Any = None) -> Array:
        """The probabilities, (n, candidates), calibrated on left-out rows. With tags, each tag has its own.

        They are those of rows like the labelled ones. With `balanced=True` they assume equally common classes.
        """
        X = self._check_rows(X)
        return self.build_scorer(classes).probabilities(X)

    def predict_log_proba(self, X: Array, *, classes: Any = None) -> Array:
        """The logarithms of `predict_proba`, which do not underflow."""
        X = self._check_rows(X)
        return self.build_scorer(classes).log_probabilities(X)

    def predict_set(self, X: Array, error: float = 0.05) -> Array:
        """Booleans, (n, classes): the classes that cannot be ruled out. A set is empty if no class is likely enough.

        The true class is among them for about 1 - error of new rows. This is conformal prediction on the left-out
        scores of the `random_rows`, and needs 1 / error of them. Without any it takes all labelled rows to be random,
        and is refused after a fit with a pool. It fails if new rows differ, and wrong labels make the sets large.

        Examples:
            >>> from sklearn.datasets import load_digits
            >>> from maxsep_gpu import SimplexClassifier
            >>> X, y = load_digits(return_X_y=True)
            >>> SimplexClassifier().fit(X[1:], y[1:]).predict_set(X[:1], error=0.01).nonzero()[1].tolist()
            [0]
        """
        if not 0 < real(error, "error") < 1:
            raise ValueError(f"error must lie between 0 and 1, such as 0.05, got {error}")
        X = self._check_rows(X)
        return self._one_label_scorer("predict_set").sets(X, float(error))

    def explain(self, X: Array, n: int = 3) -> Explanation:
        """The training rows that add most to the score of each row's best class. A compact model has none to name.

        Returns:
            `.rows`, numbered as in `suspects`, with -1 for a signature, and their `.contributions`; each (queries, n).
            Over all rows the contributions sum to the score.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[0], [2], [4], [6]], ["low", "low", "high", "high"])
            >>> model.explain([[6.5]], n=1).rows.tolist()
            [[3]]
        """
        X = self._check_rows(X)
        return self._one_label_scorer("explain").explain(X, n)

    def familiarity(self, X: Array) -> Array:
        """The share of left-out training rows that are no more familiar than each row: (n,), in (0, 1].

        A row is familiar if its best score is high, and if it is near to the five nearest rows or landmarks.
        Rejecting rows below 0.05 loses about 5% of the rows of known classes, and catches inputs of no class.

        Examples:
            >>> from sklearn.datasets import load_digits
            >>> from maxsep_gpu import SimplexClassifier
            >>> X, y = load_digits(return_X_y=True)
            >>> model = SimplexClassifier().fit(X[1:], y[1:])
            >>> (model.familiarity([X[0], 16 - X[0]]) < 0.05).tolist()  # a digit, and its negative
            [False, True]
        """
        X = self._check_rows(X)
        return self._familiar_scorer("familiarity").familiarity(X)

    def assess(self, X: Array, n: int = 1) -> Assessment:
        """`topk`, those classes' probabilities and `familiarity` for one evaluation of the kernel.

        Returns:
            `.scores`, `.labels` and `.probabilities`, each (rows, n), best first, and `.familiarity`, (rows,), which is
            None for a model that has no row to leave out.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[x] for x in range(24)], ["low"] * 12 + ["high"] * 12)
            >>> result = model.assess([[5.5], [500]])
            >>> result.labels[0].tolist(), (result.familiarity < 0.05).tolist()
            (['low'], [False, True])
        """
        X = self._check_rows(X)
        return self._familiar_scorer("assess").assess(X, n)

    def suspects(self, X: Array | None = None, y: Any = None) -> Suspects:
        """The labelled training rows whose labels the others contradict most, worst first. This costs about two fits.

        A model that did not keep its rows needs the X and y of its fit again, and reads them in chunks.

        Returns:
            `.rows`, their numbers in order of arrival; their `.labels`; the `.suggested` labels; and the `.margins`, by
            which each row's own class leads the suggested one when the row is left out. With tags, `.labels` holds each
            row's most doubtful tag, and `.suggested` is 1 to add it or 0 to remove it. For a data frame, pass
            `._asdict()` of the result.

        Examples:
            >>> from sklearn.datasets import load_digits
            >>> from maxsep_gpu import SimplexClassifier
            >>> X, y = load_digits(return_X_y=True)
            >>> y[10] = 7  # it is a 0
            >>> found = SimplexClassifier().fit(X[:500], y[:500]).suspects()
            >>> int(found.rows[0]), int(found.suggested[0])
            (10, 0)
        """
        current = self._solved()
        examples = current.examples
        if examples.X is None and (X is None or y is None):
            raise TrainingRowsError(
                "suspects needs the training rows, but there were more of them than landmarks, so the model did not "
                "keep them; pass the X and y of the fit again"
            )
        if X is not None or y is not None:
            rows = examples.X if X is None else self._check_rows(X)
            given = replace(examples, X=rows) if y is None else as_examples(rows, y, None, self.markers_)
            examples = as_training_examples(current, given)
        return find_suspects(current, examples, Progress(self.verbose))

    def score(self, X: Array, y: Any, sample_weight: Any = None) -> float:
        """The share of labelled rows that `predict` gets right; with tags, of rows whose tags are all right."""
        X, current = self._check_rows(X), self._solved()
        truth = current.examples.aligned(as_examples(X, y, sample_weight, self.markers_))
        weights = truth.row_weights[truth.is_labelled]
        if not weights.any():
            raise ValueError("score needs at least one row of positive weight that has a label")
        return float(np.average(truth.is_right(to_host(current.scorer.predict(X))), weights=weights))

    def report(self, X: Array | None = None, y: Any = None) -> Report:
        """How good the model is: on the `random_rows` of the fit, or on other rows X and their labels y.

        Examples:
            >>> import numpy as np
            >>> from sklearn.datasets import load_digits
            >>> from maxsep_gpu import SimplexClassifier
            >>> X, y = load_digits(return_X_y=True)
            >>> drawn = np.random.default_rng(0).choice(600, 100, replace=False)
            >>> y = np.where(np.isin(np.arange(600), drawn), y[:600], -1)
            >>> report = SimplexClassifier().fit(X[:600], y, random_rows=drawn).report()
            >>> report.rows, report.accuracy.low < report.accuracy.value <= report.accuracy.high
            (100, True)
        """
        current = self._solved()
        examples, model = current.examples, current.scorer.model
        if (X is None) != (y is None):
            raise ValueError("report takes both X and y, or neither to use the random rows of the fit")
        if X is not None:
            X = self._check_rows(X)
            return examples.head.report(current.scorer, X, examples.aligned(as_examples(X, y, None, self.markers_)))
        if model.draw is None:
            drawn = examples.marked(Mark.RANDOM).size
            cause = f"none of the {drawn:,} random rows has a label" if drawn else "this model was fitted to none"
            problem = f"a report needs labelled rows that were drawn at random, but {cause}; label some and fit with "
            raise ValueError(Message(problem, Argument("random_rows"), ", or pass other rows and their labels"))
        report = examples.head.stored_report(model, examples.classes)
        later = examples.marked(Mark.LATER).size
        return replace(report, blank_rows=model.draw.blank, later_rows=later, is_from_draw=True)

    def was_fitted_to(self, X: Array) -> np.ndarray:
        """Which rows are labelled training rows. A compact model knows only a few hundred of them again."""
        X, current = self._check_rows(X), self._solved()
        examples, model = current.examples, current.scorer.model
        if examples.X is not None:
            known = bearings_of(take_rows(examples.X, np.flatnonzero(examples.is_labelled)), model)
        elif current.fingerprints is not None and current.fingerprints.bearings is not None:
            known = current.fingerprints.bearings
        else:
            return np.zeros(X.shape[0], bool)
        return are_among(bearings_of(X, model), known)

    def set_markers(self, markers: Markers) -> Self:
        """Replace what `unlabelled="auto"` has settled, for a caller that names the classes after the fit."""
        with self._lock():
            self._fit = replace(self._current(), markers=markers)
            return self

    @property
    def markers_(self) -> Markers:
        return self._current().markers if is_auto(self.unlabelled) else settle_markers(self.unlabelled, ())

    @property
    def random_rows_(self) -> np.ndarray:
        return self._current().examples.marked(Mark.RANDOM)

    @property
    def has_report(self) -> bool:
        return self.__sklearn_is_fitted__() and self._fit.model is not None and self._fit.model.draw is not None

    @property
    def least_familiarity_(self) -> float:
        """1 for a model that has no familiarity."""
        ranks = self._solved().scorer.model.familiarity
        return float(ranks[0].shares[0]) if ranks else 1.0

    @property
    def seen_classes_(self) -> np.ndarray:  # type: ignore[override]
        current = self._current()
        return current.examples.classes[current.seen]

    @property
    def gamma_(self) -> float:
        return self._solved().scorer.model.kernel.gamma

    @property
    def ridge_(self) -> float:
        return self._solved().scorer.model.ridge

    @property
    def multilabel_(self) -> bool:
        return self._current().examples.head.tag_type is not None

    @property
    def transduction_(self) -> np.ndarray:
        current = self._solved()
        columns = current.examples.y if current.transduction is None else current.transduction
        if columns is None or self.multilabel_:
            raise AttributeError("transduction_ comes from a fit in which some rows have no label")
        return current.examples.classes[columns]

    def build_scorer(self, classes: Any = None) -> SimplexScorer:  # type: ignore[override]
        return _scorer_of(self._solved(), classes)

    @classmethod
    def from_state(cls, stored: StoredState) -> Self:
        stored.facts["parameters"].setdefault("unlabelled", None)  # version 1 has no such argument
        return super().from_state(stored)

    def export_state(self) -> State:
        state = super().export_state()
        with on_device(like := self._reference_array()):
            given = as_feature_signatures(self.signatures, like)
        if given is not None:
            state.facts["numbered"] = given.numbered
            state.arrays.update(given=given.vectors, given_labels=given.labels)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.signatures is None
        return tags

    @property
    def _candidates(self) -> Signatures:  # type: ignore[override]
        return Signatures(self._fit.examples.classes)

    def _lock(self) -> Any:
        return _LOCKS.setdefault(self, threading.RLock())

    def _current(self) -> Fit:
        """The fit as it is now. A call reads it once, and so sees one model, whole."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fit

    def _solved(self) -> Fit:
        if (current := self._current()).model is None:
            raise NotFittedError(
                "the rows so far are of fewer than 2 classes, or all alike, so there is no model yet; "
                "add more with partial_fit or describe"
            )
        return current

    def _one_label_scorer(self, purpose: str) -> SimplexScorer:
        current = self._solved()
        current.examples.head.require_one_label(purpose)
        return current.scorer

    def _familiar_scorer(self, purpose: str) -> SimplexScorer:
        scorer = self._one_label_scorer(purpose)
        if scorer.ranks and (least := self.least_familiarity_) > USUAL_LEVEL * (1 - 1e-6):
            warnings.warn(
                f"too few rows could be left out for familiarity to fall below {least:.2g}, so rejecting below "
                f"{USUAL_LEVEL} rejects nothing; fit at least 20 rows that share their class with another",
                stacklevel=3,
            )
        return scorer

    def _settings(self) -> Settings:
        if not (isinstance(self.balanced, (bool, np.bool_)) or is_auto(self.balanced)):
            raise TypeError(f"balanced must be 'auto', True or False, got {self.balanced!r}")
        return Settings(
            gamma=positive_or_auto(self.gamma, "gamma"),
            ridge=positive_or_auto(self.ridge, "ridge"),
            balanced="auto" if is_auto(self.balanced) else bool(self.balanced),
            landmarks=integer(self.landmarks, "landmarks", least=1),
            seed=int(check_random_state(self.random_state).randint(2**31)),
        )

    def _first_examples(self, X: Array, y: Any, sample_weight: Any, announced: Any = None) -> tuple[Examples, Markers]:
        """The examples with the constructor's signatures, and the markers that their labels settle."""
        with on_device(like := no_rows(X)):
            given = as_feature_signatures(self.signatures, like)
            labels = () if y is None or as_tags(y) else y
            named = () if given is None else given.labels
            markers = settle_markers(self.unlabelled, labels if announced is None else announced, named)
            examples = as_examples(X, y, sample_weight, markers)
            if given is not None:
                examples.head.require_one_label("a signature")
                refuse_renumbered_labels(given.labels)
                if given.numbered:  # an array must describe every label, or it is likely misaligned
                    given.find(examples.classes)
            return examples.described_by(given, markers), markers

    def _markers_for_batch(self, y: Any) -> Markers:
        """A stream that has only one class so far, and no row without a label, has not yet shown what -1 is."""
        examples = self._fit.examples
        if self._fit.model is None and examples.is_labelled.all() and y is not None and not as_tags(y):
            return settle_markers(self.unlabelled, y, examples.classes)
        return self.markers_

    def _solve(
        self, examples: Examples, markers: Markers, *, is_fresh: bool = False, space: Space | None = None
    ) -> Self:
        """Fit to these examples. A stream may begin with too few rows for a model, but may not lose the one it has."""
        old = None if is_fresh else getattr(self, "_fit", None)
        may_wait = not is_fresh and (old is None or old.model is None)
        has_marker = self.unlabelled is not None and not is_auto(self.unlabelled) and not examples.head.tag_type
        transduce = has_marker or not examples.is_labelled.all()
        new = fit(
            examples, self._settings(), Progress(self.verbose), transduce=transduce, may_wait=may_wait, space=space
        )
        warn_if_spelt_alike(new.examples.classes, old and old.examples.classes)
        if old is None:  # before any thread can see the model
            self.n_features_in_ = examples.signatures.shape[1]
        self._fit = replace(new, markers=markers)
        return self

    def _reference_array(self) -> Array:
        return self._fit.examples.signatures

    def _fitted_state(self) -> State:
        with self._lock():
            state = super()._fitted_state()
            export_fit(state, self._fit)
            return state

    def _restore_classes(self, stored: StoredState) -> None:
        """They are part of the fit."""

    def _restore_state(self, stored: StoredState) -> None:
        self._fit = restore_fit(stored)
        if stored.facts["version"] < 3:  # the argument was the marker
            self.set_markers(None if self.unlabelled is None else (self.unlabelled,))

    def _stored_signatures(self, stored: StoredState) -> Signatures:
        if "given" not in stored:
            return self._candidates
        return Signatures(
            stored.sorted_labels("given_labels", "v"), stored.array("given", "vd"), stored.facts["numbered"]
        )

    def _upgraded(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {"unlabelled": None} | upgraded_simplex(attributes)


def _scorer_of(current: Fit, classes: Any) -> SimplexScorer:
    if classes is None:
        return current.scorer
    columns, bias = find_classes(classes, current.examples.classes, "classes"), current.scorer.model.bias
    if bias is not None and np.isneginf(bias[columns]).all():
        raise ValueError("none of classes has a row or a signature yet; name at least one that has")
    return current.scorer.among(columns)


def _regrouped(old: Fit, examples: Examples, columns: np.ndarray) -> Fit:
    """The fit in which class i has become class columns[i], without a solve."""
    with on_device(examples.signatures):
        model = old.model and examples.head.regrouped(old.model, columns, examples)
    transduction = None if old.transduction is None else moved(old.transduction, columns, examples.classes.size)
    return replace(
        old, examples=examples, seen=np.bincount(columns, old.seen) > 0, model=model, transduction=transduction
    )
