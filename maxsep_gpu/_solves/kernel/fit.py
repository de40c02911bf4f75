"""From rows and signatures to a kernel classifier, by the exact solve or the landmark solve."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, to_numpy
from ..._core.labels import among, union
from .cholesky import FactorisationError
from .data import LabelledRows
from .exact import fit_exact, leave_out_all, require_exact_memory
from .examples import Examples
from .gaussian import full_precision
from .landmarks import Survey, fit_landmarks, require_landmark_memory
from .model import KernelModel, class_factors
from .problem import Problem, Settings, Summary, TooLittleDataError
from .progress import Progress


class Suspects(NamedTuple):
    """Training rows in the order in which their labels deserve a second look. All four are NumPy vectors."""

    rows: np.ndarray  # the row numbers
    labels: np.ndarray  # the labels that the rows have
    suggested: np.ndarray  # the best other class of each
    margins: np.ndarray  # the left-out score of its own class minus that of the suggested one, ascending


class Fit(NamedTuple):
    examples: Examples
    settings: Settings
    seen: np.ndarray  # the sorted labels that have rows of positive weight
    model: KernelModel | None  # None while a stream has too few rows for one


def fit(examples: Examples, settings: Settings, progress: Progress, *, may_wait: bool = False) -> Fit:
    """Solve for the examples. With `may_wait`, rows that are too few for a model are held until there are more."""
    data = examples.data
    assert data is not None
    with full_precision(data.example), _explaining_failure(settings):
        if data.size > settings.landmarks:
            require_landmark_memory(settings.landmarks, data.example)
            progress.stage(f"drawing landmarks from {data.size:,} rows", data.size)
            survey = data.sum(partial(Survey.of, landmarks=settings.landmarks, seed=settings.seed), progress)
            summary, held = survey.summary, None
            problem = Problem.of(summary, examples.signatures, settings, data.example.dtype)
            model: KernelModel | None = fit_landmarks(problem, data, survey.draw, progress)
        else:
            require_exact_memory(data.size + examples.signatures.size, data.example)
            held, model = data.in_memory(), None
            summary = Summary.of(held)
            with suppress(*([TooLittleDataError] if may_wait else [])):
                problem = Problem.of(summary, examples.signatures, settings, held.rows.dtype)
                model = fit_exact(problem, held.weighted(), progress)
    progress.stage("done")
    examples = replace(examples, data=held, classes=union(examples.classes, summary.statistics.labels))
    return Fit(examples, settings, summary.statistics.seen, model)


def find_suspects(fitted: Fit, progress: Progress) -> Suspects:
    """Every row of a class of the model, in the order of its left-out margin."""
    data, settings, model = fitted.examples.held("suspects"), fitted.settings, fitted.model
    assert model is not None
    scores, weighted = np.empty((data.size, model.classes.size)), data.weights > 0
    with full_precision(data.rows), _explaining_failure(settings):
        problem = Problem.of(Summary.of(data), fitted.examples.signatures, settings, data.rows.dtype)
        scores[weighted] = leave_out_all(problem, data.weighted(), progress) * class_factors(
            model.sizes, model.balanced
        )
        if not weighted.all():  # these rows were never in the fit
            scores[~weighted] = _scores(model, data.take(np.flatnonzero(~weighted)))
    rows = np.flatnonzero(among(data.labels, model.classes))
    scores, own = scores[rows], (np.arange(rows.size), problem.columns(data.labels[rows]))
    own_scores = scores[own]
    scores[own] = -np.inf
    margins = own_scores - scores.max(axis=1)
    order = np.argsort(margins, kind="stable")
    return Suspects(rows[order], data.labels[rows[order]], model.classes[scores.argmax(axis=1)[order]], margins[order])


def _scores(model: KernelModel, data: LabelledRows) -> Array:
    chunks = data.chunks(model.kernel.size)
    return np.concat([to_numpy(model.kernel(chunk.rows) @ model.coefficients.T) for chunk in chunks])


@contextmanager
def _explaining_failure(settings: Settings) -> Iterator[None]:
    try:
        yield
    except FactorisationError as error:
        raise FactorisationError(
            f"the Cholesky factorisation failed: with ridge={settings.ridge:g} {error}. "
            "Raise ridge, keep the sample weights near 1, or pass X as float64"
        ) from None
