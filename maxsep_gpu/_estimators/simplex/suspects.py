"""Finding the training rows whose labels the other rows contradict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._core.arrays import to_numpy
from ..._core.errors import TrainingRowsError
from ..._core.labels import among
from ..._core.progress import Progress
from ..._solves.kernel.kernels import Gaussian
from .examples import Examples, column_type
from .fingerprints import entries_of
from .fit import Fit, regression_of, rows_to_fit, solving
from .space import Space

OTHER_ROWS = (
    "suspects needs the rows and labels of the fit, in their order, but {}; to check other data, fit to it first"
)


class Suspects(NamedTuple):
    """Training rows in the order in which their labels deserve a second look. All four are NumPy vectors."""

    rows: np.ndarray  # the row numbers
    labels: np.ndarray  # the labels that the rows have; with tags, each row's most doubtful tag
    suggested: np.ndarray  # the best other class of each; with tags, 1 to add that tag and 0 to remove it
    margins: np.ndarray  # the left-out score of what the row has minus that of the suggestion, ascending


def find_suspects(fit: Fit, examples: Examples, progress: Progress) -> Suspects:
    """Every labelled row of a class of the model, in the order of its left-out margin."""
    model, head = fit.model, examples.head
    assert model is not None
    with solving(examples, fit.settings):
        numbers = None if fit.examples.X is not None else rows_to_fit(examples, fit.settings)
        if numbers is not None:
            numbers = np.union1d(numbers, np.flatnonzero(examples.is_labelled))  # those without weight too
            examples = examples.take(numbers)
        regression, rows = regression_of(examples, fit.settings, progress)
        _require_same_centre(regression.kernel, model.kernel)
        geometry = regression.space.geometry._replace(kernel=model.kernel)
        regression = replace(regression, space=Space(examples.X, geometry, keeps_product=False))
        margins, columns = np.full(len(rows), np.inf), np.zeros(len(rows), column_type(examples.classes.size))
        for some, scores in regression.leave_out_each(rows, model.ridge, model.points, examples.is_labelled):
            margins[some], columns[some] = head.margins(model, scores, examples.y[some])
    order = np.argsort(margins, kind="stable")[: np.count_nonzero(np.isfinite(margins))]
    found = order if numbers is None else numbers[order]
    return Suspects(found, *head.suggestions(examples, order, columns[order]), margins[order])


def as_training_examples(fit: Fit, given: Examples) -> Examples:
    """The fit's examples with rows and labels that were given again. Others are refused."""
    assert fit.model is not None
    ours, n = fit.examples, given.X.shape[0]
    given = ours.aligned(given)
    if (stray := given.classes[~among(given.classes, ours.classes)]).size:
        raise TrainingRowsError(OTHER_ROWS.format(f"{stray[0].item()!r} is not one of the model's classes"))
    if not n or any(part is not None and part.size != n for part in (ours.weights, ours.marks)):
        raise TrainingRowsError(OTHER_ROWS.format("the number of rows differs"))
    examples = replace(ours, X=given.X, y=given.with_classes(ours.classes).y)
    if not np.allclose(examples.sizes, fit.model.labelled.sizes, rtol=1e-9, atol=0):
        raise TrainingRowsError(OTHER_ROWS.format("the classes have other sizes"))
    expected = entries_of(ours.X) if ours.X is not None else fit.fingerprints and fit.fingerprints.entries
    found = entries_of(given.X)
    if expected is not None and not (
        expected.shape == found.shape and np.allclose(found, expected, rtol=0.01, atol=0.01 * np.abs(expected).mean())
    ):
        raise TrainingRowsError(OTHER_ROWS.format("X holds other values"))
    return examples


def _require_same_centre(found: Gaussian, expected: Gaussian) -> None:
    ours, theirs = to_numpy(expected.centre).astype(float), to_numpy(found.centre)
    if np.linalg.norm(theirs - ours) > 1e-3 * (np.linalg.norm(ours) + expected.gamma**-0.5):
        raise TrainingRowsError(OTHER_ROWS.format("X has another mean"))
