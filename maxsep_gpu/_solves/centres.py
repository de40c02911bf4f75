"""Landmarks for a compact model: k-means centres within each class, made from a sample of the rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import Array, cast, device, join, namespace, on_gpu, to_numpy
from .._core.progress import Progress
from .._core.rows import batches, spans, take_rows, to_device_of
from .kernel.copies import CopyFinder, Originals
from .kernel.data import Rows, rows_at
from .kernel.kernels import TILE_ROWS, Gaussian, Points
from .kernel.leave_one_out import SAMPLE
from .neighbours import largest
from .statistics import add_by_class

ROWS_A_CENTRE = 28  # on average; with 4 a centre, a model of well separated clusters loses half its accuracy
HELD_OUT = ((10, SAMPLE), (5, 400), (2, 40))  # one row in ten; in five up to 400 rows; in two up to 40
STEPS = 8  # of Lloyd's algorithm
BAND = 16  # Small classes are clustered together, in bands of about this many centres, to save calls.
GPU_BAND = 512


def choose_landmarks(
    kernel: Gaussian,
    finder: CopyFinder,
    rows: Rows,
    eligible: np.ndarray,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Array, Points, Originals]:
    """At most `count` centres but at least one a class; and `eligible` rows to leave out, which have not shaped them.

    Returns the centres as the kernel's vectors, the rows to leave out as its points, and those rows as originals.
    """
    strata, counts, sizes = _strata(rows)
    total, is_eligible = int(counts.sum()), lambda span: eligible[span] & (strata[span] >= 0)
    most = max(min(total // part, limit) for part, limit in HELD_OUT)
    chance = (2 * most + 20) / max(sum(np.count_nonzero(is_eligible(span)) for span in batches(len(rows))), 1)
    candidates = rng.permutation(draw(len(rows), lambda span: chance * is_eligible(span), rng))[:most]
    chances = ROWS_A_CENTRE * _share_out(count, sizes, counts) / np.maximum(counts * (1 - most / total), 1)
    numbers = np.union1d(draw(len(rows), lambda span: chances[strata[span]] * (strata[span] >= 0), rng), candidates)

    X, strata, weights = rows_at(rows.X, numbers), strata[numbers], 1 / rows.ridges[numbers]
    places, left_out, is_free = _hold_out(finder, X, np.searchsorted(numbers, candidates), strata)
    free = rng.permutation(np.flatnonzero(is_free))
    free = free[np.argsort(strata[free], kind="stable")]
    counts = np.bincount(strata[free], minlength=sizes.size)
    progress.stage(f"clustering {free.size:,} rows", free.size)
    shares, ends, centres = _share_out(count, sizes, counts), np.cumsum(counts), []
    for band in _bands(shares, GPU_BAND if on_gpu(X) else BAND):
        members = free[ends[band[0]] - counts[band[0]] : ends[band[-1]]]
        vectors = kernel.prepare(take_rows(X, members)).vectors
        centres.append(k_means(vectors, weights[members], counts[band], shares[band]))
        progress.advance(members.size)
    vectors, totals = (join(parts) for parts in zip(*centres, strict=True))
    return take_rows(vectors, np.flatnonzero(to_numpy(totals))), kernel.prepare(take_rows(X, places)), left_out


def draw(n: int, chances: Callable[[slice], np.ndarray | float], rng: np.random.Generator) -> np.ndarray:
    """The numbers of some of n rows, each taken with its own chance, in memory that does not grow with n."""
    return np.concat([s.start + np.flatnonzero(rng.random(s.stop - s.start) < chances(s)) for s in batches(n)])


def k_means(X: Array, weights: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> tuple[Array, Array]:
    """Run Lloyd's algorithm within each of some classes, all at once and without waiting for a GPU.

    Class i has the next `counts[i]` rows of X, and the first `shares[i]` of those are its first centres. Returns the
    centres and the weight of each one's rows, which is 0 for a centre that was left without any.
    """
    xp, starts = namespace(X), np.cumsum(counts) - counts
    classes = np.repeat(np.arange(counts.size), counts)
    firsts = np.flatnonzero(np.arange(classes.size) - starts[classes] < shares[classes])
    row_classes, centre_classes = to_device_of(classes[:, None], X), to_device_of(classes[firsts], X)
    relative = weights / np.maximum.reduceat(weights, starts)[classes]  # This keeps them within the range of float32.
    row_weights = cast(to_device_of(relative[:, None], X), X.dtype)
    weighted = join([X * row_weights, row_weights], axis=1)  # One pass then sums both the rows and their weights.

    def nearest_centres(rows: slice, centres: Array, bias: Array) -> Array:
        products = X[rows, :] @ centres.T
        if counts.size > 1:
            products = xp.where(row_classes[rows, :] == centre_classes, products, float(xp.finfo(X.dtype).min) / 2)
        return largest(products, 1, bias)[1][:, 0]

    centres, clusters = take_rows(X, firsts), None
    totals = xp.ones_like(centres[:, 0])
    for step in range(STEPS if firsts.size > counts.size else 1):
        bias = xp.where(totals > 0, xp.sum(centres * centres, axis=1) / -2, -math.inf)
        tiles = spans(X.shape[0], firsts.size, X, TILE_ROWS)
        before, clusters = clusters, join([nearest_centres(rows, centres, bias) for rows in tiles])
        if step and not on_gpu(X) and bool(xp.all(clusters == before)):
            break
        zeros = xp.zeros((firsts.size, weighted.shape[1]), dtype=X.dtype, device=device(X))
        sums = add_by_class(zeros, weighted, clusters)
        totals = sums[:, -1]
        centres = sums[:, :-1] / xp.where(totals > 0, totals, 1.0)[:, None]
    return centres, totals


def _bands(shares: np.ndarray, size: int) -> list[np.ndarray]:
    """Split the classes that have centres into runs whose first centres lie in the same block of `size`."""
    classes = np.flatnonzero(shares)
    blocks = (np.cumsum(shares) - shares)[classes] // size
    return np.split(classes, np.flatnonzero(np.diff(blocks)) + 1)


def _strata(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class that each row is clustered in, or -1 if it has no weight; and each class's rows and weight.

    That is its largest target, and among equal ones the rarest. Rows with no target form one more class.
    """
    totals: Any = sum(rows.targets[span].sum(axis=0) for span in batches(len(rows)))
    width, preference = totals.size + 1, 1 + 1e-6 / (1 + totals)
    strata, counts, sizes = np.empty(len(rows), np.min_scalar_type(-width)), np.zeros(width, int), np.zeros(width)
    for span in batches(len(rows)):
        targets, weights = csr_array(rows.targets[span]), 1 / rows.ridges[span]
        entries, starts = targets.data * preference[targets.indices], targets.indptr
        order = np.lexsort((entries, np.repeat(np.arange(weights.size), np.diff(starts))))
        own = np.where(np.diff(starts) > 0, np.append(targets.indices[order], 0)[starts[1:] - 1], width - 1)
        strata[span] = np.where(weights > 0, own, -1)
        counts += np.bincount(own[weights > 0], minlength=width)
        sizes += np.bincount(own, weights, width)
    return strata, counts, sizes


def _share_out(count: int, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each class's centres: by the root of its size, at least one, and no more than it has rows."""

    def shares(scale: float) -> np.ndarray:
        return np.minimum(np.maximum(np.floor(scale * roots), 1), rows).astype(int)

    roots = np.round(np.sqrt(sizes / sizes.max()), 9) + 1e-9  # equal sizes must tie however they were summed
    low, high = 0.0, count / roots[rows > 0].min()
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if shares(middle).sum() <= count else (low, middle)
    fewer, tied = shares(low), shares(high) - shares(low)
    return fewer + tied * (np.cumsum(tied) <= count - fewer.sum())


def _hold_out(
    finder: CopyFinder, X: Array, candidates: np.ndarray, strata: np.ndarray
) -> tuple[np.ndarray, Originals, np.ndarray]:
    """The candidates that can be left out with their copies while each class keeps a row; and the other rows."""
    sketches, reach = finder.sketch(X), np.empty(0)
    if candidates.size:
        candidates = candidates[np.unique(finder.group(take_rows(sketches, candidates)), return_index=True)[1]]
        reach = finder.reach(take_rows(sketches, candidates), sketches)[2]
    matches = Originals(finder, take_rows(sketches, candidates), reach).match(sketches)
    is_kept = matches[candidates] == np.arange(candidates.size)
    emptied = np.flatnonzero(~np.isin(strata, strata[matches < 0]))
    is_kept[matches[emptied[np.unique(strata[emptied], return_index=True)[1]]]] = False
    originals = Originals(finder, take_rows(sketches, candidates[is_kept]), reach[is_kept])
    return candidates[is_kept], originals, ~np.append(is_kept, False)[matches]
