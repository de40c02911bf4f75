"""`maxsep evaluate`."""

import json
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace, to_numpy
from .._core.labels import among, positions
from .._core.rows import naming_rows, to_device_of
from .._estimators.search import ESZSLCV
from .._files.labels import UNKNOWN_CLASS, Labels
from .._files.rows import ArrayRows, Rows
from .._solves.calibration import BestScores, Curve, Evaluation
from ..datasets import load_xlsa17
from ._devices import labelled_chunks
from ._messages import say
from ._options import EvaluateOptions
from ._plot import draw
from ._reading import Reader

PERCENTAGES = {
    "accuracy": "Accuracy",
    "per_class_accuracy": "Per-class accuracy",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "exact_match": "Rows with every tag right",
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
    reader = Reader(options.rows)
    if options.model:
        model = reader.load_model(options.model, like)
        if (has_tags := getattr(model, "multilabel_", False)) and options.plot:
            raise ValueError(f"{options.model} gives tags, so it has no seen-unseen curve; leave out --plot")
        rows = reader.rows_for(model, options.model, gaps=False if has_tags else None)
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
    reader.report()
    if rows.unlabelled:
        say("note", f"{rows.unlabelled:,} rows have no label, and were left out")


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
    if getattr(model, "multilabel_", False):
        return _measure_tags(model, rows, like), None
    if rows.codes is not None:  # a label that is no class is refused before the long read
        positions(rows.label_values(model.classes_, UNKNOWN_CLASS), model.classes_, UNKNOWN_CLASS)
    classes, is_seen = model.classes_, among(model.classes_, model.seen_classes_)
    sides = [np.flatnonzero(side) for side in (is_seen, ~is_seen) if side.any()]
    scorers = [model.build_scorer(classes[side] if sides[1:] else None) for side in sides]

    # For each class: its rows, those that are right, and those that are right among the unseen classes alone.
    total, right, right_among_unseen = np.zeros((3, classes.size), np.int64)
    truths, outcomes = [], []
    for chunk in labelled_chunks(rows, like):
        truth = positions(rows.label_values(classes, UNKNOWN_CLASS), classes, UNKNOWN_CLASS).astype(np.int32)[
            chunk.codes
        ]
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
        evaluation = Evaluation(np.concat(truths), np.arange(classes.size), is_seen)
        outcome = BestScores.joined(outcomes)
        measures, curve = measures | evaluation.measures(outcome)._asdict(), evaluation.curve(outcome)
    measures |= {key: getattr(model, f"{key}_") for key in CHOICES if hasattr(model, f"{key}_")}
    return {key: float(value) for key, value in measures.items()}, curve


def _measure_tags(model: Any, rows: Rows, like: Array) -> dict[str, float]:
    """Macro F1 is the mean over the tags that some row has or gets."""
    assert rows.labels is not None
    tags, by_code = rows.labels.tags_among(model.classes_)
    scorer, exact, (hits, claims) = model.build_scorer(), 0, np.zeros((2, tags.size))
    for chunk in labelled_chunks(rows, like, tags.size):
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            truth, predicted = by_code[chunk.codes].toarray(), to_numpy(scorer.scores(chunk.X)) > 0
        hits, claims = hits + (truth * predicted).sum(axis=0), claims + (truth + predicted).sum(axis=0)
        exact += int((truth == predicted).all(axis=1).sum())
    f1 = 2 * hits[claims > 0] / claims[claims > 0]
    return {
        "micro_f1": float(2 * hits.sum() / max(claims.sum(), 1)),
        "macro_f1": float(f1.sum() / max(f1.size, 1)),
        "exact_match": float(exact / (rows.count() - rows.unlabelled)),
    }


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
