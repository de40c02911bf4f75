"""The text encoder: which one a command uses, and whether its files agree about that."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.encoders import DEFAULT_ENCODER, EncoderRecord, are_same_names, recorded_name
from ..text._constants import INNER_WIDTH
from ..text._opening import open_encoder, open_recorded, require_stand_in
from ..text._texts import describe_flaws
from ._messages import say

if TYPE_CHECKING:
    from ..text._encoding import Encoder


class CommandEncoder:
    """The encoder of one command. It follows the first record that it is shown, and loads when it is first needed.

    Args:
        given: the name or folder of --encoder. It stands in for a recorded encoder if it computes the same.
        layers: those of --layers.
        device: "auto", "cpu" or "cuda".
    """

    def __init__(self, given: str | None, layers: str | None, device: str = "auto") -> None:
        self.given, self.given_layers, self.device = given, layers, device
        self.weights: dict[str, np.ndarray] | None = None  # the trained ones, if they are in use
        self.was_trained = False
        self._recorded: EncoderRecord | None = None
        self._recorder = ""  # the rows of which that record speaks
        self._encoded, self._flaws = 0, Counter[str]()

    @property
    def is_known(self) -> bool:
        """Whether a file or the user has named the encoder."""
        return self._recorded is not None or self.given is not None

    @property
    def record(self) -> EncoderRecord:
        """What an output says about the encoder."""
        return (self._recorded or self._untrained.record(self._layers)).without_path()

    @property
    def width(self) -> int:
        return self._untrained.width(self._layers)

    def encode(self, texts: list[str]) -> np.ndarray:
        """(texts, width), float32."""
        self._encoded += len(texts)
        return self._current.rows(texts, self._layers, flaws=self._flaws)

    def accept(self, record: EncoderRecord | None, rows: str) -> None:
        """Take note of the encoder that made some rows. Those of another encoder mean nothing here, and are refused."""
        if record is None:
            return
        if self.weights is not None:
            raise ValueError(
                f"{rows} holds embeddings of the untrained encoder, but {self._recorder} those of a trained one; "
                "pass its texts with --text COLUMN"
            )
        if self._recorded is None and "_untrained" not in vars(self):
            self._follow(record, rows)
        else:
            self._require_same(record, rows)

    def expect_width(self, width: int, rows: str) -> None:
        """Take note of rows that record no encoder, but that the one of --encoder is said to have made."""
        if self._recorded is not None or self.given is None:
            return
        if width <= INNER_WIDTH and self.given_layers is None and not Path(self.given).is_dir():
            record = EncoderRecord(self.given)  # they are too narrow for inner layers, so nothing needs loading
        else:
            layers = self.given_layers or (None if width == self._untrained.width(None) else "all")
            record = self._untrained.record(layers)
        self._recorded, self._recorder = record, rows

    def take_from(self, model: Any, path: Path, *, untrained: bool = False) -> Any:
        """Follow the encoder of a loaded model. Returns the estimator that takes rows: a `TextClassifier` holds one."""
        classifier = getattr(model, "classifier_", model)
        if (record := EncoderRecord.of(classifier)) is not None:
            weights = getattr(model, "trained_weights_", None)
            record.require_weights(weights)
            self.accept(record, f"the training set of {path}")
            self.was_trained, self.weights = record.is_trained, None if untrained else weights
        return classifier

    def finetuned(self, model: Any, texts: list[str], X: Any, y: Any, descriptions: dict[Any, str] | None) -> Any:
        """Train the encoder on what a `SimplexClassifier` was fitted to, and return the same fit on the new rows."""
        from ..text._finetuning import finetune

        layers = self._layers or "last"
        fitted, self._current = finetune(model, self._untrained, layers, texts, X, y, None, descriptions or {})
        self._recorded, self.weights, self.was_trained = fitted.record, fitted.weights, True
        return fitted.classifier

    def around(self, classifier: Any) -> Any:
        """What to save: the classifier itself, or with a trained encoder a `TextClassifier` that holds both."""
        if self.weights is None:
            return classifier
        from ..text._classifier import TextClassifier
        from ..text._fitted import Fitted

        return TextClassifier.around(Fitted(classifier, self.weights))

    def report(self) -> None:
        if self._flaws.total():
            for message in describe_flaws(self._flaws, self._encoded, self.record.name, self._untrained.window):
                say("warning", message)

    @property
    def _layers(self) -> str | None:
        return self._recorded.layers if self._recorded else self.given_layers or "all"

    def _follow(self, record: EncoderRecord, rows: str) -> None:
        if self.given_layers not in (None, record.layers or "last"):
            raise ValueError(f"{rows} was embedded with {_layers_flag(record)}; leave out --layers {self.given_layers}")
        self._recorded, self._recorder = record, rows
        if self.given is None:
            return
        require_stand_in(record, self.given)
        if record.probe is not None and (Path(self.given).is_dir() or not are_same_names(self.given, record.name)):
            _ = self._untrained  # loading checks it, which a command that encodes nothing would skip

    def _require_same(self, theirs: EncoderRecord, rows: str) -> None:
        ours, user = self._recorded or self.record, self._recorder or "the rows here"
        if not (ours.is_same_encoder_as(theirs) or self._stands_in_for_both(ours, theirs)):
            name = f"another encoder called {ours.name}" if ours.name == theirs.name else ours.name
            is_unchecked = ours.probe is None or theirs.probe is None
            remedy = ", or pass --encoder FOLDER if one is a local copy of the other" if is_unchecked else ""
            raise ValueError(
                f"{rows} was embedded by the encoder {theirs.name}, but {user} by {name}; run 'maxsep embed --encoder "
                f"{ours.name}' on its texts{remedy}"
            )
        if ours.has_same_layers_as(theirs):
            return
        if "all" in (ours.layers, theirs.layers):
            raise ValueError(
                f"{rows} was embedded with {_layers_flag(theirs)}, but {user} with {_layers_flag(ours)}; run 'maxsep "
                f"embed {_layers_flag(ours)}' on its texts"
            )
        raise ValueError(
            f"of {rows} and {user}, only one has embeddings that were scaled to unit length; pass its texts with "
            "--text COLUMN, or embed both again"
        )

    def _stands_in_for_both(self, ours: EncoderRecord, theirs: EncoderRecord) -> bool:
        """Without two probes to compare, the user's word is taken that the folder which made some rows is a copy."""
        if self.given is None or (ours.probe is not None and theirs.probe is not None):
            return False
        return theirs.name in (str(Path(self.given).resolve()), recorded_name(self.given))

    @cached_property
    def _untrained(self) -> "Encoder":
        recorded = self._recorded
        source = self.given or (recorded.name if recorded else DEFAULT_ENCODER)
        in_place = f" in place of {recorded.name}" if recorded and recorded.name != source else ""
        say("note", f"loading the encoder {source}{in_place}")
        return open_recorded(recorded, self.given, self.device) if recorded else open_encoder(source, self.device)

    @cached_property
    def _current(self) -> "Encoder":
        return self._untrained if self.weights is None else self._untrained.with_weights(self.weights)


def _layers_flag(record: EncoderRecord) -> str:
    return f"--layers {record.layers or 'last'}"
