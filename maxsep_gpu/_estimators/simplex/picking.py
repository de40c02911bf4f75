"""Choosing the rows that are worth labelling."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..._backends.cover import gains_of
from ..._core.arrays import Array, cast, is_dask, namespace, on_gpu
from ..._core.checks import integer
from ..._core.dask_blocks import require_known_height
from ..._core.errors import Argument, Message
from ..._core.partial_labels import AmbiguousLabelError, as_partial_labels, as_tags, settle_markers
from ..._core.progress import Progress
from ..._core.rows import as_matrix, as_row_numbers, require_finite, spans, take_rows, to_device_of
from ..._solves.kernel.copies import Originals
from ..._solves.kernel.data import OneHot, Rows, no_rows, rows_at
from ..._solves.kernel.kernels import full_precision
from .examples import as_examples, as_feature_signatures
from .fit import DEFAULT_RIDGE
from .placing import moved_signatures
from .regression import LeaveOut, Regression
from .space import MOST_ROWS, Geometry, Space
from .spreading import spread

BATCH, GPU_BATCH = 16, 256  # gains that are first brought up to date for a pick; each further batch is twice as large
MOST_LABELS = 4_000  # in the model that gives the doubt. All labels of the sample are spread all the same
LEAST_DOUBT = 1e-6  # so that picking falls back on the plain cover where nothing is in doubt


def representatives(
    X: Array, n: int, *, labelled: Any = (), labels: Any = None, random_state: Any = 0, verbose: bool | None = False
) -> np.ndarray:
    """The numbers of the n rows to label next, best first, as a NumPy vector.

        maximise  sum over rows x of  doubt(x) max over picks p of  exp(-|x - p|^2)

    on the centred rows at unit length, one pick at a time. This is greedy facility location, as in MaxHerding (Bae,
    Noh and Sutherland, ECCV 2024). The picks are no random sample, so measure accuracy on rows drawn at random. Copies
    of a row are never picked twice.

    Args:
        X: (rows, d). Past 16,384 rows the picks come from a sample of that many, so memory is flat, and of a memory
            map or a Dask array only those and the labelled rows are read.
        labelled: the numbers of the rows that have labels already, or a mask. They cover their neighbours and are not
            returned.
        labels: those of the `labelled` rows, in their order. A row's doubt is then 1 minus the gap between its two
            largest soft labels, so the picks go where the classes are unclear. A row whose label is missing only
            covers. Without labels, or with one class or tags, every doubt is 1, and two calls in a row give what one
            longer call gives.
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
    columns = _as_columns(labels, labelled.size)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    sample = np.sort(rng.choice(size, MOST_ROWS, replace=False)) if size > MOST_ROWS else np.arange(size)
    if n > (left := np.count_nonzero(~np.isin(sample, labelled))):
        among = f" in the sample of {MOST_ROWS:,} that picks come from" if size > MOST_ROWS else ""
        problem = f" is {n:,}, but only {left:,} rows without a label are left{among}; ask for fewer"
        raise ValueError(Message(Argument("n"), problem))
    if not n:
        return sample[:0]
    with full_precision(no_rows(matrix)):
        if size > MOST_ROWS and not (is_dask(X) or isinstance(X, np.memmap)):
            require_finite(matrix)
        picks = list(islice(_picks_in_sample(matrix, sample, labelled, columns, n, progress), n))
    if len(picks) < n:
        problem = f" is {n:,}, but only {len(picks):,} of the rows left are distinct: the others are copies"
        raise ValueError(Message(Argument("n"), problem))
    progress.stage("done")
    return sample[picks]


def pick(space: Space, n: int, labelled: Any = (), labels: Any = None) -> np.ndarray:
    """`representatives` for the rows of a shared space. It returns fewer than n if fewer distinct rows are left."""
    labelled = as_row_numbers(labelled, "labelled", len(space))
    with full_precision(space.X):
        doubt = _doubt(space, _spread_out(_as_columns(labels, labelled.size), labelled, len(space)))
        cover = _Cover(space, doubt)
        cover.add_own(labelled)
        return np.fromiter(islice(cover.picks(), n), np.intp)


def soft_labels(space: Space, labelled: Any, labels: Any, signatures: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's shares in them, as picking and a fit's pool see them. This needs no large solve."""
    y = np.full(len(space), None)
    y[as_row_numbers(labelled, "labelled", len(space))] = labels
    with full_precision(space.X):
        examples = as_examples(space.X, y, None, settle_markers("auto", y))
        examples = examples.described_by(as_feature_signatures(signatures, examples.signatures), None)
        rows = Rows(space.X, examples.targets(), examples.row_weights)
        moved = moved_signatures(examples, rows, space.kernel.centre)
        return examples.classes, _soft_labels(space, examples.y, examples.classes.size, moved, examples.described)


class _Cover:
    """How well the chosen rows stand for each row of a space, times that row's doubt."""

    def __init__(self, space: Space, doubt: np.ndarray) -> None:
        self.space, self.equal = space, space.equal
        self.doubt = cast(to_device_of(np.maximum(doubt, LEAST_DOUBT), space.X), space.X.dtype)
        self.similarities = space.similarities(self.doubt)
        self.cover = namespace(space.X).zeros_like(self.doubt)
        self.gains = np.full(len(space), np.inf)  # they only fall, so one that is out of date is an upper bound

    def add_own(self, rows: np.ndarray) -> None:
        for span in spans(rows.size, len(self.space), self.cover) if rows.size else ():
            self._add(take_rows(self.similarities, rows[span]))
        self.gains[np.isin(self.equal, self.equal[rows])] = -1

    def add_others(self, chunks: Iterator[Array]) -> None:
        """Rows from outside the space."""
        finder = self.space.geometry.finder
        own = Originals(finder, finder.sketch(self.space.X), np.full(len(self.space), finder.rounding))
        for rows in chunks:
            self._add(self.space.similarities_of(self.space.kernel.prepare(rows), self.doubt))
            copied = own.match(finder.sketch(rows))
            self.gains[np.isin(self.equal, self.equal[copied[copied >= 0]])] = -1

    def picks(self) -> Iterator[int]:
        gains = self.gains
        while gains.max() >= 0:
            stale, best, count = np.flatnonzero(gains >= 0), -1.0, GPU_BATCH if on_gpu(self.cover) else BATCH
            while stale.size:
                order = np.argpartition(-gains[stale], min(count, stale.size) - 1)
                fresh, stale, count = stale[order[:count]], stale[order[count:]], 2 * count
                gains[fresh] = gains_of(self.similarities, fresh, self.cover)
                best = max(best, gains[fresh].max())
                stale = stale[gains[stale] >= best]
            yield (pick := int(gains.argmax()))
            self._add(self.similarities[pick : pick + 1, :])
            gains[self.equal == self.equal[pick]] = -1

    def _add(self, similarities: Array) -> None:
        xp = namespace(self.cover)
        self.cover = xp.maximum(self.cover, xp.max(similarities, axis=0))


def _picks_in_sample(
    X: Array, sample: np.ndarray, labelled: np.ndarray, columns: np.ndarray, n: int, progress: Progress
) -> Iterator[int]:
    """Places in the sample, best first."""
    progress.stage(f"comparing {sample.size:,} rows with each other")
    rows = rows_at(X, sample)
    xp, geometry = namespace(rows), Geometry.of_matrix(rows)
    wide = None if rows.dtype == xp.float32 else geometry.kernel

    def narrowed(rows: Array) -> Array:
        """In float32, which halves the product. Wider rows are first centred and scaled, so they lose no digits."""
        return rows if wide is None else cast(wide.prepare(rows).vectors, xp.float32)

    rows = narrowed(rows)
    space = Space(rows, geometry if wide is None else Geometry.of_matrix(rows), keeps_product=True)
    is_inside = np.isin(labelled, sample)
    inside, outside = np.searchsorted(sample, labelled[is_inside]), labelled[~is_inside]

    others = np.random.default_rng(0).permutation(np.flatnonzero(~is_inside & (columns >= 0)))[: MOST_LABELS // 2]
    y = _spread_out(columns[is_inside], inside, len(space))
    cover = _Cover(space, _doubt(space, y, narrowed(rows_at(X, labelled[others])), columns[others]))
    cover.add_own(inside)
    if outside.size:
        parts = spans(outside.size, sample.size, rows, least=1024)
        cover.add_others(narrowed(rows_at(X, outside[span])) for span in parts)

    progress.stage(f"picking {n:,} rows", n)
    for place in cover.picks():
        yield place
        progress.advance(1)


def _doubt(space: Space, y: np.ndarray, others: Array = None, columns: np.ndarray | None = None) -> np.ndarray:
    """1 minus the gap between each row's two largest soft labels. `others` are labelled rows outside the space."""
    others, columns = (space.X[:0, :], y[:0]) if columns is None else (others, columns)
    classes = np.unique(np.concat([y[y >= 0], columns]))
    if classes.size < 2:
        return np.ones(len(space))
    largest = np.partition(_soft_labels(space, y, int(classes[-1]) + 1, others, columns), -2, axis=1)[:, -2:]
    return 1 - (largest[:, 1] - largest[:, 0])


def _soft_labels(space: Space, y: np.ndarray, classes: int, others: Array, columns: np.ndarray) -> np.ndarray:
    anchors = Rows(others, OneHot(columns, classes), np.ones(columns.size))
    fitted = np.random.default_rng(0).permutation(np.flatnonzero(y >= 0))[:MOST_LABELS]
    sizes = np.bincount(np.concat([y[fitted], columns]), minlength=classes).astype(float)
    if not sizes.any():
        return np.zeros((len(space), classes), np.float32)
    weights, regression = np.ones(len(space)), Regression(space, anchors, MOST_LABELS, 0, Progress())
    rows = Rows(space.X, OneHot(y, classes), weights).only(np.isin(np.arange(y.size), fitted))
    scores = regression.scores(regression.solve(rows, DEFAULT_RIDGE, LeaveOut(sample=0)))
    return spread(space, scores, y, weights, sizes, "auto")


def _as_columns(labels: Any, count: int) -> np.ndarray:
    """The number of each label's class, or -1 for a missing one. Tags count as missing."""
    if labels is None:
        return np.full(count, -1)
    if tags := as_tags(labels):
        columns = np.full(tags.matrix.shape[0], -1)
    else:
        try:
            found, known = as_partial_labels(labels, "labels", settle_markers("auto", labels))
        except AmbiguousLabelError:
            raise ValueError(
                "among labels of only -1, 0 and 1, the -1 could be a class or a missing label; write None for a "
                "missing label, or add 1 to all labels if -1 is a class"
            ) from None
        columns = np.full(found.size if known is None else known.size, -1)
        columns[slice(None) if known is None else known] = np.unique(found, return_inverse=True)[1]
    if columns.size != count:
        raise ValueError(
            f"labelled holds {count:,} rows but there are {columns.size:,} labels; give one label for each labelled "
            "row, in their order"
        )
    return columns


def _spread_out(columns: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
    """The columns of some rows among n, with -1 for the others."""
    y = np.full(n, -1)
    y[rows] = columns
    return y
