"""The torch operator for a linear layer and its loss, which never holds more than one band of the layer's outputs.

It returns gradients as well as losses. For a sum or a mean, the gradient is known up to a factor while each band is at
hand, so the forward pass computes it and the backward pass only scales it: three matrix products, as without fusing.
Otherwise the backward pass calls the operator again, with the gradient of each row's loss.
"""

from typing import Any

import torch
from torch import Tensor

from ..._core.arrays import compute_dtype
from .. import losses, portable
from ..adapters import torch_kernels
from ..bands import Layer, band_height, bands
from ..interface import Reduction, ScoreOptions, Target
from .define import OPTIONS, TARGET, define, options_of, target_of
from .ops import empty_reals, ops
from .rules import Gradients, rows_gradient

DIFFERENTIABLE = ("x", "matrix", "offset", "bias", "margins")  # in the order of the operator's gradients
TENSORS = (*DIFFERENTIABLE, "labels", "weight")


def cross_entropy(x: Tensor, layer: Layer, options: ScoreOptions, target: Target, reduction: Reduction) -> Tensor:
    autocast = torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64
    dtype = torch.get_autocast_dtype(x.device.type) if autocast else x.dtype
    wanted = ""
    # A float16 gradient underflows without the loss scale, which only the backward pass knows.
    if reduction != "none" and torch.is_grad_enabled() and dtype != torch.float16:
        tensors = zip(DIFFERENTIABLE, (x, *layer, options.bias, target.margins), strict=True)
        wanted = " ".join([name for name, tensor in tensors if tensor is not None and tensor.requires_grad])
    arguments = (x, *layer, dtype, *options, *target.kernel_arguments, target.margins)
    loss, shares, *_ = ops.linear_loss.default(*arguments, reduction != "none", None, wanted)
    if reduction != "mean":
        return loss
    total = shares.sum()  # With every row ignored the mean is NaN, but the gradient is zero.
    return torch.where(total == 0, torch.nan, loss / torch.where(total == 0, 1, total))


def _shapes(a: Any) -> tuple[Tensor, ...]:
    n, wanted = a.x.shape[0], a.wanted.split()
    gradients = (empty_reals(a.x, *(getattr(a, name).shape if name in wanted else (0,))) for name in DIFFERENTIABLE)
    return empty_reals(a.x) if a.summed else empty_reals(a.x, n), empty_reals(a.x, n), *gradients


def _run(a: Any) -> tuple[Tensor, ...]:
    loss, shares, *results = _shapes(a)
    totals = {name: total for name, total in zip(DIFFERENTIABLE, results, strict=True) if name in a.wanted.split()}
    each = torch.empty_like(shares) if a.summed else loss
    upstream = torch.ones_like(shares) if totals and a.upstream is None else a.upstream
    layer = Layer(a.matrix.to(a.dtype), None if a.offset is None else a.offset.to(a.dtype))
    height, first = band_height(layer), 0
    with torch.autocast(a.x.device.type, enabled=False):
        for x, labels, margins, seeds in bands(height, a.x.to(a.dtype), a.labels, a.margins, upstream):
            rows, target = slice(first, first + height), target_of(a)._replace(labels=labels, margins=margins)
            each[rows], shares[rows], found = _band(layer(x), options_of(a), target, seeds, "bias" in totals)
            _accumulate(totals, found, x, layer, rows)
            first += height
            del found  # so that the next band can reuse its memory
    return each.sum() if a.summed else each, shares, *results


def _band(outputs: Tensor, options: ScoreOptions, target: Target, upstream: Any, for_bias: bool) -> tuple[Any, ...]:
    """The losses of a band's rows, their weights in the mean and, if there is an `upstream`, the gradients by name."""
    if target.fits_kernel:
        return _by_kernel(outputs, options, target, upstream, for_bias)
    products, ready = losses.inner_products(outputs, torch_kernels(outputs), options)
    step = _with_probabilities if target.margins is None else _with_margins
    each, shares, found = step(products, ready, target, upstream, for_bias)
    del products
    if found and options.simplex:
        found["outputs"] = rows_gradient(found["outputs"], outputs, ScoreOptions(normalize=options.normalize))
    return each, shares, found


def _by_kernel(x: Tensor, options: ScoreOptions, target: Target, upstream: Any, for_bias: bool) -> tuple[Any, ...]:
    launcher, found = torch_kernels(x).launcher(x, options), {}
    each, shares, state = launcher.loss(x, *target.kernel_arguments, keep=upstream is not None)
    if upstream is not None:
        found["outputs"], found["bias"] = launcher.gradient(x, *target.kernel_arguments, state, upstream, for_bias)
    return each, 1 if shares is None else shares, found


def _with_margins(x: Tensor, options: ScoreOptions, target: Any, upstream: Any, for_bias: bool) -> tuple[Any, ...]:
    columns = losses.label_columns(target.labels, x.shape[1])[:, None]
    x.scatter_add_(1, columns, -target.margins[:, None])
    each, shares, found = _by_kernel(x, options, target, upstream, for_bias)
    if found:
        found["margins"] = -found["outputs"].gather(1, columns)[:, 0]
    return each, shares, found


def _with_probabilities(x: Tensor, options: ScoreOptions, target: Any, upstream: Any, for_bias: bool) -> Any:
    mass = losses.target_mass(target, x)
    total, weighted = mass.sum(1), losses.weighted_logits(x, options, mass)
    seeds = None if upstream is None else upstream * total
    log_sums, _, found = _by_kernel(x, options, Target(labels=None), seeds, for_bias)
    if found:
        found["outputs"].addcmul_(mass, upstream[:, None], value=-options.radius)
    if for_bias:
        found["bias"] -= upstream @ mass
    return total * log_sums - weighted, 1, found


def _accumulate(totals: dict[str, Tensor], found: dict[str, Tensor], x: Tensor, layer: Layer, rows: slice) -> None:
    """Add one band's part to each gradient that is wanted. The first band overwrites, which saves zeroing them."""

    def add(name: str, part: Tensor) -> None:
        (totals[name].add_ if rows.start else totals[name].copy_)(part)

    if not totals:
        return
    g = found["outputs"].to(x.dtype)
    if "x" in totals:
        totals["x"][rows] = g @ layer.matrix
    if "margins" in totals:
        totals["margins"][rows] = found["margins"]
    if "bias" in totals:
        add("bias", found["bias"])
    if "offset" in totals:
        add("offset", g.sum(0, dtype=compute_dtype(g)))
    if "matrix" in totals and g.dtype == totals["matrix"].dtype:
        totals["matrix"].addmm_(g.T, x, beta=1 if rows.start else 0)
    elif "matrix" in totals:  # Half-precision products are summed over the bands in float32.
        add("matrix", g.T @ x)


class _Derivative:
    @staticmethod
    def save(ctx: Any, arguments: Any, output: tuple[Tensor, ...]) -> None:
        _, shares, *gradients = output
        ctx.settings = arguments._replace(**dict.fromkeys(TENSORS))
        ctx.save_for_backward(*(getattr(arguments, name) for name in TENSORS), *gradients)
        ctx.mark_non_differentiable(shares, *gradients)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, needed: set[str], upstream: Tensor | None, *_: None) -> Gradients:
        if upstream is None:
            return {}
        saved = ctx.saved_tensors
        a = ctx.settings._replace(**dict(zip(TENSORS, saved, strict=False)))
        if torch.is_grad_enabled():
            return _differentiable_gradients(a, needed, upstream.expand(a.x.shape[0]))
        if needed <= set(a.wanted.split()):
            gradients = zip(DIFFERENTIABLE, saved[len(TENSORS) :], strict=True)
            return {name: upstream * gradient for name, gradient in gradients if name in needed}
        again = a._replace(upstream=upstream.expand(a.x.shape[0]), wanted=" ".join(sorted(needed)))
        _loss, _shares, *results = ops.linear_loss.default(*again)
        return dict(zip(DIFFERENTIABLE, results, strict=True))


def _differentiable_gradients(a: Any, needed: set[str], upstream: Tensor) -> Gradients:
    """With create_graph the gradient needs a derivative of its own, which only the unfused, portable code has."""

    def each_loss(inputs: dict[str, Tensor]) -> Tensor:
        given = a._replace(**inputs)
        layer = Layer(given.matrix.to(a.dtype), None if a.offset is None else given.offset.to(a.dtype))
        target = target_of(given)._replace(margins=given.margins)
        return losses.row_losses(layer(given.x.to(a.dtype)), portable, options_of(given), target)[0]

    return torch.func.vjp(each_loss, {name: getattr(a, name) for name in needed})[1](upstream)[0]


# The product is computed in `dtype`. The results are the losses (their sum if `summed`), their weights in the mean, and
# the gradients of sum(upstream * losses) for the arguments named in `wanted`. An absent `upstream` stands for ones.
define(
    f"linear_loss(Tensor x, Tensor matrix, Tensor? offset, ScalarType dtype, {OPTIONS}, {TARGET}, Tensor? margins, "
    "bool summed, Tensor? upstream, str wanted) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
    _run,
    _shapes,
    _Derivative,
)
