"""Validating a whole grid of ridges on one fold, from one decomposition of each side."""

from dataclasses import replace

import numpy as np

from .._core.arrays import Array, join, namespace, to_numpy
from .._core.labels import distinct
from .._core.rows import spans, take_rows, widen
from .calibration import BestScores, Evaluation, accuracy
from .eszsl import System
from .folds import Fold
from .ridge import Spectrum, singular_triplets
from .signatures import Signatures
from .statistics import Statistics, accumulate

DECADES = 10.0 ** np.arange(-3, 4)
OUTSIZED = 1e8  # times the median column's sum of squares, as for a timestamp among pixels
CANCELLED = 1e-6  # a difference that is this share of its terms has too few digits left


def default_grids(statistics: Statistics, signatures: Signatures) -> tuple[np.ndarray, np.ndarray]:
    """Seven decades around the mean eigenvalue of X'X, and of S'S: a ridge acts only relative to those."""
    seen, xp = signatures.of(statistics.seen, statistics.sums), namespace(statistics.sums)
    if statistics.sample:
        squares, rank = xp.sum(statistics.sample.rows**2, axis=0), statistics.sample.scales.size
    else:
        squares, rank = xp.linalg.diagonal(statistics.gram), statistics.sums.shape[1]
    return _trace(squares) / rank * DECADES, _trace(xp.sum(seen**2, axis=0)) / min(seen.shape) * DECADES


def _trace(squares: Array) -> float:
    """The total of the columns' sums of squares. One so large that the grid would miss the others counts as typical."""
    host = to_numpy(squares).astype(np.float64)
    if not host.any():
        return 1.0
    typical = np.median(host[host > 0])
    return float(np.where(host > OUTSIZED * typical, typical, host).sum())


def training_statistics(
    X: Array, y: np.ndarray, weights: np.ndarray | None, train: np.ndarray, total: Statistics
) -> Statistics:
    """The statistics of a fold's training rows: the total less the other rows' if those are fewer."""
    others = np.setdiff1d(np.arange(y.size), train)
    if train.size < max(others.size, X.shape[1]) or train.size + others.size != y.size:
        return accumulate(X, y, weights, subset=train)
    rest = accumulate(X, y, weights, subset=others).over(total.labels)
    xp, whole = namespace(X), total.full_gram()
    gram = whole - rest.full_gram()
    if bool(xp.any(xp.linalg.diagonal(gram) < CANCELLED * xp.linalg.diagonal(whole))):
        return accumulate(X, y, weights, subset=train)
    index = np.searchsorted(total.labels, y[train])
    counts = np.bincount(index, None if weights is None else weights[train], total.labels.size).astype(float)
    return replace(total, counts=counts, sums=total.sums - rest.sums, gram=gram)


def validate(
    X: Array,
    y: np.ndarray,
    fold: Fold,
    statistics: Statistics,
    signatures: Signatures,
    grids: tuple[np.ndarray, np.ndarray],
    prior: bool,
) -> np.ndarray:
    """(feature ridges, attribute ridges, 2): each pair's score on the fold, and the seen penalty that reaches it.

    With S = U diag(s) W' the attribute side of V is U diag(s / (s^2 + ridge)) W'. So X is regressed onto Y U once a
    feature ridge, and an attribute ridge only rescales the candidates' coordinates.
    """
    if not statistics.seen.size:
        raise ValueError("a fold trains only on classes whose rows have a weight of zero; leave those rows out")
    xp, seen = namespace(X), signatures.of(statistics.seen, X)
    left, values, right = singular_triplets(seen)
    system = System.of(statistics, left, seen if prior else None)
    spectrum = Spectrum(system.matrix, system.rhs)

    rows = np.concat([fold.seen, fold.unseen])
    unseen = distinct(y[fold.unseen])
    classes = np.concat([statistics.seen, unseen]) if fold.seen.size else unseen
    first_unseen, candidates = classes.size - unseen.size, signatures.of(classes, X)
    evaluation = Evaluation(y[rows], classes, np.arange(classes.size) < first_unseen) if first_unseen else None
    coordinates = candidates @ right.T
    readouts = [(coordinates * (values / (values**2 + ridge))).T for ridge in grids[1].tolist()]

    results = np.zeros((grids[0].size, grids[1].size, 2))
    for i, ridge in enumerate(grids[0].tolist()):
        quick = spectrum.solve(ridge)
        regression = system.solve(ridge).solution if quick is None else system.lift(quick)
        outcomes: list[list] = [[] for _ in readouts]
        for span in spans(rows.size, max(X.shape[1], classes.size), X):
            chunk = widen(take_rows(X, rows[span]))
            embedded, untrained = chunk @ regression, chunk @ candidates.T if prior else 0.0
            for readout, outcome in zip(readouts, outcomes, strict=True):
                scores = embedded @ readout + untrained
                if evaluation:
                    sides = scores[:, :first_unseen], scores[:, first_unseen:]
                    outcome.append([best(side, axis=1) for best in (xp.max, xp.argmax) for side in sides])
                else:
                    outcome.append([xp.argmax(scores, axis=1)])
        for j, outcome in enumerate(outcomes):
            found = [to_numpy(join(parts)) for parts in zip(*outcome, strict=True)]  # No chunk has waited for a GPU.
            if evaluation:
                seen_scores, unseen_scores, seen, unseen = found
                margins = seen_scores.astype(np.float64) - unseen_scores
                results[i, j] = evaluation.curve(BestScores(margins, seen, unseen)).best()
            else:
                results[i, j, 0] = accuracy(y[rows], classes[found[0]] == y[rows])
    return results
