"""What a `SimplexClassifier` is fitted to, and the edits that lead to a new fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from .._core.arrays import Array, namespace
from .._core.dask_blocks import require_known_height
from .._core.labels import as_labels, distinct, positions, relabelled, require_distinct, union
from .._core.partial_labels import as_object_vector, as_partial_labels, as_tags, is_marker
from .._core.rows import as_row_numbers, batches, take_rows, widen
from .._solves.kernel.data import no_rows, rows_at
from .._solves.signatures import Signatures, as_signatures
from .._solves.training import as_weights
from .base import as_vector


@dataclass(frozen=True)
class Examples:
    """Rows and signatures. Their labels are kept as columns, which are positions among the classes."""

    classes: np.ndarray  # sorted, with announced ones among them; tags are in the order of their matrix
    X: Array | None  # (n, d); None once there were more rows than landmarks, and they were let go
    y: Any  # (n,) columns, with -1 for no label; or a sparse (n, tags) matrix; None like X
    weights: np.ndarray | None  # (n,); None if none were given
    signatures: Array  # (g, d), as they were given; a merged class has several
    described: np.ndarray  # (g,): their columns
    tag_type: str | None = None  # the type of the user's matrix of tags; None for one label a row

    @classmethod
    def of(cls, X: Array, y: Any, sample_weight: Any, marker: Any) -> "Examples":
        """No row of X is read."""
        if y is None:
            raise ValueError("fitting requires y to be passed, but the target y is None")
        require_known_height(X)
        if tags := as_tags(y):
            if marker is not None:
                raise ValueError(
                    "unlabelled needs one label a row, but y is a matrix of tags; fit the tagged rows alone"
                )
            classes, columns, tag_type = tags
        else:
            labels, known = as_partial_labels(as_vector(y), "y", marker)
            classes, tag_type = distinct(labels), None
            columns = _columns(labels, known, classes)
        if (n := columns.shape[0]) != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but y has {n} labels; give one label a row")
        weights = None if sample_weight is None else as_weights(sample_weight, "sample_weight", n).copy()
        return cls(classes, X, columns, weights, widen(no_rows(X)), np.empty(0, np.intp), tag_type)

    @property
    def is_labelled(self) -> np.ndarray:
        return np.broadcast_to(True, self.y.shape[:1]) if self.tag_type else self.y >= 0

    @property
    def row_sizes(self) -> np.ndarray:
        """The weight of each class's rows."""
        sizes = np.zeros(self.classes.size)
        for span in batches(self.y.shape[0]):
            y, weights = self.y[span], np.ones(span.stop - span.start) if self.weights is None else self.weights[span]
            sizes += weights @ y if self.tag_type else np.bincount(y[y >= 0], weights[y >= 0], sizes.size)
        return sizes

    @property
    def sizes(self) -> np.ndarray:
        """The same, with 1 for a signature."""
        return self.row_sizes + np.bincount(self.described, minlength=self.classes.size)

    def require_rows(self, purpose: str) -> None:
        if self.X is None:
            raise ValueError(
                f"{purpose} needs the training rows, but there were more of them than landmarks, so the model did not "
                "keep them; fit again on the data that you want, or with landmarks at least the number of rows"
            )

    def require_one_label(self, purpose: str) -> None:
        if self.tag_type:
            raise ValueError(f"{purpose} needs one label a row, but this model has tags: its y is a 0/1 matrix")

    def take(self, numbers: np.ndarray) -> "Examples":
        """With a checked copy of these rows only, which later changes to the user's arrays do not reach."""
        weights = None if self.weights is None else self.weights[numbers]
        return replace(self, X=rows_at(self.X, numbers), y=self.y[numbers], weights=weights)

    def with_classes(self, labels: np.ndarray) -> "Examples":
        """With these labels among the classes too."""
        classes = union(self.classes, labels)
        return self._moved(positions(self.classes, classes), classes)

    def extended(self, batch: "Examples") -> "Examples":
        """With the rows of a batch after these."""
        self.require_rows("partial_fit")
        assert self.X is not None
        assert batch.X is not None
        if self.tag_type or batch.tag_type:
            ours, theirs = self, self.aligned_tags(batch)
            y = vstack([ours.y, theirs.y], format="csr")
        else:
            ours, theirs = self.with_classes(batch.classes), batch.with_classes(self.classes)
            y = np.concat([ours.y, theirs.y])
        if not self.X.shape[0]:  # an empty side has no say in the type of the rows
            return replace(ours, X=batch.X, y=y, weights=batch.weights)
        rows = rows_at(batch.X, np.arange(batch.X.shape[0]))
        weights = [np.ones(part.y.shape[0]) if part.weights is None else part.weights for part in (ours, theirs)]
        is_weighted = self.weights is not None or batch.weights is not None
        X = namespace(rows).concat([self.X, rows]) if rows.shape[0] else self.X
        return replace(ours, X=X, y=y, weights=np.concat(weights) if is_weighted else None)

    def described_by(self, signatures: Signatures | None, marker: Any) -> "Examples":
        """With these signatures in place of any that their classes had."""
        if signatures is None:
            return self
        self.require_one_label("a signature")
        _refuse_marker(signatures.labels, marker, "has a signature")
        wider = self.with_classes(signatures.labels)
        columns = positions(signatures.labels, wider.classes)
        kept = np.flatnonzero(~np.isin(wider.described, columns))
        vectors = namespace(self.signatures).concat([take_rows(self.signatures, kept), signatures.vectors])
        return replace(wider, signatures=vectors, described=np.concat([wider.described[kept], columns]))

    def relabelled(self, mapping: Any, marker: Any) -> tuple["Examples", np.ndarray]:
        """With classes renamed, merged or dropped; and each class's new column, or -1."""
        kept, names = relabelled(self.classes, mapping)
        if self.tag_type:
            if np.unique(names).size < kept.size:
                raise ValueError("tags can be renamed, but not merged or dropped; edit the columns of y and fit again")
            return replace(self, classes=names), np.arange(names.size)
        _refuse_marker(names, marker, "is a new label in mapping")
        classes, columns = distinct(names), np.full(kept.size, -1)
        columns[kept] = positions(names, classes)
        if kept.all():
            return self._moved(columns, classes), columns
        self.require_rows("dropping a class")
        described = np.flatnonzero(kept[self.described])
        rest = self.take(np.flatnonzero(np.append(kept, True)[self.y]))
        rest = replace(rest, signatures=take_rows(self.signatures, described), described=self.described[described])
        return rest._moved(columns, classes), columns

    def corrected(self, rows: Any, labels: Any, marker: Any) -> "Examples":
        """With other labels for some rows. None removes a row, and a class that is left with nothing goes."""
        self.require_one_label("correct")
        self.require_rows("correct")
        rows = as_row_numbers(rows, "rows", self.y.size)
        values = as_object_vector(labels)
        if values.size != rows.size:
            raise ValueError(f"there are {rows.size} rows but {values.size} labels; give one label a row")
        is_removed = np.array([value is None for value in values], bool)
        new, known = as_partial_labels(values[~is_removed], "labels", marker)
        wider = self.with_classes(distinct(new))
        y = wider.y.copy()
        y[rows[~is_removed]] = _columns(new, known, wider.classes)
        edited = replace(wider, y=y).take(np.setdiff1d(np.arange(y.size), rows[is_removed]))
        every = np.arange(wider.classes.size)
        kept = np.isin(every, np.concat([edited.y, edited.described])) | ~np.isin(every, wider.y)
        return edited._moved(np.cumsum(kept) - 1, wider.classes[kept])

    def _moved(self, columns: np.ndarray, classes: np.ndarray) -> "Examples":
        """With class i at columns[i] among other classes."""
        y = None if self.y is None else moved(self.y, columns)
        return replace(self, classes=classes, y=y, described=columns[self.described].astype(np.intp))

    def aligned_tags(self, batch: "Examples") -> "Examples":
        """A batch with the columns of our tags: by name if it names them, and otherwise by position."""
        if not (self.tag_type and batch.tag_type and self.classes.size == batch.classes.size):
            kinds = [f"{part.classes.size} tags" if part.tag_type else "one label" for part in (batch, self)]
            raise ValueError(f"y has {kinds[0]} a row, but the model has {kinds[1]}; pass y in the form of the fit")
        if np.array_equal(batch.classes, np.arange(batch.classes.size)):
            return batch
        return replace(batch, y=csr_array(batch.y[:, find_classes(self.classes, batch.classes, "y")]))


def as_feature_signatures(value: Any, like: Array) -> Signatures | None:
    """Signatures that lie in the space of the rows of `like`. None and an empty mapping describe nothing."""
    if value is None or (isinstance(value, Mapping) and not value):
        return None
    signatures = as_signatures(value, like)
    if signatures.width != like.shape[1]:
        raise ValueError(
            f"signatures have {signatures.width} entries each, but the rows have {like.shape[1]} features. "
            "SimplexClassifier needs signatures in the features' own space, one class a row, such as embedded class "
            "names; for attributes of another space use ESZSL"
        )
    return signatures


def find_classes(labels: Any, classes: np.ndarray, name: str) -> np.ndarray:
    """The columns of some distinct labels among classes in any order."""
    labels, order = as_labels(labels, name), np.argsort(classes)
    require_distinct(labels, name)
    return order[Signatures(classes[order]).find(labels)]


def moved(y: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Columns renumbered, in the smallest type that holds them. A -1 stays."""
    table = np.append(columns, -1).astype(np.min_scalar_type(-2 - int(columns.max(initial=0))))
    return np.concat([table[y[span]] for span in batches(y.size)])


def _columns(labels: np.ndarray, known: np.ndarray | None, classes: np.ndarray) -> np.ndarray:
    dtype = np.min_scalar_type(-1 - classes.size)
    found = np.concat([positions(labels[span], classes).astype(dtype) for span in batches(labels.size)])
    if known is None:
        return found
    columns = np.full(known.size, -1, dtype)
    columns[known] = found
    return columns


def _refuse_marker(labels: np.ndarray, marker: Any, problem: str) -> None:
    if is_marker(labels, marker).any():
        raise ValueError(f"unlabelled={marker!r} marks rows without a label, but it {problem}; choose another marker")
