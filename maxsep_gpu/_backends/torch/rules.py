"""How the torch operators are differentiated and batched. Their arguments are x, the options, then their own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._core.arrays import compute_dtype
from .. import portable
from ..interface import ScoreOptions, Target

ops = torch.ops.maxsep
Gradients = tuple[Tensor | None, ...]

BIAS = 3  # its place among the arguments


def keep_radius(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.radius = inputs[1]


def backproject_backward(ctx: Any, g: Tensor) -> Gradients:
    return ops.project.default(g, *ScoreOptions(ctx.radius)), None


def keep_head(ctx: Any, inputs: tuple[Any, ...], output: Any, *more: Tensor) -> None:
    x, ctx.radius, ctx.normalize, _, ctx.simplex = inputs[:5]
    ctx.dtype, ctx.classes = x.dtype, x.shape[1] + int(ctx.simplex)
    ctx.save_for_backward(x if ctx.normalize else None, *more)


def project_backward(ctx: Any, w: Tensor) -> Gradients:
    """In differentiable operators, so that every higher derivative is right too."""
    dx = dbias = None
    if ctx.needs_input_grad[0]:
        dx = w.to(compute_dtype(w)) if ctx.normalize else w
        dx = ops.backproject.default(dx, ctx.radius) if ctx.simplex else ctx.radius * dx
        if ctx.normalize:  # a cosine does not feel the part along x
            x = ctx.saved_tensors[0].to(dx.dtype)
            squares = (x * x).sum(1, keepdim=True)
            inverse = torch.where(squares == 0, 0, torch.where(squares == 0, 1, squares).rsqrt())
            unit = x * inverse
            dx = (dx - unit * (unit * dx).sum(1, keepdim=True)) * inverse
        dx = dx.to(ctx.dtype)
    if ctx.needs_input_grad[BIAS]:
        dbias = w.sum(0, dtype=compute_dtype(w))
    return dx, None, None, dbias, None


def keep_winners(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    keep_head(ctx, inputs, output, output[1])


def topk_backward(ctx: Any, g: Tensor, _: Tensor) -> Gradients:
    return *project_backward(ctx, g.new_zeros((g.shape[0], ctx.classes)).scatter(1, ctx.saved_tensors[1], g)), None


def keep_state(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, ctx.radius, ctx.normalize, bias, ctx.simplex, labels, weight, ctx.smoothing, ctx.ignore_index = inputs
    ctx.save_for_backward(x, bias, labels, weight, output[2])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def loss_backward(ctx: Any, upstream: Tensor | None, *_: None) -> Gradients:
    x, bias, labels, weight, state = ctx.saved_tensors
    head = ScoreOptions(ctx.radius, ctx.normalize, bias, ctx.simplex)
    target = Target(labels, weight, ctx.smoothing, ctx.ignore_index)
    for_bias, dx, dbias = ctx.needs_input_grad[BIAS], None, None
    if upstream is not None and torch.is_grad_enabled():  # create_graph: the fused gradient has no derivative

        def again(x: Tensor, bias: Tensor | None = None) -> Tensor:
            anew = head._replace(bias=bias)
            return portable.logsumexp(x, anew) if labels is None else portable.cross_entropy(x, anew, target)[0]

        dx, *rest = torch.func.vjp(again, *((x,) if bias is None else (x, bias)))[1](upstream)
        dbias = rest[0] if rest else None
    elif upstream is not None:
        dx, dbias = ops.gradient.default(x, *head, *target, state, upstream, for_bias)
    return dx, None, None, dbias if for_bias else None, *[None] * 5


def batched(operator: Any) -> Callable[..., Any]:
    """A vmap rule. A batch of rows is just more rows; a batch of anything with an entry a class takes a loop."""
    names = [argument.name for argument in operator._schema.arguments]

    def rule(info: Any, dims: tuple[int | None, ...], *args: Any) -> tuple[Any, int]:
        size = info.batch_size
        first = [a if d is None else a.movedim(d, 0) for a, d in zip(args, dims, strict=True)]
        per_class = any(d is not None for name, d in zip(names, dims, strict=True) if name in ("bias", "weight"))
        if per_class or "for_bias" in names:
            calls = [
                operator(*(a if d is None else a[i] for a, d in zip(first, dims, strict=True))) for i in range(size)
            ]
            if isinstance(calls[0], Tensor):
                return torch.stack(calls), 0
            return tuple(map(torch.stack, zip(*calls, strict=True))), 0
        rows = first[0].shape[-2]
        for i, name in enumerate(names):
            if name in ("x", "labels") and first[i] is not None:
                first[i] = (first[i].expand(size, *first[i].shape) if dims[i] is None else first[i]).flatten(0, 1)
        result = operator(*first)
        if isinstance(result, Tensor):
            return result.unflatten(0, (size, rows)), 0
        return tuple(part.unflatten(0, (size, rows)) for part in result), 0

    return rule
