"""All that a fit needs of its rows: X'X, the class sums and the counts. They add over chunks and processes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from .._core.arrays import Array, device, is_cupy, is_torch, namespace, on_device, require_same_device
from .._core.checks import require_memory
from .._core.labels import distinct, union
from .._core.rows import require_finite, spans, take_rows, to_device_of, wide_dtype, widen


class Sample(NamedTuple):
    """The rows themselves. While there are fewer of them than features they are smaller than X'X, and cheaper."""

    rows: Array  # each times its scale
    scales: np.ndarray  # the square roots of the weights
    labels: np.ndarray


@dataclass(frozen=True)
class Statistics:
    labels: np.ndarray  # (C,), sorted
    counts: np.ndarray  # (C,): the total weight of each class; 0 for one that is only announced
    sums: Array  # (C, d)
    gram: Array | None = None  # (d, d)
    sample: Sample | None = None  # instead of the Gram matrix; class means need neither

    @property
    def seen(self) -> np.ndarray:
        return self.labels[self.counts > 0]

    def require_weight(self) -> None:
        if not self.counts.any():
            raise ValueError("every row has a weight of zero; give some rows a positive one")

    def over(self, labels: np.ndarray) -> "Statistics":
        """The same statistics for other sorted labels; a new one has no rows."""
        if np.array_equal(labels, self.labels):
            return self
        known = np.isin(labels, self.labels)
        rows = np.where(known, np.searchsorted(self.labels, labels), 0)
        with on_device(self.sums):
            sums = take_rows(self.sums, rows) * to_device_of(known[:, None].astype(float), self.sums)
        return replace(self, labels=labels, counts=self.counts[rows] * known, sums=sums)

    def full_gram(self) -> Array:
        """X'X; None if only the means are kept."""
        if self.sample is None:
            return self.gram
        _require_gram(self.sums)
        return self.sample.rows.T @ self.sample.rows

    def __add__(self, other: "Statistics") -> "Statistics":
        require_same_device(other.sums, "the new data", self.sums, "the model")
        labels = union(self.labels, other.labels)
        ours, theirs = self.over(labels), other.over(labels)
        with on_device(self.sums):
            total = Statistics(labels, ours.counts + theirs.counts, ours.sums + theirs.sums)
            if self.sample and other.sample and self.sample.scales.size + other.sample.scales.size < self.sums.shape[1]:
                rows, scales, row_labels = zip(self.sample, other.sample, strict=True)
                joined = Sample(namespace(self.sums).concat(rows), np.concat(scales), np.concat(row_labels))
                return replace(total, sample=joined)
            gram = self.full_gram()
            return total if gram is None else replace(total, gram=gram + other.full_gram())


@np.errstate(all="ignore")
def accumulate(
    X: Array,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    subset: np.ndarray | None = None,
    with_gram: bool = True,
    first_row: int = 0,
) -> Statistics:
    """The statistics of the rows of X, or of a subset of them, read once and widened a chunk at a time."""
    xp, dtype, where = namespace(X), wide_dtype(X), device(X)
    n, d = X.shape[0] if subset is None else subset.size, X.shape[1]
    labels = distinct(y if subset is None else y[subset])
    require_memory((labels.size, d), 8, X, "these are the class sums: check that y holds class labels")
    with on_device(X):
        counts, sums = np.zeros(labels.size), xp.zeros((labels.size, d), dtype=dtype, device=where)
        gram = sample = None
        if with_gram and n >= d:
            _require_gram(sums)
            gram = xp.zeros((d, d), dtype=dtype, device=where)
        # A chunk's product is added to a d x d matrix, which is negligible only if the chunk is taller than wide.
        for span in spans(n, d, X, least=2 * d if with_gram else 1):
            part = span if subset is None else subset[span]
            rows = widen(X[span, :] if subset is None else take_rows(X, subset[span]))
            index = np.searchsorted(labels, y[part])
            scales = np.ones(index.size) if weights is None else np.sqrt(weights[part])
            factor = None if weights is None else to_device_of(scales[:, None], X)
            rows = rows if factor is None else rows * factor
            np.add.at(counts, index, 1.0 if weights is None else weights[part])
            sums = _add_by_class(sums, rows if factor is None else rows * factor, index)
            if gram is not None:
                gram += rows.T @ rows
            elif with_gram:
                sample = Sample(xp.asarray(rows, copy=True), scales, y[part].copy())
        statistics = Statistics(labels, counts, sums, gram, sample)
        if not bool(xp.isfinite(xp.sum(sums) + sum_of_squares(statistics))):
            require_finite(X, "X", first_row)
            raise ValueError(f"X is too large: its sums of squares overflow {dtype}; scale it down")
    return statistics


def sum_of_squares(statistics: Statistics) -> Array:
    """The trace of X'X; 0 if only the means are kept."""
    xp = namespace(statistics.sums)
    if statistics.sample:
        return xp.sum(statistics.sample.rows**2)
    return 0.0 if statistics.gram is None else xp.linalg.trace(statistics.gram)


def _require_gram(like: Array) -> None:
    d = like.shape[1]
    require_memory(
        (3, d, d), 8, like, f"a fit holds three copies of X'X: reduce the {d:,} features, or use NearestMean"
    )


def _add_by_class(sums: Array, rows: Array, index: np.ndarray) -> Array:
    """sums[index] += rows, with repeats. The array API has no scatter-add, so each library's own is used."""
    xp = namespace(rows)
    if is_torch(rows):
        return sums.index_add_(0, to_device_of(index, rows), rows)
    if is_cupy(rows):
        xp.add.at(sums, to_device_of(index, rows), rows)
        return sums
    if isinstance(rows, np.ndarray):  # np.add.at takes a row an element at a time
        present, local = np.unique(index, return_inverse=True)
        members = (np.ones(index.size), local, np.arange(index.size + 1))
        sums[present] += scipy.sparse.csc_array(members, shape=(present.size, index.size)) @ rows
        return sums
    order = np.argsort(index, kind="stable")
    running = xp.cumulative_sum(take_rows(rows, order), axis=0, include_initial=True)
    totals = take_rows(running, np.searchsorted(index[order], np.arange(sums.shape[0] + 1)))
    return sums + (totals[1:, :] - totals[:-1, :])
