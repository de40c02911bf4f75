"""A linear layer fused with its loss: its outputs exist for one band of rows at a time."""

import sys
from collections.abc import Callable
from typing import Any

from .._core.arrays import Array, is_jax, is_torch, join
from . import dispatch, portable
from .bands import Layer, band_height, bands
from .interface import Reduction, ScoreOptions, Target
from .kernels import Kernels
from .losses import reduce, row_losses


def cross_entropy(x: Array, layer: Layer, options: ScoreOptions, target: Target, reduction: Reduction) -> Array:
    """The loss of the rows `layer(x)`, which `options` turn into logits. Without labels, their log-sum-exp."""
    backend = dispatch.backend(x, *layer, options.bias, target.labels, target.margins)

    def losses_of(rows: Array, labels: Array | None, margins: Array | None) -> tuple[Array, Any]:
        return row_losses(layer(rows), backend, options, target._replace(labels=labels, margins=margins))

    per_row, height = (x, target.labels, target.margins), band_height(layer)
    # Autograd would keep every band of the portable code, and a gradient for probabilities is as large as the logits.
    unfused = is_torch(x) and (backend is portable or getattr(target.labels, "requires_grad", False))
    if unfused or x.shape[0] <= height:
        return reduce(*losses_of(*per_row), reduction)
    if is_jax(x):
        return reduce(*_map_in_jax(losses_of, per_row, height), reduction)
    if is_torch(x) and not isinstance(backend, Kernels):
        from .torch import fused

        return fused.cross_entropy(x, layer, options, target, reduction)
    losses, shares = zip(*(losses_of(*band) for band in bands(height, *per_row)), strict=True)
    return reduce(join(losses), join(shares) if reduction == "mean" else None, reduction)


def _map_in_jax(function: Callable[..., Any], per_row: tuple[Array | None, ...], height: int) -> tuple[Array, Array]:
    """One compiled loop over the bands, whose gradient computes each band again instead of keeping it."""
    jax = sys.modules["jax"]

    def of_one_row(row: Any) -> Any:
        return jax.tree.map(lambda result: result[0], function(*jax.tree.map(lambda part: part[None], row)))

    return jax.lax.map(jax.checkpoint(of_one_row), per_row, batch_size=height)
