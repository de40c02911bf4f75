"""The space of a `SimplexClassifier`: its kernel, from the rows' centre and spread, and its moved signatures."""

import numpy as np

from .._core.arrays import Array, cast, namespace
from .._core.progress import Progress
from .._core.rows import take_rows, to_device_of, widen
from .._solves.kernel.copies import CopyFinder
from .._solves.kernel.data import Moments, Rows, no_rows, weighted_sums
from .._solves.kernel.kernels import Gaussian
from . import simplex_checks as checks
from .simplex_examples import Examples

MOST_WIDENING = 256  # of the variance of signatures that lie close together; more would flatten their kernel


def place(
    examples: Examples, rows: Rows, gamma: float | None, progress: Progress
) -> tuple[Gaussian, CopyFinder, Array]:
    """The kernel, the finder of copies, and the moved signatures. `rows` are those of the examples, with weights."""
    progress.stage(f"measuring {len(rows):,} rows", len(rows))
    moments, dtype = rows.sum(Moments.of, progress), no_rows(rows.X).dtype
    if gamma is None:
        checks.warn_if_few_values_dominate(moments, len(rows))
    pool = np.count_nonzero(~examples.is_labelled & np.isfinite(rows.ridges))
    signatures = cast(examples.signatures + _shift(examples, rows, moments.mean if pool else None), dtype)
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
    centre = cast(moments.mean, dtype)
    return Gaussian(centre, gamma or 1 / variance), CopyFinder.of(centre, variance), signatures


def _shift(examples: Examples, rows: Rows, pool_mean: Array | None) -> Array:
    """The sum of the gaps from signatures to their classes' means, over their number plus one.

    Names and examples of the same classes differ by a common offset. The extra 1 shrinks an estimate from few classes
    towards 0, or with unlabelled rows towards the gap between the mean of the signatures and that of all rows.
    """
    signatures, sizes, xp = examples.signatures, examples.row_sizes, namespace(examples.signatures)
    total = 0.0 if pool_mean is None or not signatures.shape[0] else pool_mean - xp.mean(signatures, axis=0)
    paired = np.flatnonzero(sizes[examples.described])
    if not paired.size:
        return total
    columns, own = examples.described[paired], take_rows(signatures, paired)
    sums = take_rows(rows.sum(_class_sums, Progress()), columns)
    means = sums / to_device_of(sizes[columns, None] * rows.targets.value, sums)
    checks.warn_if_signatures_are_unrelated(own, means)
    return (total + xp.sum(means - own, axis=0)) / (paired.size + 1)


def _class_sums(rows: Rows, progress: Progress) -> Array:
    return sum(weighted_sums(part.targets, 1 / part.ridges, widen(part.X)) for part in rows.chunks(rows.X.shape[1]))
