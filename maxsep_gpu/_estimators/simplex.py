"""Kernel ridge regression onto the simplex, with probabilities and a measure of familiarity."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, on_device
from .._core.checks import integer, positive
from .._core.feature_names import as_table
from .._core.labels import among, as_labels, distinct, positions, union, warn_if_spelt_alike
from .._solves.kernel.data import DaskRows, LabelledRows, as_labelled_rows
from .._solves.kernel.examples import Examples, as_feature_signatures
from .._solves.kernel.fit import Fit, Suspects, find_suspects, fit
from .._solves.kernel.gaussian import as_gamma
from .._solves.kernel.model import KernelModel
from .._solves.kernel.problem import Settings
from .._solves.kernel.progress import Progress
from .._solves.signatures import Signatures
from .base import Classifier, as_vector
from .kernel_scorer import Assessment, KernelScorer
from .kernel_state import export_examples, export_model, restore_examples, restore_model
from .sklearn_tools import wants_one_column
from .state import State, StoredState


class SimplexClassifier(Classifier):
    """A kernel classifier for embeddings, in closed form, that needs no tuning: from no examples to millions.

        K = exp(-gamma |x_i - x_j|^2)        scores = k(x) (K + ridge / w)^-1 T / sqrt(class size / mean class size)

    A row of T holds the cosines of its class's simplex prototype with all C prototypes, raised so that the wrong
    classes get 0 (simplex-coded least squares: Mroueh, Poggio, Rosasco and Slotine, NeurIPS 2012). The accuracy comes
    from the kernel and the division. The probabilities and `familiarity` come from rows that are left out of the fit.

    Args:
        signatures: descriptions of classes in the features' own space, such as embedded names: a (C, d) array whose
            row i describes label i, or a mapping from label to vector, which may cover only some classes. Each becomes
            one more row of its class, so a class needs no other rows.
        gamma: a positive number, or "auto" for 1 over the rows' total variance, which makes the model independent of
            their scale.
        ridge: a positive number. A larger one fits the rows less closely, which suits noisy labels.
        balanced: whether to divide by the root of the class size. This suits per-class accuracy; turn it off if the
            classes will be as unequal in use as they are in training, and plain accuracy counts.
        landmarks: up to this many rows the solve is exact, and the model holds its rows. Past it, this many rows become
            the basis of the model (Nystroem), and all rows are read in chunks. A fit holds a square matrix this wide.
        random_state: seeds the choice of the landmarks and of the rows that are left out.
        verbose: whether to print the progress of a fit on stderr.

    Attributes:
        classes_: the sorted labels of all classes.
        seen_classes_: those that have rows of positive weight.
        gamma_: the gamma in use.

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

    _fit: Fit
    _given: Signatures | None  # the constructor's signatures, which edits leave alone
    _scorer: KernelScorer | None

    def __init__(
        self,
        signatures: Any = None,
        *,
        gamma: float | str = "auto",
        ridge: float = 0.05,
        balanced: bool = True,
        landmarks: int = 16384,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.signatures = signatures
        self.gamma = gamma
        self.ridge = ridge
        self.balanced = balanced
        self.landmarks = landmarks
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (n, d), and its labels y, (n,). X may be a memory map or a Dask array, or empty with signatures.

        A weight counts as that many copies of its row. Weights are not rescaled, so keep them near 1.
        """
        matrix, columns = as_table(X)
        data = as_labelled_rows(matrix, as_vector(y), sample_weight)
        given = self._read_signatures(data)
        self._solve(Examples.of(data, given), is_final=True)
        self._given = given
        return self._record_columns(columns)

    def partial_fit(self, X: Array, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of known classes or new ones, in place. The result equals one `fit` to all the rows, and costs one.

        The batch that passes `landmarks` is the last, since the model then lets its rows go. `classes` is optional: it
        lists the labels that y may hold, and one without rows or a signature is never predicted.
        """
        matrix, columns = self._check_batch(X)
        batch, is_first = as_labelled_rows(matrix, as_vector(y), sample_weight), not self.__sklearn_is_fitted__()
        given = self._read_signatures(batch) if is_first else self._given
        examples = Examples.of(batch, given) if is_first else self._fit.examples.extended(batch)
        if classes is not None:
            announced = distinct(as_labels(classes, "classes"))
            positions(
                as_labels(batch.labels, "y"), announced, "is in y but not in classes; add it, or leave classes out"
            )
            examples = replace(examples, classes=union(examples.classes, announced))
        self._solve(examples)
        self._given = given
        return self._record_columns(columns)

    def relabel(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename, merge or drop classes, in place, as if the model had been fitted to the edited data.

        Args:
            mapping: from old label to new. None drops the class, with its rows and its signature. Past `landmarks`
                rows, classes can be renamed, and merged unless they have signatures.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[1, 0], [0, 1], [0, 3], [5, 5]], ["cat", "dog", "puppy", "spam"])
            >>> model.relabel({"puppy": "dog", "spam": None}).classes_.tolist()
            ['cat', 'dog']
        """
        check_is_fitted(self)
        examples = self._fit.examples.relabelled(mapping)
        if examples.data is not None:
            return self._solve(examples)
        model = self._require_model()
        with on_device(model.coefficients):
            model = model.merged(self._fit.examples.merged_names(model.classes, mapping))
        seen = distinct(self._fit.examples.merged_names(self._fit.seen, mapping))
        warn_if_spelt_alike(examples.classes, self._known_labels())
        return self._set_fit(Fit(examples, self._fit.settings, seen, model))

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
        check_is_fitted(self)
        like = self._fit.examples.held("describe").example
        with on_device(like):
            return self._solve(self._fit.examples.described(as_feature_signatures(mapping, like)))

    def predict_proba(self, X: Array, *, classes: Any = None) -> Array:
        """The probabilities, (n, candidates): a softmax of the scores, at the temperature that suits left-out rows."""
        X = self._check_rows(X)
        return self.build_scorer(classes).probabilities(X)

    def predict_log_proba(self, X: Array, *, classes: Any = None) -> Array:
        """The logarithms of `predict_proba`, which do not underflow."""
        X = self._check_rows(X)
        return self.build_scorer(classes).log_probabilities(X)

    def familiarity(self, X: Array) -> Array:
        """The share of left-out training rows whose best score is no higher than each row's: (n,), in (0, 1].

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
        return self.build_scorer().familiarity(X)

    def assess(self, X: Array, n: int = 1) -> Assessment:
        """`topk`, those classes' probabilities and `familiarity` for one evaluation of the kernel.

        Returns:
            `.scores`, `.labels` and `.probabilities`, each (rows, n), best first, and `.familiarity`, (rows,), which is
            None for a model that has no row to leave out.

        Examples:
            >>> from maxsep_gpu import SimplexClassifier
            >>> model = SimplexClassifier().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
            >>> result = model.assess([[0.5], [50]])
            >>> result.labels[0].tolist(), result.familiarity.tolist()
            (['low'], [1.0, 0.2])
        """
        X = self._check_rows(X)
        return self.build_scorer().assess(X, n)

    def suspects(self) -> Suspects:
        """The training rows whose labels the other rows contradict most, worst first. This costs about two fits.

        Returns:
            `.rows`, their numbers among the rows now held, in order of arrival; their `.labels`; the `.suggested`
            labels; and the `.margins`, by which each row's own class leads the suggested one when the row is left out.

        Examples:
            >>> from sklearn.datasets import load_digits
            >>> from maxsep_gpu import SimplexClassifier
            >>> X, y = load_digits(return_X_y=True)
            >>> y[10] = 7  # it is a 0
            >>> found = SimplexClassifier().fit(X[:500], y[:500]).suspects()
            >>> int(found.rows[0]), int(found.suggested[0])
            (10, 0)
        """
        self._require_model()
        return find_suspects(self._fit, Progress(self.verbose))

    @property
    def gamma_(self) -> float:
        return self._require_model().kernel.gamma

    def build_scorer(self, classes: Any = None) -> KernelScorer:
        if self._scorer is None:
            self._require_model()
        assert self._scorer is not None
        _, rows = self._candidates.select(classes)
        if rows is None:
            return self._scorer
        if not among(self.classes_[rows], self._require_model().classes).any():
            raise ValueError("none of classes has a row or a signature yet; name at least one that has")
        return self._scorer.among(rows)

    def export_state(self) -> State:
        state, given = super().export_state(), self._given
        state.facts.update(settings=self._fit.settings, numbered=given is not None and given.numbered)
        if given is not None:
            state.arrays.update(given=given.vectors, given_labels=given.labels)
        export_examples(state, self._fit.examples)
        if self._fit.model is not None:
            export_model(state, self._fit.model, self._fit.examples)
        return state

    def _restore_state(self, stored: StoredState) -> None:
        self._given = None
        if "given" in stored:
            labels, vectors = stored.sorted_labels("given_labels", "v"), stored.array("given", "vd")
            self._given = Signatures(labels, vectors, stored.facts["numbered"])
            by_label = {label: vectors[i, :] for i, label in enumerate(labels.tolist())}
            self.signatures = vectors if self._given.numbered else by_label
        examples, settings = restore_examples(stored, self._candidates.labels), Settings(*stored.facts["settings"])
        model = restore_model(stored, examples, settings.balanced) if "coefficients" in stored else None
        self._set_fit(Fit(examples, settings, self.seen_classes_, model))

    def _settings(self) -> Settings:
        if not isinstance(self.balanced, (bool, np.bool_)):
            raise TypeError(f"balanced must be True or False, got {self.balanced!r}")
        return Settings(
            gamma=as_gamma(self.gamma),
            ridge=positive(self.ridge, "ridge"),
            balanced=bool(self.balanced),
            landmarks=integer(self.landmarks, "landmarks", least=1),
            seed=int(check_random_state(self.random_state).randint(2**31)),
        )

    def _read_signatures(self, data: LabelledRows | DaskRows) -> Signatures | None:
        given = as_feature_signatures(self.signatures, data.example)
        if given is not None and given.numbered:  # an array must describe every label, or it is likely misaligned
            given.find(distinct(as_labels(data.labels, "y")))
        return given

    def _solve(self, examples: Examples, *, is_final: bool = False) -> Self:
        """Fit to these examples. A stream may begin with too few rows for a model, but may not lose the one it has."""
        may_wait = not is_final and (not self.__sklearn_is_fitted__() or self._fit.model is None)
        result = fit(examples, self._settings(), Progress(self.verbose), may_wait=may_wait)
        warn_if_spelt_alike(result.examples.classes, None if is_final else self._known_labels())
        return self._set_fit(result)

    def _set_fit(self, result: Fit) -> Self:
        classes = result.examples.classes
        self._scorer = None if result.model is None else KernelScorer.of(result.model, classes)
        self._fit, self._candidates, self.seen_classes_ = result, Signatures(classes), result.seen
        return self

    def _require_model(self) -> KernelModel:
        check_is_fitted(self)
        if self._fit.model is None:
            raise NotFittedError(
                "the rows so far are of fewer than 2 classes, or all alike, so there is no model yet; "
                "add more with partial_fit or describe"
            )
        return self._fit.model

    def _reference_array(self) -> Array:
        return self._fit.examples.signatures.rows

    def _in_sklearn_shape(self, scores: Array) -> Array:
        signatures = self._fit.examples.signatures
        candidates = replace(self._candidates, vectors=signatures.rows if signatures.size else None)
        if not wants_one_column(candidates, self.seen_classes_):
            return scores
        with on_device(scores):
            return scores[:, 1] - scores[:, 0]
