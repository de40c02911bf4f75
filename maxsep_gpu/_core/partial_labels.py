"""A y that is more or less than one label a row: rows without a label, and matrices of tags."""

import sys
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from .arrays import is_array
from .labels import as_labels, require_distinct, to_host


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


def as_partial_labels(values: Any, name: str, marker: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels that are there, and which rows have one. That is None without a marker, when all rows must."""
    if issparse(values):
        values = values.toarray()
    if marker is None:
        return as_labels(values, name), None
    if not isinstance(marker, (str, bytes, Real, np.bool_)):
        raise TypeError(f"unlabelled must be the number or text that marks a row without a label, got {marker!r}")
    values = (
        to_host(values) if is_array(values) else np.asarray(values, None if hasattr(values, "__array__") else object)
    )
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.dtype.kind in "OT":
        values, na = values.astype(object), getattr(sys.modules.get("pandas"), "NA", None)
        missing = np.frompyfunc(lambda item: item is None or item is na or item != item or item == marker, 1, 1)(values)
    else:
        missing = is_marker(values, marker) | (values != values)
    known = ~np.asarray(missing, bool)
    if values.ndim != 1 or known.all() or not known.any():
        labels = as_labels(values if known.any() else np.empty(0, np.int64), name)
    else:  # the gaps are filled so that an error names the right row
        labels = as_labels(np.where(known, values, values[known][:1]), name)[known]
    if labels.dtype.kind == "U" and not isinstance(marker, str) and (labels == str(marker)).any():
        raise ValueError(
            f"{name} holds the text {str(marker)!r} but unlabelled is {marker!r}; make the marker text too"
        )
    if labels.dtype.kind in "if" and isinstance(marker, str) and marker in np.unique(labels).astype(int).astype(str):
        raise ValueError(f"{name} holds the number {marker} but unlabelled is {marker!r}; make the marker a number too")
    return labels, known


def is_marker(labels: np.ndarray, marker: Any) -> np.ndarray:
    return np.zeros(labels.shape, bool) if marker is None else _equal(labels, marker)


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
