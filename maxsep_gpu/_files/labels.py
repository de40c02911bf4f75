"""Labels from files. A row's label is held as a small integer code, and only the distinct labels as text or numbers."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.labels import as_labels, distinct, positions
from .spreadsheet import as_cell
from .tables.cells import SPREADSHEET_ERROR, is_missing, is_number
from .tables.table import Table
from .tags import as_lists

WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" is text, and so is a number that may not fit 64 bits
WHOLE_AS_FLOAT = re.compile(r"-?[0-9]{1,15}\.0+|-?[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])")  # "1E5" is text
BATCH_BYTES = 2**19
NO_LABEL = -1  # the code of a row that has none
UNKNOWN_CLASS = "is not one of the model's classes"


class Labels:
    """The distinct labels of a column or an array. A label's code is its position among them.

    Args:
        name: the source of the labels, for messages.
        locate: where a row stands in its file.
        is_text: whether they come from a text file, which cannot say whether 3 is a number or a name.
        gaps: whether a row may lack a label.
    """

    def __init__(self, name: str, locate: Callable[[int], str], is_text: bool = False, gaps: bool = False) -> None:
        self.name, self.locate, self.is_text, self.gaps = name, locate, is_text, gaps
        self.codes: dict[Any, int] = {}
        self.first_rows: list[int] = []  # of each label
        self.dtypes: set[np.dtype] = set()
        self.class_names: Sequence[str] = ()  # of a Hugging Face ClassLabel, whose -1 is no label
        self.are_lists = False  # the format says so; each list is held as its JSON text

    @classmethod
    def of_column(cls, table: Table, column: int, gaps: bool = False) -> "Labels":
        labels = cls(f"{table.describe(column)} of {table.path}", table.locate, table.is_text, gaps)
        labels.class_names = table.columns[column].class_names
        return labels

    @classmethod
    def of_array(cls, array: np.ndarray, name: str, gaps: bool = False) -> tuple["Labels", np.ndarray]:
        """The labels of an array, and each row's code. A matrix of 0 and 1 holds a list for each row."""
        labels = cls(name, lambda row: f"row {row} of {name}", gaps=gaps)
        if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
            return labels, labels.encode(pa.array(list(array.astype(np.int8))), 0)
        kept: np.ndarray = np.ones(array.shape[:1], bool)
        if gaps and array.dtype.kind in "fUS" and array.size == kept.size:
            kept = (array == array if array.dtype.kind == "f" else np.strings.str_len(array) > 0).ravel()
        array = as_labels(array if kept.all() else array[kept], name)
        step = max(BATCH_BYTES // array.itemsize, 1)
        parts = [array[first : first + step] for first in range(0, max(array.size, 1), step)]
        values = np.array(sorted({value for part in parts for value in np.unique(part).tolist()}), array.dtype)
        codes = np.full(kept.size, NO_LABEL, np.int32)
        codes[kept] = np.concat([np.searchsorted(values, part).astype(np.int32) for part in parts])
        labels.codes, labels.dtypes = {value: code for code, value in enumerate(values.tolist())}, {values.dtype}
        return labels, codes

    def encode(self, column: pa.Array, first_row: int) -> np.ndarray:
        """The codes of a batch of rows that starts at `first_row`."""
        if hasattr(column.type, "value_type") and not pa.types.is_nested(column.type.value_type):
            column, self.are_lists = pa.array(map(self._list_text, column.to_pylist()), pa.string()), True
        if pa.types.is_nested(column.type):
            raise ValueError(
                f"{self.name} holds {column.type}, but a row's label must be a whole number, text or a list of those; "
                "name a field within it, as in --label meta.topic"
            )
        encoded = column.dictionary_encode(null_encoding="encode")
        values, local = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if new := [i for i, value in enumerate(values) if value not in self.codes]:
            rows = first_row + np.unique(local, return_index=True)[1]
            for i in new:
                self._add(values[i], int(rows[i]))
            self.dtypes.add(encoded.dictionary.drop_null()[:0].to_numpy(zero_copy_only=False).dtype)
        return np.array([self.codes.get(value, NO_LABEL) for value in values], np.int32)[local]

    def lists(self, known: np.ndarray | None = None, are_lists: bool = False) -> list[list[str]] | None:
        """The labels within each code's cell, if the cells are lists. A cell that is a `known` class is not one."""
        if not (are_lists or any(isinstance(item, str) and item.startswith("[") for item in self.codes)):
            return None
        classes = () if known is None else set(as_text(known).tolist())
        lists = as_lists(list(map(as_cell, self.codes)), are_lists or self.are_lists, classes)
        if lists is not None and self._uses_class_names(known):
            return [[self.class_names[int(item)] for item in items] for items in lists]
        return lists

    def tags(self, lists: list[list[str]], known: np.ndarray | None = None) -> tuple[np.ndarray, Any]:
        """The sorted tags of these `lists`, or the `known` ones, and a sparse 0/1 matrix of them with a row a code."""
        from scipy.sparse import csr_array

        items = {item: i for i, item in enumerate(dict.fromkeys(item for items in lists for item in items))}
        problem = f"in {self.name} is not one of the model's tags"
        labels = as_written(list(items)) if known is None else spelt_like(np.array(list(items), str), known, problem)
        if (tags := distinct(labels) if known is None else known).size < 2:
            raise ValueError(f"the lists in {self.name} hold fewer than 2 tags; for one, write yes or no in each row")
        columns = positions(labels, tags, problem)[[items[item] for each in lists for item in each]]
        starts = np.cumsum([0, *map(len, lists)])
        matrix = csr_array((np.ones(columns.size, bool), columns, starts), shape=(len(lists), tags.size))
        matrix.sum_duplicates()
        return tags, matrix.astype(np.int8)

    def tags_among(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        """As `tags`, for a model that has some: every cell is then a list, or one tag."""
        return self.tags(self.lists(known, are_lists=True) or [], known)

    def values(self, known: np.ndarray | None = None, problem: str = "is not one of the classes") -> np.ndarray:
        """The label of each code so far. If the classes are `known`, labels are spelt as those are."""
        items, is_text, lists = list(self.codes), self.is_text, self.lists(known)
        if lists is not None and set(map(len, lists)) == {1}:
            items, is_text = [label for (label,) in lists], True
        elif lists is not None and known is None:
            warnings.warn(
                f"{self.name} holds lists such as {max(items, key=len)[:60]}, and each is taken for one class; "
                "to learn several labels a row, pass --method simplex",
                stacklevel=2,
            )
        elif lists is None and self._uses_class_names(known):
            items = [self.class_names[item] for item in items]
        elif known is None and all(isinstance(item, str) for item in items):
            self._check_numbers(items)
        if is_text:
            labels = np.array(items, str) if known is not None and known.dtype.kind in "US" else as_written(items)
        else:
            (dtype, *others) = self.dtypes or {np.dtype(np.int64)}
            is_plain = not others and dtype.kind != "O" and not self.class_names
            labels = as_labels(np.array(items, dtype) if is_plain else items, self.name)
        return as_text(labels) if known is None else spelt_like(labels, known, problem)

    def without(self, dropped: Sequence[int], codes: np.ndarray) -> np.ndarray:
        """Forget the labels of some codes. Returns `codes` renumbered, in which their rows have no label."""
        kept = [code for code in range(len(self.codes)) if code not in dropped]
        items, renumbered = list(self.codes), np.full(len(self.codes) + 1, NO_LABEL, np.int32)
        renumbered[kept] = np.arange(len(kept))
        self.codes = {items[code]: new for new, code in enumerate(kept)}
        self.first_rows = [row for code, row in enumerate(self.first_rows) if code not in dropped]
        return renumbered[codes]

    def _list_text(self, items: list[Any] | None) -> str | None:
        if items is None:
            return None
        items = [item for item in items if item is not None and not (self.class_names and item == -1)]
        return as_cell([int(item) if isinstance(item, bool) else item for item in items])

    def _add(self, value: Any, row: int) -> None:
        if self.class_names and value == -1:
            return
        if value in (None, "", b"") or value != value or (self.is_text and SPREADSHEET_ERROR.fullmatch(value)):
            if self.gaps:
                return
            raise self._missing(row, value)
        if isinstance(value, float) and not value.is_integer():
            raise self._fraction(row, value)
        if self.class_names and not all(0 <= int(n) < len(self.class_names) for n in re.findall(r"-?\d+", str(value))):
            raise ValueError(f"{self.locate(row)} has the label {value}, for which its ClassLabel has no name; mend it")
        self.codes[value] = len(self.codes)
        self.first_rows.append(row)

    def _uses_class_names(self, known: np.ndarray | None) -> bool:
        """Two files may number their classes differently, so the names count, except for a model of the numbers."""
        names = self.class_names
        if list(names) == list(map(str, range(len(names)))) or (known is not None and known.dtype.kind not in "US"):
            return False
        example = f"its ClassLabel names, such as {names[0]!r} for 0"
        warnings.warn(f"the labels of {self.name} are {example}, since files may number them differently", stacklevel=2)
        return True

    def _check_numbers(self, texts: list[str]) -> None:
        """Among numbers, 'NA' is a gap, 0.37 a measurement and 'about 0' a slip. Among names, 'NA' may be Namibia."""
        gaps = [code for code, text in enumerate(texts) if self.is_text and is_missing(text)]
        numbers = {code: text.replace(",", ".") for code, text in enumerate(texts) if code not in gaps}
        words = [
            text for text in texts if not re.fullmatch(r"[-+]?[0-9]+(\.0+)?", text) and _whole_number(text) is None
        ]
        count = len(texts) - len(words)
        if self.is_text and numbers and all(is_number(t) and not re.match("0[0-9]", t) for t in numbers.values()):
            if gaps:
                raise self._missing(self.first_rows[gaps[0]], texts[gaps[0]])
            for code, text in numbers.items():
                if not float(text).is_integer() or ("." in text and abs(float(text)) > 2**53):
                    raise self._fraction(self.first_rows[code], texts[code])
        if gaps and texts[gaps[0]] not in ("none", "None"):
            place = self.locate(self.first_rows[gaps[0]])
            warnings.warn(f"{place} has the label {texts[gaps[0]]!r}: taken for a class, not a gap", stacklevel=2)
        elif words and len(words) <= (max(count, 3) if count > 1 else count * bool(re.search(r"\d", words[0]))):
            place = self.locate(self.first_rows[texts.index(words[0])]) if self.first_rows else self.name
            warnings.warn(
                f"{place} has the label {words[0]!r} among numbers: {', '.join(map(repr, words[:5]))} "
                f"{'is a class' if len(words) == 1 else 'are classes'} apart; if a number is meant, write it plainly",
                stacklevel=2,
            )

    def _missing(self, row: int, value: Any) -> ValueError:
        shown = f" ({value})" if value else ""
        remedy = "fill it, or leave it empty" if self.gaps else "fill it, remove its row, or pass --unlabelled to fit"
        return ValueError(f"{self.locate(row)} has no label{shown}; {remedy}")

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
