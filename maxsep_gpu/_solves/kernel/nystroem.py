"""The Nystroem solve, for more rows than landmarks. With F the kernel between all rows and the landmarks Z,

    coefficients = A^-1 F' W T        A = F' W F + K(Z, Z)        W = 1 / ridges

F is made a chunk at a time. A squares its condition number, so A is summed and factorised in float64. For hundreds of
classes this one pass costs less than the ten or more passes of conjugate gradients, and it gives leverages too: a group
of copies with the mean kernel row f, total weight w and mean target t has h = w f' A^-1 f, and its scores from a fit
without it are (f' coefficients - h t) / (1 - h).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ..._core.arrays import Array, device, namespace, on_device, to_numpy
from ..._core.progress import Progress
from ..._core.rows import spans, take_rows, to_device_of, wide_dtype, widen
from ..statistics import add_by_class
from .cholesky import Cholesky, add_blocks, add_gram, with_diagonal
from .copies import Originals
from .data import OneHot, Rows, rows_at, weighted_sums
from .kernels import TILE_ROWS, Kernel, Points
from .leave_one_out import LeftOut

LEAST_ROWS = 2_048  # each chunk's product is added to all of A, which is cheap only beside a product this deep
MOST_ENTRIES = 2**25  # a chunk is deeper still, twice the landmarks, while it has at most this many


@dataclass(frozen=True)
class NormalEquations:
    """Sums over rows, each times its weight."""

    gram: Array  # F' W F, (m, m), in its upper triangle
    moments: Array  # T' W F, (C, m)
    group_rows: Array  # the kernel rows of each group that is left out, (groups, m)
    group_targets: csr_array  # (groups, C)
    group_weights: np.ndarray  # (groups,)

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        with on_device(self.gram):
            return NormalEquations(*(ours + getattr(other, name) for name, ours in vars(self).items()))


def solve(
    kernel: Kernel, rows: Rows, more: Rows, landmarks: Points, left_out: Originals, progress: Progress
) -> tuple[Array, LeftOut, Cholesky]:
    """The coefficients, (m, C), for two sets of rows; the scores of those `left_out`; and the factor of A."""
    progress.stage(f"summing {len(rows):,} rows against {len(landmarks):,} landmarks", len(rows))
    add = partial(_add_rows, kernel, landmarks, left_out)
    sums = add(more, Progress(), rows.sum(add, progress, nbytes=8 * len(landmarks) ** 2))
    progress.stage("factorising the matrix of the landmarks")
    cholesky = Cholesky(_penalised(sums.gram, kernel, landmarks))
    coefficients = cholesky.solve(sums.moments.T)

    progress.stage(f"leaving out {left_out.reach.size:,} rows, one at a time")
    weights, features = sums.group_weights, sums.group_rows
    features /= to_device_of(weights[:, None], features)
    targets = csr_array(sums.group_targets.multiply(1 / weights[:, None]))
    scores = _left_out_scores(cholesky, coefficients, features, targets, weights)
    return coefficients, LeftOut.of(scores, targets, weights), cholesky


def leave_out_each(
    kernel: Kernel, rows: Rows, landmarks: Points, coefficients: Array, cholesky: Cholesky
) -> Iterator[np.ndarray]:
    """Each row's scores from a fit without that row, a chunk at a time."""
    for chunk in rows.chunks(max(landmarks.vectors.shape), LEAST_ROWS):
        features = widen(kernel.block(kernel.prepare(chunk.X), landmarks))
        yield _left_out_scores(cholesky, coefficients, features, csr_array(chunk.targets), 1 / chunk.ridges)


def leave_out_groups(
    kernel: Kernel, rows: Rows, groups: np.ndarray, landmarks: Points, coefficients: Array, cholesky: Cholesky
) -> np.ndarray:
    """The scores of each group of rows from a fit without it. Groups count from 0, and a row of -1 is in none."""
    like, members, count = landmarks.vectors, np.flatnonzero(groups >= 0), int(groups.max()) + 1
    targets, weights = rows.group_means(groups, count)
    features = namespace(like).zeros((count, len(landmarks)), dtype=wide_dtype(like), device=device(like))
    for span in spans(members.size, max(like.shape), like, LEAST_ROWS):
        some = members[span]
        shares = to_device_of(1 / (rows.ridges[some] * weights[groups[some]])[:, None], like)
        block = kernel.block(kernel.prepare(rows_at(rows.X, some)), landmarks)
        features = add_by_class(features, block * shares, groups[some])
    return _left_out_scores(cholesky, coefficients, features, targets, weights)


def _add_rows(
    kernel: Kernel,
    landmarks: Points,
    left_out: Originals,
    rows: Rows,
    progress: Progress,
    sums: NormalEquations | None = None,
) -> NormalEquations:
    """The sums of some rows, here or on a Dask worker. They are added to `sums`, whose arrays are overwritten."""
    like, m, groups, width = landmarks.vectors, len(landmarks), left_out.reach.size, rows.targets[:0].shape[1]
    # NumPy asks for huge pages in `full` but not in `zeros`, whose page faults take 25 times as long.
    zeros = partial(namespace(like).full, fill_value=0.0, dtype=wide_dtype(like), device=device(like))
    sums = sums or NormalEquations(
        zeros((m, m)), zeros((width, m)), zeros((groups, m)), csr_array((groups, width)), np.zeros(groups)
    )
    gram, moments, group_rows, group_targets, group_weights = vars(sums).values()
    height, features = max(LEAST_ROWS, min(2 * m, MOST_ENTRIES // m)), zeros((0, m))
    all_matches = left_out.match_rows(rows) if rows.are_on_gpu else None
    for chunk in rows.chunks(max(like.shape), height) if len(rows) else ():
        roots = chunk.ridges**-0.5
        features = _scaled_block(kernel, chunk.X, landmarks, roots, features)
        gram = add_gram(gram, features)
        moments += weighted_sums(chunk.targets, roots, features)

        if all_matches is None:
            matches = left_out.match(left_out.finder.sketch(chunk.X))
        else:
            matches = all_matches[chunk.first - rows.first :][: len(chunk)]
        if (copies := np.flatnonzero(matches >= 0)).size:
            weighted = take_rows(features, copies) * to_device_of(roots[copies, None], like)
            members = OneHot(matches, groups)[:].multiply(1 / chunk.ridges[:, None]).T
            group_rows = add_by_class(group_rows, weighted, matches[copies])
            group_targets = group_targets + members @ csr_array(chunk.targets)
            group_weights = group_weights + members.sum(axis=1)
        progress.advance(len(chunk))
    return NormalEquations(gram, moments, group_rows, group_targets, group_weights)


def _scaled_block(kernel: Kernel, X: Array, landmarks: Points, scales: np.ndarray, spare: Array) -> Array:
    """The kernel rows of X, each times its scale, in the type of solves.

    NumPy overwrites `spare` a tile at a time, since the page faults of new arrays would slow the fit by up to a tenth.
    """
    if not isinstance(X, np.ndarray):
        return kernel.block(kernel.prepare(X), landmarks) * to_device_of(scales[:, None], landmarks.vectors)
    scaled = spare[: len(X)] if len(X) <= len(spare) else np.empty((len(X), len(landmarks)))
    for tile in spans(len(X), len(landmarks), X, TILE_ROWS):
        np.multiply(kernel.block(kernel.prepare(X[tile]), landmarks), scales[tile, None], out=scaled[tile])
    return scaled


def _penalised(gram: Array, kernel: Kernel, landmarks: Points) -> Array:
    """A, from F' W F, which is overwritten.

    Landmarks may be copies of each other, so a little is added to the diagonal: enough to cover the rounding of the
    sums, and to keep the coefficients small enough for scoring in the type of the kernel.
    """
    xp, wide = namespace(gram), Points.of(widen(landmarks.vectors))
    matrix = add_blocks(gram, lambda rows, columns: kernel.block(wide[rows], wide[columns]))
    diagonal, narrow = xp.linalg.diagonal(matrix), float(xp.finfo(landmarks.vectors.dtype).eps)
    return with_diagonal(matrix, diagonal + (narrow ** (2 / 3) + 4 * xp.finfo(gram.dtype).eps * xp.sum(diagonal)))


def _left_out_scores(
    cholesky: Cholesky, coefficients: Array, features: Array, targets: csr_array, weights: np.ndarray
) -> np.ndarray:
    if not weights.size:
        return targets.toarray()
    leverages = (weights * cholesky.inverse_forms(features.T))[:, None]
    fitted = to_numpy(features @ coefficients)
    return (fitted - leverages * targets.toarray()) / np.maximum(1 - leverages, np.finfo(float).eps)
