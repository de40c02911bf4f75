"""From the arguments of a fit to its statistics: validation and weights, here or on each block of a Dask array."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from .._core import dask_blocks
from .._core.arrays import Array, as_array, is_dask
from .._core.labels import among, as_labels, comparable, positions, to_host
from .statistics import Statistics, accumulate


def as_targets(X: Array, y: Any, sample_weight: Any = None, first_row: int = 0) -> tuple[np.ndarray, np.ndarray | None]:
    """The label and the weight of each row of X, on the host. Errors number the rows from `first_row`."""
    labels = as_labels(y, "y", first_row)
    if labels.size != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows but y has {labels.size} labels; give one label a row")
    if sample_weight is None:
        return labels, None
    return labels, as_weights(sample_weight, "sample_weight", labels.size, first_row)


def require_rows(X: Array, y: Any) -> None:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if X.shape[0] == 0:
        raise ValueError(f"X has no rows (shape {tuple(X.shape)}); fitting needs at least one")


def statistics_of(
    X: Array, y: Any, sample_weight: Any = None, class_weight: Any = None, *, with_gram: bool = True
) -> Statistics:
    """The statistics of (X, y), each row weighted by its own weight times that of its class."""
    require_rows(X, y)
    if is_dask(X) and not hasattr(y, "dask"):  # checked whole, before NumPy can turn a NaN among text into "nan"
        y = as_labels(y, "y")
    if is_balanced(class_weight):
        tally = statistics_of(X[:, :1], y, sample_weight, with_gram=False)
        tally.require_weight()
        counts = tally.counts[tally.counts > 0]
        class_weight = dict(zip(tally.seen.tolist(), counts.mean() / counts, strict=True))
    if class_weight is not None and not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a mapping from label to weight: {class_weight!r}")
    of_block = partial(_of_block, class_weight=class_weight, with_gram=with_gram)
    if is_dask(X):
        return dask_blocks.sum_blocks(of_block, X, y=y, sample_weight=sample_weight)
    return of_block(X, 0, y, sample_weight)


def is_balanced(class_weight: Any) -> bool:
    return isinstance(class_weight, str) and class_weight == "balanced"


def class_weights(class_weight: Mapping | None, labels: np.ndarray) -> np.ndarray:
    """The weight of each label: 1 unless the mapping names it."""
    weights = np.ones(labels.size)
    if class_weight:
        keys = as_labels(list(class_weight), "the keys of class_weight")
        values = as_weights(list(class_weight.values()), "class_weight", keys.size)
        order, named = np.argsort(keys), among(labels, keys)
        weights[named] = values[order[positions(labels[named], keys[order])]]
    return weights


def require_known_keys(class_weight: Any, labels: np.ndarray, known: np.ndarray, *, complete: bool) -> None:
    """Refuse a key that is not a `known` class while one of `labels` lacks a key: it is then likely to be a typo.

    Unless `known` is `complete`, more classes may come, so only a key of another type than theirs is refused.
    """
    if isinstance(class_weight, Mapping):
        keys = as_labels(list(class_weight), "the keys of class_weight")
        if (complete or not comparable(keys, known)) and not among(labels, keys).all():
            positions(keys, known, "is in class_weight but is not a class; check its spelling and type")


def _of_block(
    X: Array, first_row: int, y: Any, sample_weight: Any, *, class_weight: Mapping | None, with_gram: bool
) -> Statistics:
    labels, weights = as_targets(X, y, sample_weight, first_row)
    if class_weight:
        weights = class_weights(class_weight, labels) * (1.0 if weights is None else weights)
    return accumulate(X, labels, weights, with_gram=with_gram, first_row=first_row)


def as_weights(values: Any, name: str, size: int, first_row: int = 0) -> np.ndarray:
    weights = to_host(as_array(values, name)).astype(np.float64, copy=False)
    if weights.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), got shape {weights.shape}")
    if (odd := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise ValueError(f"{name} must be finite and at least 0, but entry {first_row + odd[0]} is {weights[odd[0]]}")
    return weights
