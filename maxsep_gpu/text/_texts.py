"""Checking the texts that a program passes, and warning of those that an encoder could not read in full."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.encoders import MAX_CHARACTERS, are_same_names
from .._core.labels import as_labels, require_distinct
from .._core.progress import Progress

if TYPE_CHECKING:
    from ._encoding import Encoder

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def as_texts(texts: Any, name: str = "texts") -> list[str]:
    """A list of strings, from a list, an array or a series of them, or from a table of one column."""
    if isinstance(texts, str):
        raise TypeError(f"{name} must be a list of strings, got one string; put it in a list")
    if isinstance(texts, bytes | Mapping | Set) or not isinstance(texts, Iterable):
        raise TypeError(f"{name} must be a list of strings, got {type(texts).__name__}")
    if hasattr(texts, "__array__"):
        array = np.asarray(texts, dtype=object)
        if not array.ndim or array.shape[1:] not in ((), (1,)):
            raise ValueError(f"{name} must be one column of strings, got shape {array.shape}; select or join columns")
        texts = array.ravel()
    texts = list(texts)
    for i, text in enumerate(texts):
        _require_text(text, f"{name}[{i}]")
    return texts


def as_descriptions(names: Any, name: str) -> dict[Any, str]:
    """The text to encode for each class, from a list of classes or a mapping from class to description."""
    if names is None:
        return {}
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise TypeError(f"{name} must be a list of classes, or a mapping from class to description, got {names!r:.60}")
    labels = as_labels(list(names), name)
    require_distinct(labels, name)
    given = names.values() if isinstance(names, Mapping) else [None] * labels.size
    descriptions = {}
    for label, text in zip(labels.tolist(), given, strict=True):
        if text is not None:
            _require_text(text, f"{name}[{label!r}]")
        descriptions[label] = (text or str(label)).replace("_", " ")
    return descriptions


def as_signatures(descriptions: dict[Any, str], encoder: "Encoder", layers: str) -> dict[Any, np.ndarray] | None:
    vectors = encode(encoder, list(descriptions.values()), layers, verbose=False)
    return dict(zip(descriptions, vectors, strict=True)) or None


def _require_text(text: Any, place: str) -> None:
    if not isinstance(text, str):
        raise ValueError(f"{place} is {text!r:.40}, not a string; remove its row, or put a string in its place")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{place} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}; split it")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{place} holds the lone surrogate {text[error.start]!r}, which is no character; decode its source again"
        ) from None


def describe_flaws(flaws: Counter, total: int, encoder: str, window: int | None) -> list[str]:
    """A warning for each kind of flaw that `Encoder.rows` counted among so many texts."""
    messages = []
    if count := flaws["unknown"]:
        example = "" if are_same_names(encoder, MULTILINGUAL_ENCODER) else f", such as {MULTILINGUAL_ENCODER}"
        messages.append(
            f"in {count:,} of {total:,} texts most tokens are unknown to {encoder}, so it cannot tell what they say; "
            f"choose an encoder that knows their script (--encoder on the command line){example}"
        )
    if count := flaws["cut"]:
        texts = f"{count:,} of {total:,} texts {'was' if count == 1 else 'were'}"
        messages.append(f"{texts} cut at the encoder's length of {window:,} tokens, so only the start counts")
    return messages


def encode(encoder: "Encoder", texts: list[str], layers: str | None, verbose: bool | None) -> np.ndarray:
    """`Encoder.rows` for a program, with progress and warnings."""
    progress, flaws = Progress(verbose), Counter[str]()
    if texts:
        progress.stage(f"encoding {len(texts):,} texts", len(texts))
    rows = encoder.rows(texts, layers, progress, flaws)
    for message in describe_flaws(flaws, len(texts), encoder.origin.name, encoder.window):
        warnings.warn(message, stacklevel=3)
    return rows
