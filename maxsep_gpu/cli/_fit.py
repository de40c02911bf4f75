"""`maxsep fit`."""

import sys
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace
from .._core.checks import TooLargeError
from .._core.rows import naming_rows
from .._estimators.eszsl import ESZSL
from .._estimators.nearest_mean import NearestMean
from .._estimators.search import ESZSLCV
from .._estimators.simplex import SimplexClassifier
from .._files.inputs import Inputs
from .._files.labels import spelt_like
from .._files.model import save
from .._files.rows import Rows, releasing_pages
from .._solves.eszsl import require_two_classes
from .._solves.signatures import Signatures, as_signatures
from .._solves.statistics import require_gram_memory
from ._devices import chunks_on_device
from ._options import FitOptions
from ._reading import open_rows, report

NO_SIGNATURE = "has no signature"


def run(options: FitOptions, like: Array) -> None:
    inputs = Inputs(options.rows.header, [options.rows.features, options.rows.labels, options.signatures])
    rows = open_rows(inputs, options.rows)
    if rows.total == 0 and options.method != "simplex":  # which can learn from signatures alone
        raise ValueError(f"{rows.name} has no rows; fitting needs at least one")
    signatures = None
    if options.signatures:
        in_feature_space = options.prior is not None or options.method == "simplex"
        signatures = inputs.read_classes(options.signatures, like, rows.names if in_feature_space else None).vectors

    if options.method == "simplex":
        model = _fit_simplex(rows, signatures, options, like)
    elif options.method == "means":
        model = _stream_by_code(NearestMean(), rows, like)
    else:
        model = _fit_eszsl(rows, signatures, options, like)
    if rows.names:
        model.feature_names_in_ = np.array(rows.names, object)

    save(model, options.output)
    report(inputs)
    seen, unseen = model.seen_classes_.size, model.classes_.size - model.seen_classes_.size
    size = f"{rows.count():,} rows of {rows.width:,} features"
    print(f"{options.output}: {size}, {seen:,} seen and {unseen:,} unseen classes")


def _fit_eszsl(rows: Rows, signatures: Any, options: FitOptions, like: Array) -> Any:
    try:
        require_gram_memory(rows.width, like)
    except TooLargeError:
        if rows.count() >= rows.width:  # with fewer rows than features, the rows stand in for X'X
            raise
    if signatures is None:
        model = _stream_by_code(ESZSL(**options.ridges), rows, like)  # type: ignore[arg-type]
        require_two_classes(Signatures(model.classes_))
        return model

    described = as_signatures(signatures, like)
    _described_labels(rows, described)  # labels from another file are checked before the long read
    if options.objective:
        model = _tune(rows, signatures, described, options, like)
    else:
        model = ESZSL(signatures, prior=options.prior, **options.ridges)
        for chunk in chunks_on_device(rows, like):
            with naming_rows(chunk.X, rows.name, chunk.first_row):
                model.partial_fit(chunk.X, _described_labels(rows, described)[chunk.codes])
    described.warn_if_counted_from_one(model.seen_classes_)
    return model


def _stream_by_code(model: Any, rows: Rows, like: Array) -> Any:
    """Fit to the labels' codes, and name the classes last: only then is it known whether the labels are numbers."""
    for chunk in chunks_on_device(rows, like):
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            model.partial_fit(chunk.X, chunk.codes)
    model.relabel(dict(enumerate(rows.label_values())))
    return model


def _described_labels(rows: Rows, described: Signatures) -> np.ndarray:
    """The labels so far, by code, spelt as the signatures spell them."""
    labels = rows.label_values(described.labels, NO_SIGNATURE)
    described.find(labels)
    return labels


def _tune(rows: Rows, signatures: Any, described: Signatures, options: FitOptions, like: Array) -> ESZSLCV:
    """Search for the ridges that were not given. The search reads the rows several times."""
    whole = rows.whole(options.output.resolve().parent)
    labels = _described_labels(rows, described)
    grids: dict[str, Any] = {f"{name}s": [value] for name, value in options.ridges.items()}
    folds = int(np.clip(np.unique(labels).size, 2, 5))
    model = ESZSLCV(signatures, prior=options.prior, objective=str(options.objective), cv=folds, **grids)
    with naming_rows(whole.X, rows.name), releasing_pages(whole.X):
        model.fit(namespace(like).asarray(whole.X), labels[whole.codes])
    print(
        f"feature ridge {model.feature_ridge_:.4g}, attribute ridge {model.attribute_ridge_:.4g}, seen penalty "
        f"{model.seen_penalty_:.4g}: {options.objective} score {100 * model.cv_scores_.max():.2f}% on held-out classes"
    )
    return model


def _fit_simplex(rows: Rows, signatures: Any, options: FitOptions, like: Array) -> Any:
    whole = rows.whole(options.output.resolve().parent)
    labels = rows.label_values()
    if signatures is not None:
        described = as_signatures(signatures, like)
        # These signatures may cover only some classes, so either the labels or their names may look like numbers.
        if described.labels.dtype.kind == "U":
            labels = rows.label_values(described.labels)
        elif labels.dtype.kind == "U" and not described.numbered:
            names = spelt_like(np.array(list(signatures)), labels)
            signatures = dict(zip(names.tolist(), signatures.values(), strict=True))
        described.warn_if_counted_from_one(np.unique(labels))
    model = SimplexClassifier(signatures, verbose=sys.stderr.isatty())
    with naming_rows(whole.X, rows.name), releasing_pages(whole.X):
        model.fit(namespace(like).asarray(whole.X), labels[whole.codes])
    return model.set_params(verbose=False)
