"""The kernels as torch operators, which autograd, vmap and torch.compile can see; and a backend that calls them."""

from typing import Any

import torch
from torch import Tensor

from maxsep_kernels.contract import STATE

from ..._core.arrays import compute_dtype
from ..adapters import torch_kernels
from ..interface import Finite, ScoreOptions, Target
from . import rules
from .define import OPTIONS, TARGET, define, options_of, target_of

ops = torch.ops.maxsep


def empty_reals(x: Tensor, *shape: int) -> Tensor:
    """An empty tensor in the compute type of x. Operators cannot return None, so one of no elements stands for it."""
    return x.new_empty(shape, dtype=compute_dtype(x))


def _topk(a: Any) -> tuple[Tensor, Tensor]:
    values, indices, _ = torch_kernels(a.x).topk(a.x, options_of(a), a.n, check=False)
    return values, indices


def _topk_shapes(a: Any) -> tuple[Tensor, Tensor]:
    return empty_reals(a.x, a.x.shape[0], a.n), a.x.new_empty((a.x.shape[0], a.n), dtype=torch.int64)


def _loss(a: Any) -> tuple[Any, ...]:
    launcher = torch_kernels(a.x).launcher(a.x, options_of(a))
    losses, shares, state = launcher.loss(a.x, *target_of(a).kernel_arguments, keep=True)
    return losses, empty_reals(a.x, a.x.shape[0], 0) if shares is None else shares, state


def _loss_shapes(a: Any) -> tuple[Tensor, ...]:
    n = a.x.shape[0]
    shares = empty_reals(a.x, n, 0) if a.labels is None else empty_reals(a.x, n)
    return empty_reals(a.x, n), shares, empty_reals(a.x, n, STATE)


def _gradient(a: Any) -> tuple[Tensor, Tensor]:
    launcher = torch_kernels(a.x).launcher(a.x, options_of(a))
    dx, dbias = launcher.gradient(a.x, *target_of(a).kernel_arguments, a.state, a.upstream, a.for_bias)
    return dx, empty_reals(a.x, 0) if dbias is None else dbias


def _gradient_shapes(a: Any) -> tuple[Tensor, Tensor]:
    return a.x.new_empty(a.x.shape), empty_reals(a.x, a.bias.shape[0] if a.for_bias else 0)


define(
    f"project(Tensor x, {OPTIONS}) -> Tensor",
    lambda a: torch_kernels(a.x).project(a.x, options_of(a)),
    lambda a: a.x.new_empty((a.x.shape[0], options_of(a).n_logits(a.x))),
    rules.Project,
)
define(
    "backproject(Tensor x, float radius) -> Tensor",
    lambda a: torch_kernels(a.x).backproject(a.x, a.radius),
    lambda a: a.x.new_empty((a.x.shape[0], a.x.shape[1] - 1)),
    rules.Backproject,
)
define(
    f"predict(Tensor x, {OPTIONS}) -> Tensor",
    lambda a: torch_kernels(a.x).predict(a.x, options_of(a), check=False)[0],
    lambda a: a.x.new_empty(a.x.shape[:1], dtype=torch.int64),
)
define(f"topk(Tensor x, {OPTIONS}, SymInt n) -> (Tensor, Tensor)", _topk, _topk_shapes, rules.Topk)
define(f"loss(Tensor x, {OPTIONS}, {TARGET}) -> (Tensor, Tensor, Tensor)", _loss, _loss_shapes, rules.Loss)
define(
    f"gradient(Tensor x, {OPTIONS}, {TARGET}, Tensor state, Tensor upstream, bool for_bias) -> (Tensor, Tensor)",
    _gradient,
    _gradient_shapes,
)


def project(x: Tensor, options: ScoreOptions) -> Tensor:
    return ops.project.default(x, *options)


def backproject(w: Tensor, radius: float) -> Tensor:
    return ops.backproject.default(w, radius)


def predict(x: Tensor, options: ScoreOptions, check: bool) -> tuple[Tensor, Finite]:
    if check:  # Only real values are checked, and classes have no gradient, so the kernel can be called directly.
        return torch_kernels(x).predict(x, options, check=True)
    bias = None if options.bias is None else options.bias.detach()
    return ops.predict.default(x.detach(), *options._replace(bias=bias)), Finite()


def topk(x: Tensor, options: ScoreOptions, n: int, check: bool) -> tuple[Tensor, Tensor, Finite]:
    values, indices = ops.topk.default(x, *options, n)
    return values, indices, predict(x, options, check=True)[1] if check else Finite()


def logsumexp(x: Tensor, options: ScoreOptions) -> Tensor:
    return ops.loss.default(x, *options, *Target(labels=None).kernel_arguments)[0]


def cross_entropy(x: Tensor, options: ScoreOptions, target: Target) -> tuple[Tensor, Tensor]:
    losses, shares, _ = ops.loss.default(x, *options, *target.kernel_arguments)
    return losses, shares
