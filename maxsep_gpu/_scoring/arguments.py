"""Validation for the scoring functions: from what a user passed to what a backend takes."""

import math
from typing import Any

import numpy as np

from .._backends.interface import ScoreOptions, Target
from .._core.arrays import (
    Array,
    cast,
    compute_dtype,
    floating,
    is_traced,
    namespace,
    on_gpu,
    require_same_device,
    to_numpy,
)
from .._core.checks import integer, integer_array, positive, real


def as_rows(x: Array, name: str, least: int = 1) -> Array:
    """x as floats of shape (rows, last axis)."""
    if x.ndim == 0 or x.shape[-1] < least:
        raise ValueError(f"{name} needs a last axis of length {least} or more, got shape {tuple(x.shape)}")
    x = floating(x, name)
    return x if x.ndim == 2 else namespace(x).reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def restore_axes(result: Array, x: Array) -> Array:
    """A result for the rows of x, with the leading axes of x again."""
    return result if x.ndim == 2 else namespace(x).reshape(result, (*x.shape[:-1], *result.shape[1:]))


def as_float_argument(value: Any, name: str, rows: Array) -> Array:
    """An array argument in the library, on the device and in the compute type of the rows."""
    return cast(floating(require_same_device(value, name, rows), name), compute_dtype(rows))


def per_class(value: Any, name: str, rows: Array, classes: int) -> Array | None:
    if value is None:
        return None
    value = as_float_argument(value, name, rows)
    if tuple(value.shape) != (classes,):
        raise ValueError(f"{name} must have one entry a class, shape ({classes},), got shape {tuple(value.shape)}")
    return value


def as_options(rows: Array, classes: int, radius: Any, normalize: Any, bias: Any) -> ScoreOptions:
    if not isinstance(normalize, (bool, np.bool_)):
        raise TypeError(f"normalize must be True or False, got {normalize!r}")
    return ScoreOptions(positive(radius, "radius"), bool(normalize), per_class(bias, "bias", rows, classes))


def as_target(
    x: Array, rows: Array, classes: int, labels: Any, weight: Any, label_smoothing: Any, ignore_index: Any
) -> Target:
    xp = namespace(x)
    labels = integer_array(require_same_device(labels, "labels", rows), "labels")
    if tuple(labels.shape) != tuple(x.shape[:-1]):
        raise ValueError(f"labels must have shape {tuple(x.shape[:-1])}, one a row of x, got {tuple(labels.shape)}")
    labels = labels if labels.ndim == 1 else xp.reshape(labels, (rows.shape[0],))
    smoothing, ignore_index = real(label_smoothing, "label_smoothing"), integer(ignore_index, "ignore_index")
    if not 0 <= smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, got {smoothing}")
    if not is_traced(labels) and not on_gpu(labels):
        host = to_numpy(labels)
        stray = host[(host < 0) | (host >= classes)]
        if (stray := stray[stray != ignore_index]).size:
            raise ValueError(
                f"labels must be between 0 and {classes - 1}, or ignore_index ({ignore_index}), got {stray[0]}: "
                f"{classes - 1} features score {classes} classes"
            )
    weight = per_class(weight, "weight", rows, classes)
    if getattr(weight, "requires_grad", False):
        raise ValueError("cross_entropy has no gradient for weight, as in torch; pass weight.detach()")
    return Target(labels, weight, smoothing, ignore_index)


def check_bias(bias: Array | None) -> None:
    """A selection needs a bias whose largest entry is finite."""
    if bias is None or is_traced(bias):
        return
    largest = float(to_numpy(namespace(bias).max(bias)))
    if largest == -math.inf:
        raise ValueError("bias is -inf for every class; leave at least one class active")
    if not math.isfinite(largest):
        raise ValueError(f"bias holds {largest}; use finite values, or -inf for a class that is not active")
