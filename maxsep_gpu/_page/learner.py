"""Every call that the page makes of the library. Rows go by their numbers in the table."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._estimators.simplex import SimplexClassifier, Space, pick, soft_labels
from .._files.model import save
from .curve import Curve, Point
from .exchange import NUMBER_KEYS, Advice, Answers, Measures

PICKS_AT_ONCE = 100


class Learner:
    """Picks and fits on one shared space. One thread may call `advise` while another calls the rest.

    Args:
        X: (rows, d).
        rows: the number of each in the table, ascending.
        attributes: what a saved model records of the table, such as its encoder.
    """

    def __init__(self, X: np.ndarray, rows: np.ndarray, attributes: Mapping[str, Any]) -> None:
        self._X, self._rows, self._attributes = X, rows, attributes
        self._space, self._curve = Space.shared(X), Curve()
        self._latest: tuple[Answers, SimplexClassifier] | None = None

    def advise(self, answers: Answers) -> Advice:
        """The picks see only the labels of picked rows. The suggestions see all."""
        labels = [answers.labels.get(row) for row in answers.picked_rows]
        picks = pick(self._space, PICKS_AT_ONCE, self._places(answers.picked_rows), labels)
        advice = Advice(len(answers.labels), self._rows[picks].tolist())
        if len(answers.classes()) < 2:
            return advice
        labelled = self._places(answers.labels)
        classes, shares = soft_labels(self._space, labelled, list(answers.labels.values()), answers.signatures or None)
        likeliest = np.argsort(-shares, axis=1, kind="stable")[:, :NUMBER_KEYS]
        return advice._replace(rows=self._rows, classes=classes.tolist(), likeliest=likeliest)

    def measure(self, answers: Answers) -> Measures:
        """Fit to all labels."""
        return self._measure(answers, answers)

    def look_back(self, answers: Answers, count: int) -> Measures:
        """Fit to the first labels, for the sake of the curve."""
        return self._measure(answers.first(count), answers)

    def save(self, answers: Answers, path: Path) -> None:
        model = self._fitted(answers)
        for name, value in self._attributes.items():
            setattr(model, name, value)
        save(model, path)

    def _measure(self, answers: Answers, latest: Answers) -> Measures:
        point, report, suspects = Point(answers), None, []
        if len(set(answers.labels.values())) > 1:
            model = self._fitted(answers)
            report = model.report() if model.has_report else None
            found = model.suspects()
            columns = (self._rows[found.rows], found.labels, found.suggested)
            suspects = list(zip(*(column[found.margins < 0].tolist() for column in columns), strict=True))
            hits = round(report.accuracy.value * report.rows) if report else 0
            point = Point(answers, hits, self._guesses(model, suspects))
        self._curve.add(point, latest)
        curve, gap = self._curve.accuracies(latest), self._curve.gap(latest)
        return Measures(len(answers.labels), report.as_dict() if report else None, suspects, curve, gap)

    def _guesses(self, model: SimplexClassifier, suspects: Sequence[tuple[int, str, str]]) -> dict[int, str]:
        """Each row's class. A labelled row has the one that it gets when it is left out."""
        guesses = dict(zip(self._rows.tolist(), map(sys.intern, model.transduction_.tolist()), strict=True))
        return guesses | {row: suggested for row, _, suggested in suspects}

    def _fitted(self, answers: Answers) -> SimplexClassifier:
        if self._latest is None or not self._latest[0].fits_like(answers):
            y = np.full(self._rows.size, None)
            y[self._places(answers.labels)] = list(answers.labels.values())
            model = SimplexClassifier(answers.signatures or None)
            model.fit_with(self._X, y, random_rows=self._places(answers.random_rows), space=self._space)
            self._latest = answers, model
        return self._latest[1]

    def _places(self, rows: Iterable[int]) -> np.ndarray:
        return np.searchsorted(self._rows, np.fromiter(rows, int))
