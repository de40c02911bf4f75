"""The public scoring functions. Each validates, picks a backend, and restores the leading axes."""

from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from .._backends import dispatch
from .._backends.interface import Scoring
from .._backends.portable import all_finite, weighted_mean
from .._core import dask_blocks
from .._core.arrays import Array, as_array, is_capturing, is_dask, is_traced, namespace
from .._core.checks import integer, positive
from .arguments import as_options, as_rows, as_target, check_bias, restore_axes
from .context import call_context
from .prototypes import as_prototypes


class TopK(NamedTuple):
    """The best logits of each row, best first, and their classes.

    Examples:
        >>> import maxsep_gpu as ms
        >>> values, indices = ms.topk([1.0, 0.0], 1)
        >>> indices.tolist()
        [0]
    """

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

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.project([1.0, 0.0], radius=0.1).round(3).tolist()
        [0.1, -0.05, -0.05]
    """
    x = as_array(x, "x")
    if is_dask(x):
        return dask_blocks.score(project, x, prototypes=prototypes, radius=radius, normalize=normalize, bias=bias)
    with call_context(x):
        call = _Call(x, prototypes, radius, normalize, bias)
        return restore_axes(call.scoring().project(call.rows, call.options), x)


def backproject(w: Array, *, radius: float = 1.0) -> Array:
    """`radius * w @ prototypes(k)` without the matrix: the adjoint of `project`, from (..., k+1) to (..., k).

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.backproject([0.0, 1.0, 0.0]).round(3).tolist()  # the prototype of class 1
        [-0.5, 0.866]
    """
    w = as_array(w, "w")
    if is_dask(w):
        return dask_blocks.score(backproject, w, radius=radius)
    with call_context(w):
        rows = as_rows(w, "w", least=2)
        return restore_axes(dispatch.backend(rows).backproject(rows, positive(radius, "radius")), w)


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

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.predict([[1.0, 0.0], [-1.0, -1.0]]).tolist()
        [0, 2]
        >>> ms.predict([[3.0, 4.0]], [[10.0, 0.0], [0.0, 1.0]], normalize=True).tolist()
        [1]
    """
    x = as_array(x, "x")
    if is_dask(x):
        options = {"radius": radius, "normalize": normalize, "bias": bias, "check_finite": False}
        return dask_blocks.score(predict, x, prototypes=prototypes, **options)
    with call_context(x):
        call = _Call(x, prototypes, radius, normalize, bias)
        indices, finite = call.scoring().predict(call.rows, call.options, call.should_check(check_finite))
        if not finite:
            call.raise_not_finite()
        return restore_axes(indices, x)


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

    Examples:
        >>> import maxsep_gpu as ms
        >>> best = ms.topk([0.0, 1.0], 2)
        >>> best.indices.tolist(), best.values.round(3).tolist()
        ([1, 0], [0.866, 0.0])
    """
    x, n = as_array(x, "x"), integer(n, "n", least=1)
    if is_dask(x):
        options = {"radius": radius, "normalize": normalize, "bias": bias, "check_finite": False}
        return TopK(*dask_blocks.score(topk, x, n=n, prototypes=prototypes, **options))
    with call_context(x):
        call = _Call(x, prototypes, radius, normalize, bias)
        if n > call.prototypes.n_classes:
            raise ValueError(f"n must be at most the number of classes, {call.prototypes.n_classes}, got {n}")
        values, indices, finite = call.scoring().topk(call.rows, call.options, n, call.should_check(check_finite))
        if not finite:
            call.raise_not_finite()
        return TopK(restore_axes(values, x), restore_axes(indices, x))


def logsumexp(
    x: Array,
    prototypes: Array | None = None,
    *,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
) -> Array:
    """`log(sum(exp(logits)))` of each row, shape (...,), in float32 or wider. The arguments are those of `project`.

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.logsumexp([[1.0, 0.0]]).round(3).tolist()
        [1.369]
    """
    x = as_array(x, "x")
    if is_dask(x):
        return dask_blocks.score(logsumexp, x, prototypes=prototypes, radius=radius, normalize=normalize, bias=bias)
    with call_context(x):
        call = _Call(x, prototypes, radius, normalize, bias)
        return restore_axes(call.scoring().logsumexp(call.rows, call.options), x)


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
    with call_context(x):
        call = _Call(x, None, radius, normalize, bias)
        rows, options = call.rows, call.options
        target = as_target(x, rows, call.prototypes.n_classes, labels, weight, label_smoothing, ignore_index)
        losses, shares = dispatch.backend(rows, options.bias).cross_entropy(rows, options, target)
        if reduction == "none":
            return restore_axes(losses, x)
        return namespace(x).sum(losses) if reduction == "sum" else weighted_mean(losses, shares)


class _Call:
    """The validated arguments of a scoring function, and the code that scores them."""

    def __init__(self, x: Array, prototypes: Any, radius: Any, normalize: Any, bias: Any) -> None:
        self.x, self.rows = x, as_rows(x, "x")
        self.prototypes = as_prototypes(prototypes, self.rows)
        self.options = as_options(self.rows, self.prototypes.n_classes, radius, normalize, bias)

    def scoring(self) -> Scoring:
        return self.prototypes.scoring(self.rows, self.options)

    def should_check(self, check_finite: bool) -> bool:
        """Whether the rows are to be checked, which needs their values. If so, this checks the bias."""
        if not check_finite or any(map(is_traced, (self.rows, self.options.bias, *self.prototypes.arrays))):
            return False
        if is_capturing(self.rows):
            raise RuntimeError("a CUDA graph cannot capture the check for NaN, which waits; pass check_finite=False")
        check_bias(self.options.bias)
        return True

    def raise_not_finite(self) -> NoReturn:
        """Name the first row that is not finite. The kernels only set a flag, so it is found by bisection."""
        if not all(map(all_finite, self.prototypes.arrays)):
            raise ValueError("prototypes hold a NaN or an infinity; remove or replace those classes")
        scoring, first, stop = self.scoring(), 0, self.rows.shape[0]
        while stop - first > 1:
            middle = (first + stop) // 2
            _, finite = scoring.predict(self.rows[first:middle, :], self.options, True)
            first, stop = (middle, stop) if finite else (first, middle)
        row = first if self.x.ndim <= 2 else tuple(int(i) for i in np.unravel_index(first, self.x.shape[:-1]))
        overflowed = all_finite(self.rows[first, :])
        cause = "is too large to score in its float type" if overflowed else "holds a NaN or an infinity"
        raise ValueError(f"row {row} of x {cause}; clean it, or pass check_finite=False to score the other rows")
