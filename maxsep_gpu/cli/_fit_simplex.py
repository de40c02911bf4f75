"""`maxsep fit --method simplex`: classes or tags, with or without names and unlabelled rows.

The fit sees each class as a number, and the classes are named last. A NumPy array of text would give every row the
room of the longest label.
"""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace
from .._core.labels import among, distinct, positions, union
from .._core.rows import naming_rows
from .._estimators.simplex import SimplexClassifier
from .._files.labels import NO_LABEL, Labels, spelt_like
from .._files.rows import Rows, releasing_pages
from .._files.tables.cells import folded
from .._solves.signatures import as_signatures
from ._devices import all_rows
from ._messages import say
from ._options import FitOptions

MOST_COMPARED = 200  # labels that are compared with every name


def fit_simplex(rows: Rows, signatures: Any, options: FitOptions, like: Array) -> SimplexClassifier:
    assert rows.labels is not None
    whole = all_rows(rows, options.output) if rows.codes is None else None  # the labels come with the rows
    described = None if signatures is None else as_signatures(signatures, like)
    lists = rows.labels.lists(None if described is None else described.labels)
    model = SimplexClassifier(verbose=sys.stderr.isatty(), **options.settings)

    if lists is not None and set(map(len, lists)) != {1}:
        if flag := "--unlabelled" * options.unlabelled or "--names or --signatures" * (described is not None):
            raise ValueError(f"{rows.labels.name} holds several labels a row, which rules out {flag}; leave it out")
        classes, targets = rows.labels.tags(lists)
    else:
        if options.unlabelled:
            _find_unlabelled(rows, rows.labels)
        classes, targets, numbered = _number_classes(rows, signatures, like)
        if classes.size < 2:
            held = f"only the class {classes[0].item()!r}" if classes.size else "no labels"
            raise ValueError(f"{rows.labels.name} has {held}; label rows of at least 2 classes, or pass --names")
        targets = np.append(targets, NO_LABEL)  # at the code of a row without a label
        model.set_params(signatures=numbered, unlabelled=NO_LABEL if options.unlabelled else None)

    whole = whole or all_rows(rows, options.output)
    with naming_rows(whole.X, rows.name), releasing_pages(whole.X), _placing_in_file(rows):
        model.fit(namespace(like).asarray(whole.X), targets[whole.codes])
    return _named(model, classes).set_params(verbose=False)


def _named(model: SimplexClassifier, classes: np.ndarray) -> SimplexClassifier:
    """The model as if it had been given its classes, and a marker of their type, in place of their numbers."""
    if isinstance(model.signatures, dict):
        model.set_params(signatures={classes[i].item(): vector for i, vector in model.signatures.items()})
    if model.unlabelled is not None:
        model.set_params(unlabelled="" if classes.dtype.kind == "U" else min(int(classes.min()) - 1, -1))
    return model.relabel(dict(enumerate(classes)))


@contextmanager
def _placing_in_file(rows: Rows) -> Iterator[None]:
    """The fit's warnings number the rows and features that it was given, which are only some of the file's."""

    def place(found: re.Match[str]) -> str:
        numbers = list(map(int, found[2].split(", ")))
        if found[1] == "row":
            return rows.locate(int(rows.kept_rows()[numbers[0]]))
        names = [repr(rows.names[i]) if rows.names else f"{i + 1:,}" for i in numbers]
        return f"feature{'s' * (len(names) > 1)} {', '.join(names)} of {rows.name}"

    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        message = re.sub(r"^(row|columns?) ([\d, ]+) of X\b", place, str(warning.message))
        warnings.warn(message, warning.category, stacklevel=2)


def _find_unlabelled(rows: Rows, labels: Labels) -> None:
    """Where every row has a label, -1 is how an array says that one has none."""
    assert rows.codes is not None
    rows.keeps_unlabelled = True
    if (rows.codes == NO_LABEL).any():
        return
    if marks := [code for label, code in labels.codes.items() if label in (-1, "-1", "-1.0")]:
        rows.codes = labels.without(marks, rows.codes)
        say("note", f"with --unlabelled, -1 in {labels.name} is no label")
    else:
        warnings.warn(f"every row of {rows.name} has a label, so --unlabelled has no effect", stacklevel=2)


def _number_classes(rows: Rows, signatures: Any, like: Array) -> tuple[np.ndarray, np.ndarray, Any]:
    """The sorted classes, the number of each label's code among them, and the signatures by number."""
    assert rows.labels is not None
    if signatures is None:
        labels = rows.label_values()
        return distinct(labels), positions(labels, distinct(labels)), None

    # These signatures may cover only some classes, so either the labels or their names may look like numbers.
    described = as_signatures(signatures, like)
    labels = rows.label_values(described.labels if rows.labels.class_names else None)
    if described.numbered:
        described.warn_if_counted_from_one(np.unique(labels))
        return described.labels, described.find(labels), signatures
    names = np.array(list(signatures))
    if names.dtype.kind == "U":
        labels = rows.label_values(names)
        _warn_of_near_misses(labels[~among(labels, names)].tolist(), names.tolist())
    elif labels.dtype.kind == "U":
        names = spelt_like(names, labels)
    classes = union(labels, names)
    numbered = dict(zip(positions(names, classes).tolist(), signatures.values(), strict=True))
    return classes, positions(labels, classes), numbered


def _warn_of_near_misses(labels: list[str], names: list[str]) -> None:
    by_spelling = {folded(name.replace("_", " ")): name for name in names}
    misses = [
        f"{label!r} is close to {by_spelling[close[0]]!r}"
        for label in labels[:MOST_COMPARED]
        if (close := get_close_matches(folded(label.replace("_", " ")), by_spelling, n=1, cutoff=0.8))
    ]
    if misses:
        warnings.warn(
            f"a label that is none of the names is a class of its own, but {', '.join(misses[:10])}; if they mean one "
            "class, spell them alike",
            stacklevel=2,
        )
