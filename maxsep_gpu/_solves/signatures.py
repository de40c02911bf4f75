"""Class descriptions: sorted labels, and a vector for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Array, as_array, device, is_array, namespace, require_same_device
from .._core.labels import as_labels, positions, require_distinct
from .._core.rows import take_rows, to_device_of, wide_dtype, wide_matrix
from .._scoring.matrix import prototypes


@dataclass(frozen=True)
class Signatures:
    labels: np.ndarray
    vectors: Array | None = None  # (classes, attributes); None is the simplex, which is never built whole
    numbered: bool = False  # the labels are the row numbers of an array
    given: bool = True  # False if the vectors come from the rows of a fit

    @property
    def width(self) -> int:
        return self.labels.size - 1 if self.vectors is None else self.vectors.shape[1]

    @property
    def described(self) -> bool:
        """Whether the classes have descriptions of their own, apart from the rows of a fit."""
        return self.given and self.vectors is not None

    def find(self, labels: np.ndarray) -> np.ndarray:
        """The row of each label."""
        problem = f"is not one of the {self.labels.size} classes"
        if self.numbered:
            problem = (
                f"has no signature: signatures of shape {(self.labels.size, self.width)} describe labels 0 to "
                f"{self.labels.size - 1}. The layout is (classes, attributes), one class a row; "
                "transpose them, or pass a mapping from label to vector"
            )
        elif self.described:
            problem = f"has no signature: it is not among the {self.labels.size} classes described"
        return positions(labels, self.labels, problem)

    def chosen(self, classes: Any, like: Array) -> tuple[np.ndarray, Array | None]:
        """The labels and vectors of some classes, in the caller's order; of all if None."""
        if classes is None:
            return self.labels, self.vectors
        labels = as_labels(classes, "classes")
        require_distinct(labels, "classes")
        return self.labels[self.find(labels)], self.of(labels, like)

    def of(self, labels: np.ndarray, like: Array) -> Array:
        """The vectors of these labels, one a row."""
        rows = self.find(labels)
        if self.vectors is not None:
            return take_rows(self.vectors, rows)
        classes = to_device_of(rows, like)
        return prototypes(self.width, xp=namespace(like), dtype=wide_dtype(like), device=device(like), classes=classes)


def as_signatures(value: Any, like: Array) -> Signatures:
    """An array whose row i describes label i, or a mapping from label to vector, copied beside `like`."""
    if hasattr(value, "iloc") and list(value.index) != list(range(len(value))):  # a data frame that names its rows
        require_distinct(as_labels(value.index, "the index of signatures"), "the index of signatures")
        value = dict(zip(value.index, value.to_numpy().tolist(), strict=True))
    if isinstance(value, Mapping):
        labels, vectors = as_labels(list(value), "the keys of signatures"), list(value.values())
        order = np.argsort(labels)
        return Signatures(labels[order], wide_matrix(_stack([vectors[i] for i in order], like), "signatures", like))
    vectors = wide_matrix(value, "signatures", like)
    if vectors.shape[0] == 0:
        raise ValueError("signatures is empty; describe at least one class")
    return Signatures(np.arange(vectors.shape[0]), namespace(like).asarray(vectors, copy=True), numbered=True)


def _stack(vectors: list[Any], like: Array) -> Any:
    shapes = sorted({tuple(as_array(vector, "a signature").shape) for vector in vectors})
    if len(shapes) != 1 or len(shapes[0]) != 1:
        raise ValueError(f"signatures must map each label to a vector, all of one length, got shapes {shapes}")
    if not any(map(is_array, vectors)):
        return [list(vector) for vector in vectors]
    xp = namespace(like)
    return xp.stack(
        [xp.astype(require_same_device(vector, "signatures", like, "X"), wide_dtype(like)) for vector in vectors]
    )
