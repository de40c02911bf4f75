"""`maxsep suspects`. Its sheet holds every labelled row, so that it can take the place of the labels in a new fit."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core.arrays import Array
from .._core.errors import TrainingRowsError
from .._core.rows import naming_rows
from .._files.identity import RANDOM, RANDOM_MARKS
from .._files.labels.classes import NO_LABEL, Labels
from .._files.labels.spelling import as_text
from .._files.rows import Rows, releasing_pages
from .._files.sheets import Sheet
from ._devices import all_rows, to_device
from ._options import RowOptions
from ._reading import Reader

Suspect = tuple[int, Any, Any, float]  # its row of the file, its label, the suggested one, and its margin
Finder = Callable[[Any], Iterable[Suspect]]


def run(options: RowOptions, model_file: Path, output: Path, like: Array) -> None:
    reader = Reader(options)
    model = reader.load_model(model_file, like, untrained=True)
    if not hasattr(model, "suspects"):
        raise ValueError(f"suspects needs a --model that was fitted with --method simplex, but {model_file} was not")
    rows = reader.rows_for(model, model_file)
    reading = reader.labels_for(model, rows)
    if reading is None and (model.multilabel_ or reader.encoder.was_trained):
        kind = "gives tags" if model.multilabel_ else "has a trained encoder"
        raise ValueError(f"{model_file} {kind}; pass the labels of its fit as Y or with --label COLUMN")
    sheet, classes = Sheet(output, rows, reading, reader.label_hints(output)), as_text(model.classes_).tolist()
    sheet.classes |= set(map(str, classes))
    remedy = "pass it as Y, with a model that was fitted to it"
    if reading is not None:
        sheet.require_replaceable(remedy)

    model.set_params(verbose=sys.stderr.isatty())
    doubt = _doubt_tags if model.multilabel_ else _doubt_classes
    find = partial(_find, model, rows, output, like, reader.encoder.was_trained)
    found = list(doubt(model, rows, reading and reading.labels, classes, find))
    if reading is None:  # the model's own labels and marks are all there is
        for row in rows.kept_rows()[model.random_rows_].tolist():
            sheet.mark(row, RANDOM)
        for row, label, _, _ in sorted(found):
            sheet.set_label(row, label)

    # Correcting random rows only where the model disagrees with them would make it look better than it is.
    marks = sheet.marks()
    suggestions = {row: (better, margin) for row, _, better, margin in found if marks.get(row) not in RANDOM_MARKS}
    sheet.suggest(suggestions)
    sheet.save(remedy)
    reader.report()
    doubtful = sum(margin < 0 for _, margin in suggestions.values())
    print(f"{output}: {len(found):,} labelled rows, of which the others contradict the first {doubtful:,}")


def _doubt_classes(
    model: Any, rows: Rows, labels: Labels | None, classes: list[Any], find: Finder
) -> Iterable[Suspect]:
    """The classes become numbers first, since an array of text would give each row the room of the longest."""
    numbers, is_kept = None, rows.has_text()
    if labels is not None:
        numbers = np.append(labels.require_among(model.classes_, "is not one of the model's classes"), NO_LABEL)
    model.set_params(unlabelled=NO_LABEL).relabel({label: i for i, label in enumerate(model.classes_.tolist())})
    has_pool = len(getattr(model, "transduction_", ())) == np.count_nonzero(is_kept)
    if labels is None:
        rows.keep(is_kept)
    else:
        rows.keep(is_kept if has_pool else labels.is_labelled, labels.codes)
    for row, label, suggested, margin in find(numbers):
        yield row, classes[label], classes[suggested], margin


def _doubt_tags(model: Any, rows: Rows, labels: Labels | None, tags: list[Any], find: Finder) -> Iterable[Suspect]:
    """A row's suggestion is its own list, with the most doubtful tag added or removed."""
    assert labels is not None
    labels.require_among(model.classes_, "is not one of the model's tags")
    by_code = labels.tag_sets_among(model.classes_)
    model.relabel({tag: i for i, tag in enumerate(model.classes_.tolist())})
    rows.keep(labels.is_labelled, labels.codes)
    own_tags = by_code.tolil().rows
    for row, tag, _, margin in find(by_code):
        own = own_tags[labels.codes[row]]
        yield row, [tags[i] for i in own], [tags[i] for i in sorted(set(own) ^ {tag})], margin


def _find(model: Any, rows: Rows, output: Path, like: Array, was_trained: bool, by_code: Any) -> Iterable[Suspect]:
    """The suspects among the kept rows. `by_code` has the target of each code, or is None for the model's own."""
    whole = all_rows(rows, output)
    X, y = to_device(whole.X, like), None if by_code is None else by_code[whole.codes]
    try:
        with naming_rows(whole.X, rows.name), releasing_pages(whole.X):
            if was_trained:  # its encoder knows the labels by heart, so the rows of the untrained one must judge
                model = clone(model).set_params(signatures=None).fit(X, y)
            found = model.suspects(X, y)
    except TrainingRowsError as error:
        if by_code is not None:
            raise
        raise ValueError(
            f"the model does not hold all rows of {rows.name} and their labels; pass the X of its fit, and the labels "
            "as Y or with --label COLUMN"
        ) from error
    return zip(*(field.tolist() for field in found._replace(rows=rows.kept_rows()[found.rows])), strict=True)
