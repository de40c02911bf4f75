"""The accuracy against the number of labels.

Each fit is judged on all of today's random rows, also on those that were labelled after it. If each had only its own,
the early points would rest on a handful of rows, and their luck would hide what more labels gain.
"""

from typing import Any, NamedTuple

import numpy as np

from .._estimators.simplex.report import wilson
from .exchange import Answers

PARTS = 6  # a curve that starts from a filled sheet gets a point in each of this many parts
SPACING = 1.05  # the least ratio between the labels of two points that are kept
LEAST_AGREEMENT = 0.9  # a fit stays on the curve while this share of its labels has not changed


class Point(NamedTuple):
    answers: Answers  # that the model was fitted to
    hits: int = 0  # how many of their random rows its report found right
    guesses: dict[int, str] | None = None  # its class for other rows, from a fit without their labels

    def holds_for(self, answers: Answers) -> bool:
        labels = self.answers.labels
        agreeing = len(labels.items() & answers.labels.items())
        is_earlier = len(labels) <= len(answers.labels) and self.answers.classes() <= answers.classes()
        return is_earlier and agreeing >= LEAST_AGREEMENT * len(labels)

    def outcomes(self, answers: Answers) -> np.ndarray:
        """Whether the model is right on each random row of some later answers, in no particular order."""
        if self.guesses is None:
            return np.empty(0, bool)
        own = self.answers.random_labels()
        later = [self.guesses[row] == label for row, label in answers.random_labels().items() if row not in own]
        return np.concat([np.arange(len(own)) < self.hits, np.array(later, bool)])


class Curve:
    def __init__(self) -> None:
        self._points: dict[int, Point] = {}  # by the number of labels

    def add(self, point: Point, latest: Answers) -> None:
        """Take a new point, and drop those that are out of date or crowded."""
        points, self._points = self._points | {len(point.answers.labels): point}, {}
        for count, kept in sorted(points.items()):
            is_crowded = count < SPACING * max(self._points, default=0)
            if kept is point or (kept.holds_for(latest) and not is_crowded):
                self._points[count] = kept

    def gap(self, latest: Answers) -> int | None:
        """A number of labels at which the curve still needs a fit."""
        step = len(latest.labels) / PARTS
        wanted = [round(part * step) for part in range(PARTS - 1, 0, -1)]
        return next(
            (count for count in wanted if count and all(abs(count - have) > step / 2 for have in self._points)), None
        )

    def accuracies(self, latest: Answers) -> list[dict[str, Any]]:
        outcomes = {count: point.outcomes(latest) for count, point in self._points.items()}
        return [{"labels": count, **wilson(right)._asdict()} for count, right in outcomes.items() if right.size]
