"""`maxsep fit`."""

import warnings
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.rows import to_device_of
from .._files.labels.classes import NO_LABEL, Labels
from .._files.labels.reading import Reading
from .._files.labels.spelling import NOT_FOUND
from .._files.model import save
from .._files.rows import Rows, TableRows
from .._solves.signatures import as_signatures
from ._fit_linear import fit_eszsl, fit_means
from ._fit_simplex import fit_simplex
from ._messages import counted
from ._options import FitOptions
from ._reading import HAVE, Reader


def run(options: FitOptions, like: Array) -> None:
    reader = Reader(options.rows, options.signatures or options.names)
    rows = reader.rows()
    if options.finetune:
        _require_texts(reader, rows)
    signatures = _read_signatures(reader, rows, options, like)
    reading = _read_labels(reader, rows, signatures, options)
    labels = reading.labels
    rows.keep(rows.has_text() if options.unlabelled else labels.is_labelled, labels.codes)

    model: Any
    if options.method == "simplex":
        model = fit_simplex(reader, rows, reading, signatures, options, like)
    elif options.method == "means":
        model = fit_means(rows, labels, like)
    else:
        model = fit_eszsl(rows, labels, signatures, options, like)
    reader.record(model, rows)
    save(reader.encoder.around(model), options.output)

    if not options.unlabelled:
        could_learn = options.method == "simplex" and labels.tag_sets is None
        reader.note_unlabelled(rows, reading, "; --unlabelled learns from them too" if could_learn else "")
    if blank := np.count_nonzero(~labels.is_labelled[reading.random_rows]):
        reader.notes.append(
            f"{counted(blank, 'random row', HAVE)} no label; if the hard ones were skipped, the accuracy is overstated"
        )
    reader.report()
    print(f"{options.output}: {_summary(model, rows, labels, options)}")
    if options.method == "simplex":
        print(_accuracy(model, options))


def _require_texts(reader: Reader, rows: Rows) -> None:
    if not (isinstance(rows, TableRows) and rows.text is not None and reader.has_encoder(rows)):
        raise ValueError(
            f"--finetune needs texts, but {rows.name} records no column of them; pass a table with --text COLUMN"
        )


def _read_signatures(reader: Reader, rows: Rows, options: FitOptions, like: Array) -> Any:
    if options.names:
        return {name: to_device_of(vector, like) for name, vector in reader.embed_names(options.names, rows).items()}
    if not options.signatures:
        return None
    in_feature_space = "prior" in options.settings or options.method == "simplex"
    classes = reader.read_classes(options.signatures, like, rows.names if in_feature_space else None)
    if in_feature_space and reader.has_encoder(rows):
        reader.encoder.accept(classes.encoder, options.signatures)
        reader.encoder.expect_width(as_signatures(classes.vectors, like).width, options.signatures)
    return classes.vectors


def _read_labels(reader: Reader, rows: Rows, signatures: Any, options: FitOptions) -> Reading:
    """The labels, if they suit the method and the other options."""
    known = [] if signatures is None else list(signatures if isinstance(signatures, dict) else range(len(signatures)))
    rules_out_tags = "--unlabelled" if options.unlabelled else "--names or --signatures" if known else None
    takes_tags = options.method == "simplex" and not rules_out_tags
    reading = reader.labels(rows, known, tags=None if takes_tags else False)
    if reading is None:  # the names are all there is
        no_labels = Labels(rows.name, np.empty(0, np.int64), np.full(rows.count(), NO_LABEL, np.int32))
        return Reading(no_labels, np.empty(0, np.int64))

    labels = reading.labels
    if labels.list_example and options.method == "simplex":
        raise ValueError(f"{labels.name} holds several labels a row, which rules out {rules_out_tags}; leave it out")
    if labels.list_example:
        warnings.warn(
            f"{labels.name} holds lists such as {labels.list_example[:60]}, and each is taken for one class; "
            "to learn several labels a row, pass --method simplex",
            stacklevel=2,
        )
    if not labels.is_labelled.any() and options.method != "simplex":  # which can learn from signatures alone
        problem = f"no row of {rows.name} has a label; fill in some"
        raise ValueError(problem if rows.count() else f"{rows.name} has no rows; fitting needs at least one")
    if options.names and labels.classes.size and (labels.positions_among(np.array(known)) == NOT_FOUND).all():
        raise ValueError(
            f"none of the names in {options.names}, such as {known[0]!r}, is a label in {labels.name}, such as "
            f"{labels.classes[0].item()!r}. If they describe those classes, give a table of label and description; if "
            "they are meant as further classes, list the labelled classes too"
        )
    if options.unlabelled and np.array_equal(labels.is_labelled, rows.has_text()):
        warnings.warn(f"every row of {rows.name} has a label, so --unlabelled has no effect", stacklevel=2)
    return reading


def _summary(model: Any, rows: Rows, labels: Labels, options: FitOptions) -> str:
    parts, seen = [f"{rows.kept_rows().size:,} rows of {rows.width:,} features"], model.seen_classes_.size
    if labels.tag_sets is None:
        parts.append(f"{seen:,} seen and {model.classes_.size - seen:,} unseen classes")
    else:
        parts.append(f"{model.classes_.size:,} tags")
    if options.unlabelled:
        parts.append(f"{np.count_nonzero(labels.is_labelled):,} labelled rows")
    if options.method == "simplex" and options.settings.get("ridge", "auto") == "auto":
        parts.append(f"ridge {model.ridge_:g}")
    return ", ".join(parts)


def _accuracy(model: Any, options: FitOptions) -> str:
    if model.has_report:
        return f"{model.report().summary()} For more, run 'maxsep evaluate --model {options.output}'."
    return (
        "To learn its accuracy, label some rows from 'maxsep pick --random 100' and fit again, or run "
        "'maxsep evaluate' on other rows."
    )
