"""`TextClassifier`."""

import copy
import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._core.encoders import DEFAULT_ENCODER, EncoderRecord
from .._core.errors import Message, TrainingRowsError
from .._estimators.simplex import Report, SimplexClassifier, representatives
from .._estimators.state import State, StoredState
from .._files.model import load
from ._fitted import Fitted
from ._memory import Memory
from ._opening import open_encoder
from ._texts import as_descriptions, as_signatures, as_texts
from ._threads import scoring
from ._transformer import require_encoder_arguments

if TYPE_CHECKING:
    from ._encoding import Encoder

SHARED_ARGUMENTS = ("gamma", "ridge", "balanced", "landmarks", "unlabelled", "random_state", "verbose")


def _forwarded(name: str) -> property:
    return property(lambda self: getattr(self.classifier_, name), doc=f"The `{name}` of `classifier_`.")


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A `SimplexClassifier` for strings. It has the same methods and attributes, and `pick` chooses what to label.

    It remembers the features of the texts that `pick` and `fit` have seen, so a loop of them encodes each text once.

    Args:
        names: a list of classes, or a mapping from class to description. A class with a name needs no labelled text.
        encoder: a sentence-transformers model on the Hugging Face hub, or a folder with one. The default is for
            English. Once the model is fitted, this may change only to a copy of the same encoder.
        layers: "all" or "last", as in `TextEncoder`.
        device: where the encoder runs, as in `TextEncoder`.
        finetune: whether `fit` first trains the encoder on the labels. That takes a minute or more, and pays where the
            classes are not topics.
        verbose: whether to print progress on stderr. None prints it once a step has taken five seconds.

    The other arguments are those of `SimplexClassifier`.

    Attributes:
        classifier_: the fitted estimator, which takes the rows that `encode` gives.
        encoder_: the name of the encoder.
        trained_weights_: the encoder's weights that `finetune` changed, by name and in float16; otherwise None.

    Examples:
        >>> import sentence_transformers  # of the extra "text"
        >>> from maxsep_gpu.text import TextClassifier
        >>> model = TextClassifier(["delivery", "refund", "password"])
        >>> model = model.fit(["My parcel is late", "I want my money back"], ["delivery", "refund"])
        >>> model.predict(["When will the courier come?", "I cannot log in"]).tolist()
        ['delivery', 'password']
    """

    savable = True
    format_version = SimplexClassifier.format_version
    _fitted: Fitted

    def __init__(
        self,
        names: Any = None,
        *,
        encoder: str | os.PathLike = DEFAULT_ENCODER,
        layers: str = "all",
        device: str = "auto",
        finetune: bool = False,
        gamma: float | str = "auto",
        ridge: float | str = "auto",
        balanced: bool | str = "auto",
        landmarks: int = 16384,
        unlabelled: Any = "auto",
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.names = names
        self.encoder = encoder
        self.layers = layers
        self.device = device
        self.finetune = finetune
        self.gamma = gamma
        self.ridge = ridge
        self.balanced = balanced
        self.landmarks = landmarks
        self.unlabelled = unlabelled
        self.random_state = random_state
        self.verbose = verbose

    def pick(self, texts: Any, n: int, labelled: Any = (), labels: Any = None) -> np.ndarray:
        """The numbers of the n texts to label next, as `representatives` chooses them. It needs no fit.

        Args:
            texts: all texts, with a label or without.
            n: how many to pick.
            labelled: the numbers of those that have a label already.
            labels: their labels, in that order. With them, the picks lean towards the texts that are in doubt.
        """
        texts = as_texts(texts)
        X = self._memory.rows(self._open(), texts, self.layers, self.verbose, keep=True)
        return representatives(
            X, n, labelled=labelled, labels=labels, random_state=self.random_state, verbose=self.verbose
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, random_rows: Any = None) -> Self:
        """Fit to the texts X, as `SimplexClassifier.fit` does to rows. A failure leaves an earlier model as it was.

        With `finetune`, every fit starts from the untrained encoder, and `random_rows` are kept out of its training.
        """
        texts = as_texts(X)
        encoder, rows, classifier = self._start(texts, keep=True)
        classifier.fit(rows, y, sample_weight, random_rows=random_rows)
        encoder.record(self.layers).attach_to(classifier)
        if not self.finetune:
            return self._finish(Fitted(classifier), encoder)
        from ._finetuning import finetune

        descriptions = as_descriptions(self.names, "names")
        return self._finish(*finetune(classifier, encoder, self.layers, texts, rows, y, sample_weight, descriptions))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add texts, as `SimplexClassifier.partial_fit` adds rows. Like every edit, it leaves the encoder as it is."""
        texts = as_texts(X)
        with self._lock:
            if self.__sklearn_is_fitted__():
                return self._edit(lambda model, rows_of: model.partial_fit(rows_of(texts), y, classes, sample_weight))
            if self.finetune:
                raise ValueError("only fit trains the encoder, so with finetune=True call fit before partial_fit")
            encoder, rows, classifier = self._start(texts, keep=False)
            classifier.partial_fit(rows, y, classes, sample_weight)
            encoder.record(self.layers).attach_to(classifier)
            return self._finish(Fitted(classifier), encoder)

    def correct(self, rows: Any, labels: Any) -> Self:
        """Change the labels of some training texts, as `SimplexClassifier.correct` does."""
        return self._edit(lambda model, _: model.correct(rows, labels))

    def relabel(self, mapping: Any) -> Self:
        """Rename, merge or drop classes, as `SimplexClassifier.relabel` does."""
        return self._edit(lambda model, _: model.relabel(mapping))

    def describe(self, mapping: Any) -> Self:
        """Add or replace the descriptions of some classes, new ones too. `mapping` takes the forms of `names`."""
        descriptions = as_descriptions(mapping, "mapping")
        texts = list(descriptions.values())
        return self._edit(lambda model, rows_of: model.describe(dict(zip(descriptions, rows_of(texts), strict=True))))

    def predict(self, X: Any, *, classes: Any = None) -> np.ndarray:
        """The best class of each text."""
        return self._ask("predict", X, classes=classes)

    def predict_proba(self, X: Any, *, classes: Any = None) -> np.ndarray:
        """The probabilities, (texts, classes)."""
        return self._ask("predict_proba", X, classes=classes)

    def predict_log_proba(self, X: Any, *, classes: Any = None) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        return self._ask("predict_log_proba", X, classes=classes)

    def predict_set(self, X: Any, error: float = 0.05) -> np.ndarray:
        """Booleans, (texts, classes): the classes that cannot be ruled out."""
        return self._ask("predict_set", X, error)

    def decision_function(self, X: Any, *, classes: Any = None) -> np.ndarray:
        """The scores, as `SimplexClassifier.decision_function` gives them."""
        return self._ask("decision_function", X, classes=classes)

    def topk(self, X: Any, n: int, *, classes: Any = None) -> Any:
        """The `.scores` and `.labels` of each text's n best classes, best first."""
        return self._ask("topk", X, n, classes=classes)

    def familiarity(self, X: Any) -> np.ndarray:
        """A share in (0, 1] for each text, which is low for a text of no known class."""
        return self._ask("familiarity", X)

    def assess(self, X: Any, n: int = 1) -> Any:
        """`topk`, those classes' probabilities and `familiarity`, for one encoding of the texts."""
        return self._ask("assess", X, n)

    def explain(self, X: Any, n: int = 3) -> Any:
        """The numbers of the training texts that add most to the score of each text's best class."""
        return self._ask("explain", X, n)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of labelled texts that `predict` gets right."""
        return self._ask("score", X, y, sample_weight)

    def report(self, X: Any = None, y: Any = None) -> Report:
        """How good the model is: on the `random_rows` of its fit, or on other texts and their labels."""
        return self.classifier_.report(None, y) if X is None else self._ask("report", X, y)

    def suspects(self, X: Any = None, y: Any = None) -> Any:
        """The training texts whose labels the others contradict most, as `SimplexClassifier.suspects` gives them.

        A trained encoder has learned the wrong labels too, so the untrained one judges. A model file does not hold
        its features: after `load`, a model with a trained encoder needs the X and y of its fit again.
        """
        fitted = self._current()
        texts = None if X is None else as_texts(X)
        rows = None if texts is None else self._untrained_rows(fitted, texts)
        if (judge := fitted.classifier if fitted.weights is None else fitted.untrained) is not None:
            return self._with_arguments(judge).suspects(rows, y)
        if rows is None or y is None:
            problem = "suspects uses the untrained encoder, whose features a model file does not hold"
            raise TrainingRowsError(Message(f"{problem}; pass the X and y of the fit again"))
        return self._with_arguments(SimplexClassifier()).fit(rows, y).suspects(rows, y)

    def encode(self, X: Any) -> np.ndarray:
        """The rows that `classifier_` takes for these texts."""
        return self._rows(self._current(), as_texts(X))

    def loaded_encoder(self) -> "Encoder":
        """The encoder with which the model predicts, for this package's own modules."""
        return self._current().encoder(self.encoder, self.device)

    @property
    def classifier_(self) -> Any:
        return self._current().classifier

    @property
    def trained_weights_(self) -> dict[str, np.ndarray] | None:
        return self._current().weights

    classes_ = _forwarded("classes_")
    encoder_ = _forwarded("encoder_")
    encoder_record_ = _forwarded("encoder_record_")
    gamma_ = _forwarded("gamma_")
    has_report = _forwarded("has_report")
    least_familiarity_ = _forwarded("least_familiarity_")
    markers_ = _forwarded("markers_")
    multilabel_ = _forwarded("multilabel_")
    random_rows_ = _forwarded("random_rows_")
    ridge_ = _forwarded("ridge_")
    seen_classes_ = _forwarded("seen_classes_")
    transduction_ = _forwarded("transduction_")

    @classmethod
    def load(cls, path: str | os.PathLike, *, encoder: str | os.PathLike | None = None, device: str = "auto") -> Self:
        """Any model file that records an encoder, such as one of `maxsep fit --text`, as a classifier of strings.

        Args:
            path: the file.
            encoder: a folder with a copy of the recorded encoder. A file does not say where such a folder lies.
            device: where the encoder runs.
        """
        model = load(path)
        if not isinstance(model, cls):
            if EncoderRecord.of(model) is None:
                raise ValueError(f"{path} records no encoder, so it takes no texts; open it with maxsep_gpu.load")
            model = cls.around(Fitted(model))
        return model.set_params(encoder=encoder or model.encoder, device=device)

    @classmethod
    def around(cls, fitted: Fitted, names: Any = None) -> Self:
        """The model of a fit that was made elsewhere, with the arguments that would repeat it."""
        record = fitted.record
        model = cls(names, encoder=record.name, layers=record.layers or "last", finetune=fitted.weights is not None)
        if isinstance(fitted.classifier, SimplexClassifier):
            model.set_params(**{name: getattr(fitted.classifier, name) for name in SHARED_ARGUMENTS})
        model._fitted = fitted
        return model

    def export_state(self) -> State:
        """The fitted model and its arguments as plain values and arrays, which `save` writes."""
        with self._lock:
            fitted = self._current()
            self._with_arguments(fitted.classifier)
            state = fitted.export_state()
        if self.names is not None:
            state.facts["names"] = list(as_descriptions(self.names, "names").items())
        return state

    @classmethod
    def from_state(cls, stored: StoredState) -> Self:
        """The model whose `export_state` was stored."""
        return cls.around(Fitted.from_state(stored), dict(stored.facts["names"]) if "names" in stored.facts else None)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        tags.classifier_tags.multi_label = self.names is None
        return tags

    def __sklearn_clone__(self) -> Self:
        """A clone shares the remembered features, so that the folds of a cross-validation do."""
        clone = super().__sklearn_clone__()
        vars(clone)["_remembered"] = self._memory
        return clone

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no text, and no private class but those of the classifier's own pickle."""
        attributes = {name: value for name, value in vars(self).items() if name not in ("_remembered", "_turns")}
        if fitted := attributes.get("_fitted"):
            attributes["_fitted"] = (fitted.classifier, fitted.weights, fitted.untrained)
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        if "_fitted" in attributes:
            self._fitted = Fitted(*attributes["_fitted"])

    @property
    def _memory(self) -> Memory:
        return self.__dict__.setdefault("_remembered", Memory())

    @property
    def _lock(self) -> Any:
        return self.__dict__.setdefault("_turns", threading.RLock())

    def _current(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def _open(self) -> "Encoder":
        """The untrained encoder that the arguments name."""
        require_encoder_arguments(self.encoder, self.layers)
        if not isinstance(self.finetune, bool | np.bool_):
            raise TypeError(f"finetune must be True or False, got {self.finetune!r}")
        return open_encoder(self.encoder, self.device)

    def _start(self, texts: list[str], *, keep: bool) -> tuple["Encoder", np.ndarray, SimplexClassifier]:
        """The untrained encoder, its rows of these texts, and a new classifier with the signatures of the names."""
        descriptions, encoder = as_descriptions(self.names, "names"), self._open()
        rows = self._memory.rows(encoder, texts, self.layers, self.verbose, keep=keep)
        return encoder, rows, self._with_arguments(SimplexClassifier(as_signatures(descriptions, encoder, self.layers)))

    def _finish(self, fitted: Fitted, encoder: "Encoder") -> Self:
        fitted.loaded[self.encoder, self.device] = encoder
        with self._lock:
            self._fitted = fitted
        return self

    def _with_arguments(self, classifier: Any) -> Any:
        """The classifier follows `set_params`, unless it is of another kind that `load` found."""
        if isinstance(classifier, SimplexClassifier):
            classifier.__dict__.update({name: getattr(self, name) for name in SHARED_ARGUMENTS})
        return classifier

    def _rows(self, fitted: Fitted, texts: list[str]) -> np.ndarray:
        encoder = fitted.encoder(self.encoder, self.device)
        return self._memory.rows(encoder, texts, fitted.record.layers, self.verbose, keep=False)

    def _untrained_rows(self, fitted: Fitted, texts: list[str]) -> np.ndarray:
        if fitted.weights is None:
            return self._rows(fitted, texts)
        encoder = fitted.untrained_encoder(self.encoder, self.device)
        return self._memory.rows(encoder, texts, fitted.record.layers, self.verbose, keep=False)

    def _ask(self, method: str, X: Any, *arguments: Any, **options: Any) -> Any:
        """One fit both encodes and answers, even while another thread replaces it."""
        fitted = self._current()
        answer = getattr(self._with_arguments(fitted.classifier), method)
        rows = self._rows(fitted, as_texts(X))
        with scoring(len(rows)):
            return answer(rows, *arguments, **options)

    def _edit(self, change: Callable[[Any, Callable[[list[str]], np.ndarray]], Any]) -> Self:
        """`change` gets a classifier, and the function from texts to its rows. The untrained fit follows the edit."""
        with self._lock:
            fitted = self._current()
            if (untrained := fitted.untrained) is not None:
                untrained = self._with_arguments(copy.copy(untrained))
                with warnings.catch_warnings(action="ignore"):  # the model's own edit gives them
                    change(untrained, lambda texts: self._untrained_rows(fitted, texts))
            change(self._with_arguments(fitted.classifier), lambda texts: self._rows(fitted, texts))
            self._fitted = replace(fitted, untrained=untrained)
        return self
