"""Finding the training rows whose labels the other rows contradict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.arrays import to_numpy
from .._core.labels import among
from .._core.progress import Progress
from .._solves.kernel.kernels import Gaussian
from .simplex_examples import Examples
from .simplex_fit import Fit, fingerprint, labelled_regression, rows_to_fit, solving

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
    model, classes = fit.model, examples.classes
    assert model is not None
    with solving(examples, fit.settings):
        numbers = None if fit.examples.X is not None else rows_to_fit(examples, fit.settings)
        examples = examples if numbers is None else examples.take(numbers)
        regression, signatures, rows = labelled_regression(examples, fit.settings, progress)
        _require_same_centre(regression.kernel, model.kernel)
        regression, n, first = replace(regression, kernel=model.kernel), len(rows), 0
        margins, others = np.empty(n), np.empty(n, np.min_scalar_type(classes.size))
        factors = None if model.curve is not None else model.labelled.factors(model.balanced)
        for scores in regression.leave_out_each(signatures.times(model.ridge), rows.times(model.ridge), model.points):
            span = slice(first, first := first + len(scores))
            if model.curve is None:
                scores = np.where(model.labelled.sizes > 0, scores * factors, -np.inf)
                margins[span], others[span] = _class_margins(scores, examples.y[span])
            else:
                signed = (scores * model.curve[0] + model.curve[1]) * (2 * examples.y[span].toarray() - 1)
                margins[span], others[span] = signed.min(axis=1), signed.argmin(axis=1)
    order = np.argsort(margins, kind="stable")[: np.count_nonzero(np.isfinite(margins))]
    found = order if numbers is None else numbers[order]
    if examples.tag_type:
        return Suspects(found, classes[others[order]], 1 - examples.y[order, others[order]].astype(int), margins[order])
    return Suspects(found, classes[examples.y[order]], classes[others[order]], margins[order])


def as_training_examples(fit: Fit, given: Examples) -> Examples:
    """The fit's examples with rows and labels that were given again. Others are refused."""
    assert fit.model is not None
    assert given.X is not None
    ours, n = fit.examples, given.X.shape[0]
    if ours.tag_type or given.tag_type:
        given = ours.aligned_tags(given)
    elif (stray := given.classes[~among(given.classes, ours.classes)]).size:
        raise ValueError(OTHER_ROWS.format(f"{stray[0].item()!r} is not one of the model's classes"))
    else:
        given = given.with_classes(ours.classes)
    if not n or (ours.weights is not None and ours.weights.size != n):
        raise ValueError(OTHER_ROWS.format("the number of rows differs"))
    examples = replace(ours, X=given.X, y=given.y)
    if not np.allclose(examples.sizes, fit.model.labelled.sizes, rtol=1e-9, atol=0):
        raise ValueError(OTHER_ROWS.format("the classes have other sizes"))
    expected, found = fit.fingerprint if ours.X is None else fingerprint(ours.X), fingerprint(given.X)
    if expected is not None and not (
        expected.shape == found.shape and np.allclose(found, expected, rtol=0.01, atol=0.01 * np.abs(expected).mean())
    ):
        raise ValueError(OTHER_ROWS.format("X holds other values"))
    return examples


def _require_same_centre(found: Gaussian, expected: Gaussian) -> None:
    ours, theirs = to_numpy(expected.centre).astype(float), to_numpy(found.centre)
    if np.linalg.norm(theirs - ours) > 1e-3 * (np.linalg.norm(ours) + expected.gamma**-0.5):
        raise ValueError(OTHER_ROWS.format("X has another mean"))


def _class_margins(scores: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lead over the best other class, which is infinite if it has no class of the model; and that class."""
    own = np.arange(columns.size), columns
    own_scores = np.where((columns >= 0) & np.isfinite(scores[own]), scores[own], np.inf)
    scores[own] = -np.inf
    return own_scores - scores.max(axis=1), scores.argmax(axis=1)
