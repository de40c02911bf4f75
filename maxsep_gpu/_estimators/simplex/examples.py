"""What a `SimplexClassifier` is fitted to, and the edits that lead to a new fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array, vstack

from ..._core.arrays import Array, namespace
from ..._core.dask_blocks import require_known_height
from ..._core.errors import Argument, Estimator, Message
from ..._core.labels import as_labels, distinct, matches, positions, relabelled, require_distinct, union
from ..._core.partial_labels import Markers, as_object_vector, as_partial_labels, as_tags, is_marker
from ..._core.rows import as_row_numbers, batches, take_rows, widen
from ..._solves.kernel.data import OneHot, no_rows, rows_at
from ..._solves.signatures import Signatures, as_signatures
from ..._solves.training import as_weights
from ..base import as_vector
from . import checks
from .classes import Classes
from .tags import Tags

Head: TypeAlias = Classes | Tags


class Mark(IntEnum):
    """How a row came to the fit. Model files hold these numbers."""

    NONE = 0
    RANDOM = 1  # it was drawn at random from all rows
    LATER = 2  # it was added after that draw
    MEMORISED = 3  # the encoder was trained on it, so its scores say nothing of new rows


def as_examples(X: Array, y: Any, sample_weight: Any, markers: Markers) -> "Examples":
    """Examples with one label a row, or with tags if y is a matrix. No row of X is read."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    require_known_height(X)
    kind: type[Examples]
    head: Head
    if tags := as_tags(y):
        kind, head, classes, columns = TaggedExamples, Tags(tags.dtype), tags.names, tags.matrix
    else:
        labels, known = as_partial_labels(as_vector(y), "y", markers)
        kind, head, classes = Examples, Classes(), distinct(labels)
        columns = _columns(labels, known, classes)
    if (n := columns.shape[0]) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows but y has {n} labels; give one label a row")
    weights = None if sample_weight is None else as_weights(sample_weight, "sample_weight", n).copy()
    return kind(head, classes, X, columns, weights, None, widen(no_rows(X)), np.empty(0, np.intp))


@dataclass(frozen=True)
class Examples:
    """Rows and signatures. Their labels are kept as columns, which are positions among the classes."""

    head: Head
    classes: np.ndarray  # sorted, with announced ones among them
    X: Array  # (n, d); None once there were more rows than landmarks, and they were let go
    y: Any  # (n,) columns, with -1 for no label; None like X
    weights: np.ndarray | None  # (n,); None if none were given
    marks: np.ndarray | None  # (n,); None if no row has one
    signatures: Array  # (g, d), as they were given; a merged class has several
    described: np.ndarray  # (g,): their columns

    def __len__(self) -> int:
        return self.y.shape[0]

    def targets(self, value: float = 1.0) -> Any:
        """A matrix, (n, C), that holds this value where a row has a class."""
        return OneHot(self.y, self.classes.size, value)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.y >= 0

    @property
    def row_weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self)) if self.weights is None else self.weights

    @property
    def pool(self) -> np.ndarray:
        """Which rows have some weight, but no label."""
        return ~self.is_labelled & (self.row_weights > 0)

    @property
    def row_sizes(self) -> np.ndarray:
        """The weight of each class's rows."""
        targets, weights = self.targets(), self.row_weights
        return sum((weights[span] @ targets[span] for span in batches(len(self))), np.zeros(self.classes.size))

    @property
    def sizes(self) -> np.ndarray:
        """The same, with 1 for a signature."""
        return self.row_sizes + np.bincount(self.described, minlength=self.classes.size)

    @property
    def seen(self) -> np.ndarray:
        """Whether each class has rows of positive weight."""
        return self.row_sizes > 0

    def marked(self, mark: Mark) -> np.ndarray:
        """The numbers of the rows that have a mark."""
        return np.empty(0, np.intp) if self.marks is None else np.flatnonzero(self.marks == mark)

    @property
    def may_judge(self) -> np.ndarray:
        """Which rows are like new ones to the encoder."""
        return np.broadcast_to(True, len(self)) if self.marks is None else self.marks != Mark.MEMORISED

    @property
    def labelled_random_rows(self) -> np.ndarray:
        random = self.marked(Mark.RANDOM)
        return random[self.is_labelled[random]] if random.size else random

    @property
    def judges(self) -> np.ndarray:
        """The rows whose left-out scores give the link, if it may not come from any labelled rows."""
        if (random := self.labelled_random_rows).size or not self.marked(Mark.MEMORISED).size:
            return random
        return np.flatnonzero(self.may_judge & self.is_labelled & (self.row_weights > 0))

    def with_marks(self, random_rows: Any, memorised: Any) -> Self:
        random = as_row_numbers(() if random_rows is None else random_rows, "random_rows", len(self))
        memorised = as_row_numbers(() if memorised is None else memorised, "memorised", len(self))
        if (weightless := random[self.row_weights[random] == 0]).size:
            raise ValueError(
                f"row {weightless[0]} is among random_rows but has a weight of 0; every random row must count, or the "
                "estimate is biased, so give it some weight"
            )
        if not (random.size or memorised.size):
            return self
        marks = np.zeros(len(self), np.int8)
        marks[random], marks[memorised] = Mark.RANDOM, Mark.MEMORISED
        return replace(self, marks=marks)

    def require_rows(self, purpose: str) -> None:
        if self.X is None:
            raise ValueError(
                f"{purpose} needs the training rows, but there were more of them than landmarks, so the model did not "
                "keep them; fit again on the data that you want, or with landmarks at least the number of rows"
            )

    def require_two_classes(self) -> None:
        checks.require_two_classes(self)

    def require_few_classes(self, landmarks: int) -> None:
        checks.require_classes_not_ids(self, landmarks)

    def take(self, numbers: np.ndarray) -> Self:
        """With a checked copy of these rows only, which later changes to the user's arrays do not reach."""
        weights, marks = (None if part is None else part[numbers] for part in (self.weights, self.marks))
        return replace(self, X=rows_at(self.X, numbers), y=self.y[numbers], weights=weights, marks=marks)

    def without_rows(self) -> Self:
        return replace(self, X=None, y=None)

    def with_classes(self, labels: np.ndarray) -> Self:
        """With these labels among the classes too."""
        classes = union(self.classes, labels)
        return self._moved(positions(self.classes, classes), classes)

    def aligned(self, batch: "Examples") -> "Examples":
        """A batch whose y has our form."""
        if batch._form != self._form:
            raise ValueError(
                f"y has {batch._form} a row, but the model has {self._form}; pass y in the form of the fit"
            )
        return batch

    def is_right(self, predicted: np.ndarray) -> np.ndarray:
        """Whether the prediction for each labelled row is right."""
        known = self.is_labelled
        return matches(self.classes[self.y[known]], predicted[known])

    def extended(self, batch: "Examples") -> Self:
        """With the rows of a batch after these."""
        self.require_rows("partial_fit")
        ours, batch = self.with_classes(batch.classes) if type(batch) is type(self) else self, self.aligned(batch)
        y = self._stacked(ours.y, batch.with_classes(self.classes).y)
        if not len(self):  # an empty side has no say in the type of the rows
            return replace(ours, X=batch.X, y=y, weights=batch.weights)
        rows = rows_at(batch.X, np.arange(len(batch)))
        X = namespace(rows).concat([self.X, rows]) if len(batch) else self.X
        is_weighted = self.weights is not None or batch.weights is not None
        weights = np.concat([self.row_weights, batch.row_weights]) if is_weighted else None
        marks = None if self.marks is None else np.append(self.marks, np.full(len(batch), Mark.LATER, np.int8))
        return replace(ours, X=X, y=y, weights=weights, marks=marks)

    def described_by(self, signatures: Signatures | None, markers: Markers) -> Self:
        """With these signatures in place of any that their classes had."""
        if signatures is None:
            return self
        self.head.require_one_label("a signature")
        _refuse_marker(signatures.labels, markers, "has a signature")
        wider = self.with_classes(signatures.labels)
        columns = positions(signatures.labels, wider.classes)
        kept = np.flatnonzero(~np.isin(wider.described, columns))
        vectors = namespace(self.signatures).concat([take_rows(self.signatures, kept), signatures.vectors])
        return replace(wider, signatures=vectors, described=np.concat([wider.described[kept], columns]))

    def relabelled(self, mapping: Any, markers: Markers) -> tuple[Self, np.ndarray]:
        """With classes renamed, merged or dropped; and each class's new column, or -1."""
        kept, names = relabelled(self.classes, mapping)
        _refuse_marker(names, markers, "is a new label in mapping")
        classes, columns = distinct(names), np.full(kept.size, -1)
        columns[kept] = positions(names, classes)
        if kept.all():
            return self._moved(columns, classes), columns
        self.require_rows("dropping a class")
        described = np.flatnonzero(kept[self.described])
        rest = self.take(np.flatnonzero(np.append(kept, True)[self.y]))
        rest = replace(rest, signatures=take_rows(self.signatures, described), described=self.described[described])
        return rest._moved(columns, classes), columns

    def corrected(self, rows: Any, labels: Any, markers: Markers) -> Self:
        """With other labels for some rows. None removes a row, and a class that is left with nothing goes."""
        self.head.require_one_label("correct")
        self.require_rows("correct")
        rows = as_row_numbers(rows, "rows", len(self))
        values = as_object_vector(labels)
        if values.size != rows.size:
            raise ValueError(f"there are {rows.size} rows but {values.size} labels; give one label a row")
        is_removed = np.array([value is None for value in values], bool)
        new, known = as_partial_labels(values[~is_removed], "labels", markers)
        wider = self.with_classes(distinct(new))
        y = wider.y.copy()
        y[rows[~is_removed]] = _columns(new, known, wider.classes)
        edited = replace(wider, y=y).take(np.setdiff1d(np.arange(y.size), rows[is_removed]))
        every = np.arange(wider.classes.size)
        kept = np.isin(every, np.concat([edited.y, edited.described])) | ~np.isin(every, wider.y)
        return edited._moved(np.cumsum(kept) - 1, wider.classes[kept])

    @property
    def _form(self) -> str:
        return "one label"

    def _stacked(self, first: Any, second: Any) -> Any:
        return np.concat([first, second])

    def _moved(self, columns: np.ndarray, classes: np.ndarray) -> Self:
        """With class i at columns[i] among other classes."""
        y = None if self.y is None else moved(self.y, columns, classes.size)
        return replace(self, classes=classes, y=y, described=columns[self.described].astype(np.intp))


class TaggedExamples(Examples):
    """Their y is a sparse 0/1 matrix, and their classes are the tags, in the order of its columns."""

    def targets(self, value: float = 1.0) -> Any:
        return self.y

    @property
    def is_labelled(self) -> np.ndarray:
        return np.broadcast_to(True, len(self))

    def require_two_classes(self) -> None:
        """A tag needs no other beside it."""

    def require_few_classes(self, landmarks: int) -> None:
        """Tags share their landmarks."""

    def with_classes(self, labels: np.ndarray) -> Self:
        """The first matrix has settled the tags."""
        return self

    def aligned(self, batch: Examples) -> Examples:
        """With the columns of our tags: by name if the batch names them, and otherwise by position."""
        batch = super().aligned(batch)
        if np.array_equal(batch.classes, np.arange(batch.classes.size)):
            return batch
        return replace(
            batch, classes=self.classes, y=csr_array(batch.y[:, find_classes(self.classes, batch.classes, "y")])
        )

    def is_right(self, predicted: np.ndarray) -> np.ndarray:
        return np.all(self.y.toarray() == predicted, axis=1)

    def relabelled(self, mapping: Any, markers: Markers) -> tuple[Self, np.ndarray]:
        kept, names = relabelled(self.classes, mapping)
        if np.unique(names).size < kept.size:
            raise ValueError("tags can be renamed, but not merged or dropped; edit the columns of y and fit again")
        return replace(self, classes=names), np.arange(names.size)

    @property
    def _form(self) -> str:
        return f"{self.classes.size} tags"

    def _stacked(self, first: Any, second: Any) -> Any:
        return vstack([first, second], format="csr")


def as_feature_signatures(value: Any, like: Array) -> Signatures | None:
    """Signatures that lie in the space of the rows of `like`. None and an empty mapping describe nothing."""
    if value is None or (isinstance(value, Mapping) and not value):
        return None
    signatures = as_signatures(value, like)
    if signatures.width != like.shape[1]:
        raise ValueError(
            Message(
                f"signatures have {signatures.width} entries each, but the rows have {like.shape[1]} features. ",
                Estimator("SimplexClassifier"),
                " needs signatures in the features' own space, one class a row, such as embedded class names; "
                "for attributes of another space use ",
                Estimator("ESZSL"),
            )
        )
    return signatures


def find_classes(labels: Any, classes: np.ndarray, name: str) -> np.ndarray:
    """The columns of some distinct labels among classes in any order."""
    labels, order = as_labels(labels, name), np.argsort(classes)
    require_distinct(labels, name)
    return order[Signatures(classes[order]).find(labels)]


def column_type(classes: int) -> np.dtype:
    """The smallest type that holds -1 and the column of every class, whether or not a row has it yet."""
    return np.min_scalar_type(-1 - classes)


def moved(y: np.ndarray, columns: np.ndarray, classes: int) -> np.ndarray:
    """Columns renumbered, among that many classes. A -1 stays."""
    table = np.append(columns, -1).astype(column_type(classes))
    return np.concat([table[y[span]] for span in batches(y.size)])


def _columns(labels: np.ndarray, known: np.ndarray | None, classes: np.ndarray) -> np.ndarray:
    dtype = column_type(classes.size)
    found = np.concat([positions(labels[span], classes).astype(dtype) for span in batches(labels.size)])
    if known is None:
        return found
    columns = np.full(known.size, -1, dtype)
    columns[known] = found
    return columns


def _refuse_marker(labels: np.ndarray, markers: Markers, problem: str) -> None:
    if (marked := labels[is_marker(labels, markers)]).size:
        raise ValueError(
            Message(
                Argument("unlabelled", marked[0].item()),
                f" marks rows without a label, but it {problem}; choose another label, or fit with another marker or ",
                Argument("unlabelled", None),
            )
        )
