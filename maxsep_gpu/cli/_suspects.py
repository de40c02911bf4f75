"""`maxsep suspects`. Its sheet holds every labelled row, so that it can take the place of the labels in a new fit."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace
from .._core.labels import positions
from .._core.rows import naming_rows
from .._files.labels import NO_LABEL, UNKNOWN_CLASS, as_text
from .._files.rows import Rows, releasing_pages
from .._files.sheet_output import Lines, known_lines, label_cell, require_replaceable, write_sheet
from ._devices import all_rows
from ._options import RowOptions
from ._reading import Reader


def run(options: RowOptions, model_file: Path, output: Path, like: Array) -> None:
    reader = Reader(options)
    model = reader.load_model(model_file, like)
    if not hasattr(model, "suspects"):
        raise ValueError(f"suspects needs a --model that was fitted with --method simplex, but {model_file} was not")
    rows = reader.rows_for(model, model_file, gaps=True)
    if rows.labels is None and model.multilabel_:
        raise ValueError(f"{model_file} gives tags; pass those of its fit as Y or with --label COLUMN")
    known, remedy = known_lines(rows, reader.sheet, model.classes_), "pass it as Y, with a model that was fitted to it"
    if rows.labels is not None:
        require_replaceable(output, rows, known, remedy)

    model.set_params(verbose=sys.stderr.isatty())
    found = (_doubt_tags if model.multilabel_ else _doubt_classes)(model, rows, output, like)
    lines = {row: cells | known.get(row, {}) for row, cells in found.items()}
    write_sheet(output, rows, lines | {row: cells for row, cells in known.items() if row not in lines}, remedy)
    reader.report()
    doubtful = sum(cells["margin"].startswith("-") for cells in found.values())
    print(f"{output}: {len(found):,} labelled rows, of which the others contradict the first {doubtful:,}")


def _doubt_classes(model: Any, rows: Rows, output: Path, like: Array) -> Lines:
    """The classes become numbers first, since an array of text would give each row the room of the longest."""
    classes, y = model.classes_, None
    if rows.labels is not None:
        y = np.append(positions(rows.label_values(classes, UNKNOWN_CLASS), classes, UNKNOWN_CLASS), NO_LABEL)
    rows.keeps_unlabelled = model.unlabelled is not None
    model.set_params(unlabelled=NO_LABEL).relabel({label: i for i, label in enumerate(classes.tolist())})
    cells = list(map(label_cell, as_text(classes).tolist()))
    return {
        row: {"label": cells[label], "suggested": cells[suggested], "margin": f"{margin:.4f}"}
        for row, label, suggested, margin in _find(model, rows, y, output, like)
    }


def _doubt_tags(model: Any, rows: Rows, output: Path, like: Array) -> Lines:
    """A row's suggestion is its own list, with the most doubtful tag added or removed."""
    assert rows.labels is not None
    assert rows.codes is not None
    tags, by_code = rows.labels.tags_among(model.classes_)
    model.relabel({tag: i for i, tag in enumerate(tags.tolist())})
    names, lines = as_text(tags).tolist(), Lines()
    for row, tag, _, margin in _find(model, rows, by_code, output, like):
        start, stop = by_code.indptr[rows.codes[row] :][:2]
        suggested = [names[i] for i in sorted(set(by_code.indices[start:stop]) ^ {tag})]
        lines[row] = {"suggested": label_cell(suggested), "margin": f"{margin:.4f}"}
    return lines


def _find(model: Any, rows: Rows, by_code: Any, output: Path, like: Array) -> Any:
    """Each suspect's row of the file, its label, the suggested one and its margin."""
    whole = all_rows(rows, output)
    try:
        with naming_rows(whole.X, rows.name), releasing_pages(whole.X):
            found = model.suspects(namespace(like).asarray(whole.X), None if by_code is None else by_code[whole.codes])
    except ValueError as error:
        if by_code is not None or not str(error).startswith("suspects needs"):
            raise
        raise ValueError(
            f"the model does not hold all rows of {rows.name} and their labels; pass the X of its fit, and the labels "
            "as Y or with --label COLUMN"
        ) from error
    return zip(*(field.tolist() for field in found._replace(rows=rows.kept_rows()[found.rows])), strict=True)
