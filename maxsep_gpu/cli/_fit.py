"""`maxsep fit`."""

from typing import Any

import numpy as np

from .._core.arrays import Array, namespace, to_numpy
from .._core.checks import TooLargeError
from .._core.labels import warn_if_spelt_alike
from .._core.rows import naming_rows, to_device_of
from .._estimators.eszsl import ESZSL
from .._estimators.nearest_mean import NearestMean
from .._estimators.search import ESZSLCV
from .._estimators.state import StoredState
from .._files.labels import NO_LABEL, Labels
from .._files.model import save
from .._files.rows import Rows, releasing_pages
from .._solves.eszsl import require_two_classes
from .._solves.signatures import Signatures, as_signatures
from .._solves.statistics import require_gram_memory
from ._devices import all_rows, labelled_chunks
from ._fit_simplex import fit_simplex
from ._messages import say
from ._options import FitOptions
from ._reading import Reader

NO_SIGNATURE = "has no signature"


def run(options: FitOptions, like: Array) -> None:
    reader = Reader(options.rows, options.signatures or options.names)
    rows = reader.rows(gaps=True if options.unlabelled else None)
    if rows.labels is None:  # the names are all there is
        rows.set_labels(Labels(rows.name, str), np.full(rows.count(), NO_LABEL, np.int32))
    if rows.total == 0 and options.method != "simplex":  # which can learn from signatures alone
        raise ValueError(f"{rows.name} has no rows; fitting needs at least one")
    signatures = _read_signatures(reader, rows, options, like)

    if options.method == "simplex":
        model: Any = fit_simplex(rows, signatures, options, like)
    elif options.method == "means":
        model = _stream_by_code(NearestMean(), rows, like)
    else:
        model = _fit_eszsl(rows, signatures, options, like)
    if rows.names:
        model.feature_names_in_ = np.array(rows.names, object)
    if reader.encoder:
        model.encoder_ = reader.encoder.name

    save(model, options.output)
    reader.report()
    if rows.unlabelled and not options.unlabelled:
        is_usable = options.method == "simplex" and not model.multilabel_
        remedy = "; --unlabelled learns from them too" * is_usable
        say("note", f"{rows.unlabelled:,} rows have no label, and were left out{remedy}")
    print(f"{options.output}: {_summary(model, rows, options)}")


def _read_signatures(reader: Reader, rows: Rows, options: FitOptions, like: Array) -> Any:
    if options.names:
        if reader.encoder is None:
            raise ValueError(f"{rows.name} records no encoder for --names; pass --encoder the one that embedded it")
        names = reader.read_names(options.names)
        if (width := reader.encoder.width) != rows.width:
            raise ValueError(
                f"{rows.name} has {rows.width} features a row, but {reader.encoder.source} gives {width}; pass "
                "--encoder the one that embedded it"
            )
        vectors = to_device_of(reader.encoder.encode(names.texts).astype(float), like)
        return dict(zip(names.labels.tolist(), vectors, strict=True))
    if not options.signatures:
        return None
    in_feature_space = "prior" in options.settings or options.method == "simplex"
    classes = reader.read_classes(options.signatures, like, rows.names if in_feature_space else None)
    if in_feature_space and reader.encoder:
        reader.encoder.require_made(classes.encoder, options.signatures, rows.name)
    return classes.vectors


def _summary(model: Any, rows: Rows, options: FitOptions) -> str:
    labelled, seen = rows.count() - rows.unlabelled, model.seen_classes_.size
    size = f"{rows.count() if options.unlabelled else labelled:,} rows of {rows.width:,} features"
    classes = f"{seen:,} seen and {model.classes_.size - seen:,} unseen classes"
    parts = [size, f"{model.classes_.size:,} tags" if getattr(model, "multilabel_", False) else classes]
    parts += [f"{labelled:,} labelled rows"] * options.unlabelled
    return ", ".join(parts + ([f"ridge {model.ridge_:g}"] if options.settings.get("ridge") == "auto" else []))


def _fit_eszsl(rows: Rows, signatures: Any, options: FitOptions, like: Array) -> Any:
    try:
        require_gram_memory(rows.width, like)
    except TooLargeError:
        if rows.count() >= rows.width:  # with fewer rows than features, the rows stand in for X'X
            raise
    if signatures is None:
        model = _stream_by_code(ESZSL(**options.settings), rows, like)
        require_two_classes(Signatures(model.classes_))
        return model

    described = as_signatures(signatures, like)
    _described_labels(rows, described)  # labels from another file are checked before the long read
    if options.objective:
        model = _tune(rows, described, options, like)
    else:
        model = ESZSL(signatures, **options.settings)
        for chunk in labelled_chunks(rows, like, results=described.labels.itemsize // 4):  # long labels need room
            with naming_rows(chunk.X, rows.name, chunk.first_row):
                model.partial_fit(chunk.X, _described_labels(rows, described)[chunk.codes])
    described.warn_if_counted_from_one(model.seen_classes_)
    return model


def _stream_by_code(model: Any, rows: Rows, like: Array) -> Any:
    """Fit to the labels' codes, and name the classes last: only then is it known whether the labels are numbers."""
    for chunk in labelled_chunks(rows, like):
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            model.partial_fit(chunk.X, chunk.codes)
    model.relabel(dict(enumerate(rows.label_values())))
    return model


def _described_labels(rows: Rows, described: Signatures) -> np.ndarray:
    """The labels so far, by code, spelt as the signatures spell them."""
    labels = rows.label_values(described.labels, NO_SIGNATURE)
    described.find(labels)
    return labels


def _tune(rows: Rows, described: Signatures, options: FitOptions, like: Array) -> ESZSLCV:
    """Search for the ridges that were not given. The search reads the rows several times."""
    whole = all_rows(rows, options.output)
    numbers = described.find(
        _described_labels(rows, described)
    )  # an array of text has room for the longest in each row
    grids: dict[str, Any] = {name + "s": [value] for name, value in options.settings.items() if name != "prior"}
    folds = int(np.clip(np.unique(numbers).size, 2, 5))
    model = ESZSLCV(
        described.vectors, prior=options.settings.get("prior"), objective=str(options.objective), cv=folds, **grids
    )
    with naming_rows(whole.X, rows.name), releasing_pages(whole.X):
        model.fit(namespace(like).asarray(whole.X), numbers[whole.codes])
    print(
        f"feature ridge {model.feature_ridge_:.4g}, attribute ridge {model.attribute_ridge_:.4g}, seen penalty "
        f"{model.seen_penalty_:.4g}: {options.objective} score {100 * model.cv_scores_.max():.2f}% on held-out classes"
    )
    return _with_labels_of(described, model, like)


def _with_labels_of(described: Signatures, model: ESZSLCV, like: Array) -> ESZSLCV:
    """A model that was fitted to the signatures' positions, with their labels in place of those."""
    warn_if_spelt_alike(described.labels)
    state = model.export_state()
    arrays = {name: to_numpy(array) for name, array in state.arrays.items() if array is not None}
    arrays |= {name: described.labels[arrays[name]] for name in ("classes", "seen", "labels")}
    return ESZSLCV.from_state(StoredState(state.facts | {"numbered": described.numbered}, arrays, like))
