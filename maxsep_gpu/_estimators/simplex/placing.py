"""Where a fit's rows and signatures lie: the kernel's centre and width, and the signatures moved towards the rows."""

from dataclasses import replace

import numpy as np

from ..._core.arrays import Array, cast, namespace
from ..._core.progress import Progress
from ..._core.rows import take_rows, to_device_of, widen
from ..._solves.kernel.data import Moments, Rows, no_rows, weighted_sums
from . import checks
from .examples import Examples
from .space import Geometry

MOST_WIDENING = 256  # of the variance of signatures that lie close together; more would flatten their kernel


def place(examples: Examples, rows: Rows, gamma: float | None, progress: Progress) -> tuple[Geometry, Array]:
    """The geometry, and the moved signatures. `rows` are those of the examples, with weights."""
    progress.stage(f"measuring {len(rows):,} rows", len(rows))
    moments, dtype = rows.sum(Moments.of, progress), no_rows(rows.X).dtype
    if gamma is None:
        checks.warn_if_few_values_dominate(moments, len(rows))
    pool = np.count_nonzero(~examples.is_labelled & np.isfinite(rows.ridges))
    signatures = moved_signatures(examples, rows, moments.mean if pool else None)
    variance = moments.variance
    if signatures.shape[0] and (variance <= 0 or np.count_nonzero(examples.row_sizes) + pool // 8 < 2):
        moments += Moments.of_matrix(signatures)  # such rows do not show how far apart classes lie
        # Nor do similar descriptions show how far from them rows will lie; their distance from the origin does.
        length = float(namespace(signatures).sum(moments.mean**2)) if variance <= 0 else 0
        variance = max(moments.variance, min(length, MOST_WIDENING * moments.variance))
    if variance <= 0:
        raise checks.TooLittleDataError(
            "the rows of X, and the signatures if any, are all alike, as 1 sample is, so nothing tells the classes "
            "apart; check how the features were computed"
        )
    return Geometry.of(cast(moments.mean, dtype), variance, gamma), signatures


def moved_signatures(examples: Examples, rows: Rows, pool_mean: Array | None) -> Array:
    """The signatures, moved by the sum of their gaps to their classes' means, over their number plus one.

    Names and examples of the same classes differ by a common offset. The extra 1 shrinks an estimate from few classes
    towards 0, or with unlabelled rows towards the gap between the mean of the signatures and that of all rows. The
    rows that will judge the model have no part in the means.
    """
    signatures, xp, dtype = examples.signatures, namespace(examples.signatures), no_rows(rows.X).dtype
    if not signatures.shape[0]:
        return cast(signatures, dtype)
    if (judges := examples.judges).size:
        rows = rows.only(~np.isin(np.arange(len(rows)), judges))
        examples = replace(examples, weights=1 / rows.ridges)
    gaps, sizes = 0.0 if pool_mean is None else pool_mean - xp.mean(signatures, axis=0), examples.row_sizes
    if (paired := np.flatnonzero(sizes[examples.described])).size:
        columns, own = examples.described[paired], take_rows(signatures, paired)
        sums = take_rows(rows.sum(_class_sums, Progress()), columns)
        means = sums / to_device_of(sizes[columns, None] * rows.targets.value, sums)
        checks.warn_if_signatures_are_unrelated(own, means)
        gaps = gaps + xp.sum(means - own, axis=0)
    return cast(signatures + gaps / (paired.size + 1), dtype)


def _class_sums(rows: Rows, progress: Progress) -> Array:
    return sum(weighted_sums(part.targets, 1 / part.ridges, widen(part.X)) for part in rows.chunks(rows.X.shape[1]))
