"""Class labels. They are numbers or text, so they live on the host whatever holds the features.

NumPy combines signed with unsigned 64-bit integers, and either with floats, through float64, which merges large ids.
So labels from different sources are compared only by the functions here.
"""

import unicodedata
import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from .arrays import is_array, is_dask, to_numpy

BATCH = 2**16  # labels sorted at once
EXACT = 2**53  # float64 holds every whole number below this
KINDS = (str, bytes, (Real, np.bool_))
RENUMBERED = (
    "scikit-learn's cross_val_predict and CalibratedClassifierCV renumber the labels from 0; with those, number them "
    "yourself with LabelEncoder, and pass signatures as an array with one row for each class of y, in that order"
)


def to_host(values: Any) -> np.ndarray:
    """An array of any library as a NumPy array. The blocks of a Dask array, which may be on GPUs, move one by one."""
    if is_dask(values):
        return values.map_blocks(to_numpy, meta=np.empty((0,) * values.ndim, values.dtype)).compute()
    return to_numpy(values)


def as_labels(values: Any, name: str, first_row: int = 0) -> np.ndarray:
    """A vector or a column of labels as a NumPy vector of whole numbers or of text. Errors count from `first_row`."""
    if isinstance(values, (set, frozenset, type({}.keys()))):
        values = list(values)
    if is_array(values):
        labels = to_host(values)
    else:  # NumPy would turn the numbers of a mixed list into text
        labels = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array of labels, got shape {labels.shape}")
    if labels.dtype.kind in "OT":
        labels = _from_objects(labels.tolist(), name, first_row)
    if labels.dtype.kind not in "biufUS":
        raise ValueError(f"Unknown label type: {name} must hold whole numbers or text, got {labels.dtype}")
    if labels.dtype.kind == "f":
        _require_whole(labels, name, first_row)
    return labels if labels.dtype.isnative else labels.astype(labels.dtype.newbyteorder("="))


def _from_objects(items: list[Any], name: str, first_row: int) -> np.ndarray:
    types = set(map(type, items))
    if not any(all(issubclass(t, kind) for t in types) for kind in KINDS):
        kind = next(kind for kind in KINDS if kind is KINDS[-1] or any(issubclass(t, kind) for t in types))
        row = next(i for i, item in enumerate(items) if not isinstance(item, kind))
        raise ValueError(
            f"Unknown label type: {name} must be all whole numbers or all text, none missing; "
            f"row {first_row + row} is {items[row]!r}"
        )
    labels = np.array(items) if items else np.empty(0, np.int64)
    if labels.dtype.kind in "fO" and all(issubclass(t, Integral) for t in types):  # no one NumPy type was common to all
        numbers = [int(item) for item in items]
        return np.array(numbers, _integer_type(min(numbers), max(numbers)))
    return labels


def _require_whole(labels: np.ndarray, name: str, first_row: int) -> None:
    if (odd := np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))).size:
        raise ValueError(
            f"{name} must hold class labels, not continuous values: row {first_row + odd[0]} is {labels[odd[0]]}"
        )
    if (odd := np.flatnonzero(np.abs(labels) >= 2.0 ** (np.finfo(labels.dtype).nmant + 1))).size:
        raise ValueError(
            f"row {first_row + odd[0]} of {name} is {labels[odd[0]]}, too large for {labels.dtype} to tell it from "
            "the next label; pass the labels as integers or as text"
        )


def _integer_type(low: int, high: int) -> type:
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return dtype
    raise ValueError(f"no 64-bit integer type holds labels from {low} to {high}; pass the labels as text")


def comparable(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether both are numbers, or both text."""
    kinds = {labels.dtype.kind for labels in (first, second) if labels.size}
    return len(kinds) <= 1 or kinds <= set("biuf")


def in_one_type(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sets of labels in a type that holds them all exactly."""
    if not (first.size and second.size):
        dtype = (first if first.size else second).dtype
    elif not comparable(first, second):
        examples = first[0].item(), second[0].item()
        hint = f". {RENUMBERED}" if 0 in examples else ""
        raise ValueError(f"labels mix text and numbers, as in {examples[0]!r} and {examples[1]!r}; use one{hint}")
    elif (dtype := np.result_type(first, second)).kind == "f" and first.dtype != second.dtype:
        low, high = min(int(first.min()), int(second.min())), max(int(first.max()), int(second.max()))
        if max(-low, high) >= EXACT or "f" not in (first.dtype.kind, second.dtype.kind):
            dtype = np.dtype(_integer_type(low, high))
    return first.astype(dtype, copy=False), second.astype(dtype, copy=False)


def union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sorted distinct labels of both."""
    return np.union1d(*in_one_type(first, second))


def distinct(labels: np.ndarray) -> np.ndarray:
    """The sorted distinct labels, without a sorted copy of them all."""
    found = labels[:0]
    for first in range(0, labels.size, BATCH):
        found = union(found, labels[first : first + BATCH])
    return found


def among(labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which labels are known."""
    return np.isin(*in_one_type(labels, known)) if comparable(labels, known) else np.zeros(labels.shape, bool)


def positions(labels: np.ndarray, known: np.ndarray, problem: str = "is not one of the classes") -> np.ndarray:
    """Where each label stands in the sorted `known`. `problem` ends the message about one that is missing."""
    if (stray := labels[~among(labels, known)]).size:
        raise ValueError(f"label {stray[0].item()!r} {problem}")
    return np.searchsorted(*in_one_type(known, labels))


def matches(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Which predictions are right."""
    if not comparable(y, predicted):
        raise ValueError(
            f"y holds labels such as {y[0].item()!r} but the predictions are such as {predicted[0].item()!r}, "
            "so no label could match; convert y to the type of the classes"
        )
    return np.equal(*in_one_type(y, predicted))


def require_distinct(labels: np.ndarray, name: str) -> None:
    values, counts = np.unique(labels, return_counts=True)
    if not labels.size:
        raise ValueError(f"{name} is empty; name at least one class")
    if counts.max() > 1:
        raise ValueError(f"{name} names {values[counts.argmax()].item()!r} more than once; name each class once")


def relabelled(labels: np.ndarray, mapping: Any) -> tuple[np.ndarray, np.ndarray]:
    """Which labels a mapping from old label to new keeps, and what those become. A new label of None drops one."""
    if hasattr(mapping, "iloc") and mapping.ndim == 1:  # a pandas Series
        require_distinct(as_labels(mapping.index, "the index of mapping"), "the index of mapping")
        mapping = mapping.to_dict()
    if not isinstance(mapping, Mapping):
        raise TypeError(
            f"mapping must map old labels to new ones, as in {{'old': 'new'}}, got {type(mapping).__name__}"
        )
    old = as_labels(list(mapping), "the keys of mapping")
    positions(old, distinct(labels), "is in mapping but is not a class; check its spelling and type")
    changes = dict(zip(old.tolist(), mapping.values(), strict=True))
    new = [changes.get(label, label) for label in labels.tolist()]
    kept = np.array([label is not None for label in new], bool)
    if not kept.any():
        raise ValueError("mapping drops every class; keep at least one")
    return kept, as_labels([label for label in new if label is not None], "the labels after relabel")


def warn_if_spelt_alike(labels: np.ndarray, known: np.ndarray | None = None) -> None:
    """Warn of distinct labels that look like one class spelt twice, unless all were already `known`."""
    if labels.dtype.kind not in "US":
        return
    is_new = np.ones(labels.size, bool) if known is None else ~among(labels, known)
    if not is_new.any():
        return
    spellings: dict[str, list[int]] = {}
    for i, label in enumerate(labels.tolist()):
        text = label.decode(errors="surrogateescape") if isinstance(label, bytes) else label
        plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        spellings.setdefault(plain.rstrip(".,;:!") or plain, []).append(i)
    if alike := [labels[group].tolist() for group in spellings.values() if group[1:] and is_new[group].any()]:
        shown = "; ".join(" and ".join(map(_spelt_out, group)) for group in alike[:5])
        more = f"; and {len(alike) - 5} more" if alike[5:] else ""
        warnings.warn(
            "these labels differ only in case, spacing, final punctuation or Unicode form, "
            f"and stay separate classes: {shown}{more}. If they mean one class, spell them alike",
            stacklevel=4,
        )


def _spelt_out(label: str | bytes) -> str:
    """Composed and decomposed accents print alike, so their code points are shown too."""
    return repr(label) if label.isascii() or isinstance(label, bytes) else f"{label!r} ({label!a})"
