"""The text encoder: which one a command uses, loading it, and feeding it texts of like length together."""

import logging
import sys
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

# A batch is padded to its longest text. A CPU is fastest while the batch stays in its cache, and a GPU needs more.
TOKENS_AT_ONCE = {"cpu": 2**10, "gpu": 2**15}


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
        from ..text._classifier import Fitted, TextClassifier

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


class TextEncoder:
    """A sentence-transformers model, which is loaded only when it is first needed.

    Args:
        recorded: the encoder that a model or a table names, if it does.
        given: that of --encoder. A folder stands in for the recorded one, and any other name is refused.
        device: "auto", "cpu" or "cuda".
    """

    def __init__(self, recorded: str | None, given: str | None, device: str = "auto") -> None:
        is_folder = given is not None and Path(given).is_dir()
        self.source = str(Path(given).resolve()) if given and is_folder else given or recorded or DEFAULT_ENCODER
        self.name, self.device = recorded or self.source, device
        self.encoded = self.cut = 0
        if not is_folder and not _are_same(self.source, self.name):
            raise ValueError(
                f"--encoder {given} is neither {recorded}, which made the embeddings, nor a folder with a copy of it; "
                "leave it out"
            )

    def require_made(self, encoder: str | None, embeddings: str, user: str) -> None:
        """Refuse embeddings that record another encoder: their numbers mean nothing in this one's space."""
        if encoder is not None and not (_are_same(encoder, self.name) or _are_same(encoder, self.source)):
            raise ValueError(
                f"{embeddings} was embedded by the encoder {encoder}, but {user} by {self.name}; run 'maxsep embed "
                f"--encoder {self.name}' on its texts, or pass --encoder FOLDER if one is a local copy of the other"
            )

    @cached_property
    def width(self) -> int:
        return len(self._model.encode("width", show_progress_bar=False))

    @property
    def longest(self) -> int | None:
        """The tokens at which a text is cut. A static encoder has no such limit."""
        limit = self._model.max_seq_length
        return limit if isinstance(limit, int) and callable(self._model.tokenizer) else None

    def encode(self, texts: list[str]) -> np.ndarray:
        """(texts, width), float32."""
        import torch

        vectors, lengths = np.empty((len(texts), self.width), np.float32), self._count_tokens(texts)
        order, budget = np.argsort(-lengths, kind="stable"), TOKENS_AT_ONCE["cpu" if self._is_on_cpu() else "gpu"]
        while order.size:
            batch, order = np.split(order, [max(budget // lengths[order[0]], 1)])
            try:
                some = [texts[i] for i in batch]
                vectors[batch] = self._model.encode(some, batch_size=len(some), show_progress_bar=False)
            except torch.OutOfMemoryError:
                raise MemoryError("the GPU has no room for the encoder; free some, or pass --device cpu") from None
        self.encoded += len(texts)
        return vectors

    def report(self) -> None:
        if self.cut:
            texts = f"{self.cut:,} of {self.encoded:,} texts {'was' if self.cut == 1 else 'were'}"
            say("warning", f"{texts} cut at the encoder's length of {self.longest:,} tokens, so only the start counts")

    def _is_on_cpu(self) -> bool:
        return self._model.device.type == "cpu"

    def _count_tokens(self, texts: list[str]) -> np.ndarray:
        if (longest := self.longest) is None or not texts:
            return np.ones(len(texts), int)
        tokens = self._model.tokenizer(texts, truncation=True, max_length=longest + 1)["input_ids"]
        lengths = np.array(list(map(len, tokens)))
        self.cut += int(np.count_nonzero(lengths > longest))
        return lengths.clip(1, longest)

    @cached_property
    def _model(self) -> Any:
        try:
            import torch
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError as error:
            raise ImportError("encoding text needs sentence-transformers: pip install 'maxsep-gpu[text]'") from error
        if self.device == "cuda" and not torch.cuda.is_available():
            raise ValueError("--device cuda needs an NVIDIA GPU and a CUDA build of torch; or pass --device cpu")
        say("note", f"loading the encoder {self.source}" + f" in place of {self.name}" * (self.source != self.name))
        if not sys.stderr.isatty():
            disable_progress_bar()
        logging.disable(logging.ERROR)  # the libraries log each attempt before they raise
        try:
            device = None if self.device == "auto" else self.device
            return SentenceTransformer(self.source, device=device, trust_remote_code=False)
        except Exception as error:  # a download, a parser or a tensor library, each with errors of its own
            raise ValueError(self._why_not_loaded(error)) from error
        finally:
            logging.disable(logging.NOTSET)

    def _why_not_loaded(self, error: Exception) -> str:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        if "trust_remote_code" in str(error):
            return f"the encoder {self.source} needs code of its own, which is never run; pass another --encoder"
        if Path(self.source).is_dir():
            return (
                f"the folder {self.source} holds no encoder that loads ({cause}); pass --encoder a folder that "
                "SentenceTransformer.save or 'hf download' wrote"
            )
        return (
            f"the encoder {self.source} is no folder, and cannot be downloaded ({cause}); check the name and the "
            "connection, or pass --encoder a folder with a copy of it"
        )


def _are_same(first: str, second: str) -> bool:
    """sentence-transformers puts its own name before one that has no owner."""
    return first.removeprefix("sentence-transformers/") == second.removeprefix("sentence-transformers/")
