"""Validation of what a cross-entropy compares the logits with: labels or class probabilities, weights and margins."""

import math
from typing import Any

from .._backends.interface import Target
from .._backends.losses import label_columns
from .._core.arrays import (
    FLOAT_BYTES,
    Array,
    compute_dtype,
    device,
    dtype_name,
    is_array,
    is_traced,
    namespace,
    on_gpu,
    require_same_device,
    to_numpy,
)
from .._core.checks import integer, integer_array, real
from .arguments import as_float_argument, as_rows, per_class
from .call import Call


def as_target(call: Call, labels: Any, margin: Any, weight: Any, label_smoothing: Any, ignore_index: Any) -> Target:
    smoothing, ignore_index = real(label_smoothing, "label_smoothing"), integer(ignore_index, "ignore_index")
    if not 0 <= smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, got {smoothing}")
    weight = per_class(weight, "weight", call.rows, call.prototypes.n_classes)
    if getattr(weight, "requires_grad", False):
        raise ValueError("cross_entropy has no gradient for weight, as in torch; pass weight.detach()")
    labels, margin = require_same_device(labels, "labels", call.rows), _as_margin(call, margin)

    if labels.ndim == call.x.ndim and dtype_name(labels.dtype) in FLOAT_BYTES:
        if margin is not None:
            raise ValueError("margin needs integer labels, since class probabilities have no one true class")
        if ignore_index >= 0:
            raise ValueError("ignore_index needs integer labels; give a class a weight of 0 instead")
        return Target(_as_probabilities(call, labels), weight, smoothing, ignore_index)
    labels = _as_class_numbers(call, labels, ignore_index)
    if margin is not None:
        margin = namespace(margin).take(margin, label_columns(labels, call.prototypes.n_classes))
    return Target(labels, weight, smoothing, ignore_index, margin)


def _is_readable(values: Array) -> bool:
    """Whether the values exist, and can be checked without waiting for a GPU."""
    return not is_traced(values) and not on_gpu(values)


def _as_class_numbers(call: Call, labels: Array, ignore_index: int) -> Array:
    leading, n_classes = tuple(call.x.shape[:-1]), call.prototypes.n_classes
    if tuple(labels.shape) != leading:
        raise ValueError(
            f"labels must have shape {leading}, one a row of x, got {tuple(labels.shape)}; "
            f"class probabilities must be floats of shape {(*leading, n_classes)}"
        )
    labels = integer_array(labels, "labels")
    labels = labels if labels.ndim == 1 else namespace(labels).reshape(labels, (call.rows.shape[0],))
    if _is_readable(labels):
        host = to_numpy(labels)
        stray = host[(host < 0) | (host >= n_classes)]
        if (stray := stray[stray != ignore_index]).size:
            raise ValueError(
                f"labels must be between 0 and {n_classes - 1}, or ignore_index ({ignore_index}), got {stray[0]}: "
                f"{call.prototypes.width} features score {n_classes} classes"
            )
    return labels


def _as_probabilities(call: Call, labels: Array) -> Array:
    """They are as large as the logits, so they are checked without a copy and keep their type."""
    shape = (*call.x.shape[:-1], call.prototypes.n_classes)
    if tuple(labels.shape) != shape:
        raise ValueError(
            f"labels that are class probabilities must have shape {shape}, with the classes on the last axis, "
            f"got {tuple(labels.shape)}"
        )
    if _is_readable(labels) and 0 not in shape:
        for extreme in _extremes(labels):
            if not 0 <= extreme < math.inf:
                raise ValueError(
                    f"labels that are class probabilities must be finite and not negative, got {extreme:g}; "
                    "if they are logits, pass their softmax"
                )
    return as_rows(labels, "labels")


def _as_margin(call: Call, margin: Any) -> Array | None:
    """The margin of each class, or None if there is no margin."""
    xp, shape = namespace(call.rows), (call.prototypes.n_classes,)
    if type(margin) is float or not (is_array(margin) or isinstance(margin, (list, tuple)) or hasattr(margin, "iloc")):
        margin = real(margin, "margin")
        if not -math.inf < margin < math.inf:
            raise ValueError(f"margin must be finite, got {margin}")
        return xp.full(shape, margin, dtype=compute_dtype(call.rows), device=device(call.rows)) if margin else None
    margin = as_float_argument(margin, "margin", call.rows)
    if tuple(margin.shape) not in ((), shape):
        raise ValueError(f"margin must be a number or have one entry a class, shape {shape}, got {tuple(margin.shape)}")
    if _is_readable(margin):
        for extreme in _extremes(margin):
            if not math.isfinite(extreme):
                raise ValueError(f"margin must be finite, got {extreme}")
    return xp.broadcast_to(margin, shape)


def _extremes(values: Array) -> tuple[float, float]:
    """The smallest and the largest value; NaN if there is one."""
    xp = namespace(values)
    return float(to_numpy(xp.min(values))), float(to_numpy(xp.max(values)))
