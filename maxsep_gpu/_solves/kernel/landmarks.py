"""The Nystroem solve, for more rows than landmarks. With F the kernel between all rows and the landmarks Z,

    dual = A^-1 F' W T        A = F' W F + ridge K(Z, Z)

F is made a chunk at a time. A squares its condition number, so A is summed and factorised in float64. For hundreds of
classes this one pass costs less than the ten or more passes of conjugate gradients, and it gives leverages too: a group
of copies with the mean kernel row f, total weight w and mean target t has h = w f' A^-1 f, and its scores from a fit
without it are (f' dual - h t) / (1 - h).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse
from scipy.spatial import KDTree

from ..._core.arrays import Array, device, namespace, to_numpy
from ..._core.checks import require_memory
from ..._core.rows import take_rows, to_device_of, wide_dtype, widen
from ..statistics import add_by_class
from .cholesky import add_blocks, cholesky, cholesky_solve, solve_triangular, with_diagonal
from .confidence import LeftOut
from .copies import CopyFinder, group_copies, match_copies
from .data import DaskRows, LabelledRows
from .gaussian import Gaussian, full_precision
from .model import KernelModel
from .problem import Problem, Summary
from .progress import Progress
from .sampling import Draw

LEAST_ROWS = 2_048  # each chunk's product is added to all of A, which is cheap only beside a product this deep
LEAST_SAMPLE = 500  # landmarks are left out too only if there are fewer other rows than this


@dataclass(frozen=True)
class Survey:
    """The first pass over the rows."""

    summary: Summary
    draw: Draw

    @classmethod
    def of(cls, data: LabelledRows, progress: Progress, *, landmarks: int, seed: int) -> "Survey":
        total = None
        with full_precision(data.rows):
            for chunk in data.chunks(data.rows.shape[1]):
                part = cls(Summary.of(chunk), Draw.of(chunk, landmarks, seed))
                total = part if total is None else total + part
                progress.advance(chunk.size)
        assert total is not None
        return total

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(self.summary + other.summary, self.draw + other.draw)


@dataclass(frozen=True)
class Sums:
    """The second pass: weighted sums over the rows' kernel rows."""

    gram: Array  # F' W F, (m, m), in its upper triangle
    by_class: Array  # (C, m)
    by_group: Array  # (groups, m), over the copies of each row that is left out
    group_weights: scipy.sparse.csr_array  # (groups, C)

    def __add__(self, other: "Sums") -> "Sums":
        with full_precision(self.gram):
            by_class, by_group = self.by_class + other.by_class, self.by_group + other.by_group
            return Sums(self.gram + other.gram, by_class, by_group, self.group_weights + other.group_weights)


@dataclass(frozen=True)
class Accumulator:
    """Makes the sums of some rows, here or on a Dask worker."""

    problem: Problem
    kernel: Gaussian
    finder: CopyFinder
    leaders: KDTree  # one projected row for each group that is left out

    def of(self, data: LabelledRows, progress: Progress) -> Sums:
        like, classes, size = self.kernel.points, self.problem.classes.size, self.kernel.size
        with full_precision(like):
            # NumPy asks for huge pages in `full` but not in `zeros`, whose page faults take 25 times as long.
            zeros = partial(namespace(like).full, fill_value=0.0, dtype=wide_dtype(like), device=device(like))
            sums = Sums(
                zeros((size, size)),
                zeros((classes, size)),
                zeros((self.leaders.n, size)),
                scipy.sparse.csr_array((self.leaders.n, classes)),
            )
            for chunk in data.chunks(max(like.shape), LEAST_ROWS):
                sums = self.add(sums, chunk.weighted())
                progress.advance(chunk.size)
        return sums

    def add(self, sums: Sums, chunk: LabelledRows) -> Sums:
        """`sums` with one more chunk in them. Their arrays are overwritten."""
        if not chunk.size:
            return sums
        columns, is_weighted = self.problem.columns(chunk.labels), (chunk.weights != 1).any()
        features = widen(self.kernel(chunk.rows))
        weighted = features * to_device_of(chunk.weights[:, None], features) if is_weighted else features
        rows, groups = match_copies(self.finder.project(chunk.rows), self.leaders)
        group_weights = scipy.sparse.csr_array((chunk.weights[rows], (groups, columns[rows])), sums.group_weights.shape)
        return Sums(
            add_blocks(sums.gram, lambda left, right: weighted[:, left].T @ features[:, right]),
            add_by_class(sums.by_class, weighted, columns),
            add_by_class(sums.by_group, take_rows(weighted, rows), groups) if rows.size else sums.by_group,
            sums.group_weights + group_weights,
        )


def require_landmark_memory(landmarks: int, like: Array) -> None:
    if namespace(like).finfo(wide_dtype(like)).bits < 64:
        raise ValueError(
            f"more rows than landmarks={landmarks:,} need float64, which this device lacks; raise landmarks, fit on "
            "another device, or for JAX set jax_enable_x64"
        )
    require_memory((landmarks, landmarks), 8, like, "this is the matrix of the landmarks, so lower landmarks")


def fit_landmarks(problem: Problem, data: LabelledRows | DaskRows, draw: Draw, progress: Progress) -> KernelModel:
    """The model whose kernel is against the signatures and the landmarks of `draw`."""
    landmarks, sample = draw.split()
    require_landmark_memory(problem.signatures.size + landmarks.numbers.size, problem.centre)
    rows, count = data.rows_at(np.concat([landmarks.numbers, sample.numbers])), landmarks.numbers.size
    kernel, finder = problem.kernel_against(rows[:count, :]), problem.copy_finder()
    projected = finder.project(rows)
    chosen = _unlike_landmarks(projected[count:], projected[:count])
    projected, sample = projected[count:][chosen], sample.take(chosen)
    leaders = KDTree(projected[np.unique(group_copies(projected), return_index=True)[1]])
    accumulator = Accumulator(problem, kernel, finder, leaders)
    del rows

    progress.stage(f"summing {data.size:,} rows against {kernel.size:,} landmarks", data.size)
    sums = accumulator.add(data.sum(accumulator.of, progress, 8 * kernel.size**2), problem.signatures)
    progress.stage("factorising the matrix of the landmarks")
    factor = cholesky(_penalised(sums.gram, kernel, problem.settings.ridge))
    dual = cholesky_solve(factor, sums.by_class.T * problem.target)

    progress.stage(f"leaving out {leaders.n:,} rows, one at a time")
    rows, groups = match_copies(projected, leaders)
    columns, class_weights = problem.columns(sample.labels[rows]), sums.group_weights.toarray()
    usable = problem.has_classmates(columns, class_weights[groups, columns])
    scores = _left_out_scores(factor, dual, sums.by_group, class_weights, problem.target)
    left_out = LeftOut(scores[groups[usable]], columns[usable], sample.weights[rows[usable]])
    return KernelModel.of(problem.classes, problem.sizes, problem.settings.balanced, kernel, dual.T, left_out)


def _unlike_landmarks(sample: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Which of these projected rows to leave out. A landmark or its copy fits better than a new row, even left out."""
    is_copy = np.zeros(len(sample), bool)
    is_copy[match_copies(sample, KDTree(landmarks))[0]] = True
    return np.argsort(is_copy, kind="stable")[: max(np.count_nonzero(~is_copy), LEAST_SAMPLE)]


def _penalised(gram: Array, kernel: Gaussian, ridge: float) -> Array:
    """A, from F' W F, which is overwritten.

    Landmarks may be copies of each other, so a little is added to the diagonal: enough to cover the rounding of the
    sums, and to keep the coefficients small enough for scoring in the type of the kernel.
    """
    xp = namespace(gram)
    wide = Gaussian.of_points(widen(kernel.points), widen(kernel.centre), kernel.gamma)
    matrix = add_blocks(gram, lambda rows, columns: ridge * wide.block(rows, columns))
    diagonal = xp.linalg.diagonal(matrix)
    jitter = ridge * float(xp.finfo(kernel.points.dtype).eps) ** (2 / 3) + 4 * xp.finfo(gram.dtype).eps * xp.sum(
        diagonal
    )
    return with_diagonal(matrix, diagonal + jitter)


def _left_out_scores(
    factor: Array, dual: Array, by_group: Array, class_weights: np.ndarray, target: float
) -> np.ndarray:
    weights = class_weights.sum(axis=1, keepdims=True)
    whitened = solve_triangular(factor, by_group.T)
    whitened *= whitened
    leverages = to_numpy(namespace(factor).sum(whitened, axis=0))[:, None] / weights
    fitted = to_numpy(by_group @ dual) / weights
    return (fitted - leverages * target * class_weights / weights) / np.maximum(1 - leverages, np.finfo(float).eps)
