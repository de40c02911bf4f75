"""`maxsep evaluate`."""

import json
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.rows import to_device_of
from .._estimators.search import ESZSLCV
from .._files.labels.cells import cells_of_array
from .._files.labels.classes import Labels, Rules, interpret
from .._files.labels.spelling import NOT_FOUND
from .._files.rows import ArrayRows, Rows
from ..datasets import load_xlsa17
from . import _plot
from ._devices import to_device
from ._measuring import Measurement, measure
from ._options import EvaluateOptions
from ._reading import Reader

MOST_NAMED = 50  # classes in one warning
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
    if options.model is None:
        models, rows, labels = _fit_to_benchmark(options.rows.features, like)
        results = {name: measure(model, rows, labels, like) for name, model in models.items()}
    else:
        model = reader.load_model(options.model, like)
        result = _test(model, options.model, reader, like) if options.rows.features else _stored(model, options.model)
        models, results = {options.model.name: model}, {options.model.name: result}

    first, *calibrated = results.values()
    if options.plot and first.report is not None and first.curve is None:
        _plot.plot_report(first.report, options.plot)
    elif options.plot:
        _plot.draw(options.plot, models, {name: (result.measures, result.curve) for name, result in results.items()})

    if options.as_json:
        output: dict[str, Any] = dict(first.measures)
        if calibrated:
            output["calibrated"] = calibrated[0].measures
        if first.report is not None:
            output["report"] = first.report.as_dict()
        print(json.dumps(output))
    else:
        table = _table({name: result.measures for name, result in results.items()}) if options.rows.features else None
        print(*filter(None, [table, first.report]), sep="\n\n")
    reader.report()


def _stored(model: Any, path: Path) -> Measurement:
    """What the random rows of its fit said of the model."""
    if not getattr(model, "has_report", False):
        raise ValueError(
            f"{path} holds no report, which comes from a simplex fit to a sheet with labelled random rows; add some "
            "with 'maxsep pick --random 100' and fit again, or pass other rows and their labels as X and Y"
        )
    report = model.report()
    if model.multilabel_:
        return Measurement({"micro_f1": report.accuracy.value}, report=report)
    measures = {"accuracy": report.accuracy.value, "per_class_accuracy": float(np.nanmean(report.classes["recall"]))}
    return Measurement(measures, report=report)


def _test(model: Any, path: Path, reader: Reader, like: Array) -> Measurement:
    rows, labels = _read_test_set(reader, model, path)
    result = measure(model, rows, labels, like)
    if result.training_rows:
        has_report = getattr(model, "has_report", False)
        remedy = "leave out X and Y for its own report" if has_report else "test it on other rows"
        warnings.warn(
            f"{path} was fitted to at least {result.training_rows:,} of these {np.count_nonzero(labels.is_labelled):,} "
            f"rows; training rows make a model look better than it is, so {remedy}",
            stacklevel=2,
        )
    return result


def _read_test_set(reader: Reader, model: Any, path: Path) -> tuple[Rows, Labels]:
    """The labelled rows. A class that the model lacks is named, and its rows count as wrong."""
    rows = reader.rows_for(model, path)
    reading = reader.labels_for(model, rows)
    assert reading is not None
    labels, kind = reading.labels, "classes" if reading.labels.tag_sets is None else "tags"
    if not labels.is_labelled.any():
        raise ValueError(f"{rows.name} has no rows with a label to evaluate")
    unknown = labels.classes[labels.positions_among(model.classes_) == NOT_FOUND].tolist()
    if unknown and len(unknown) == labels.classes.size:
        raise ValueError(
            f"the label {unknown[0]!r} in {labels.name} is not one of the model's {kind}, such as "
            f"{model.classes_[0].item()!r}, and nor is any other; spell them alike"
        )
    if unknown:
        more = f" and {len(unknown) - MOST_NAMED:,} more" if len(unknown) > MOST_NAMED else ""
        names = ", ".join(map(repr, unknown[:MOST_NAMED])) + more
        warnings.warn(f"{path} lacks these {kind} of {labels.name}, which count as wrong: {names}", stacklevel=2)
    rows.keep(labels.is_labelled, labels.codes)
    reader.note_unlabelled(rows, reading)
    return rows, labels


def _fit_to_benchmark(folder: str, like: Array) -> tuple[dict[str, Any], Rows, Labels]:
    """ESZSL tuned on the validation classes for each objective and refitted to all training rows, and the test set."""
    data = load_xlsa17(folder)
    X, y, signatures = to_device(data.X[data.trainval], like), data.y[data.trainval], data.signatures
    cv: Any = min(5, np.unique(y).size)
    if data.train is not None and data.val is not None:
        cv = [(np.isin(data.trainval, data.train), np.isin(data.trainval, data.val))]
    models = {
        name: ESZSLCV(to_device_of(signatures, like), cv=cv, objective=objective).fit(X, y)
        for name, objective in (("tuned for ZSL", "zsl"), ("calibrated", "gzsl"))
    }
    test = np.concat([data.test_seen, data.test_unseen])
    rows = ArrayRows(folder, data.X[test])
    labels = interpret(cells_of_array(data.y[test], folder), Rules(gaps=()))
    rows.keep(labels.is_labelled, labels.codes)
    return models, rows, labels


def _table(columns: dict[str, dict[str, float]]) -> str:
    lines = [["", *columns]]
    for key in next(iter(columns.values())):
        cells = [f"{column[key]:.2%}" if key in PERCENTAGES else f"{column[key]:.4g}" for column in columns.values()]
        lines.append([(PERCENTAGES | CHOICES)[key], *cells])
    first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
