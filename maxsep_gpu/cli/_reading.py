"""What the commands share in reading: rows as the options describe them, a model that fits them, and the report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._core.arrays import Array, namespace
from .._files.inputs import Inputs
from .._files.rows import Rows
from ._options import RowOptions


def open_rows(inputs: Inputs, options: RowOptions, expected: Sequence[str] | None = None) -> Rows:
    return inputs.open_rows(
        options.features, options.labels, label=options.label_column, id_column=options.id_column, expected=expected
    )


def open_model_and_rows(path: Path, inputs: Inputs, options: RowOptions, like: Array) -> tuple[Any, Rows]:
    """A saved model on the device of `like`, and rows whose columns are the model's."""
    from .._files.model import load  # scikit-learn takes a second to import, and only models need it

    model = load(path, xp=namespace(like))
    names = getattr(model, "feature_names_in_", None)
    rows = open_rows(inputs, options, None if names is None else names.tolist())
    require_width(rows, model.n_features_in_, str(path))
    return model, rows


def require_width(rows: Rows, width: int, other: str) -> None:
    if rows.width != width:
        remedy = "; if a column holds ids or labels, name it with --id" * (rows.width == width + 1)
        raise ValueError(f"{rows.name} has {rows.width} features a row, but {other} expects a width of {width}{remedy}")


def report(inputs: Inputs) -> None:
    """Say on stderr how each table was read."""
    for line in inputs.reports():
        print("read", *line.split(), file=sys.stderr)
