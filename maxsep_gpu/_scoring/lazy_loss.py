"""The cross-entropy of a Dask array: each block's losses, and their lazy reduction."""

import functools
from collections.abc import Callable
from typing import Any

from .._backends.interface import Reduction
from .._core import dask_blocks
from .._core.arrays import Array, namespace, on_device


def lazy_cross_entropy(
    function: Callable[..., Array], x: Array, labels: Any, reduction: Reduction, options: dict[str, Any]
) -> Array:
    """`function(x, labels, reduction=reduction, **options)`, a block at a time."""
    labels = dask_blocks.as_row_blocks(labels, "labels", x, vectors=True)
    losses, shares = dask_blocks.score(functools.partial(_block_losses, function), x, labels, **options)
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / shares.sum()


def _block_losses(function: Callable[..., Array], x: Array, labels: Array, **options: Any) -> tuple[Array, Array]:
    """Each row's loss, and its weight in the mean. The labels go to the device that the block is on."""
    xp = namespace(x)
    with on_device(x):
        labels = xp.asarray(labels)
        losses = xp.asarray(function(x, labels, reduction="none", **options))
        if labels.ndim == x.ndim:  # class probabilities
            return losses, xp.ones_like(losses)
        counted = labels != options["ignore_index"]
        shares = counted if options["weight"] is None else xp.asarray(options["weight"])[labels * counted] * counted
        return losses, shares.astype(losses.dtype)
