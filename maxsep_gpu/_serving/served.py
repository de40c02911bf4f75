"""Answering from an ONNX file that takes texts, with onnxruntime and tokenizers in place of torch."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.encoders import MAX_CHARACTERS
from .._files.safety import decoding
from ..text._texts import as_texts, describe_flaws
from ..text._windows import batches

try:
    from tokenizers import Tokenizer

    from .runtime import as_inputs, open_session
except ImportError as error:
    raise ImportError("an ONNX file needs onnxruntime and tokenizers: pip install 'maxsep-gpu[serve]'") from error

TEXTS_AT_ONCE = 512  # the graph holds their peaks, and their kernel against all of the model's rows


class Answers(NamedTuple):
    """A file's outputs, in float32. Those that it does not have are None."""

    scores: np.ndarray  # (texts, classes); with tags these are logits, and a tag holds where they are positive
    probabilities: np.ndarray | None = None  # (texts, classes)
    familiarity: np.ndarray | None = None  # (texts,)


class ServedModel:
    """A file that `export_onnx` wrote for a `TextClassifier`.

    Attributes:
        labels: the classes or tags, in the order of the scores.
        least_familiarity: the lowest that it can give, or None if it was exported without that output.
    """

    def __init__(self, path: Path) -> None:
        with decoding(path, "an ONNX file"):
            self._session = open_session(path)
        metadata = _text_metadata(path, self._session.get_modelmeta())
        with decoding(path, "an exported model"):
            self.labels = np.array(json.loads(metadata["classes"]))
            self.least_familiarity: float | None = json.loads(metadata.get("least_familiarity", "null"))
            self._encoder, self._unknown = json.loads(metadata["encoder"]), json.loads(metadata["unknown_id"])
            self._tokenizer = Tokenizer.from_str(metadata["tokenizer"])
        self._shapes = {output.name: output.shape for output in self._session.get_outputs()}
        self._answered, self._flaws = 0, Counter[str]()

    @property
    def has_tags(self) -> bool:
        return len(self._shapes["label"]) == 2

    @property
    def has_probabilities(self) -> bool:
        return "probabilities" in self._shapes

    def answer(self, texts: Sequence[str], columns: np.ndarray | None = None) -> Answers:
        """The outputs for some texts, among all classes or among those at these positions of `labels`."""
        texts, names = as_texts(texts), [name for name in Answers._fields if name in self._shapes]
        outputs = {name: np.empty((len(texts), *self._shapes[name][1:]), np.float32) for name in names}
        for batch in batches(np.array([len(text) for text in texts]), MAX_CHARACTERS, TEXTS_AT_ONCE):
            encodings = self._tokenizer.encode_batch_fast([texts[i] for i in batch])
            inputs = as_inputs(encodings)
            self._count_flaws(encodings, inputs["input_ids"])
            for name, values in zip(names, self._session.run(names, inputs), strict=True):
                outputs[name][batch] = values
        return Answers(**outputs) if columns is None else self._among(Answers(**outputs), columns)

    def warnings(self) -> list[str]:
        """What to say of the texts so far that the encoder could not read in full."""
        window = (self._tokenizer.truncation or {}).get("max_length")
        return describe_flaws(self._flaws, self._answered, self._encoder, window)

    def _count_flaws(self, encodings: Sequence[Any], input_ids: np.ndarray) -> None:
        own_tokens = np.array([encoding.special_tokens_mask.count(0) for encoding in encodings])
        unknown_tokens = np.sum(input_ids == self._unknown, axis=1)
        self._flaws["unknown"] += int(np.count_nonzero(2 * unknown_tokens > own_tokens))
        self._flaws["cut"] += sum(bool(encoding.overflowing) for encoding in encodings)
        self._answered += len(encodings)

    def _among(self, answers: Answers, columns: np.ndarray) -> Answers:
        """The chosen classes share all the probability. Tags do not compete, and familiarity is among all classes."""
        probabilities = None if answers.probabilities is None else answers.probabilities[:, columns]
        if probabilities is not None and not self.has_tags:
            probabilities = np.maximum(probabilities, np.finfo(np.float32).tiny)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Answers(answers.scores[:, columns], probabilities, answers.familiarity)


def _text_metadata(path: Path, facts: Any) -> dict[str, str]:
    """The metadata of a file, if it is one of ours that takes texts."""
    if facts.producer_name != "maxsep_gpu":
        raise ValueError(f"{path} was not written by 'maxsep export'; pass a model that was, with --text")
    if "tokenizer" not in facts.custom_metadata_map:
        raise ValueError(f"{path} takes embeddings, not texts; pass the model's .npz file, or export it with --text")
    return facts.custom_metadata_map
