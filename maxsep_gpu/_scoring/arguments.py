"""Validation for the scoring functions: from what a user passed to what a backend takes."""

import math
from typing import Any

import numpy as np

from .._backends.interface import ScoreOptions
from .._core.arrays import Array, cast, compute_dtype, floating, is_traced, namespace, require_same_device, to_numpy
from .._core.checks import positive

DEFAULT_OPTIONS = ScoreOptions()  # built once, which saves a tenth of a one-row call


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
    """An optional argument with one number for each class."""
    if value is None:
        return None
    value = as_float_argument(value, name, rows)
    if tuple(value.shape) != (classes,):
        raise ValueError(f"{name} must have one entry a class, shape ({classes},), got shape {tuple(value.shape)}")
    return value


def as_options(rows: Array, classes: int, radius: Any, normalize: Any, bias: Any) -> ScoreOptions:
    if bias is None and normalize is False and type(radius) is float and radius == 1:
        return DEFAULT_OPTIONS
    if not isinstance(normalize, (bool, np.bool_)):
        raise TypeError(f"normalize must be True or False, got {normalize!r}")
    return ScoreOptions(positive(radius, "radius"), bool(normalize), per_class(bias, "bias", rows, classes))


def check_bias(bias: Array | None) -> None:
    """`predict` and `topk` need a bias whose largest entry is finite."""
    if bias is None or is_traced(bias):
        return
    largest = float(to_numpy(namespace(bias).max(bias)))
    if largest == -math.inf:
        raise ValueError("bias is -inf for every class; leave at least one class active")
    if not math.isfinite(largest):
        raise ValueError(f"bias holds {largest}; use finite values, or -inf for a class that is not active")
