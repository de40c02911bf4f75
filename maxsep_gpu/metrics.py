"""The measures of zero-shot learning, after Xian, Lampert, Schiele and Akata (TPAMI 2018). All are fractions."""

from functools import partial
from typing import Any

import numpy as np

from ._core import dask_blocks
from ._core.arrays import Array, floating, is_dask, namespace, on_device
from ._core.labels import among, as_labels, matches, positions, require_distinct
from ._core.rows import as_matrix, spans, to_device_of
from ._solves.calibration import BestScores, Evaluation, Generalized, accuracy

__all__ = ["gzsl", "per_class_accuracy"]


def per_class_accuracy(y: Any, predicted: Any) -> float:
    """The mean, over the classes in y, of the share of their rows that is predicted right.

    Examples:
        >>> from maxsep_gpu.metrics import per_class_accuracy
        >>> per_class_accuracy([0, 0, 0, 1], [0, 0, 0, 0])
        0.5
    """
    y, predicted = as_labels(y, "y"), as_labels(predicted, "predicted")
    if y.size != predicted.size or not y.size:
        raise ValueError(f"y and predicted must hold one label a row each, got {y.size} and {predicted.size} labels")
    return accuracy(y, matches(y, predicted))


def gzsl(scores: Array, y: Any, seen: Any, *, classes: Any = None) -> Generalized:
    """The generalized zero-shot measures, in which every row chooses among all classes.

    Args:
        scores: (n, C), as from `decision_function`.
        y: (n,) labels, of seen and of unseen classes.
        seen: the labels of the seen classes.
        classes: the label of each column; 0 to C - 1 if None.

    Returns:
        `.unseen` and `.seen`, the per-class accuracies on each side's rows; `.harmonic`, their harmonic mean; and
        `.ausuc`, the exact area under the curve that the two trace as a penalty on the seen scores varies.

    Examples:
        The seen class wins both rows, but a penalty between 0.5 and 1 would get both right.

        >>> from maxsep_gpu.metrics import gzsl
        >>> gzsl([[2, 1], [2, 1.5]], y=[0, 1], seen=[0])
        Generalized(unseen=0.0, seen=1.0, harmonic=0.0, ausuc=1.0)
    """
    scores, y, seen = as_matrix(scores, "scores"), as_labels(y, "y"), as_labels(seen, "seen")
    classes = np.arange(scores.shape[1]) if classes is None else as_labels(classes, "classes")
    if tuple(scores.shape) != (y.size, classes.size):
        raise ValueError(f"scores must have shape (rows, classes), {(y.size, classes.size)}, got {tuple(scores.shape)}")
    require_distinct(classes, "classes")
    positions(y, np.sort(classes), "of y has no column in scores; pass the columns' labels as classes=")
    evaluation = Evaluation(y, classes, among(classes, seen))
    best_of = partial(_best_scores, evaluation.columns)
    parts = dask_blocks.sum_blocks(best_of, scores) if is_dask(scores) else best_of(scores, 0)
    return evaluation.measures(BestScores.joined(parts))


def _best_scores(columns: tuple[np.ndarray, np.ndarray], scores: Array, first_row: int) -> list[BestScores]:
    """Each row's best among the seen columns and among the unseen ones, a chunk of rows at a time."""
    xp = namespace(scores)
    with on_device(scores):
        sides = [to_device_of(side, scores) for side in columns]
        chunks = (floating(scores[span, :], "scores") for span in spans(scores.shape[0], scores.shape[1], scores))
        return [BestScores.of(*(xp.take(chunk, side, axis=1) for side in sides)) for chunk in chunks]
