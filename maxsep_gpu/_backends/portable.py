"""The mathematics, once, on the array API. Every kernel has its twin here.

With m = k - i, the simplex has a_i = sqrt((k+1)/k * m/(m+1)) on its diagonal and -b_i = -a_i / m beside it, so

    project:      z_j = a_j x_j - sum_{i<j} b_i x_i
    backproject:  g_i = a_i w_i - b_i sum_{j>i} w_j
"""

import functools
import math
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from maxsep_kernels.contract import LOWEST_EXPONENT

from .._core.arrays import (
    Array,
    DType,
    Namespace,
    cast,
    compute_dtype,
    device,
    dtype_name,
    is_cupy,
    is_torch,
    namespace,
)
from .._core.checks import refuse_cupy_capture
from .interface import Finite, ScoreOptions, Target

Function = TypeVar("Function", bound=Callable[..., Any])

BLOCK = 32  # the longest run of sequential additions: rounding error grows with it, not with k


def ignoring_float_errors(function: Function) -> Function:
    """Turn off NumPy's warnings about NaNs and infinities, which are valid results here.

    torch and CuPy do not warn, and torch.compile cannot trace `np.errstate`.
    """

    @functools.wraps(function)
    def wrapper(x: Array, *args: Any) -> Any:
        if is_torch(x) or is_cupy(x):
            return function(x, *args)
        with np.errstate(all="ignore"):
            return function(x, *args)

    return typing.cast(Function, wrapper)


def coefficients(k: int, xp: Namespace, dtype: DType, where: Any) -> tuple[Array, Array]:
    """The coefficients a and b of the formulas above, each of shape (k,)."""
    m = xp.astype(k - xp.arange(k, device=where), dtype)
    a = xp.sqrt(m / (m + 1) * ((k + 1) / k))
    return a, a / m


def pad(x: Array, width: int) -> Array:
    """x with zeros appended to each row, up to `width`."""
    xp = namespace(x)
    return xp.concat([x, xp.zeros((x.shape[0], width - x.shape[1]), dtype=x.dtype, device=device(x))], axis=1)


def in_blocks(x: Array) -> Array:
    """(n, k) as (n, blocks, BLOCK), with at least one zero of padding."""
    blocks = x.shape[1] // BLOCK + 1
    return namespace(x).reshape(pad(x, blocks * BLOCK), (x.shape[0], blocks, BLOCK))


def prefix_sums(x: Array) -> Array:
    """(n, k) to (n, k+1): entry j is the sum of the entries before j, added in nested blocks."""
    xp = namespace(x)
    n, k = x.shape
    if k <= BLOCK:
        return xp.cumulative_sum(x, axis=1, include_initial=True)
    within = xp.cumulative_sum(in_blocks(x), axis=2, include_initial=True)
    before = prefix_sums(within[:, :, -1])[:, :-1]
    return xp.reshape(before[:, :, None] + within[:, :, :-1], (n, within.shape[1] * BLOCK))[:, : k + 1]


def row_sums(x: Array) -> Array:
    """(n, k) to (n, 1), added in nested blocks. torch's own sum does that."""
    xp = namespace(x)
    while not is_torch(x) and x.shape[1] > BLOCK:
        x = xp.sum(in_blocks(x), axis=2)
    return xp.sum(x, axis=1, keepdims=True)


@ignoring_float_errors
def unit_rows(x: Array) -> Array:
    """x / |x|, and 0 with a zero gradient for a zero row. Dividing by the largest entry first avoids overflow."""
    xp = namespace(x)
    largest = xp.max(xp.abs(x.detach() if is_torch(x) else x), axis=1, keepdims=True)  # it cancels out
    zero, one = largest == 0, xp.ones_like(largest)
    x = x / xp.where(zero, one, largest)
    return x * (xp.astype(~zero, x.dtype) / xp.sqrt(xp.where(zero, one, row_sums(x * x))))


@ignoring_float_errors
def scores(x: Array, options: ScoreOptions) -> Array:
    """The logits before their bias, in the compute type."""
    x = cast(x, compute_dtype(x))
    if options.normalize:
        x = unit_rows(x)
    if options.simplex:
        k = x.shape[1]
        a, b = coefficients(k, namespace(x), x.dtype, device(x))
        x = pad(a * x, k + 1) - prefix_sums(b * x)
    return x if options.radius == 1 else options.radius * x


@ignoring_float_errors
def add_bias(z: Array, options: ScoreOptions) -> Array:
    return z if options.bias is None else z + options.bias


@ignoring_float_errors
def product(x: Array, prototypes: Array) -> Array:
    """The inner products of each row with each prototype, in the type of x."""
    return cast(x @ prototypes.T, x.dtype)  # autocast may have narrowed it


def all_finite(z: Array) -> Finite:
    xp = namespace(z)
    return Finite(~xp.all(xp.isfinite(z)))


@ignoring_float_errors
def project(x: Array, options: ScoreOptions) -> Array:
    return cast(add_bias(scores(x, options), options), x.dtype)


@ignoring_float_errors
def backproject(w: Array, radius: float) -> Array:
    xp = namespace(w)
    wide = cast(w, compute_dtype(w))
    a, b = coefficients(w.shape[1] - 1, xp, wide.dtype, device(w))
    after = xp.flip(prefix_sums(xp.flip(wide[:, 1:], axis=1))[:, 1:], axis=1)
    return cast(radius * (a * wide[:, :-1] - b * after), w.dtype)


def predict(x: Array, options: ScoreOptions, check: bool) -> tuple[Array, Finite]:
    z = scores(x, options)
    return namespace(x).argmax(add_bias(z, options), axis=1), all_finite(z) if check else Finite()


def topk(x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]:
    refuse_cupy_capture(x, "the sort that topk needs for so long a list")
    xp = namespace(x)
    z = scores(x, options)
    logits = add_bias(z, options)
    indices = xp.argsort(-logits, axis=1, stable=True)[:, :n]
    return xp.take_along_axis(logits, indices, axis=1), indices, all_finite(z) if check else Finite()


@ignoring_float_errors
def softmax_terms(z: Array) -> tuple[Array, Array]:
    """(top, rest), each (n, 1), with log-sum-exp = top + rest. A row of -inf gives (0, -inf) and a zero gradient."""
    xp = namespace(z)
    top = xp.max(z, axis=1, keepdims=True)
    empty, one = top == -math.inf, xp.ones_like(top)
    top = xp.where(empty, 0 * one, top)
    return top, xp.where(empty, -math.inf * one, xp.log(xp.where(empty, one, row_sums(xp.exp(z - top)))))


def logsumexp(x: Array, options: ScoreOptions) -> Array:
    top, rest = softmax_terms(add_bias(scores(x, options), options))
    return (top + rest)[:, 0]


@ignoring_float_errors
def cross_entropy(x: Array, options: ScoreOptions, target: Target) -> tuple[Array, Array]:
    xp = namespace(x)
    z = add_bias(scores(x, options), options)
    classes = z.shape[1]
    top, rest = softmax_terms(z)
    minus_log_p = (top - z) + rest

    known = (target.labels >= 0) & (target.labels < classes)
    labels = xp.where(known, target.labels, xp.zeros_like(target.labels))
    weight = xp.ones(classes, dtype=z.dtype, device=device(z)) if target.weight is None else target.weight
    shares = xp.take(weight, labels)
    losses = shares * xp.take_along_axis(minus_log_p, labels[:, None], axis=1)[:, 0]
    if target.smoothing:
        losses = (1 - target.smoothing) * losses + target.smoothing / classes * row_sums(weight * minus_log_p)[:, 0]

    ignored, zero = target.labels == target.ignore_index, xp.zeros_like(losses)
    return xp.where(ignored, zero, xp.where(known, losses, zero + math.nan)), xp.where(ignored, zero, shares)


@ignoring_float_errors
def gaussian(products: Array, row_terms: Array, column_terms: Array) -> Array:
    xp = namespace(products)
    exponents = products - row_terms[:, None] - column_terms
    values = xp.exp(xp.where(exponents > 0, 0.0, exponents))
    return xp.where(exponents < LOWEST_EXPONENT[dtype_name(products.dtype)], 0.0, values)
