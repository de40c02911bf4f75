"""The public scoring functions. Each validates, picks a backend, and restores the leading axes."""

from functools import partial
from typing import Literal, NamedTuple

from .._backends import dispatch
from .._core import dask_blocks
from .._core.arrays import Array, as_array, is_dask
from .._core.checks import integer, positive
from .arguments import as_rows, restore_axes
from .call import Call
from .context import call_context
from .lazy_loss import lazy_cross_entropy
from .out import as_out, require_writable_library, write
from .targets import as_target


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
    out: Array | None = None,
) -> Array:
    """The logits `radius * <x, prototype> + bias`.

    Args:
        x: (..., d) embeddings. Their library and device pick the backend, and the result keeps both.
        prototypes: (C, d) class vectors, or None for the simplex of C = d + 1 classes, which needs no matrix.
        radius: a positive factor.
        normalize: score by cosine instead of inner product. A zero row scores 0.
        bias: (C,), with -inf for classes that are not active.
        out: a NumPy, CuPy or torch array to write the result to, of its shape and type and on its device. It may not
            overlap another argument, and nothing may require a gradient.

    Returns:
        (..., C), in the float type of x; `out` itself if that is given.

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.project([1.0, 0.0], radius=0.1).round(3).tolist()
        [0.1, -0.05, -0.05]
    """
    x = as_array(x, "x")
    if out is not None:
        require_writable_library(x, "x")
    if is_dask(x):
        return dask_blocks.score(project, x, prototypes=prototypes, radius=radius, normalize=normalize, bias=bias)
    with call_context(x):
        call = Call(x, prototypes, radius, normalize, bias)
        scoring = call.scoring()
        if out is None:
            return restore_axes(scoring.project(call.rows, call.options), x)
        inputs = {"x": x, "prototypes": next(iter(call.prototypes.arrays), None), "bias": call.options.bias}
        target = as_out(out, (*x.shape[:-1], call.prototypes.n_classes), call.rows.dtype, inputs)
        write(target, scoring, partial(scoring.project, call.rows, call.options))
        return out


def backproject(w: Array, *, radius: float = 1.0, out: Array | None = None) -> Array:
    """`radius * w @ prototypes(k)` without the matrix: the adjoint of `project`, from (..., k+1) to (..., k).

    `out` is an array to write the result to, as in `project`.

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.backproject([0.0, 1.0, 0.0]).round(3).tolist()  # the prototype of class 1
        [-0.5, 0.866]
    """
    w = as_array(w, "w")
    if out is not None:
        require_writable_library(w, "w")
    if is_dask(w):
        return dask_blocks.score(backproject, w, radius=radius)
    with call_context(w):
        rows, radius = as_rows(w, "w", least=2), positive(radius, "radius")
        backend = dispatch.backend(rows)
        if out is None:
            return restore_axes(backend.backproject(rows, radius), w)
        target = as_out(out, (*w.shape[:-1], w.shape[-1] - 1), rows.dtype, {"w": w})
        write(target, backend, partial(backend.backproject, rows, radius))
        return out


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
        call = Call(x, prototypes, radius, normalize, bias)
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
        call = Call(x, prototypes, radius, normalize, bias)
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
        call = Call(x, prototypes, radius, normalize, bias)
        return restore_axes(call.scoring().logsumexp(call.rows, call.options), x)


def cross_entropy(
    x: Array,
    labels: Array,
    *,
    prototypes: Array | None = None,
    margin: float | Array = 0.0,
    radius: float = 1.0,
    normalize: bool = False,
    bias: Array | None = None,
    weight: Array | None = None,
    label_smoothing: float = 0.0,
    ignore_index: int = -100,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Array:
    """torch's `cross_entropy` of the logits `project(x, prototypes, ...)`, with the classes on the last axis.

    With `prototypes` this is a linear layer fused with its loss: neither pass holds more than a band of the logits.

    Args:
        x: (..., d) features.
        labels: (...,) class numbers, or (..., C) class probabilities as floats. A number out of range is a ValueError
            on the host, and a NaN loss on a GPU or when traced.
        prototypes: (C, d) class vectors, fixed or trainable, or None for the simplex of C = d + 1 classes.
        margin: a number or (C,), taken off the true class's inner product before the radius. It needs class numbers.
        radius: a positive factor.
        normalize: score by cosine instead of inner product.
        bias: (C,), added to the logits.
        weight: (C,) class weights.
        label_smoothing: the share of the target spread over all classes. With a bias of -inf the loss is infinite.
        ignore_index: the label of rows that count for nothing.
        reduction: the weighted mean, the sum, or each row's loss. As in torch, the mean for class probabilities
            divides by the number of rows, whatever the weights.

    Examples:
        >>> import maxsep_gpu as ms
        >>> ms.cross_entropy([[1.0, 0.0], [1.0, 0.0]], [0, 1], reduction="none").round(3).tolist()
        [0.369, 1.869]
        >>> round(float(ms.cross_entropy([[1.0, 0.0]], [[0.5, 0.5, 0.0]])), 3)
        1.119
        >>> round(float(ms.cross_entropy([[1.0, 0.0]], [0], prototypes=[[1, 0], [0, 1]], margin=1.0)), 3)
        0.693
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    x = as_array(x, "x")
    if is_dask(x):
        options = {"prototypes": prototypes, "margin": margin, "radius": radius, "normalize": normalize, "bias": bias}
        options |= {"weight": weight, "label_smoothing": label_smoothing, "ignore_index": ignore_index}
        return lazy_cross_entropy(cross_entropy, x, labels, reduction, options)
    with call_context(x):
        call = Call(x, prototypes, radius, normalize, bias)
        target = as_target(call, labels, margin, weight, label_smoothing, ignore_index)
        loss = call.prototypes.cross_entropy(call.rows, call.options, target, reduction)
        return restore_axes(loss, x) if reduction == "none" else loss
