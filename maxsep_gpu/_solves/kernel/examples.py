"""What a kernel classifier is fitted to, and the edits that lead to a new fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._core.arrays import Array
from ..._core.labels import among, distinct, positions, relabelled, union
from ..._core.rows import widen
from ..signatures import Signatures, as_signatures
from .data import DaskRows, LabelledRows


@dataclass(frozen=True)
class Examples:
    data: LabelledRows | DaskRows | None  # None once there were more rows than landmarks, and they were let go
    signatures: LabelledRows  # as they were given, each with a weight of 1; a merged class has several
    classes: np.ndarray  # sorted: all labels that are known without reading the rows, announced ones among them

    @classmethod
    def of(cls, data: LabelledRows | DaskRows, signatures: Signatures | None) -> "Examples":
        none = LabelledRows(widen(data.example), np.empty(0, np.int64), np.empty(0))
        return cls(data, none, none.labels).described(signatures)

    def held(self, purpose: str) -> LabelledRows:
        """The rows, if the model still has them."""
        if not isinstance(self.data, LabelledRows):
            raise ValueError(
                f"{purpose} needs the training rows, but there were more of them than landmarks, so the model did not "
                "keep them; fit again on the data that you want, or with landmarks at least the number of rows"
            )
        return self.data

    def extended(self, batch: LabelledRows | DaskRows) -> "Examples":
        held = self.held("partial_fit")
        return replace(self, data=held + batch.in_memory() if held.size else batch)

    def described(self, signatures: Signatures | None) -> "Examples":
        """With these signatures in place of any that their classes had."""
        if signatures is None:
            return self
        kept = self.signatures.take(np.flatnonzero(~among(self.signatures.labels, signatures.labels)))
        new = LabelledRows(signatures.vectors, signatures.labels, np.ones(signatures.labels.size))
        return replace(self, signatures=kept + new, classes=union(self.classes, signatures.labels))

    def relabelled(self, mapping: Any) -> "Examples":
        """With classes renamed, merged or dropped. Rows that are gone stay gone."""
        kept, names = relabelled(self.classes, mapping)

        def renamed(part: LabelledRows) -> LabelledRows:
            part = part.take(np.flatnonzero(among(part.labels, self.classes[kept])))
            return replace(part, labels=names[positions(part.labels, self.classes[kept])])

        data = renamed(self.data) if isinstance(self.data, LabelledRows) else None
        return Examples(data, renamed(self.signatures), distinct(names))

    def merged_names(self, classes: np.ndarray, mapping: Any) -> np.ndarray:
        """The new label of each of `classes`, for a mapping that can be applied to a solution without its rows."""
        kept, names = relabelled(self.classes, mapping)
        if not among(classes, self.classes[kept]).all():
            self.held("dropping a class")
        names = names[positions(classes, self.classes[kept])]
        _, columns, counts = np.unique(names, return_inverse=True, return_counts=True)
        if among(classes[counts[columns] > 1], self.signatures.labels).any():
            self.held("merging a class that has a signature")  # its mean changes, and that moves every signature
        return names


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
