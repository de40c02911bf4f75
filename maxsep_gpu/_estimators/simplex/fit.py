"""The fit of a `SimplexClassifier`: from labels, signatures and unlabelled rows to a model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..._core.arrays import dtype_name, to_numpy
from ..._core.errors import Argument, InPython, Message
from ..._core.partial_labels import Markers
from ..._core.progress import Progress
from ..._core.rows import require_finite, take_rows
from ..._solves.kernel.cholesky import FactorisationError, require_factor_memory
from ..._solves.kernel.data import OneHot, Rows, no_rows
from ..._solves.kernel.kernels import full_precision
from ..._solves.kernel.leave_one_out import SAMPLE
from . import checks
from .balance import Balanced
from .examples import Examples, Mark, column_type
from .fingerprints import Fingerprints
from .model import Draw, Evidence, Model
from .placing import moved_signatures, place
from .pool import Pool
from .regression import LeaveOut, Regression
from .scorer import SimplexScorer
from .space import MOST_ROWS, Space

DEFAULT_RIDGE, RIDGES = 0.05, (0.05, 0.2, 0.8, 3.2)
POOL_ROWS = MOST_ROWS  # unlabelled rows fill a fit up to this many rows, or to the landmarks


class Settings(NamedTuple):
    gamma: float | None  # None is 1 over the rows' total variance
    ridge: float | None  # None is the best of RIDGES
    balanced: Balanced
    landmarks: int
    seed: int

    @property
    def most_rows(self) -> int:
        """The most rows that a fit holds in memory."""
        return max(POOL_ROWS, self.landmarks)


@dataclass(frozen=True)
class Fit:
    """All that a fitted estimator knows. A fit or an edit replaces it whole."""

    examples: Examples
    settings: Settings
    seen: np.ndarray  # (C,): whether each class has rows of positive weight
    model: Model | None  # None while a stream has too few rows for one
    markers: Markers = None
    transduction: np.ndarray | None = None  # (n,): each row's column, if rows may lack a label
    fingerprints: Fingerprints | None = None  # of the rows, if they were let go

    @cached_property
    def scorer(self) -> SimplexScorer:
        assert self.model is not None
        return SimplexScorer.of(self.model, self.examples.classes, self.examples.head)


def solve(
    examples: Examples, settings: Settings, regression: Regression, rows: Rows, whole: Examples
) -> tuple[Model, np.ndarray]:
    """The model, and each row's column, with the likeliest one for a row of the pool.

        scores = k(x) (K + ridge / w)^-1 T, each class times its factor        probabilities = link(scores)

    `rows` are the labelled ones, with their targets T. The examples may be a sample of the `whole`.
    """
    head, balanced = examples.head, settings.balanced
    ridge = settings.ridge or _chosen_ridge(examples, balanced, regression, rows)
    judges = regression.judges(examples.judges)
    has_pool = len(examples) <= settings.most_rows and bool(examples.pool.any())

    # With a pool, the judges are left out of the second solve.
    leave_out = LeaveOut(sample=0) if has_pool and judges else LeaveOut(SAMPLE, examples.may_judge, judges)
    solution = regression.solve(rows, ridge, leave_out)
    labelled = Evidence(examples.sizes, examples.seen, solution.left_out)
    model = Model.of(regression.kernel, solution, labelled, ridge, balanced)
    if judges and (drawn := whole.labelled_random_rows.size):
        model = replace(model, draw=Draw(blank=whole.marked(Mark.RANDOM).size - drawn, shares=None))

    if has_pool:
        scores = regression.scores(solution)
        del solution  # its factor
        pool = Pool(regression, examples, rows, ridge, balanced, int(whole.pool.sum()))
        return pool.learn(model, scores, judges)
    if judges and (judged := solution.judged) is not None:
        means, weights = replace(rows, targets=examples.targets()).group_means(judges.groups, len(judged))
        scores = head.without_own_weight(judged.scores, means.toarray() * weights[:, None], model, examples)
        model = model.judged_by(replace(judged, scores=scores), judges, rows)
    return head.calibrated(model, examples), examples.y


def fit(
    examples: Examples,
    settings: Settings,
    progress: Progress,
    *,
    transduce: bool,
    may_wait: bool = False,
    space: Space | None = None,
) -> Fit:
    """Solve for the examples. With `may_wait`, rows that are too few for a model are held until there are more."""
    keeps_rows, seen = len(examples) <= settings.landmarks, examples.seen
    with solving(examples, settings):
        examples = examples.take(np.arange(len(examples))) if keeps_rows else examples
        numbers = rows_to_fit(examples, settings)
        is_whole = numbers is None or (keeps_rows and numbers.size == len(examples))
        fitted = examples if numbers is None or is_whole else examples.take(numbers)
        try:
            examples.require_two_classes()
            regression, rows = regression_of(fitted, settings, progress, space)
            model, columns = solve(fitted, settings, regression, rows, examples)
        except checks.TooLittleDataError:
            if may_wait and keeps_rows:
                return Fit(examples, settings, seen, None)
            raise
        if numbers is not None and model.sources is not None:
            model = replace(model, sources=np.append(numbers, -1)[model.sources])
        result = Fit(examples, settings, seen, model.trimmed(keeps_left_out=not keeps_rows))
        if transduce:
            result = replace(result, transduction=_label_all(examples, numbers, columns, result.scorer, progress))
        if not keeps_rows:
            result = replace(result, examples=examples.without_rows(), fingerprints=Fingerprints.of(examples, model))
    progress.stage("done")
    return result


def regression_of(
    examples: Examples, settings: Settings, progress: Progress, shared: Space | None = None
) -> tuple[Regression, Rows]:
    """The regression onto the simplex or the tags, and the labelled rows in it, for a ridge of 1."""
    n, value, is_labelled = len(examples), examples.head.target_value(examples), examples.is_labelled
    with np.errstate(divide="ignore"):
        ridges = examples.row_weights if examples.weights is None else 1 / examples.weights
    rows = Rows(examples.X, examples.targets(value), ridges)
    labelled = rows if is_labelled.all() else rows.only(is_labelled)
    if shared is not None and len(shared) == n and examples.weights is None and settings.gamma is None:
        space, signatures = shared, moved_signatures(examples, rows, None if labelled is rows else shared.kernel.centre)
    else:
        geometry, signatures = place(examples, rows if n <= settings.most_rows else labelled, settings.gamma, progress)
        keeps_product = n <= settings.landmarks and _fits_beside_product(int(is_labelled.sum()), n)
        space = Space(examples.X, geometry, keeps_product=keeps_product, room=signatures.shape[0])
    anchors = Rows(signatures, OneHot(examples.described, examples.classes.size, value), np.ones(signatures.shape[0]))
    return Regression(space, anchors, settings.landmarks, settings.seed, progress), labelled


def rows_to_fit(examples: Examples, settings: Settings) -> np.ndarray | None:
    """The labelled rows of some weight and a sample of the pool, to be held in memory; None to stream all rows."""
    n, most = len(examples), settings.most_rows
    is_labelled = examples.is_labelled & (examples.row_weights > 0)
    count, unlabelled = int(np.count_nonzero(is_labelled)), int(np.count_nonzero(examples.pool))
    if unlabelled and count >= most:
        checks.warn_of_unused_pool(count, n)
    if count > most or count == n > settings.landmarks:
        return None
    pool = np.flatnonzero(examples.pool)
    if count + unlabelled > most:
        pool = pool[np.random.default_rng(settings.seed).choice(unlabelled, most - count, replace=False)]
    return np.union1d(np.flatnonzero(is_labelled), pool)


@contextmanager
def solving(examples: Examples, settings: Settings) -> Iterator[None]:
    """The context of a solve. One that is too large is refused at once, and one that fails says why."""
    like, n = no_rows(examples.X), len(examples)
    if n > settings.landmarks:
        examples.require_few_classes(settings.landmarks)
    size, itemsize = min(n, settings.landmarks) + examples.described.size, np.dtype(dtype_name(like.dtype)).itemsize
    remedy = Message("this is the kernel matrix of the rows, so lower ", Argument("landmarks"))
    require_factor_memory(size, itemsize, like, remedy)
    try:
        with full_precision(like):
            yield
    except FactorisationError as error:
        ridge = Argument("ridge", settings.ridge or DEFAULT_RIDGE)
        others = InPython(", keep the sample weights near 1, or pass X as float64", ", or save X as float64")
        problem = Message("the Cholesky factorisation failed: with ", ridge, f" {error}. ")
        raise FactorisationError(Message(problem, "Raise ", Argument("ridge"), others)) from None


def _chosen_ridge(examples: Examples, balanced: Balanced, regression: Regression, rows: Rows) -> float:
    """The best for an exact solve of a sample. Landmarks smooth a fit themselves, so it falls with their share."""
    if not examples.seen[examples.described].all():
        return DEFAULT_RIDGE  # a larger one mutes a class with only a signature, and no left-out row would show that
    loss = partial(examples.head.loss, examples=examples, balanced=balanced)
    best = regression.best_factor(rows, examples.may_judge, RIDGES, loss) or DEFAULT_RIDGE
    share = min(regression.landmarks / max(np.isfinite(rows.ridges).sum(), 1), 1)
    return min(RIDGES, key=lambda ridge: abs(math.log(ridge / (best * share))))


def _fits_beside_product(labelled: int, n: int) -> bool:
    """Whether the labelled rows' own matrix, which a pool needs first, adds little to the peak of the largest fits."""
    return labelled == n or n**2 + labelled**2 <= 1.1 * max(n, MOST_ROWS) ** 2


def _label_all(
    examples: Examples, numbers: np.ndarray | None, fitted: np.ndarray, scorer: SimplexScorer, progress: Progress
) -> np.ndarray:
    """The column of every row. Those that have none from the fit are scored."""
    columns = examples.y.astype(column_type(examples.classes.size))
    columns[slice(None) if numbers is None else numbers] = fitted
    if missing := int(np.count_nonzero(columns < 0)):
        progress.stage(f"labelling the other {missing:,} rows", missing)
        every = Rows.of_matrix(examples.X)
        if every.are_on_gpu:  # Scoring the fit's rows too is cheaper than a wait for each chunk.
            best = to_numpy(scorer.best(examples.X, 1)[1])[:, 0]
            progress.advance(missing)
            return np.where(columns < 0, best.astype(columns.dtype), columns)
        for chunk in every.chunks(examples.signatures.shape[1]):
            if (rows := np.flatnonzero(columns[chunk.first : chunk.first + len(chunk)] < 0)).size:
                require_finite(chunk.X, first_row=chunk.first)
                columns[chunk.first + rows] = to_numpy(scorer.best(take_rows(chunk.X, rows), 1)[1])[:, 0]
                progress.advance(rows.size)
    return columns
