"""When two labels are the same class. A text file cannot say whether 3 is a number or a name, and people vary case."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" is text, and so is a number that may not fit 64 bits
WHOLE_AS_FLOAT = re.compile(r"-?[0-9]{1,15}\.0+|-?[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])")  # "1E5" is text
NOT_FOUND = -1


def whole_number(text: str) -> int | None:
    """The integer that a text spells, plainly or as pandas and NumPy write one among floats."""
    if WHOLE.fullmatch(text):
        return int(text)
    return int(float(text)) if WHOLE_AS_FLOAT.fullmatch(text) and float(text).is_integer() else None


def as_written(texts: Sequence[str]) -> np.ndarray:
    """Integers if every label is one, and otherwise the text as it is."""
    numbers = [whole_number(text) for text in texts]
    return np.array(texts) if None in numbers else np.array(numbers, np.int64)


def as_text(labels: np.ndarray) -> np.ndarray:
    """Labels that are bytes, as the text that they spell in UTF-8; others in this machine's byte order."""
    if labels.dtype.kind == "S":
        return np.strings.decode(labels, "utf-8", "backslashreplace")
    return labels.astype(labels.dtype.newbyteorder("="), copy=False)


def spelling_key(label: Any) -> str:
    """What is left of a label without its case, the spaces around it and the encoding of its accents."""
    return unicodedata.normalize("NFC", str(label)).replace("\xa0", " ").strip().casefold()


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label, the commonest of the spellings that share its key. Among equals, the first is taken."""
    trimmed = Counter[str]()
    for label, count in counts.items():
        trimmed[label.strip()] += count
    usual: dict[str, str] = {}
    for label, _ in trimmed.most_common():
        usual.setdefault(spelling_key(label), label)
    return {label: usual[spelling_key(label)] for label in counts}


def find_labels(labels: Sequence[Any], known: Sequence[Any], exact: bool = False) -> np.ndarray:
    """The position of each label among the `known` ones, or NOT_FOUND.

    A label is the known one that is written alike, or else the only one of the same value, or else, unless `exact`,
    the only one with the same spelling key.
    """
    keys: list[Callable[[Any], Any]] = [str, plain_value] if exact else [str, plain_value, spelling_key]
    found = np.full(len(labels), NOT_FOUND)
    for key in keys:
        if not (missing := np.flatnonzero(found == NOT_FOUND)).size:
            break
        places: dict[Any, int] = {}
        for place, label in enumerate(map(key, known)):
            places[label] = NOT_FOUND if label in places else place
        found[missing] = [places.get(key(labels[i]), NOT_FOUND) for i in missing.tolist()]
    return found


def plain_value(label: Any) -> Any:
    """The number that a label spells, or else the label with its accents composed."""
    if not isinstance(label, str):
        return label
    number = whole_number(label)
    return unicodedata.normalize("NFC", label) if number is None else number
