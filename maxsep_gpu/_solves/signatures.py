"""Class descriptions: sorted labels, and a vector for each."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Array, as_array, is_array, namespace, on_device, require_same_device
from .._core.labels import RENUMBERED, as_labels, positions, require_distinct
from .._core.rows import wide_dtype, wide_matrix
from .._scoring.prototypes import Explicit, Prototypes


@dataclass(frozen=True)
class Signatures:
    """The classes that a model chooses among."""

    labels: np.ndarray
    vectors: Array | None = None  # (classes, attributes); None is the simplex, which is never built whole
    numbered: bool = False  # the labels are the row numbers of an array
    given: bool = True  # False if the vectors come from the rows of a fit

    @property
    def prototypes(self) -> Prototypes:
        return Prototypes.of(self.vectors, self.labels.size)

    @property
    def width(self) -> int:
        return self.prototypes.width

    @property
    def described(self) -> bool:
        """Whether the classes have descriptions of their own, apart from the rows of a fit."""
        return self.given and self.vectors is not None

    def find(self, labels: np.ndarray) -> np.ndarray:
        """The row of each label."""
        return positions(labels, self.labels, self._why_missing(labels))

    def select(self, classes: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The labels and the rows of a `classes` argument, in its order. For None, all labels and None."""
        if classes is None:
            return self.labels, None
        labels = as_labels(classes, "classes")
        require_distinct(labels, "classes")
        rows = self.find(labels)
        return self.labels[rows], rows

    def chosen(self, classes: Any, like: Array) -> tuple[np.ndarray, Prototypes]:
        """The labels and the prototypes of a `classes` argument."""
        labels, rows = self.select(classes)
        return labels, self.prototypes if rows is None else Explicit(self.prototypes.take(rows, like))

    def of(self, labels: np.ndarray, like: Array) -> Array:
        """The vectors of these labels, one a row."""
        return self.prototypes.take(self.find(labels), like)

    def warn_if_counted_from_one(self, labels: np.ndarray) -> None:
        """Warn if unnamed signatures meet sorted labels that start at 1: each class may be getting the next one's."""
        if self.numbered and labels.size and labels[0] == 1:
            warnings.warn(
                "labels count from 0, but the lowest is 1, so the first signature is taken for a class 0 that has no "
                "rows; if your labels count from 1, subtract 1 from them or name the signatures",
                stacklevel=2,
            )

    def _why_missing(self, labels: np.ndarray) -> str:
        n, are_numbers = self.labels.size, labels.size > 0 and labels.dtype.kind in "iuf"
        if not self.described:
            return f"is not one of the {n} classes"
        if self.numbered:
            problem = f"has no signature: signatures of shape {(n, self.width)} describe labels 0 to {n - 1}. "
            if are_numbers and labels.min() >= 1 and labels.max() == n:
                problem += "Note that labels count from 0: if yours count from 1, subtract 1. "
            return (
                f"{problem}The layout is (classes, attributes), one class a row; "
                "transpose them, or pass a mapping from label to vector, or a table that names its classes"
            )
        problem = f"has no signature: it is not among the {n} classes described, such as {self.labels[0].item()!r}"
        if are_numbers and labels.min() == 0 and self.labels[0] != 0:
            problem += f". {RENUMBERED}"
        return problem


def as_signatures(value: Any, like: Array) -> Signatures:
    """An array whose row i describes label i, or a mapping from label to vector, copied to the device of `like`."""
    if hasattr(value, "iloc") and _names_its_rows(value):
        require_distinct(as_labels(value.index, "the index of signatures"), "the index of signatures")
        value = dict(zip(value.index, value.to_numpy().tolist(), strict=True))
    if isinstance(value, Mapping):
        labels, vectors = as_labels(list(value), "the keys of signatures"), list(value.values())
        order = np.argsort(labels)
        return Signatures(labels[order], wide_matrix(_stack([vectors[i] for i in order], like), "signatures", like))
    vectors = wide_matrix(value, "signatures", like)
    if vectors.shape[0] == 0:
        raise ValueError("signatures is empty; describe at least one class")
    with on_device(like):
        return Signatures(np.arange(vectors.shape[0]), namespace(like).asarray(vectors, copy=True), numbered=True)


def _names_its_rows(table: Any) -> bool:
    """Whether a pandas index holds labels. A Series is a mapping in any case, but a frame's may only count its rows."""
    return table.ndim == 1 or table.index.dtype == bool or list(table.index) != list(range(len(table)))


def _stack(vectors: list[Any], like: Array) -> Any:
    shapes = sorted({tuple(as_array(vector, "a signature").shape) for vector in vectors})
    if len(shapes) != 1 or len(shapes[0]) != 1:
        raise ValueError(f"signatures must map each label to a vector, all of one length, got shapes {shapes}")
    if not any(map(is_array, vectors)):
        return [list(vector) for vector in vectors]
    xp = namespace(like)
    vectors = [require_same_device(vector, "signatures", like, "X") for vector in vectors]
    with on_device(like):
        return xp.stack([xp.astype(vector, wide_dtype(like)) for vector in vectors])
