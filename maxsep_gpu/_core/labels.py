"""Class labels. They are numbers or text, so they live on the host whatever holds the features."""

from numbers import Real
from typing import Any

import numpy as np

from .arrays import is_array, to_numpy

BATCH = 2**16  # labels sorted at once


def as_labels(values: Any, name: str) -> np.ndarray:
    """A vector or a column of labels as a NumPy vector of whole numbers or of text."""
    if isinstance(values, (set, frozenset, type({}.keys()))):
        values = list(values)
    labels = to_numpy(values) if is_array(values) else np.asarray(values, dtype=_keeping_types(values))
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array of labels, got shape {labels.shape}")
    if labels.dtype.kind in "OT":
        labels = _uniform(labels.tolist(), name)
    if labels.dtype.kind not in "biufUS":
        raise ValueError(f"Unknown label type: {name} must hold whole numbers or text, got {labels.dtype}")
    if labels.dtype.kind == "f" and (odd := np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))).size:
        raise ValueError(f"{name} must hold class labels, not continuous values: row {odd[0]} is {labels[odd[0]]}")
    return labels


def _keeping_types(values: Any) -> type | None:
    """NumPy would turn the numbers of a mixed list into text."""
    return None if hasattr(values, "__array__") else object


def _uniform(items: list[Any], name: str) -> np.ndarray:
    types = set(map(type, items))
    if not any(all(issubclass(t, kind) for t in types) for kind in (str, bytes, (Real, np.bool_))):
        found = ", ".join(sorted(t.__name__ for t in types))
        raise ValueError(f"Unknown label type: {name} must be all whole numbers or all text, none missing; got {found}")
    return np.array(items) if items else np.empty(0, np.int64)


def comparable(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether both are numbers, or both text."""
    kinds = {labels.dtype.kind for labels in (first, second) if labels.size}
    return len(kinds) <= 1 or kinds <= set("biuf")


def union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if not comparable(first, second):
        raise ValueError(f"labels mix text and numbers, as in {first[0].item()!r} and {second[0].item()!r}; use one")
    return np.union1d(first, second) if first.size and second.size else np.unique(first if first.size else second)


def distinct(labels: np.ndarray) -> np.ndarray:
    """The sorted distinct labels, without a sorted copy of them all."""
    found = labels[:0]
    for first in range(0, labels.size, BATCH):
        found = union(found, labels[first : first + BATCH])
    return found


def among(labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which labels are known."""
    return np.isin(labels, known) if comparable(labels, known) else np.zeros(labels.shape, bool)


def positions(labels: np.ndarray, known: np.ndarray, problem: str) -> np.ndarray:
    """Where each label stands in the sorted `known`. `problem` ends the message about one that is missing."""
    if (stray := labels[~among(labels, known)]).size:
        raise ValueError(f"label {stray[0].item()!r} {problem}")
    return np.searchsorted(known, labels)


def require_distinct(labels: np.ndarray, name: str) -> None:
    values, counts = np.unique(labels, return_counts=True)
    if not labels.size:
        raise ValueError(f"{name} is empty; name at least one class")
    if counts.max() > 1:
        raise ValueError(f"{name} names {values[counts.argmax()].item()!r} more than once; name each class once")
