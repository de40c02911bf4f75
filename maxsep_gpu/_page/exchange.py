"""What passes between the server and its worker: answers one way, and advice and measures the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

NUMBER_KEYS = 9


@dataclass(frozen=True, eq=False)
class Answers:
    """How the labelling stands: all that picks and fits depend on."""

    labels: dict[int, str] = field(default_factory=dict)  # by row, in the sheet's order
    random_rows: list[int] = field(default_factory=list)  # with a label or without
    picked_rows: list[int] = field(default_factory=list)  # all that picking may know of, likewise
    signatures: dict[str, np.ndarray] = field(default_factory=dict)

    def classes(self) -> set[str]:
        return {*self.labels.values(), *self.signatures}

    def random_labels(self) -> dict[int, str]:
        return {row: self.labels[row] for row in self.random_rows if row in self.labels}

    def fits_like(self, other: "Answers") -> bool:
        """Whether the two give the same model."""
        has_same_rows = self.labels == other.labels and self.random_rows == other.random_rows
        return has_same_rows and self.signatures.keys() == other.signatures.keys()

    def picks_like(self, other: "Answers") -> bool:
        return self.fits_like(other) and self.picked_rows == other.picked_rows

    def first(self, count: int) -> "Answers":
        """What a fit had after the first `count` labels of the sheet."""
        labels = dict(list(self.labels.items())[:count])
        return Answers(labels, [row for row in self.random_rows if row in labels], [], self.signatures)


class Advice(NamedTuple):
    """The next picks, best first, and the likeliest classes of every row."""

    labels: int = 0  # how many there were when it was asked for
    picks: Sequence[int] = ()
    rows: np.ndarray = np.empty(0, int)  # ascending
    classes: Sequence[str] = ()
    likeliest: np.ndarray = np.empty((0, 0), int)  # (rows, keys), places among the classes

    def likeliest_classes(self, row: int) -> list[str]:
        places = self.likeliest[np.searchsorted(self.rows, row)] if self.classes else ()
        return [self.classes[place] for place in places]


class Measures(NamedTuple):
    """What a fit found."""

    labels: int = 0  # how many the model was fitted to
    report: dict[str, Any] | None = None  # of `Report.as_dict`
    suspects: Sequence[tuple[int, str, str]] = ()  # the row, its label and the suggested one
    curve: Sequence[dict[str, Any]] = ()
    gap: int | None = None  # a number of labels at which the curve still needs a fit
