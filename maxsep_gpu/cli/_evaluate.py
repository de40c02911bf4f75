"""`maxsep evaluate`."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace, to_numpy
from .._core.labels import among, positions
from .._core.rows import to_device_of
from .._estimators.search import ESZSLCV
from .._files.inputs import read_labels, read_matrix, spelt_like
from .._solves.calibration import BestScores, Curve, Evaluation, accuracy
from ..datasets import load_xlsa17
from ._devices import stream
from ._plot import draw
from ._score import load_model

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


def run(
    source: str, labels: str | None, model_file: Path | None, as_json: bool, plot: Path | None, like: Array
) -> None:
    if plot and not find_spec("matplotlib"):
        raise ImportError("--plot needs matplotlib: pip install 'maxsep-gpu[plot]'")
    if labels and model_file:
        X = read_matrix(source)
        y = read_labels(labels, X.shape[0])
        models = {model_file.name: load_model(model_file, X, source, like)}
    else:
        models, X, y = _standard_protocol(source, like)
    results = {name: _measure(model, X, y, source, like) for name, model in models.items()}
    columns = {name: measures for name, (measures, _) in results.items()}
    first, *calibrated = columns.values()
    print(json.dumps(first | ({"calibrated": calibrated[0]} if calibrated else {})) if as_json else _table(columns))
    if plot:
        draw(plot, models, results)


def _standard_protocol(folder: str, like: Array) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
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
    return models, data.X[test], data.y[test]


def _measure(model: Any, X: np.ndarray, y: np.ndarray, name: str, like: Array) -> tuple[dict[str, float], Curve | None]:
    """Every measure that these rows allow, from each row's best seen and best unseen class."""
    if not y.size:
        raise ValueError(f"{name} has no rows to evaluate")
    classes, is_seen = model.classes_, among(model.classes_, model.seen_classes_)
    truth = positions(spelt_like(y, classes), classes, "is not one of the model's classes")
    sides = [np.flatnonzero(side) for side in (is_seen, ~is_seen) if side.any()]
    scorers = [model.build_scorer(classes[side] if sides[1:] else None) for side in sides]

    def contest(chunk: Array, _: slice) -> BestScores:
        best = [[to_numpy(part)[:, 0] for part in scorer.best(chunk, 1)] for scorer in scorers]
        return BestScores(best[0][0].astype(float) - best[-1][0], best[0][1], best[-1][1])

    outcome = BestScores.joined(list(stream(contest, X, name, like)))
    right, new = outcome.winners(sides[0], sides[-1]) == truth, ~is_seen[truth]
    measures, curve = {"accuracy": float(right.mean()), "per_class_accuracy": accuracy(truth, right)}, None
    if new.any():
        measures["zsl"] = accuracy(truth[new], (sides[-1][outcome.unseen] == truth)[new])
    if new.any() and not new.all():
        trial = Evaluation(classes[truth], classes, is_seen)
        measures, curve = measures | trial.measures(outcome)._asdict(), trial.curve(outcome)
    return measures | {key: getattr(model, f"{key}_") for key in CHOICES if hasattr(model, f"{key}_")}, curve


def _table(columns: dict[str, dict[str, float]]) -> str:
    lines = [["", *columns]]
    for key in next(iter(columns.values())):
        cells = [f"{column[key]:.2%}" if key in PERCENTAGES else f"{column[key]:.4g}" for column in columns.values()]
        lines.append([(PERCENTAGES | CHOICES)[key], *cells])
    first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
