"""`maxsep fit --method eszsl` and `--method means`, which hold only a chunk of the rows at a time."""

from typing import Any

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.checks import TooLargeError
from .._core.labels import warn_if_spelt_alike
from .._core.rows import naming_rows
from .._estimators.eszsl import ESZSL
from .._estimators.nearest_mean import NearestMean
from .._estimators.search import ESZSLCV
from .._estimators.state import StoredState
from .._files.labels.classes import Labels
from .._files.rows import Rows, releasing_pages
from .._solves.eszsl import require_two_classes
from .._solves.signatures import Signatures, as_signatures
from .._solves.statistics import require_gram_memory
from ._devices import all_rows, chunks_on_device, to_device
from ._options import FitOptions


def fit_means(rows: Rows, labels: Labels, like: Array) -> NearestMean:
    return _stream_by_code(NearestMean(), rows, labels, like)


def fit_eszsl(rows: Rows, labels: Labels, signatures: Any, options: FitOptions, like: Array) -> Any:
    try:
        require_gram_memory(rows.width, like)
    except TooLargeError:
        if rows.count() >= rows.width:  # with fewer rows than features, the rows stand in for X'X
            raise
    if signatures is None:
        require_two_classes(Signatures(labels.classes))
        return _stream_by_code(ESZSL(**options.settings), rows, labels, like)

    described = as_signatures(signatures, like)
    numbers = described.find(labels.classes)
    if options.objective:
        model: Any = _tune(rows, numbers, described, options, like)
    else:
        model = ESZSL(signatures, **options.settings)
        for chunk in chunks_on_device(rows, like, results=described.labels.itemsize // 4):  # long labels need room
            with naming_rows(chunk.X, rows.name, chunk.first_row):
                model.partial_fit(chunk.X, described.labels[numbers[chunk.codes]])
    described.warn_if_counted_from_one(model.seen_classes_)
    return model


def _stream_by_code(model: Any, rows: Rows, labels: Labels, like: Array) -> Any:
    """Fit to the labels' codes, and name the classes last: an array of text has room for the longest in each row."""
    for chunk in chunks_on_device(rows, like):
        with naming_rows(chunk.X, rows.name, chunk.first_row):
            model.partial_fit(chunk.X, chunk.codes)
    model.relabel(dict(enumerate(labels.classes)))
    return model


def _tune(rows: Rows, numbers: np.ndarray, described: Signatures, options: FitOptions, like: Array) -> ESZSLCV:
    """Search for the ridges that were not given. `numbers` has each class's position among the signatures."""
    whole = all_rows(rows, options.output)  # the search reads the rows several times
    grids: dict[str, Any] = {name + "s": [value] for name, value in options.settings.items() if name != "prior"}
    folds = int(np.clip(np.unique(numbers).size, 2, 5))
    model = ESZSLCV(
        described.vectors, prior=options.settings.get("prior"), objective=str(options.objective), cv=folds, **grids
    )
    with naming_rows(whole.X, rows.name), releasing_pages(whole.X):
        model.fit(to_device(whole.X, like), numbers[whole.codes])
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
