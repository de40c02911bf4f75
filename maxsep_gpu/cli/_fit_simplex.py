"""`maxsep fit --method simplex`: classes or tags, with or without names and unlabelled rows.

The fit sees each class as a number, and the classes are named last. A NumPy array of text would give every row the
room of the longest label.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.errors import Columns, Reference, Row, reworded
from .._core.labels import positions, union
from .._core.partial_labels import settle_markers
from .._core.rows import naming_rows
from .._estimators.simplex import SimplexClassifier
from .._files.labels.classes import NO_LABEL, Labels
from .._files.labels.reading import Reading
from .._files.labels.spelling import whole_number
from .._files.rows import Rows, releasing_pages
from .._solves.signatures import as_signatures
from ._devices import all_rows, to_device
from ._messages import as_flag
from ._options import FitOptions
from ._reading import Reader


def fit_simplex(
    reader: Reader, rows: Rows, reading: Reading, signatures: Any, options: FitOptions, like: Array
) -> SimplexClassifier:
    labels = reading.labels
    model = SimplexClassifier(verbose=sys.stderr.isatty(), **options.settings)
    if labels.tag_sets is not None:
        classes, targets = labels.classes, labels.tag_sets
        if classes.size < 2:
            raise ValueError(f"the lists in {labels.name} hold fewer than 2 tags; for one, write yes or no in each row")
    else:
        classes, numbers, numbered = _number_classes(labels, signatures, like)
        if classes.size < 2:
            held = f"only the class {classes[0].item()!r}" if classes.size else "no labels"
            raise ValueError(f"{labels.name} has {held}; label rows of at least 2 classes, or pass --names")
        targets = np.append(numbers, NO_LABEL)  # at the code of a row without a label
        model.set_params(signatures=numbered, unlabelled=NO_LABEL)

    whole = all_rows(rows, options.output)
    X, y = to_device(whole.X, like), targets[whole.codes]
    with naming_rows(whole.X, rows.name), releasing_pages(whole.X), _placing_in_file(rows):
        model.fit(X, y, random_rows=_random_positions(rows, reading))
        if options.finetune:
            descriptions = None
            if options.names:  # the signatures are numbered in the order of that file
                descriptions = dict(zip(model.signatures, reader.read_names(options.names).texts, strict=True))
            model = reader.encoder.finetuned(model, rows.texts(rows.kept_rows()), X, y, descriptions)
    return _named(model, classes, options.rows.gap).set_params(verbose=False)


def _random_positions(rows: Rows, reading: Reading) -> np.ndarray | None:
    """Where the random rows stand among those of the fit. None unless one of them has a label."""
    if not reading.labels.is_labelled[reading.random_rows].any():
        return None
    return np.flatnonzero(np.isin(rows.kept_rows(), reading.random_rows))


def _as_marker(gap: str | None, classes: np.ndarray) -> Any:
    """The classifier's argument `unlabelled` for the value of --gap."""
    if gap is None:
        return "auto"
    if gap == "none":
        return ""  # as on the command line, an empty label is still no label
    return gap if classes.dtype.kind == "U" or whole_number(gap) is None else whole_number(gap)


@contextmanager
def _placing_in_file(rows: Rows) -> Iterator[None]:
    """The fit's warnings number the rows and features that it was given, which are only some of the file's."""

    def place(reference: Reference) -> str:
        match reference:
            case Row(number):
                return rows.locate(int(rows.kept_rows()[number]))
            case Columns(numbers):
                names = [repr(rows.names[i]) if rows.names else f"{i + 1:,}" for i in numbers]
                return f"{'feature' if len(names) == 1 else 'features'} {', '.join(names)} of {rows.name}"
        return as_flag(reference)

    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        warnings.warn(reworded(warning.message, place), warning.category, stacklevel=2)


def _named(model: SimplexClassifier, classes: np.ndarray, gap: str | None) -> SimplexClassifier:
    """The model as if it had been given its classes and its marker, in place of numbers."""
    if isinstance(model.signatures, dict):
        model.set_params(signatures={classes[i].item(): vector for i, vector in model.signatures.items()})
    if not model.multilabel_:
        marker = _as_marker(gap, classes)
        model.set_params(unlabelled=marker).set_markers(settle_markers(marker, (), classes))
    return model.relabel(dict(enumerate(classes)))


def _number_classes(labels: Labels, signatures: Any, like: Array) -> tuple[np.ndarray, np.ndarray, Any]:
    """The sorted classes, the number of each label's code among them, and the signatures by number."""
    if signatures is None:
        return labels.classes, np.arange(labels.classes.size), None
    described = as_signatures(signatures, like)
    if described.numbered:
        described.warn_if_counted_from_one(labels.classes)
        return described.labels, described.find(labels.classes), signatures

    # These signatures may cover only some classes, so the names may be numbers where the labels are not.
    names = np.array(list(signatures), str if labels.classes.dtype.kind == "U" and labels.classes.size else None)
    classes = union(labels.classes, names)
    numbered = dict(zip(positions(names, classes).tolist(), signatures.values(), strict=True))
    return classes, positions(labels.classes, classes), numbered
