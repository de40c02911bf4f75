"""Choosing the rows that are worth labelling."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import check_random_state

from .._backends.cover import gains_of
from .._core.arrays import Array, cast, is_dask, namespace, on_gpu
from .._core.checks import integer
from .._core.dask_blocks import require_known_height
from .._core.progress import Progress
from .._core.rows import as_matrix, as_row_numbers, require_finite, spans, take_rows
from .kernel.copies import CopyFinder
from .kernel.data import Moments, no_rows, rows_at
from .kernel.kernels import Gaussian, Points, full_precision
from .neighbours import directions

MOST_ROWS = 16_384  # their kernel matrix takes 1.1 GB
BATCH, GPU_BATCH = 16, 256  # gains that are first brought up to date for a pick; each further batch is twice as large


def representatives(
    X: Array, n: int, *, labelled: Any = (), random_state: Any = 0, verbose: bool = False
) -> np.ndarray:
    """The numbers of the n rows to label next, best first, as a NumPy vector.

        maximise  sum over rows x of  max over picks p of  exp(-|x - p|^2)

    on the centred rows at unit length, one pick at a time. This is greedy facility location, as in MaxHerding (Bae,
    Noh and Sutherland, ECCV 2024). It suits classes that are clusters, as topics are. The picks are no random sample,
    so measure accuracy on other rows. Copies of a row are never picked twice.

    Args:
        X: (rows, d). Past 16,384 rows the picks come from a sample of that many, so memory is flat, and of a memory
            map or a Dask array nothing else is read.
        labelled: the numbers of the rows that have labels already, or a mask. They cover their neighbours and are not
            returned, so two calls in a row give what one longer call gives.
        random_state: seeds the sample.
        verbose: whether to print the progress on stderr.

    Examples:
        >>> from maxsep_gpu import representatives
        >>> X = [[5, 1], [5, 0], [5, -1], [5, 0], [-5, 1], [-5, 0], [-5, -1]]
        >>> representatives(X, 2).tolist(), representatives(X, 1, labelled=[0]).tolist()
        ([1, 5], [5])
    """
    matrix, n, progress = as_matrix(X), integer(n, "n", least=0), Progress(verbose)
    require_known_height(matrix)
    size, labelled = matrix.shape[0], as_row_numbers(labelled, "labelled", matrix.shape[0])
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    sample = np.sort(rng.choice(size, MOST_ROWS, replace=False)) if size > MOST_ROWS else np.arange(size)
    if n > (left := np.count_nonzero(~np.isin(sample, labelled))):
        among = f" in the sample of {MOST_ROWS:,} that picks come from" if size > MOST_ROWS else ""
        raise ValueError(f"n is {n:,}, but only {left:,} rows without a label are left{among}; ask for fewer")
    if not n:
        return sample[:0]
    with full_precision(no_rows(matrix)):
        if size > MOST_ROWS and not (is_dask(X) or isinstance(X, np.memmap)):
            require_finite(matrix)
        picks = list(islice(_picks(matrix, sample, labelled, n, progress), n))
    if len(picks) < n:
        raise ValueError(f"n is {n:,}, but only {len(picks):,} of the rows left are distinct: the others are copies")
    progress.stage("done")
    return sample[picks]


def _picks(X: Array, sample: np.ndarray, labelled: np.ndarray, n: int, progress: Progress) -> Iterator[int]:
    """Places in the sample, best first. Gains only fall, so one that is out of date is an upper bound."""
    progress.stage(f"comparing {sample.size:,} rows with each other")
    rows = rows_at(X, sample)
    xp, moments = namespace(rows), Moments.of_matrix(rows)
    centre = cast(moments.mean, rows.dtype)
    finder, kernel = CopyFinder.of(centre, moments.variance or 1.0), Gaussian(centre, 1.0)

    def on_sphere(rows: Array) -> Points:
        """A row at the centre counts as orthogonal to all, and not as close to all."""
        vectors = cast(directions(rows, centre) * math.sqrt(2), xp.float32)
        return Points(vectors, xp.ones_like(vectors[:, 0]))

    points, tree = on_sphere(rows), KDTree(finder.tree_points(finder.sketch(rows)))
    similarities = kernel.block(Points(xp.asarray(points.vectors, copy=True), points.half_norms), points)
    cover, gains = xp.zeros_like(points.half_norms), np.full(sample.size, np.inf)
    inside, outside = np.flatnonzero(np.isin(sample, labelled)), np.setdiff1d(labelled, sample)
    for span in spans(inside.size, sample.size, rows) if inside.size else ():
        cover = xp.maximum(cover, xp.max(take_rows(similarities, inside[span]), axis=0))
        gains[np.concat(tree.query_ball_point(tree.data[inside[span]], 1)).astype(int)] = -1
    for span in spans(outside.size, sample.size, rows, least=1024) if outside.size else ():
        others = rows_at(X, outside[span])
        cover = xp.maximum(cover, xp.max(kernel.block(on_sphere(others), points), axis=0))
        gains[np.concat(tree.query_ball_point(finder.tree_points(finder.sketch(others)), 1)).astype(int)] = -1

    progress.stage(f"picking {n:,} rows", n)
    while gains.max() >= 0:
        stale, best, count = np.flatnonzero(gains >= 0), -1.0, GPU_BATCH if on_gpu(rows) else BATCH
        while stale.size:
            order = np.argpartition(-gains[stale], min(count, stale.size) - 1)
            fresh, stale, count = stale[order[:count]], stale[order[count:]], 2 * count
            gains[fresh] = gains_of(similarities, fresh, cover)
            best = max(best, gains[fresh].max())
            stale = stale[gains[stale] >= best]
        yield (pick := int(gains.argmax()))
        cover = xp.maximum(cover, similarities[pick, :])
        gains[tree.query_ball_point(tree.data[pick], 1)] = -1
        progress.advance(1)
