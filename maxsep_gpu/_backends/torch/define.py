"""Registering a torch operator with its shapes, its derivative and its rule for vmap."""

import re
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..interface import ScoreOptions, Target

# The fields of ScoreOptions and the kernel arguments of Target, as an operator's schema spells them.
OPTIONS = "float radius, bool normalize, Tensor? bias, bool simplex"
TARGET = "Tensor? labels, Tensor? weight, float smoothing, int ignore_index"

_library = torch.library.Library("maxsep", "DEF")


def options_of(arguments: Any) -> ScoreOptions:
    return ScoreOptions(arguments.radius, arguments.normalize, arguments.bias, arguments.simplex)


def target_of(arguments: Any) -> Target:
    return Target(arguments.labels, arguments.weight, arguments.smoothing, arguments.ignore_index)


def define(schema: str, run: Callable[..., Any], shapes: Callable[..., Any], derivative: Any = None) -> None:
    """Define `torch.ops.maxsep.NAME`. The functions given here use the names in the schema, not positions.

    Args:
        schema: the operator's name, arguments and results.
        run: computes the results from one object with a field for each argument.
        shapes: returns empty results of the right shapes and types from the same object.
        derivative: has `save(ctx, arguments, output)`, and `backward(ctx, needed, *upstream)`, which returns a dict
            with the gradients of the arguments named in `needed`.
    """
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    names = re.findall(r"(\w+)[,)]", schema.partition("->")[0])
    arguments: Any = namedtuple(name, names)  # type: ignore[misc]
    for key in ("CPU", "CUDA"):
        _library.impl(name, lambda *args: run(arguments(*args)), key)
    operator = getattr(torch.ops.maxsep, name).default
    torch.library.register_fake(operator, lambda *args: shapes(arguments(*args)), lib=_library)
    torch.library.register_vmap(operator, _vmap_rule(operator, names), lib=_library)
    if derivative is None:
        return

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        derivative.save(ctx, arguments(*inputs), output)

    def backward(ctx: Any, *upstream: Any) -> tuple[Tensor | None, ...]:
        needed = {name for name, flag in zip(names, ctx.needs_input_grad, strict=True) if flag is True}
        gradients = derivative.backward(ctx, needed, *upstream)
        return tuple(gradients.get(name) if name in needed else None for name in names)

    torch.library.register_autograd(operator, backward, setup_context=save, lib=_library)


def _vmap_rule(operator: Any, names: list[str]) -> Callable[..., Any]:
    """A batch of rows is just more rows. Any other batch, or an operator that sums over its rows, takes a loop."""
    sums_rows = "upstream" in names

    def rule(info: Any, dims: tuple[int | None, ...], *args: Any) -> tuple[Any, int]:
        size, given = info.batch_size, dict(zip(names, args, strict=True))
        batched = {name: given[name].movedim(dim, 0) for name, dim in zip(names, dims, strict=True) if type(dim) is int}
        if sums_rows or batched.keys() - {"x", "labels"}:
            samples = ({**given, **{name: batch[i] for name, batch in batched.items()}} for i in range(size))
            results = [operator(*sample.values()) for sample in samples]
            if isinstance(results[0], Tensor):
                return torch.stack(results), 0
            return tuple(map(torch.stack, zip(*results, strict=True))), 0
        n_rows = batched.get("x", given["x"]).shape[-2]
        for name in ("x", "labels"):
            if given.get(name) is not None:
                batch = batched[name] if name in batched else given[name].expand(size, *given[name].shape)
                given[name] = batch.flatten(0, 1)
        result = operator(*given.values())
        if isinstance(result, Tensor):
            return result.unflatten(0, (size, n_rows)), 0
        return tuple(part.unflatten(0, (size, n_rows)) for part in result), 0

    return rule
