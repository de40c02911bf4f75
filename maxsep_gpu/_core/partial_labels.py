"""A y that is more or less than one label a row: rows without a label, and matrices of tags."""

import re
import sys
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse

from .arrays import is_array
from .errors import Argument, Message
from .labels import as_labels, require_distinct, to_host
from .rows import batches

Markers: TypeAlias = tuple[Any, ...] | None  # the values that mean "no label", beside None and NaN; None if none does

EMPTY, MINUS_ONE = ("", b""), (-1, "-1", b"-1")


class AmbiguousLabelError(ValueError):
    """The labels do not show whether -1 is a class."""


class Tags(NamedTuple):
    names: np.ndarray
    matrix: csr_array  # (rows, tags)
    dtype: str  # of the matrix as it was given


def as_tags(y: Any) -> Tags | None:
    """A 0/1 matrix of two or more columns, which a data frame names; None for a y of any other shape."""
    if isinstance(y, (list, tuple)) and len(y) and isinstance(y[0], (list, tuple, np.ndarray)):
        if len({np.size(row) for row in y}) > 1:
            raise ValueError(
                "the rows of y differ in length; for several labels a row, pass MultiLabelBinarizer's matrix"
            )
        y = np.asarray(y)
    if len(getattr(y, "shape", ())) != 2 or y.shape[1] < 2:
        return None
    names = as_labels(list(y.columns), "the columns of y") if hasattr(y, "iloc") else np.arange(y.shape[1])
    require_distinct(names, "y")
    matrix: Any = csr_array(y, copy=True) if issparse(y) else to_host(y) if is_array(y) else np.asarray(y)
    if issparse(matrix):
        matrix.sum_duplicates()
    values = matrix.data if issparse(matrix) else matrix.reshape(-1)
    if (odd := np.flatnonzero(~(_equal(values, 0) | _equal(values, 1)))).size:
        raise ValueError(
            f"y has {y.shape[1]} columns, so it must be a 0/1 matrix of tags, but it holds "
            f"{values[odd[:1]].tolist()[0]!r}; for one label a row, y should be a 1d array"
        )
    return Tags(
        names, csr_array(matrix == 1).astype(np.int8), matrix.dtype.name if matrix.dtype.kind != "O" else "int64"
    )


def is_auto(unlabelled: Any) -> bool:
    return isinstance(unlabelled, str) and unlabelled == "auto"


def settle_markers(unlabelled: Any, y: Any, described: Any = ()) -> Markers:
    """The markers that the argument `unlabelled` means for the labels y and the `described` classes.

    With "auto", -1 is a marker, as in scikit-learn, unless the other labels show that it is a class.
    """
    if unlabelled is None:
        return None
    if isinstance(unlabelled, (bool, np.bool_)) or not isinstance(unlabelled, (str, bytes, Real)):
        raise TypeError(
            'unlabelled must be "auto", None, or the number or text that marks a row without a label, such as -1, '
            f"got {unlabelled!r}"
        )
    if not is_auto(unlabelled):
        return (unlabelled,)
    found, named = _spelt_as_numbers(y), _spelt_as_numbers(described)
    others = (found | named) - {-1}
    if -1 in named or any(isinstance(label, Real) and label < 0 for label in others):
        return EMPTY
    if -1 in found and found != {-1}:
        if others == {1}:
            return EMPTY
        if others <= {0, 1}:
            raise AmbiguousLabelError(
                Message(
                    f"the labels are {', '.join(str(int(label)) for label in sorted(found | named))}, so -1 could be a "
                    "class or the mark of a row without a label; pass ",
                    Argument("unlabelled", -1 if _holds_number(y, -1) else "-1"),
                    " if it marks such rows, or ",
                    Argument("unlabelled", None),
                    " if it is a class",
                )
            )
    return EMPTY + MINUS_ONE


def as_partial_labels(values: Any, name: str, markers: Markers) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels that are there, and which rows have one. That is None if all do."""
    values = _as_vector(values)
    if markers is None:
        return as_labels(values, name), None
    if values.ndim != 1 or not any(_is_gap(values[span], markers).any() for span in batches(len(values))):
        labels, known = as_labels(values, name), None
    elif (known := ~_is_gap(values, markers)).any():
        filled = np.where(known, values, values[known][:1])  # so that an error names the right row
        labels = as_labels(filled, name)[known]
    else:
        labels = np.empty(0, np.int64)
    if len(markers) == 1:
        _refuse_marker_of_other_type(labels, name, markers[0])
    return labels, known


def is_marker(labels: np.ndarray, markers: Markers) -> np.ndarray:
    return np.zeros(labels.shape, bool) if markers is None else _is_gap(labels, markers)


def _as_vector(values: Any) -> np.ndarray:
    if issparse(values):
        values = values.toarray()
    if isinstance(values, (set, frozenset, type({}.keys()))):
        values = list(values)
    if is_array(values):
        values = to_host(values)
    else:  # NumPy would turn the numbers of a mixed list into text
        values = np.asarray(values, None if hasattr(values, "__array__") else object)
    values = values.astype(object) if values.dtype.kind == "T" else values
    return values[:, 0] if values.shape[1:] == (1,) else values


def _is_gap(values: np.ndarray, markers: tuple[Any, ...]) -> np.ndarray:
    if values.dtype.kind != "O":
        kind = {"U": str, "S": bytes}.get(values.dtype.kind, Real)
        return np.any([values != values, *(values == marker for marker in markers if isinstance(marker, kind))], axis=0)
    missing = getattr(sys.modules.get("pandas"), "NA", None)

    def is_gap(item: Any) -> bool:
        if item is None or item is missing:
            return True
        return isinstance(item, (str, bytes, Real, np.bool_)) and (item != item or item in markers)

    return np.fromiter(map(is_gap, values), bool, len(values))


def _spelt_as_numbers(labels: Any) -> set[Any]:
    """The distinct labels, without gaps other than -1. Text that spells a whole number counts as that number."""
    values = _as_vector(labels).reshape(-1)
    found: set[Any] = set()
    for span in batches(values.size):
        batch = values[span][~_is_gap(values[span], EMPTY)]
        items = batch if batch.dtype.kind == "O" else np.unique(batch).tolist()
        found.update(item for item in items if isinstance(item, (str, bytes, Real, np.bool_)))
    texts = {label.decode("latin-1") if isinstance(label, bytes) else label for label in found}
    return {int(label) if isinstance(label, str) and re.fullmatch("-?[0-9]{1,18}", label) else label for label in texts}


def _holds_number(labels: Any, number: int) -> bool:
    return bool(_is_gap(values := _as_vector(labels), (number,))[~_is_gap(values, ())].any())


def _refuse_marker_of_other_type(labels: np.ndarray, name: str, marker: Any) -> None:
    if labels.dtype.kind == "U" and not isinstance(marker, str) and (labels == str(marker)).any():
        raise ValueError(
            f"{name} holds the text {str(marker)!r} but unlabelled is {marker!r}; make the marker text too"
        )
    if labels.dtype.kind in "if" and isinstance(marker, str) and marker in np.unique(labels).astype(int).astype(str):
        raise ValueError(f"{name} holds the number {marker} but unlabelled is {marker!r}; make the marker a number too")


def as_object_vector(values: Any) -> np.ndarray:
    """Labels as Python objects, among which there may be None."""
    vector = to_host(values).astype(object) if is_array(values) else np.asarray(values, object)
    if vector.ndim != 1:
        raise ValueError(f"labels must be a list with one label a row, got shape {vector.shape}")
    return vector


def _equal(values: np.ndarray, value: Any) -> np.ndarray:
    """A value of another kind equals nothing, and so does pandas' NA."""
    if values.dtype.kind == "O":
        return np.array([isinstance(item, (Real, np.bool_)) and item == value for item in values], bool)
    return np.broadcast_to(values == value, values.shape)
