"""How good a model is, with the uncertainty of each figure, as numbers and as a text for people."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest, bootstrap, norm
from sklearn.metrics import precision_recall_fscore_support

from ..._core.labels import comparable, matches, positions, union

ANSWERED = (0.25, 0.5, 0.75, 0.9, 1.0)
FEW_ROWS, FEW_CLASS_ROWS = 50, 10  # behind a figure that the text calls rough
SHOWN_CLASSES, SHOWN_CONFUSIONS, LONGEST_NAME, WIDTH = 8, 4, 32, 100
RESAMPLES = 2_000

Table = dict[str, np.ndarray]


class Interval(NamedTuple):
    """A share of 1, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({100 * self.low:.0f} to {100 * self.high:.0f})"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `SimplexClassifier.report` returns. It prints as a short text. Pass any of its tables to `pd.DataFrame`.

    Attributes:
        rows: how many rows it rests on.
        accuracy: `.value`, `.low` and `.high`, with a 95% Wilson interval. With tags it holds the micro F1, with a
            bootstrap interval.
        classes: the columns `label`, `rows`, `precision` and `recall`, with NaN where there is no row to count. After
            a fit with a pool, `share`, `share_low` and `share_high` say how much of all rows each class is.
        confusions: the columns `label`, `predicted` and `rows`, the commonest first. It is empty with tags.
        thresholds: the columns `probability`, `answered`, `accuracy`, `low` and `high`, for answering only the surest
            25, 50, 75, 90 and 100% of the rows. It is empty with tags.
        measure: "accuracy", or "micro F1" with tags.
        largest_share: the accuracy of always answering the largest class; None with tags.
        blank_rows: the random rows that have no label, and are left out.
        later_rows: the rows that were added after the random ones were drawn.
        is_from_draw: whether it rests on the random rows of the fit.
    """

    rows: int
    accuracy: Interval
    classes: Table
    confusions: Table
    thresholds: Table
    measure: str = "accuracy"
    largest_share: float | None = None
    blank_rows: int = 0
    later_rows: int = 0
    is_from_draw: bool = False

    def with_shares(self, predicted: np.ndarray, errors: np.ndarray) -> "Report":
        """With each class's mean probability over all rows, and an interval from the errors on the random rows.

        This is prediction-powered inference (Angelopoulos and others, Science 2023). The interval is widened to hold
        the predicted share, and by one error more, since a rare class may have shown none.
        """
        bias = errors.mean(axis=0)
        reach = norm.ppf(0.975) * np.sqrt((errors.var(axis=0) + 1 / self.rows) / self.rows)
        low = np.clip(predicted + bias - reach, 0, predicted)
        high = np.clip(predicted + bias + reach, predicted, 1)
        return replace(self, classes=self.classes | {"share": predicted, "share_low": low, "share_high": high})

    def as_dict(self) -> dict[str, Any]:
        """The attributes as plain values for JSON, with None for NaN."""

        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: [plain(item) for item in column.tolist()] for name, column in value.items()}
            if isinstance(value, bytes):
                return value.decode(errors="backslashreplace")
            return value._asdict() if isinstance(value, Interval) else None if value != value else value

        return {name: plain(value) for name, value in vars(self).items()}

    def summary(self) -> str:
        """The main figure, in one sentence."""
        name = self.measure[0].upper() + self.measure[1:]
        return f"{name} {self.accuracy}, measured on {_count(self.rows, 'random row' if self.is_from_draw else 'row')}."

    def __str__(self) -> str:
        parts = [self._overview(), self._class_table(), self._confusion_table(), self._threshold_table()]
        return "\n\n".join(part for part in parts if part)

    __repr__ = __str__

    def _overview(self) -> str:
        sentences = ["The range says how sure that is: 19 times in 20, the true figure for such rows lies inside it."]
        if self.largest_share is not None:
            sentences.append(f"Always answering the largest class would get {self.largest_share:.0%}.")
        if self.rows < FEW_ROWS:
            sentences.append("So few rows give only a rough figure; four times as many would halve the range.")
        if self.blank_rows:
            sentences.append(
                f"It leaves out {_count(self.blank_rows, 'random row')} without a label. If the hard ones were "
                "skipped, the figure is too high."
            )
        if self.later_rows:
            sentences.append(f"It does not speak for the {_count(self.later_rows, 'row')} added after the draw.")
        return f"{self.summary()}\n{textwrap.fill(' '.join(sentences), WIDTH)}"

    def _class_table(self) -> str:
        table, noun = self.classes, "Class" if self.largest_share is not None else "Tag"
        rows, count = table["rows"], table["rows"].size
        missed = rows * (1 - np.nan_to_num(table["recall"]))
        order = (
            np.lexsort((-rows, -missed.round()))[:SHOWN_CLASSES]
            if count > SHOWN_CLASSES
            else np.argsort(-rows, kind="stable")
        )
        lines = [[noun, "rows", "found", "right when given"]]
        for i in order:
            rough = "*" if rows[i] < FEW_CLASS_ROWS else ""
            figures = _percent(table["recall"][i]), _percent(table["precision"][i])
            lines.append([short_name(table["label"][i]), f"{rough}{rows[i]:,}", *figures])
        if "share" in table:
            lines[0].append("share of all rows")
            for line, i in zip(lines[1:], order, strict=True):
                line.append(str(Interval(table["share"][i], table["share_low"][i], table["share_high"][i])))
        notes = []
        if count > SHOWN_CLASSES:
            notes.append(f"These are the {SHOWN_CLASSES} of {count:,} with the most missed rows.")
        if (rows[order] < FEW_CLASS_ROWS).any():
            notes.append(f"* Fewer than {FEW_CLASS_ROWS} rows are too few to judge it by.")
        return "\n".join([_aligned(lines), *notes])

    def _confusion_table(self) -> str:
        shown = zip(*(column[:SHOWN_CONFUSIONS] for column in self.confusions.values()), strict=True)
        lines = [
            [f"{short_name(label)} taken for {short_name(predicted)}", f"{rows:,}"] for label, predicted, rows in shown
        ]
        return _aligned([["Commonest mistakes", "rows"], *lines]) if lines else ""

    def _threshold_table(self) -> str:
        lines = [
            [_level(probability) if answered < 1 else "any", _percent(answered), str(Interval(*accuracy))]
            for probability, answered, *accuracy in zip(*self.thresholds.values(), strict=True)
        ]
        return _aligned([["Answering from a probability of", "rows answered", "accuracy"], *lines]) if lines else ""


def report_on_classes(classes: np.ndarray, truth: np.ndarray, columns: np.ndarray, probabilities: np.ndarray) -> Report:
    """From each row's label, the column of its predicted class, and that one's probability.

    A label that is not among the classes counts as wrong.
    """
    if not truth.size:
        raise ValueError("a report needs at least one row that has a label")
    if not comparable(truth, classes):
        matches(truth[:1], classes[:1])  # which says how the two differ
    labels = union(classes, truth)
    truth, predicted = positions(truth, labels), positions(classes, labels)[columns]
    is_right, table = truth == predicted, _class_table(labels, truth, predicted)

    pairs, counts = np.unique(np.column_stack([truth, predicted])[~is_right], axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    confusions = {"label": labels[pairs[order, 0]], "predicted": labels[pairs[order, 1]], "rows": counts[order]}

    least = np.sort(probabilities)[::-1][np.ceil(np.multiply(ANSWERED, truth.size) - 1e-9).astype(int) - 1]
    answers = [is_right[probabilities >= probability] for probability in least]
    accuracy, low, high = np.transpose([wilson(answered) for answered in answers])
    answered = np.array([part.size / truth.size for part in answers])
    thresholds = {"probability": least, "answered": answered, "accuracy": accuracy, "low": low, "high": high}
    largest = float(table["rows"].max() / truth.size)
    return Report(truth.size, wilson(is_right), table, confusions, thresholds, largest_share=largest)


def report_on_tags(tags: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> Report:
    """From two boolean matrices, (rows, tags)."""
    if not len(truth):
        raise ValueError("a report needs at least one row")
    counts = 2 * (truth & predicted).sum(axis=1), truth.sum(axis=1) + predicted.sum(axis=1)
    value, low, high = float(_micro_f1(*counts, axis=0)), 0.0, 1.0
    if len(truth) > 1:
        options = {"paired": True, "method": "percentile", "n_resamples": RESAMPLES, "batch": 2**22 // len(truth) + 1}
        low, high = bootstrap(counts, _micro_f1, random_state=0, **options).confidence_interval
    confusions = {"label": tags[:0], "predicted": tags[:0], "rows": np.empty(0, int)}
    thresholds = dict.fromkeys(["probability", "answered", "accuracy", "low", "high"], np.empty(0))
    table = _class_table(tags, truth, predicted)
    return Report(len(truth), Interval(value, float(low), float(high)), table, confusions, thresholds, "micro F1")


def _class_table(labels: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> Table:
    every = np.arange(labels.size)
    precision, recall, _, rows = precision_recall_fscore_support(truth, predicted, labels=every, zero_division=np.nan)
    return {"label": labels, "rows": rows.astype(int), "precision": precision, "recall": recall}


def wilson(is_right: np.ndarray) -> Interval:
    low, high = binomtest(int(is_right.sum()), is_right.size).proportion_ci(method="wilson")
    return Interval(float(is_right.mean()), float(low), float(high))


def _micro_f1(doubled_hits: np.ndarray, tags: np.ndarray, axis: int) -> np.ndarray:
    """The F1 of all tags together, from two counts a row. With no tag and none predicted, nothing is wrong."""
    hits, total = doubled_hits.sum(axis=axis), tags.sum(axis=axis)
    return np.where(total > 0, hits / np.maximum(total, 1), 1.0)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _level(probability: float) -> str:
    """Rounded down, so that a user who passes it on does answer those rows."""
    return f"{min(np.floor(1000 * probability), 999) / 1000:.3f}"


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.0%}"


def short_name(label: Any) -> str:
    """A label on one short line, with no character that a terminal would obey."""
    name = "".join(character if character.isprintable() else " " for character in str(label.item()))
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 3]}..."


def _aligned(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("   ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for first, *rest in lines)
