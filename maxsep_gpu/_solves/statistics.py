"""All that a fit needs of its rows: X'X, the class sums and the counts. They add over chunks and processes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, device, is_cupy, is_torch, namespace, on_device, require_same_device, to_numpy
from .._core.checks import require_memory
from .._core.errors import Estimator, Message
from .._core.labels import among, as_labels, distinct, in_one_type, positions, relabelled, union
from .._core.rows import require_finite, spans, take_rows, to_device_of, wide_dtype, widen


class Sample(NamedTuple):
    """The rows themselves. While there are fewer of them than features they are smaller than X'X, and cheaper."""

    rows: Array  # each times its scale
    scales: np.ndarray  # the square roots of the weights
    labels: np.ndarray


@dataclass(frozen=True)
class Statistics:
    """The weighted sums of some rows. Those of two sets of rows add with `+`."""

    labels: np.ndarray  # (C,), sorted
    counts: np.ndarray  # (C,): the total weight of each class; 0 for one that is only announced
    sums: Array  # (C, d)
    gram: Array | None = None  # (d, d)
    sample: Sample | None = None  # instead of the Gram matrix; class means need neither

    @property
    def seen(self) -> np.ndarray:
        return self.labels[self.counts > 0]

    def require_weight(self) -> None:
        require_weight(self.counts)

    def over(self, labels: np.ndarray) -> "Statistics":
        """The same statistics for other sorted labels; a new one has no rows."""
        if np.array_equal(*in_one_type(labels, self.labels)):
            return self
        known, rows = among(labels, self.labels), np.zeros(labels.size, np.intp)
        rows[known] = positions(labels[known], self.labels)
        with on_device(self.sums):
            sums = take_rows(self.sums, rows) * to_device_of(known[:, None].astype(float), self.sums)
        return replace(self, labels=labels, counts=self.counts[rows] * known, sums=sums)

    def with_classes(self, classes: Any) -> "Statistics":
        """With the `classes` of `partial_fit`, which must cover the rows' labels, as candidates."""
        if classes is None:
            return self
        announced = np.unique(as_labels(classes, "classes"))
        positions(self.labels, announced, "is in y but not in classes; add it, or leave classes out")
        return self.over(union(self.labels, announced))

    def relabelled(self, mapping: Any) -> "Statistics":
        """With classes renamed or merged. X'X does not depend on the labels, so it cannot lose a class's rows."""
        kept, new = relabelled(self.labels, mapping)
        if not kept.all() and (self.gram is not None or self.sample is not None):
            raise ValueError(
                f"class {self.labels[~kept][0].item()!r} cannot be dropped, since its rows are summed into X'X; fit "
                "again without them, leave it out of classes= when predicting, or use SimplexClassifier"
            )
        labels, index = np.unique(new, return_inverse=True)
        with on_device(self.sums):
            shape, xp = (labels.size, self.sums.shape[1]), namespace(self.sums)
            zeros = xp.zeros(shape, dtype=self.sums.dtype, device=device(self.sums))
            sums = add_by_class(zeros, take_rows(self.sums, np.flatnonzero(kept)), index)
        sample = self.sample and self.sample._replace(labels=new[positions(self.sample.labels, self.labels)])
        return Statistics(labels, np.bincount(index, self.counts[kept]), sums, self.gram, sample)

    def full_gram(self) -> Array:
        """X'X; None if only the means are kept."""
        if self.sample is None:
            return self.gram
        require_gram_memory(self.sums.shape[1], self.sums)
        with on_device(self.sums):
            return self.sample.rows.T @ self.sample.rows

    def __add__(self, other: "Statistics") -> "Statistics":
        require_same_device(other.sums, "the new data", self.sums, "the model")
        labels = union(self.labels, other.labels)
        ours, theirs = self.over(labels), other.over(labels)
        with on_device(self.sums):
            total = Statistics(labels, ours.counts + theirs.counts, ours.sums + theirs.sums)
            if self.sample and other.sample and self.sample.scales.size + other.sample.scales.size < self.sums.shape[1]:
                rows, scales, row_labels = zip(self.sample, other.sample, strict=True)
                every_label = np.concat(in_one_type(*row_labels))
                joined = Sample(namespace(self.sums).concat(rows), np.concat(scales), every_label)
                return replace(total, sample=joined)
            gram = self.full_gram()
            return total if gram is None else replace(total, gram=gram + other.full_gram())


def require_weight(weights: np.ndarray) -> None:
    if not weights.any():
        raise ValueError("every row has a weight of zero; give some rows a positive one")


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
            require_gram_memory(d, X)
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
            sums = add_by_class(sums, rows if factor is None else rows * factor, index)
            if gram is not None:
                gram += rows.T @ rows
            elif with_gram:
                sample = Sample(xp.asarray(rows, copy=True), scales, y[part].copy())
        statistics = Statistics(labels, counts, sums, gram, sample)
        if not bool(xp.isfinite(xp.sum(sums) + _sum_of_squares(statistics))):
            require_finite(X, "X", first_row)
            raise ValueError(f"X is too large: its sums of squares overflow {dtype}; scale it down")
    return statistics


def _sum_of_squares(statistics: Statistics) -> Array:
    """The trace of X'X; 0 if only the means are kept."""
    xp = namespace(statistics.sums)
    if statistics.sample:
        return xp.sum(statistics.sample.rows**2)
    return 0.0 if statistics.gram is None else xp.linalg.trace(statistics.gram)


def require_gram_memory(d: int, like: Array) -> None:
    """Refuse a fit to d features whose X'X would not fit on the device of `like`."""
    remedy = Message(f"a fit holds three copies of X'X: reduce the {d:,} features, or use ", Estimator("NearestMean"))
    require_memory((3, d, d), 8, like, remedy)


def add_by_class(sums: Array, rows: Array, index: Array) -> Array:
    """sums[index] += rows, with repeats, for an index on the host or on the device of the rows.

    The array API has no scatter-add, so each library's own is used.
    """
    xp = namespace(rows)
    if is_torch(rows) or is_cupy(rows):
        index = to_device_of(index, rows) if isinstance(index, np.ndarray) else index
        if is_torch(rows):
            return sums.index_add_(0, index, rows)
        xp.add.at(sums, index, rows)
        return sums
    index = to_numpy(index)
    if isinstance(rows, np.ndarray):  # np.add.at takes a row an element at a time
        from maxsep_kernels.cpu.class_sums import add_rows

        return add_rows(sums, rows, index)
    order = np.argsort(index, kind="stable")
    running = xp.cumulative_sum(take_rows(rows, order), axis=0, include_initial=True)
    totals = take_rows(running, np.searchsorted(index[order], np.arange(sums.shape[0] + 1)))
    return sums + (totals[1:, :] - totals[:-1, :])
