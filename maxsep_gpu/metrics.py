"""The measures of zero-shot learning, after Xian, Lampert, Schiele and Akata (TPAMI 2018). All are fractions."""

from typing import Any

import numpy as np

from ._core.arrays import Array, floating, namespace, on_device
from ._core.labels import among, as_labels, comparable, positions, require_distinct
from ._core.rows import as_matrix, spans, to_device_of
from ._solves.calibration import Contest, Generalized, Trial, accuracy

__all__ = ["gzsl", "per_class_accuracy"]


def per_class_accuracy(y: Any, predicted: Any) -> float:
    """The mean, over the classes in y, of the share of their rows that is predicted right."""
    y, predicted = as_labels(y, "y"), as_labels(predicted, "predicted")
    if y.size != predicted.size or not y.size:
        raise ValueError(f"y and predicted must hold one label a row each, got {y.size} and {predicted.size} labels")
    if not comparable(y, predicted):
        raise ValueError(f"y holds {y.dtype} but predicted holds {predicted.dtype}; no label could match")
    return accuracy(y, y == predicted)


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
    """
    scores, y, seen = as_matrix(scores, "scores"), as_labels(y, "y"), as_labels(seen, "seen")
    classes = np.arange(scores.shape[1]) if classes is None else as_labels(classes, "classes")
    if tuple(scores.shape) != (y.size, classes.size):
        raise ValueError(f"scores must have shape (rows, classes), {(y.size, classes.size)}, got {tuple(scores.shape)}")
    require_distinct(classes, "classes")
    positions(y, np.sort(classes), "of y has no column in scores; pass the columns' labels as classes=")
    is_seen = among(classes, seen)
    trial = Trial(y, classes, is_seen)
    xp, parts = namespace(scores), []
    with on_device(scores):
        sides = [to_device_of(np.flatnonzero(side), scores) for side in (is_seen, ~is_seen)]
        for span in spans(y.size, classes.size, scores):
            parts.append(Contest.of(*(xp.take(floating(scores[span, :], "scores"), side, axis=1) for side in sides)))
    return trial.measures(Contest.joined(parts))
