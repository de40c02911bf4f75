"""The derivatives of the torch operators."""

from typing import Any

import torch
from torch import Tensor

from ..._core.arrays import compute_dtype
from .. import portable
from ..interface import ScoreOptions
from .define import options_of, target_of

ops = torch.ops.maxsep
Gradients = dict[str, Tensor | None]


def rows_gradient(w: Tensor, x: Tensor | None, options: ScoreOptions) -> Tensor:
    """The gradient of the rows x, from the gradient w of their logits. Only `normalize` needs x.

    It is built from differentiable operators, so that every higher derivative is right too.
    """
    dx = w.to(compute_dtype(w)) if options.normalize else w
    dx = ops.backproject.default(dx, options.radius) if options.simplex else options.radius * dx
    if not options.normalize or x is None:
        return dx
    x = x.to(dx.dtype)
    squares = (x * x).sum(1, keepdim=True)
    inverse = torch.where(squares == 0, 0, torch.where(squares == 0, 1, squares).rsqrt())
    unit = x * inverse
    return (dx - unit * (unit * dx).sum(1, keepdim=True)) * inverse  # The gradient of a cosine is orthogonal to x.


class Backproject:
    @staticmethod
    def save(ctx: Any, arguments: Any, output: Tensor) -> None:
        ctx.radius = arguments.radius

    @staticmethod
    def backward(ctx: Any, needed: set[str], g: Tensor) -> Gradients:
        return {"x": ops.project.default(g, *ScoreOptions(ctx.radius))}


class Project:
    @staticmethod
    def save(ctx: Any, arguments: Any, output: Any, *more: Tensor) -> None:
        ctx.options, ctx.dtype = options_of(arguments)._replace(bias=None), arguments.x.dtype
        ctx.save_for_backward(arguments.x if arguments.normalize else None, *more)

    @staticmethod
    def backward(ctx: Any, needed: set[str], w: Tensor) -> Gradients:
        return {
            "x": rows_gradient(w, ctx.saved_tensors[0], ctx.options).to(ctx.dtype) if "x" in needed else None,
            "bias": w.sum(0, dtype=compute_dtype(w)) if "bias" in needed else None,
        }


class Topk:
    @staticmethod
    def save(ctx: Any, arguments: Any, output: tuple[Tensor, Tensor]) -> None:
        _, indices = output
        Project.save(ctx, arguments, output, indices)
        ctx.n_logits = ctx.options.n_logits(arguments.x)

    @staticmethod
    def backward(ctx: Any, needed: set[str], g: Tensor, _: Tensor) -> Gradients:
        _, indices = ctx.saved_tensors
        return Project.backward(ctx, needed, g.new_zeros((g.shape[0], ctx.n_logits)).scatter(1, indices, g))


class Loss:
    @staticmethod
    def save(ctx: Any, arguments: Any, output: tuple[Tensor, ...]) -> None:
        _, shares, state = output
        ctx.settings = arguments._replace(x=None, bias=None, labels=None, weight=None)
        ctx.save_for_backward(arguments.x, arguments.bias, arguments.labels, arguments.weight, state)
        ctx.mark_non_differentiable(shares, state)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, needed: set[str], upstream: Tensor | None, *_: None) -> Gradients:
        if upstream is None:
            return {}
        x, bias, labels, weight, state = ctx.saved_tensors
        arguments = ctx.settings._replace(x=x, bias=bias, labels=labels, weight=weight)
        if not torch.is_grad_enabled():
            dx, dbias = ops.gradient.default(*arguments, state, upstream, "bias" in needed)
            return {"x": dx, "bias": dbias}

        # With create_graph the gradient needs a derivative of its own, which only the portable code has.
        def losses(inputs: dict[str, Tensor]) -> Tensor:
            given = arguments._replace(**inputs)
            if labels is None:
                return portable.logsumexp(given.x, options_of(given))
            return portable.cross_entropy(given.x, options_of(given), target_of(given))[0]

        return torch.func.vjp(losses, {name: getattr(arguments, name) for name in needed})[1](upstream)[0]
