"""The kernels as torch operators, which autograd, vmap and torch.compile can see; and a backend that calls them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from maxsep_kernels.contract import STATE

from ..._core.arrays import compute_dtype
from ..adapters import torch_kernels
from ..interface import ScoreOptions, Target
from . import rules

_library = torch.library.Library("maxsep", "DEF")
ops = torch.ops.maxsep

_HEAD = "Tensor x, float radius, bool normalize, Tensor? bias, bool simplex"
_TARGET = "Tensor? labels, Tensor? weight, float smoothing, int ignore_index"


def _define(schema: str, run: Callable[..., Any], shapes: Callable[..., Any], *derivative: Callable[..., Any]) -> None:
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    for key in ("CPU", "CUDA"):
        _library.impl(name, run, key)
    operator = getattr(ops, name).default
    torch.library.register_fake(operator, shapes, lib=_library)
    torch.library.register_vmap(operator, rules.batched(operator), lib=_library)
    if derivative:
        torch.library.register_autograd(operator, derivative[1], setup_context=derivative[0], lib=_library)


def _reals(x: Tensor, *shape: int) -> Tensor:
    return x.new_empty(shape, dtype=compute_dtype(x))


def _loss(x: Tensor, *options: Any) -> tuple[Any, ...]:
    launcher = torch_kernels(x).launcher(x, ScoreOptions(*options[:4]))
    losses, shares, state = launcher.loss(x, *Target(*options[4:]), keep=True)
    return losses, _reals(x, x.shape[0], 0) if shares is None else shares, state


def _loss_shapes(x: Tensor, *options: Any) -> tuple[Tensor, ...]:
    n, labels = x.shape[0], options[4]
    return _reals(x, n), _reals(x, n, 0) if labels is None else _reals(x, n), _reals(x, n, STATE)


def _gradient(x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    dx, dbias = torch_kernels(x).launcher(x, ScoreOptions(*options[:4])).gradient(x, *options[4:])
    return dx, _reals(x, 0) if dbias is None else dbias


def _gradient_shapes(x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    bias, for_bias = options[2], options[-1]
    return x.new_empty(x.shape), _reals(x, bias.shape[0] if for_bias else 0)


_define(
    f"project({_HEAD}) -> Tensor",
    lambda x, *head: torch_kernels(x).project(x, ScoreOptions(*head)),
    lambda x, *head: x.new_empty((x.shape[0], x.shape[1] + 1)),
    rules.keep_head,
    rules.project_backward,
)
_define(
    "backproject(Tensor x, float radius) -> Tensor",
    lambda x, radius: torch_kernels(x).backproject(x, radius),
    lambda x, radius: x.new_empty((x.shape[0], x.shape[1] - 1)),
    rules.keep_radius,
    rules.backproject_backward,
)
_define(
    f"predict({_HEAD}) -> Tensor",
    lambda x, *head: torch_kernels(x).predict(x, ScoreOptions(*head), False)[0],
    lambda x, *head: x.new_empty(x.shape[:1], dtype=torch.int64),
)
_define(
    f"topk({_HEAD}, SymInt n) -> (Tensor, Tensor)",
    lambda x, *options: torch_kernels(x).topk(x, ScoreOptions(*options[:4]), options[4], False)[:2],
    lambda x, *options: (_reals(x, x.shape[0], options[4]), x.new_empty((x.shape[0], options[4]), dtype=torch.int64)),
    rules.keep_winners,
    rules.topk_backward,
)
_define(
    f"loss({_HEAD}, {_TARGET}) -> (Tensor, Tensor, Tensor)", _loss, _loss_shapes, rules.keep_state, rules.loss_backward
)
_define(
    f"gradient({_HEAD}, {_TARGET}, Tensor state, Tensor upstream, bool for_bias) -> (Tensor, Tensor)",
    _gradient,
    _gradient_shapes,
)


def project(x: Tensor, head: ScoreOptions) -> Tensor:
    return ops.project.default(x, *head)


def backproject(w: Tensor, radius: float) -> Tensor:
    return ops.backproject.default(w, radius)


def predict(x: Tensor, head: ScoreOptions, check: bool) -> tuple[Tensor, bool]:
    if check:  # so the values exist, and classes have no gradient
        return torch_kernels(x).predict(x, head, True)
    return ops.predict.default(x.detach(), *head._replace(bias=None if head.bias is None else head.bias.detach())), True


def topk(x: Tensor, head: ScoreOptions, n: int, check: bool) -> tuple[Tensor, Tensor, bool]:
    values, indices = ops.topk.default(x, *head, n)
    return values, indices, not check or predict(x, head, True)[1]


def logsumexp(x: Tensor, head: ScoreOptions) -> Tensor:
    return ops.loss.default(x, *head, None, None, 0.0, 0)[0]


def cross_entropy(x: Tensor, head: ScoreOptions, target: Target) -> tuple[Tensor, Tensor]:
    return ops.loss.default(x, *head, *target)[:2]
