"""Data that cannot give a good `SimplexClassifier`: what is refused, and what gets a warning."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from ..._core.arrays import Array, to_numpy
from ..._core.errors import Argument, Columns, Estimator, InPython, Message, Row
from ..._solves.kernel.data import Moments

if TYPE_CHECKING:
    from .examples import Examples

MOST_IDS = 16_384  # a fit with a landmark for each of more classes takes minutes and many gigabytes


class TooLittleDataError(ValueError):
    """The rows do not determine a model, though more rows could."""


def require_two_classes(examples: "Examples") -> None:
    """A class counts if it has a signature or a row of positive weight."""
    classes = examples.classes[examples.sizes > 0]
    if classes.size >= 2:
        return
    if examples.is_labelled.any() and not examples.row_sizes.any():
        raise TooLittleDataError("every row has a weight of zero; give rows of at least 2 classes a positive one")
    if classes.size:
        raise TooLittleDataError(
            f"there is only 1 class, {classes[0].item()!r}, but at least 2 are needed; "
            "add rows or a signature of another class"
        )
    rows = "no row has a label" if examples.y.size else "X has no rows"
    raise TooLittleDataError(f"{rows} and there are no signatures; fitting needs at least 2 classes")


def require_classes_not_ids(examples: "Examples", landmarks: int) -> None:
    """Each class takes a landmark, so with a label of its own for each row, `landmarks` would not limit the fit."""
    rows, classes = np.count_nonzero(examples.is_labelled), np.count_nonzero(examples.row_sizes)
    if classes < max(0.9 * rows, landmarks + 1, 1_000):
        return
    message = Message(
        Argument("y"),
        f" has {classes:,} different labels in {rows:,} rows, so they look like ids, and each would need a landmark; "
        "pass the rows' classes, or to find the nearest row use ",
        Estimator("NearestMean"),
    )
    if classes > MOST_IDS:
        raise ValueError(message)
    warnings.warn(message, stacklevel=2)


def warn_of_unused_pool(labelled: int, rows: int) -> None:
    problem = (
        f"the {labelled:,} labelled rows fill the fit, so the pool of {rows - labelled:,} unlabelled rows is unused"
    )
    remedy = Message("raise ", Argument("landmarks"), " to learn from it too")
    warnings.warn(Message(problem, ", and only scored; ", remedy), stacklevel=2)


def warn_if_few_values_dominate(moments: Moments, rows: int) -> None:
    """The kernel's width comes from the total variance, so what holds most of that hides all other differences."""
    if moments.variance <= 0:
        return
    scatter = to_numpy(moments.scatter)
    shares = scatter / scatter.sum()
    if (share := float(moments.largest_scatter) / scatter.sum()) > max(0.05, min(0.5, 200 / rows)) and rows >= 20:
        problem = (
            f" alone holds {share:.0%} of the variance, which sets the kernel's width, so the other rows look alike; "
            "mend or remove that row, or scale the rows to unit length"
        )
        warnings.warn(Message(Row(int(moments.farthest_row)), problem), stacklevel=2)
        return
    # Among a few features it is ordinary for one to carry the classes.
    typical = np.quantile(shares[shares > 0], 0.5, method="lower") * (50 if shares.size >= 16 else 1e4)
    columns = np.argsort(-shares)[: min(np.count_nonzero(shares > typical), max(shares.size // 32, 3))]
    if (share := shares[columns].sum()) > 0.5:
        problem = (
            f" hold{'s' * (columns.size == 1)} {share:.0%} of the variance, which sets the kernel's width, so the "
            "other columns hardly count; drop such a column, or put all on one scale"
        )
        warnings.warn(Message(Columns(columns.tolist()), problem, InPython(" with StandardScaler")), stacklevel=2)


def warn_if_signatures_are_unrelated(signatures: Array, means: Array) -> None:
    """A class's mean should resemble its own signature more than most others. By chance, half of those come first."""
    if (count := min(signatures.shape[0], 1_000)) < 5:
        return
    signatures, means = (to_numpy(part[:count, :]) for part in (signatures, means))
    signatures, means = signatures - signatures.mean(axis=0), means - means.mean(axis=0)
    likeness = means @ signatures.T / np.maximum(np.linalg.norm(signatures, axis=1), np.finfo(float).tiny)
    if np.count_nonzero(likeness > likeness.diagonal()[:, None]) > count * (count - 1) / 3:
        problem = (
            "the signatures are no nearer to the rows of their own classes than chance, so they seem to be in another "
            "space or order; embed and transform them as X was"
        )
        warnings.warn(Message(problem, InPython(". A pipeline's earlier steps do not reach signatures")), stacklevel=2)
