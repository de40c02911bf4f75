"""The public scoring functions. Each validates, picks a backend, and restores the leading axes."""

from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from .._backends import dispatch
from .._backends.interface import Backend, ScoreOptions
from .._backends.portable import all_finite, weighted_mean
from .._core import dask_blocks
from .._core.arrays import Array, as_array, is_dask, is_traced, namespace, on_device
from .._core.checks import integer, positive
from .arguments import as_given, as_options, as_prototypes, as_rows, as_target, check_bias
from .explicit import Explicit


class TopK(NamedTuple):
    """The best logits of each row, best first, and their classes."""

    values: Array
    indices: Array


def project(
    x: Array,
    prototypes: Array | None = None,
    *,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
) -> Array:
    """The logits `radius * <x, prototype> + bias`.

    Args:
        x: (..., d) embeddings. Their library and device pick the backend, and the result keeps both.
        prototypes: (C, d) class vectors, or None for the simplex of C = d + 1 classes, which needs no matrix.
        radius: a positive factor.
        normalize: score by cosine instead of inner product. A zero row scores 0.
        bias: (C,), with -inf for classes that are not active.

    Returns:
        (..., C), in the float type of x.
    """
    x = as_array(x, "x")
    if is_dask(x):
        return dask_blocks.score(project, x, prototypes=prototypes, radius=radius, normalize=normalize, bias=bias)
    with on_device(x):
        scorer, rows, options, _ = _prepare(x, prototypes, radius, normalize, bias)
        return as_given(scorer.project(rows, options), x)


def backproject(w: Array, *, radius: float = 1.0) -> Array:
    """`radius * w @ prototypes(k)` without the matrix: the adjoint of `project`, from (..., k+1) to (..., k)."""
    w = as_array(w, "w")
    if is_dask(w):
        return dask_blocks.score(backproject, w, radius=radius)
    with on_device(w):
        rows = as_rows(w, "w", least=2)
        return as_given(dispatch.backend(rows).backproject(rows, positive(radius, "radius")), w)


def predict(
    x: Array,
    prototypes: Array | None = None,
    *,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
    check_finite: bool = True,
) -> Array:
    """The class of each row's largest logit, shape (...,). Equal logits go to the lowest class.

    The arguments are those of `project`. A row with a NaN or an infinity is a ValueError, unless `check_finite=False`
    skips that check and the wait for the GPU that it needs.
    """
    x = as_array(x, "x")
    if is_dask(x):
        options = {"radius": radius, "normalize": normalize, "bias": bias, "check_finite": False}
        return dask_blocks.score(predict, x, prototypes=prototypes, **options)
    with on_device(x):
        scorer, rows, options, _ = _prepare(x, prototypes, radius, normalize, bias)
        indices, finite = scorer.predict(rows, options, _checking(check_finite, rows, prototypes, options))
        if not finite:
            _raise_non_finite(x, scorer, rows, options)
        return as_given(indices, x)


def topk(
    x: Array,
    n: int,
    prototypes: Array | None = None,
    *,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
    check_finite: bool = True,
) -> TopK:
    """Each row's n largest logits and their classes, best first, each of shape (..., n).

    The other arguments are those of `predict`. Past the active classes the values are -inf and the classes still real.
    """
    x, n = as_array(x, "x"), integer(n, "n", least=1)
    if is_dask(x):
        options = {"radius": radius, "normalize": normalize, "bias": bias, "check_finite": False}
        return TopK(*dask_blocks.score(topk, x, n=n, prototypes=prototypes, **options))
    with on_device(x):
        scorer, rows, options, classes = _prepare(x, prototypes, radius, normalize, bias)
        if n > classes:
            raise ValueError(f"n must be at most the number of classes, {classes}, got {n}")
        values, indices, finite = scorer.topk(rows, options, n, _checking(check_finite, rows, prototypes, options))
        if not finite:
            _raise_non_finite(x, scorer, rows, options)
        return TopK(as_given(values, x), as_given(indices, x))


def logsumexp(
    x: Array,
    prototypes: Array | None = None,
    *,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
) -> Array:
    """`log(sum(exp(logits)))` of each row, shape (...,), in float32 or wider. The arguments are those of `project`."""
    x = as_array(x, "x")
    if is_dask(x):
        return dask_blocks.score(logsumexp, x, prototypes=prototypes, radius=radius, normalize=normalize, bias=bias)
    with on_device(x):
        scorer, rows, options, _ = _prepare(x, prototypes, radius, normalize, bias)
        return as_given(scorer.logsumexp(rows, options), x)


def cross_entropy(
    x: Array,
    labels: Array,
    *,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
    weight: Array | None = None,
    label_smoothing: float = 0.0,
    ignore_index: int = -100,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Array:
    """torch's `cross_entropy` of `project(x, ...)` with the classes on the last axis, without writing the logits.

    Args:
        x: (..., k) features for the k + 1 classes of the simplex.
        labels: (...,) integers. One out of range is a ValueError on the host, and a NaN loss on a GPU or when traced.
        weight: (k + 1,) class weights.
        label_smoothing: the share of the target spread over all classes. With a bias of -inf the loss is infinite.
        ignore_index: the label of rows that count for nothing.
        reduction: the weighted mean, the sum, or each row's loss.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    x = as_array(x, "x")
    if is_dask(x):
        options = {"radius": radius, "normalize": normalize, "bias": bias, "label_smoothing": label_smoothing}
        return dask_blocks.cross_entropy(cross_entropy, x, labels, reduction, weight, ignore_index, **options)
    with on_device(x):
        rows = as_rows(x, "x")
        options = as_options(rows, rows.shape[1] + 1, radius, normalize, bias)
        target = as_target(x, rows, labels, weight, label_smoothing, ignore_index)
        losses, shares = dispatch.backend(rows, options.bias).cross_entropy(rows, options, target)
        if reduction == "none":
            return as_given(losses, x)
        return namespace(x).sum(losses) if reduction == "sum" else weighted_mean(losses, shares)


def _prepare(
    x: Array, prototypes: Any, radius: Any, normalize: Any, bias: Any
) -> tuple[Backend | Explicit, Array, ScoreOptions, int]:
    """What scores, the rows, the options and the number of classes."""
    rows = as_rows(x, "x")
    if prototypes is not None:
        prototypes = as_prototypes(prototypes, rows)
    classes = rows.shape[1] + 1 if prototypes is None else prototypes.shape[0]
    options = as_options(rows, classes, radius, normalize, bias)
    backend = dispatch.backend(rows, prototypes, options.bias)
    return backend if prototypes is None else Explicit(prototypes, backend, options.normalize), rows, options, classes


def _checking(check_finite: bool, rows: Array, prototypes: Any, options: ScoreOptions) -> bool:
    """Whether the rows can and should be checked; if so, check the bias now."""
    if not check_finite or is_traced(rows) or is_traced(prototypes) or is_traced(options.bias):
        return False
    check_bias(options.bias)
    return True


def _raise_non_finite(x: Array, scorer: Backend | Explicit, rows: Array, options: ScoreOptions) -> NoReturn:
    """Name the first row that a selection found non-finite, by bisection: the kernels only raise a flag."""
    if isinstance(scorer, Explicit) and not all_finite(scorer.prototypes):
        raise ValueError("prototypes hold a NaN or an infinity; remove or replace those classes")
    first, stop = 0, rows.shape[0]
    while stop - first > 1:
        middle = (first + stop) // 2
        first, stop = (middle, stop) if scorer.predict(rows[first:middle, :], options, True)[1] else (first, middle)
    position = first if x.ndim <= 2 else tuple(int(i) for i in np.unravel_index(first, x.shape[:-1]))
    cause = "is too large to score in its float type" if all_finite(rows[first, :]) else "holds a NaN or an infinity"
    raise ValueError(f"row {position} of x {cause}; clean it, or pass check_finite=False to score the other rows")
