"""From the arguments of a fit to its statistics: validation and weights, here or on each block of a Dask array."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from .._core import dask_blocks
from .._core.arrays import Array, as_array, is_dask, to_numpy
from .._core.labels import among, as_labels
from .statistics import Statistics, accumulate


def as_targets(X: Array, y: Any, sample_weight: Any = None) -> tuple[np.ndarray, np.ndarray | None]:
    """The label and the weight of each row of X, on the host."""
    labels = as_labels(y, "y")
    if labels.size != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows but y has {labels.size} labels; give one label a row")
    return labels, None if sample_weight is None else _as_weights(sample_weight, "sample_weight", labels.size)


def require_rows(X: Array, y: Any) -> None:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if X.shape[0] == 0:
        raise ValueError(f"X has no rows (shape {tuple(X.shape)}); fitting needs at least one")


def gather(
    X: Array, y: Any, sample_weight: Any = None, class_weight: Any = None, *, with_gram: bool = True
) -> Statistics:
    """The statistics of (X, y), each row weighted by its own weight times that of its class."""
    require_rows(X, y)
    if isinstance(class_weight, str) and class_weight == "balanced":
        tally = gather(X[:, :1], y, sample_weight, with_gram=False)
        counts = tally.counts[tally.counts > 0]
        class_weight = dict(zip(tally.seen.tolist(), counts.mean() / counts, strict=True))
    if class_weight is not None and not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a mapping from label to weight: {class_weight!r}")
    of_block = partial(_of_block, class_weight=class_weight, with_gram=with_gram)
    if is_dask(X):
        return dask_blocks.sum_blocks(of_block, X, y=y, sample_weight=sample_weight)
    return of_block(X, 0, y, sample_weight)


def _of_block(
    X: Array, first_row: int, y: Any, sample_weight: Any, *, class_weight: Mapping | None, with_gram: bool
) -> Statistics:
    labels, weights = as_targets(X, y, sample_weight)
    if class_weight and labels.size:
        keys = as_labels(list(class_weight), "the keys of class_weight")
        values = _as_weights(list(class_weight.values()), "class_weight", keys.size)
        order, named = np.argsort(keys), among(labels, keys)
        weights = np.ones(labels.size) if weights is None else weights.copy()
        weights[named] *= values[order[np.searchsorted(keys[order], labels[named])]]
    return accumulate(X, labels, weights, with_gram=with_gram, first_row=first_row)


def _as_weights(values: Any, name: str, size: int) -> np.ndarray:
    weights = to_numpy(as_array(values, name)).astype(np.float64, copy=False)
    if weights.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), got shape {weights.shape}")
    if (odd := weights[~(np.isfinite(weights) & (weights >= 0))]).size:
        raise ValueError(f"{name} must be finite and at least 0, got {odd[0]}")
    return weights
