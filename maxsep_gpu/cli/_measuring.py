"""Measuring a model on labelled rows, a chunk at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.labels import among
from .._core.rows import naming_rows
from .._estimators.simplex import SimplexClassifier
from .._estimators.simplex.report import Report, report_on_classes, report_on_tags
from .._files.labels.classes import Labels
from .._files.labels.spelling import NOT_FOUND, as_text
from .._files.rows import Rows
from .._solves.calibration import BestScores, Curve, Evaluation
from ._devices import chunks_on_device

CHOICES = ("feature_ridge", "attribute_ridge", "seen_penalty")  # that a tuned model has made


class Measurement(NamedTuple):
    measures: dict[str, float]
    curve: Curve | None = None  # if there are rows of seen and of unseen classes
    report: Report | None = None  # of a model that has probabilities
    training_rows: int = 0  # how many of the rows the model knows again from its fit


def measure(model: Any, rows: Rows, labels: Labels, like: Array) -> Measurement:
    """Every measure that the rows allow. A class that the model lacks is numbered after its own."""
    return (_measure_classes if labels.tag_sets is None else _measure_tags)(model, rows, labels, like)


def _measure_classes(model: Any, rows: Rows, labels: Labels, like: Array) -> Measurement:
    """From each row's best seen and best unseen class."""
    names, numbers = _all_classes(model, labels), labels.numbers_among(model.classes_)
    is_seen = among(model.classes_, model.seen_classes_)
    sides = [np.flatnonzero(side) for side in (is_seen, ~is_seen) if side.any()]
    has_both_sides, has_report = len(sides) == 2, isinstance(model, SimplexClassifier)
    scorers = [model.build_scorer(model.classes_[side] if has_both_sides else None) for side in sides]
    numbered = replace(model.build_scorer(), labels=np.arange(is_seen.size)) if has_report else None

    # For each class: its rows, those that are right, and those that are right among the unseen classes alone.
    total, right, right_among_unseen = np.zeros((3, names.size), np.int64)
    outcomes, answers, training_rows, row_sum = [], [], 0, np.zeros(rows.width)
    for chunk in chunks_on_device(rows, like):
        truth = numbers[chunk.codes]
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            if numbered is not None:
                assessed = numbered.assess(chunk.X, 1)
                best = to_numpy(assessed.labels)[:, 0]
                answers.append((best, to_numpy(assessed.probabilities)[:, 0]))
                training_rows += int(model.was_fitted_to(chunk.X).sum())
            else:
                row_sum += to_numpy(chunk.X.sum(axis=0, dtype=np.float64))
            if numbered is not None and not has_both_sides:
                outcome = BestScores(np.zeros(best.size), best, best)
            else:
                outcome = _best_scores(chunk.X, scorers)
        np.add.at(total, truth, 1)
        np.add.at(right, truth[outcome.winners(sides[0], sides[-1]) == truth], 1)
        np.add.at(right_among_unseen, truth[sides[-1][outcome.unseen] == truth], 1)
        if has_both_sides:  # only the seen-unseen curve needs this of every row
            outcomes.append(outcome)

    truth, curve, report = numbers[labels.codes[labels.is_labelled]], None, None
    is_seen = np.pad(is_seen, (0, names.size - is_seen.size))
    present, unseen = total > 0, (total > 0) & ~is_seen
    measures = {"accuracy": right.sum() / total.sum(), "per_class_accuracy": np.mean(right[present] / total[present])}
    if unseen[: model.classes_.size].any():
        measures["zsl"] = np.mean(right_among_unseen[unseen] / total[unseen])
    if "zsl" in measures and has_both_sides and (present & is_seen).any():
        evaluation, outcome = Evaluation(truth, np.arange(names.size), is_seen), BestScores.joined(outcomes)
        measures, curve = measures | evaluation.measures(outcome)._asdict(), evaluation.curve(outcome)
    measures |= {key: getattr(model, f"{key}_") for key in CHOICES if hasattr(model, f"{key}_")}
    if not has_report and _has_same_sums(model, row_sum, truth.size):
        training_rows = truth.size
    if has_report:
        columns, probabilities = map(np.concat, zip(*answers, strict=True))
        report = _named(report_on_classes(np.arange(model.classes_.size), truth, columns, probabilities), names)
    return Measurement({key: float(value) for key, value in measures.items()}, curve, report, training_rows)


def _measure_tags(model: Any, rows: Rows, labels: Labels, like: Array) -> Measurement:
    """Macro F1 is the mean over the tags that some row has or gets."""
    names, scorer, parts, training_rows = _all_classes(model, labels), model.build_scorer(), [], 0
    for chunk in chunks_on_device(rows, like, names.size):
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            parts.append(to_numpy(scorer.scores(chunk.X)) > 0)
            training_rows += int(model.was_fitted_to(chunk.X).sum())
    predicted = np.pad(np.concat(parts), ((0, 0), (0, names.size - model.classes_.size)))
    truth = labels.tag_sets_among(model.classes_)[labels.codes[labels.is_labelled]].toarray() > 0

    hits, claims = (truth & predicted).sum(axis=0), truth.sum(axis=0) + predicted.sum(axis=0)
    f1 = 2 * hits[claims > 0] / claims[claims > 0]
    measures = {
        "micro_f1": float(2 * hits.sum() / max(claims.sum(), 1)),
        "macro_f1": float(f1.sum() / max(f1.size, 1)),
        "exact_match": float((truth == predicted).all(axis=1).mean()),
    }
    return Measurement(measures, None, report_on_tags(names, truth, predicted), training_rows)


def _has_same_sums(model: Any, row_sum: np.ndarray, rows: int) -> bool:
    """A linear model keeps only the sums of its training rows, so it knows them again only all together."""
    arrays = model.export_state().arrays
    if arrays.get("sums") is None or to_numpy(arrays["counts"]).sum() != rows:
        return False
    own = to_numpy(arrays["sums"])
    return own.shape[1] == row_sum.size and np.linalg.norm(own.sum(axis=0) - row_sum) <= 1e-5 * np.linalg.norm(own)


def _all_classes(model: Any, labels: Labels) -> np.ndarray:
    """The model's classes, and then the others of the labels. If only those are text, all become text."""
    known = as_text(model.classes_)
    others = labels.classes[labels.positions_among(model.classes_) == NOT_FOUND]
    if not others.size:
        return known
    return np.concat([known.astype(str) if others.dtype.kind == "U" else known, others])


def _named(report: Report, names: np.ndarray) -> Report:
    """A report on class numbers, with their names. An array of text would give each row the room of the longest."""
    confusions = {column: names[report.confusions[column]] for column in ("label", "predicted")}
    classes = report.classes | {"label": names[report.classes["label"]]}
    return replace(report, classes=classes, confusions=report.confusions | confusions)


def _best_scores(X: Array, scorers: list[Any]) -> BestScores:
    """With one scorer, its best class stands for both sides."""
    best = [[to_numpy(part)[:, 0] for part in scorer.best(X, 1)] for scorer in scorers]
    (seen_score, seen), (unseen_score, unseen) = best[0], best[-1]
    return BestScores(seen_score.astype(float) - unseen_score, seen.astype(np.int32), unseen.astype(np.int32))
