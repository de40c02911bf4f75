"""The fit of a `SimplexClassifier`: from labels, signatures and unlabelled rows to targets, and then to a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import Array, dtype_name, to_numpy
from .._core.progress import Progress
from .._core.rows import require_finite, take_rows
from .._solves.kernel.cholesky import FactorisationError, require_factor_memory
from .._solves.kernel.data import OneHot, Rows, no_rows, rows_at
from .._solves.kernel.kernels import full_precision
from .._solves.kernel.leave_one_out import LeftOut, confidence, fit_tag_curve
from .._solves.kernel.model import Evidence, Model, simplex_target
from .._solves.neighbours import directions
from .._solves.regression import Regression, Solution
from .._solves.spreading import spread
from . import simplex_checks as checks
from .simplex_examples import Examples
from .simplex_scorer import SimplexScorer
from .simplex_space import place

DEFAULT_RIDGE, RIDGES = 0.05, (0.05, 0.2, 0.8, 3.2)
POOL_RIDGE = 1.0  # of an unlabelled row
POOL_ROWS = 16_384  # unlabelled rows fill a fit up to this many rows, or to the landmarks
FAIR_SAMPLE = 200  # fewer unlabelled rows are too coarse a reference for familiarity
POOL_SAMPLE = 4_000  # rows left out as that reference: more than usual, since no link is fitted to them


class Settings(NamedTuple):
    gamma: float | None  # None is 1 over the rows' total variance
    ridge: float | None  # None is the best of RIDGES
    balanced: bool
    landmarks: int
    seed: int


@dataclass(frozen=True)
class Fit:
    """All that a fitted estimator knows. A fit or an edit replaces it whole."""

    examples: Examples
    settings: Settings
    seen: np.ndarray  # (C,): whether each class has rows of positive weight
    model: Model | None  # None while a stream has too few rows for one
    transduction: np.ndarray | None = None  # (n,): each row's column, if rows may lack a label
    fingerprint: np.ndarray | None = None  # a few entries of the rows, if they were let go

    @cached_property
    def scorer(self) -> SimplexScorer:
        assert self.model is not None
        return SimplexScorer.of(self.model, self.examples.classes, self.examples.tag_type)


def fit(examples: Examples, settings: Settings, progress: Progress, *, transduce: bool, may_wait: bool = False) -> Fit:
    """Solve for the examples. With `may_wait`, rows that are too few for a model are held until there are more."""
    n, seen = examples.y.shape[0], examples.row_sizes > 0
    with solving(examples, settings):
        numbers = rows_to_fit(examples, settings)
        fitted = examples if numbers is None else examples.take(numbers)
        try:
            model, columns = _model_of(fitted, settings, progress)
        except checks.TooLittleDataError:
            if may_wait and n <= settings.landmarks:
                return Fit(fitted, settings, seen, None)
            raise
        if numbers is not None and model.sources is not None:
            model = replace(model, sources=np.append(numbers, -1)[model.sources])
        result = Fit(fitted, settings, seen, _trimmed(model, has_rows=n <= settings.landmarks))
        if transduce:
            result = replace(result, transduction=_label_all(examples, numbers, columns, result.scorer, progress))
        if n > settings.landmarks:
            result = replace(result, examples=replace(examples, X=None, y=None), fingerprint=fingerprint(examples.X))
    progress.stage("done")
    return result


def _model_of(examples: Examples, settings: Settings, progress: Progress) -> tuple[Model, np.ndarray]:
    """The model of all these rows, and their columns, with the likeliest one for each unlabelled row that it fitted."""
    regression, signatures, rows = labelled_regression(examples, settings, progress)
    sizes, balanced = examples.sizes, settings.balanced

    def loss(left_out: LeftOut) -> float:
        if examples.tag_type:
            return fit_tag_curve(left_out, _frequencies(examples))[2]
        return Evidence(sizes, left_out).link(balanced)[2]

    ridge = settings.ridge or regression.best_factor(signatures, rows, RIDGES, loss) or DEFAULT_RIDGE
    solution = regression.solve(signatures.times(ridge), rows.times(ridge))
    model = _as_model(regression, solution, ridge, balanced, Evidence(sizes, solution.left_out))
    if examples.tag_type:
        curve = np.stack(fit_tag_curve(solution.left_out, _frequencies(examples))[:2])
        return replace(model, curve=curve).scaled(curve[0]), examples.y

    pool = ~examples.is_labelled & (True if examples.weights is None else examples.weights > 0)
    if len(rows) > max(POOL_ROWS, settings.landmarks) or not pool.any():
        return model.calibrated(), examples.y
    weights = np.ones(len(rows)) if examples.weights is None else examples.weights
    shares, earlier = _soft_labels(regression, model.calibrated(), examples, weights)
    with np.errstate(divide="ignore"):
        rows = Rows(rows.X, shares * rows.targets.value, np.where(pool, POOL_RIDGE, ridge) / weights)
    solution = regression.solve(signatures.times(ridge), rows, pool if pool.sum() >= FAIR_SAMPLE else None, POOL_SAMPLE)
    pooled = Evidence((weights @ shares + 1) * (sizes > 0), solution.left_out)
    model = replace(_as_model(regression, solution, ridge, balanced, model.labelled), pooled=pooled)
    return model.calibrated().softened(earlier), np.where(pool, shares.argmax(axis=1), examples.y)


def labelled_regression(examples: Examples, settings: Settings, progress: Progress) -> tuple[Regression, Rows, Rows]:
    """The regression onto the simplex or the tags; and the signatures and the rows in it, for a ridge of 1."""
    n, width, labelled = examples.y.shape[0], examples.classes.size, examples.is_labelled
    target = 1.0 if examples.tag_type else simplex_target(checks.count_classes(examples))
    with np.errstate(divide="ignore"):
        ridges = np.broadcast_to(1.0, n) if examples.weights is None else 1 / examples.weights
    rows = Rows(examples.X, examples.y if examples.tag_type else OneHot(examples.y, width, target), ridges)
    uses_pool = n <= max(POOL_ROWS, settings.landmarks)
    labelled_rows = rows if labelled.all() else replace(rows, ridges=np.where(labelled, ridges, np.inf))
    kernel, finder, moved = place(examples, rows if uses_pool else labelled_rows, settings.gamma, progress)
    signatures = Rows(moved, OneHot(examples.described, width, target), np.ones(examples.described.size))
    return Regression(kernel, finder, settings.landmarks, settings.seed, progress), signatures, labelled_rows


def rows_to_fit(examples: Examples, settings: Settings) -> np.ndarray | None:
    """The labelled rows and a sample of the others, to be held in memory; None if all rows are to be streamed."""
    n, labelled, most = examples.y.shape[0], examples.is_labelled, max(POOL_ROWS, settings.landmarks)
    count = int(np.count_nonzero(labelled))
    if count < n and count >= most:
        checks.warn_of_unused_pool(count, n)
    if count > most or count == n > settings.landmarks:
        return None
    if n <= most:
        return np.arange(n)
    pool = np.flatnonzero(~labelled & (True if examples.weights is None else examples.weights > 0))
    chosen = np.random.default_rng(settings.seed).choice(pool.size, min(most - count, pool.size), replace=False)
    return np.union1d(np.flatnonzero(labelled), pool[chosen])


def fingerprint(X: Array) -> np.ndarray:
    """Some entries of evenly spaced rows, by which they are known again."""
    return to_numpy(rows_at(X, np.unique(np.linspace(0, X.shape[0] - 1, 32).astype(int)))[:, :: -(-X.shape[1] // 8)])


@contextmanager
def solving(examples: Examples, settings: Settings) -> Iterator[None]:
    """The context of a solve. One that is too large is refused at once, and one that fails says why."""
    like, n = no_rows(examples.X), examples.y.shape[0]
    if n > settings.landmarks:
        checks.require_classes_not_ids(examples, settings.landmarks)
    size, itemsize = min(n, settings.landmarks) + examples.described.size, np.dtype(dtype_name(like.dtype)).itemsize
    require_factor_memory(size, itemsize, like, "this is the kernel matrix of the rows, so lower landmarks")
    try:
        with full_precision(like):
            yield
    except FactorisationError as error:
        raise FactorisationError(
            f"the Cholesky factorisation failed: with ridge={settings.ridge or DEFAULT_RIDGE:g} {error}. "
            "Raise ridge, keep the sample weights near 1, or pass X as float64"
        ) from None


def _as_model(regression: Regression, solution: Solution, ridge: float, balanced: bool, labelled: Evidence) -> Model:
    points, coefficients, sources, is_distinct, _ = solution
    return Model(regression.kernel, points, coefficients.T, sources, is_distinct, ridge, balanced, labelled)


def _frequencies(examples: Examples) -> np.ndarray:
    return examples.row_sizes / (examples.y.shape[0] if examples.weights is None else examples.weights.sum())


def _soft_labels(
    regression: Regression, model: Model, examples: Examples, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each row's shares in the classes, and the model's confidence on the unlabelled rows.

    Copies are one node of the graph, and a labelled row keeps its label.
    """
    regression.progress.stage(f"spreading the labels over {weights.size:,} rows")
    kept, present, kernel = np.flatnonzero(weights), model.labelled.sizes > 0, regression.kernel
    rows = Rows(examples.X, OneHot(examples.y, present.size), np.ones(weights.size)).take(kept)
    groups = regression.finder.group_equal(regression.finder.sketch(rows.X))
    nodes = replace(rows, ridges=1 / weights[kept]).merged(groups)
    scores = to_numpy(kernel.matmul(kernel.prepare(nodes.X), model.points, model.coefficients.T))[:, present]
    known = nodes.targets.toarray()[:, present]
    known /= np.maximum(known.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    shares = np.zeros((weights.size, present.size), scores.dtype)
    shares[np.ix_(kept, present)] = spread(directions(nodes.X, kernel.centre), scores, known, 1 / nodes.ridges)[groups]
    labelled = np.flatnonzero(examples.y >= 0)
    shares[labelled] = 0
    shares[labelled, examples.y[labelled]] = 1
    return shares, confidence(model.link(scores)[groups], weights[kept] * (examples.y[kept] < 0))


def _label_all(
    examples: Examples, numbers: np.ndarray | None, fitted: np.ndarray, scorer: SimplexScorer, progress: Progress
) -> np.ndarray:
    """The column of every row. Those that have none from the fit are scored."""
    columns = examples.y.copy()
    columns[slice(None) if numbers is None else numbers] = fitted
    if missing := int(np.count_nonzero(columns < 0)):
        progress.stage(f"labelling the other {missing:,} rows", missing)
        for chunk in Rows.of_matrix(examples.X).chunks(examples.signatures.shape[1]):
            if (rows := np.flatnonzero(columns[chunk.first : chunk.first + len(chunk)] < 0)).size:
                require_finite(chunk.X, first_row=chunk.first)
                columns[chunk.first + rows] = to_numpy(scorer.best(take_rows(chunk.X, rows), 1)[1])[:, 0]
                progress.advance(rows.size)
    return columns


def _trimmed(model: Model, has_rows: bool) -> Model:
    """Without the left-out rows if a merge can refit. Otherwise they are kept in the type of the kernel."""
    dtype = dtype_name(model.points.vectors.dtype)

    def trimmed(evidence: Evidence, with_targets: bool) -> Evidence:
        if has_rows or model.curve is not None or (old := evidence.left_out) is None:
            return Evidence(evidence.sizes, None)
        targets = (old.targets if with_targets else csr_array(old.targets.shape)).astype(dtype)
        nearness = None if old.nearness is None else old.nearness.astype(dtype)
        return Evidence(evidence.sizes, LeftOut(old.scores.astype(dtype), targets, old.weights.astype(dtype), nearness))

    return replace(model, labelled=trimmed(model.labelled, True), pooled=model.pooled and trimmed(model.pooled, False))
