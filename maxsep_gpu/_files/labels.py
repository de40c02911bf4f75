"""Labels from files. A row's label is held as a small integer code, and only the distinct labels as text or numbers."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.labels import as_labels, distinct
from .tables.cells import SPREADSHEET_ERROR, is_missing, is_number

WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" is text, and so is a number that may not fit 64 bits
WHOLE_AS_FLOAT = re.compile(r"-?[0-9]{1,15}\.0+|-?[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])")  # "1E5" is text
BATCH = 2**16


class Labels:
    """The distinct labels of a column or an array. A label's code is its position among them.

    Args:
        name: the source of the labels, for messages.
        locate: where a row stands in its file.
        is_text: whether they come from a text file, which cannot say whether 3 is a number or a name.
    """

    def __init__(self, name: str, locate: Callable[[int], str], is_text: bool = False) -> None:
        self.name, self.locate, self.is_text = name, locate, is_text
        self.codes: dict[Any, int] = {}
        self.first_rows: list[int] = []  # of each label
        self.dtypes: set[np.dtype] = set()

    @classmethod
    def of_array(cls, array: np.ndarray, name: str) -> tuple["Labels", np.ndarray]:
        """The labels of an array, and each row's code."""
        array, labels = as_labels(array, name), cls(name, lambda row: f"row {row} of {name}")
        values, codes = distinct(array), np.empty(array.size, np.int32)
        for first in range(0, array.size, BATCH):
            codes[first : first + BATCH] = np.searchsorted(values, array[first : first + BATCH])
        labels.codes, labels.dtypes = {value: code for code, value in enumerate(values.tolist())}, {values.dtype}
        return labels, codes

    def encode(self, column: pa.Array, first_row: int) -> np.ndarray:
        """The codes of a batch of rows that starts at `first_row`."""
        if pa.types.is_nested(column.type):
            raise ValueError(f"{self.name} holds {column.type}, but a row's label must be one whole number or text")
        encoded = column.dictionary_encode(null_encoding="encode")
        values, local = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if new := [i for i, value in enumerate(values) if value not in self.codes]:
            rows = first_row + np.unique(local, return_index=True)[1]
            for i in new:
                self._add(values[i], int(rows[i]))
            self.dtypes.add(encoded.dictionary[:0].to_numpy(zero_copy_only=False).dtype)
        return np.array([self.codes[value] for value in values], np.int32)[local]

    def values(self, known: np.ndarray | None = None, problem: str = "is not one of the classes") -> np.ndarray:
        """The label of each code so far. If the classes are `known`, labels are spelt as those are."""
        items = list(self.codes)
        if self.is_text and known is None:
            self._refuse_gaps_and_fractions(items)
        if self.is_text:
            labels = np.array(items) if known is not None and known.dtype.kind in "US" else as_written(items)
        else:
            (dtype, *others) = self.dtypes or {np.dtype(np.int64)}
            labels = as_labels(items if others or dtype.kind == "O" else np.array(items, dtype), self.name)
        return as_text(labels) if known is None else spelt_like(labels, known, problem)

    def without_first_rows(self, codes: np.ndarray, count: int) -> tuple["Labels", np.ndarray]:
        """The labels and the codes of all rows but the first few, whose labels occur nowhere else."""
        dropped, rest = len(set(codes[:count].tolist())), Labels(self.name, self.locate, self.is_text)
        rest.codes = {value: code - dropped for value, code in self.codes.items() if code >= dropped}
        rest.first_rows = self.first_rows[dropped:]
        return rest, codes[count:] - dropped

    def _add(self, value: Any, row: int) -> None:
        if value in (None, "", b"") or value != value or (self.is_text and SPREADSHEET_ERROR.fullmatch(value)):
            raise self._missing(row, value)
        if isinstance(value, float) and not value.is_integer():
            raise self._fraction(row, value)
        self.codes[value] = len(self.codes)
        self.first_rows.append(row)

    def _refuse_gaps_and_fractions(self, texts: list[str]) -> None:
        """Among numbers, 'NA' is a gap and 0.37 a measurement. Among names, 'NA' may be Namibia."""
        gaps = [code for code, text in enumerate(texts) if is_missing(text)]
        numbers = {code: text.replace(",", ".") for code, text in enumerate(texts) if not is_missing(text)}
        if numbers and all(is_number(text) and not re.match("0[0-9]", text) for text in numbers.values()):
            if gaps:
                raise self._missing(self.first_rows[gaps[0]], texts[gaps[0]])
            for code, text in numbers.items():
                if not float(text).is_integer() or ("." in text and abs(float(text)) > 2**53):
                    raise self._fraction(self.first_rows[code], texts[code])
        elif gaps and texts[gaps[0]] not in ("none", "None"):
            place = self.locate(self.first_rows[gaps[0]])
            warnings.warn(f"{place} has the label {texts[gaps[0]]!r}: taken for a class, not a gap", stacklevel=2)

    def _missing(self, row: int, value: Any) -> ValueError:
        shown = f" ({value})" if value else ""
        return ValueError(f"{self.locate(row)} has no label{shown}; fill it, or remove its row")

    def _fraction(self, row: int, value: Any) -> ValueError:
        return ValueError(
            f"{self.locate(row)} has the label {value}, but labels must be classes, not continuous values; "
            "use whole numbers, written in full, or text"
        )


def as_written(texts: Sequence[str]) -> np.ndarray:
    """Integers if every label is one, and otherwise the text as it is."""
    numbers = [_whole_number(text) for text in texts]
    return np.array(texts) if None in numbers else np.array(numbers, np.int64)


def _whole_number(text: str) -> int | None:
    if WHOLE.fullmatch(text):
        return int(text)
    return int(float(text)) if WHOLE_AS_FLOAT.fullmatch(text) and float(text).is_integer() else None


def as_text(labels: np.ndarray) -> np.ndarray:
    """Labels that are bytes, as the text that they spell in UTF-8; others in this machine's byte order."""
    if labels.dtype.kind == "S":
        return np.strings.decode(labels, "utf-8", "backslashreplace")
    return labels.astype(labels.dtype.newbyteorder("="), copy=False)


def spelt_like(labels: np.ndarray, known: np.ndarray, problem: str = "is not one of the classes") -> np.ndarray:
    """Labels in the type of the known classes. Whether 3 is a number or a name depends on the rest of its file."""
    labels = as_text(labels)
    if known.dtype.kind in "US":
        names = set(as_text(known).tolist())
        texts = [text if text in names else _respelt(text, names) for text in map(str, labels.tolist())]
        return np.array([text.encode() for text in texts] if known.dtype.kind == "S" else texts, known.dtype.kind)
    if labels.dtype.kind != "U":
        return labels
    numbers = [_number_like(text, known) for text in labels.tolist()]
    if None in numbers:
        raise ValueError(
            f"label {str(labels[numbers.index(None)])!r} {problem}: the classes are numbers such as {known[0]}"
        )
    return as_labels(numbers, "the labels")


def _respelt(text: str, names: set[str]) -> str:
    """The known name that is the same number, or the same text with its accents encoded in the other way."""
    spellings = [] if (number := _whole_number(text)) is None else [str(number)]
    spellings += [unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]
    return next((spelling for spelling in spellings if spelling in names), text)


def _number_like(text: str, known: np.ndarray) -> int | None:
    if known.dtype.kind == "b" and text.lower() in ("false", "true"):
        return int(text.lower() == "true")
    return int(text) if re.fullmatch("[1-9][0-9]{18,19}", text) and int(text) < 2**64 else _whole_number(text)
