"""`maxsep evaluate`."""

import json
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace, to_numpy
from .._core.labels import among, positions
from .._core.rows import naming_rows, to_device_of
from .._estimators.search import ESZSLCV
from .._files.inputs import Inputs
from .._files.labels import Labels
from .._files.rows import ArrayRows, Rows
from .._solves.calibration import BestScores, Curve, Evaluation
from ..datasets import load_xlsa17
from ._devices import chunks_on_device
from ._options import EvaluateOptions
from ._plot import draw
from ._reading import open_model_and_rows, report

UNKNOWN = "is not one of the model's classes"
PERCENTAGES = {
    "accuracy": "Accuracy",
    "per_class_accuracy": "Per-class accuracy",
    "zsl": "Unseen among unseen (ZSL)",
    "unseen": "Unseen among all (U)",
    "seen": "Seen among all (S)",
    "harmonic": "Harmonic mean (H)",
    "ausuc": "Area under the curve (AUSUC)",
}
CHOICES = {"feature_ridge": "Feature ridge", "attribute_ridge": "Attribute ridge", "seen_penalty": "Seen penalty"}


def run(options: EvaluateOptions, like: Array) -> None:
    if options.plot and not find_spec("matplotlib"):
        raise ImportError("--plot needs matplotlib: pip install 'maxsep-gpu[plot]'")
    inputs = Inputs(options.rows.header, [options.rows.features, options.rows.labels])
    if options.model:
        model, rows = open_model_and_rows(options.model, inputs, options.rows, like)
        models = {options.model.name: model}
    else:
        models, rows = _fit_to_benchmark(options.rows.features, like)

    results = {name: _measure(model, rows, like) for name, model in models.items()}

    columns = {name: measures for name, (measures, _) in results.items()}
    first, *calibrated = columns.values()
    as_json = first | ({"calibrated": calibrated[0]} if calibrated else {})
    print(json.dumps(as_json) if options.as_json else _table(columns))
    if options.plot:
        draw(options.plot, models, results)
    report(inputs)


def _fit_to_benchmark(folder: str, like: Array) -> tuple[dict[str, Any], Rows]:
    """ESZSL tuned on the validation classes for each objective and refitted to all training rows, and the test set."""
    data = load_xlsa17(folder)
    X, y, signatures = namespace(like).asarray(data.X[data.trainval]), data.y[data.trainval], data.signatures
    cv: Any = min(5, np.unique(y).size)
    if data.train is not None and data.val is not None:
        cv = [(np.isin(data.trainval, data.train), np.isin(data.trainval, data.val))]
    models = {
        name: ESZSLCV(to_device_of(signatures, like), cv=cv, objective=objective).fit(X, y)
        for name, objective in (("tuned for ZSL", "zsl"), ("calibrated", "gzsl"))
    }
    test = np.concat([data.test_seen, data.test_unseen])
    rows = ArrayRows(folder, data.X[test])
    rows.set_labels(*Labels.of_array(data.y[test], folder))
    return models, rows


def _measure(model: Any, rows: Rows, like: Array) -> tuple[dict[str, float], Curve | None]:
    """Every measure that these rows allow, from each row's best seen and best unseen class."""
    if rows.total == 0:
        raise ValueError(f"{rows.name} has no rows to evaluate")
    classes, is_seen = model.classes_, among(model.classes_, model.seen_classes_)
    sides = [np.flatnonzero(side) for side in (is_seen, ~is_seen) if side.any()]
    scorers = [model.build_scorer(classes[side] if sides[1:] else None) for side in sides]

    # For each class: its rows, those that are right, and those that are right among the unseen classes alone.
    total, right, right_among_unseen = np.zeros((3, classes.size), np.int64)
    truths, outcomes = [], []
    for chunk in chunks_on_device(rows, like):
        truth = positions(rows.label_values(classes, UNKNOWN), classes, UNKNOWN).astype(np.int32)[chunk.codes]
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            outcome = _best_scores(chunk.X, scorers)
        np.add.at(total, truth, 1)
        np.add.at(right, truth[outcome.winners(sides[0], sides[-1]) == truth], 1)
        np.add.at(right_among_unseen, truth[sides[-1][outcome.unseen] == truth], 1)
        if sides[1:]:  # only the seen-unseen curve needs something of every row
            truths.append(truth)
            outcomes.append(outcome)

    present, unseen, curve = total > 0, (total > 0) & ~is_seen, None
    measures = {"accuracy": right.sum() / total.sum(), "per_class_accuracy": np.mean(right[present] / total[present])}
    if unseen.any():
        measures["zsl"] = np.mean(right_among_unseen[unseen] / total[unseen])
    if unseen.any() and (present & is_seen).any():
        evaluation, outcome = (
            Evaluation(np.concat(truths), np.arange(classes.size), is_seen),
            BestScores.joined(outcomes),
        )
        measures, curve = measures | evaluation.measures(outcome)._asdict(), evaluation.curve(outcome)
    measures |= {key: getattr(model, f"{key}_") for key in CHOICES if hasattr(model, f"{key}_")}
    return {key: float(value) for key, value in measures.items()}, curve


def _best_scores(X: Array, scorers: list[Any]) -> BestScores:
    """With one scorer, its best class stands for both sides."""
    best = [[to_numpy(part)[:, 0] for part in scorer.best(X, 1)] for scorer in scorers]
    (seen_score, seen), (unseen_score, unseen) = best[0], best[-1]
    return BestScores(seen_score.astype(float) - unseen_score, seen.astype(np.int32), unseen.astype(np.int32))


def _table(columns: dict[str, dict[str, float]]) -> str:
    lines = [["", *columns]]
    for key in next(iter(columns.values())):
        cells = [f"{column[key]:.2%}" if key in PERCENTAGES else f"{column[key]:.4g}" for column in columns.values()]
        lines.append([(PERCENTAGES | CHOICES)[key], *cells])
    first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
