"""Running a function on each block of rows of a Dask array: lazily, or summed in a tree. Dask loads on first use."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .arrays import Array, is_array, is_dask, namespace, on_device, to_numpy

Total = TypeVar("Total")
FAN_IN = 4  # partial sums that meet on one worker


def map_rows(function: Callable[..., Any], x: Array, *per_row: Array) -> Any:
    """`function(block, *blocks of per_row)` for each block of whole rows: a lazy array, or a tuple of them.

    Each of `per_row` has the leading axes of x, and may have one more. The function keeps the leading axes and may
    append one. A first call on no rows shows the type and the width of its results, and makes it refuse bad arguments
    now rather than on a worker.
    """
    import dask.array as da

    x = _whole_rows(x)
    leading = tuple(range(x.ndim - 1))
    with on_device(x._meta):
        xp = namespace(x._meta)
        shown = function(*(xp.zeros((0, *array.shape[len(leading) :]), dtype=array.dtype) for array in (x, *per_row)))
    examples = shown if isinstance(shown, tuple) else (shown,)
    appended = examples[0].shape[1:]
    axes = (*leading, x.ndim) if appended else leading

    def meta(example: Array) -> Array:
        with on_device(example):
            return np.zeros_like(example, shape=(0,) * len(axes))

    arguments = [x, tuple(range(x.ndim))]
    for number, other in enumerate(per_row, start=x.ndim + 1):  # a last axis of its own needs an index of its own
        arguments += [other, (*leading, number)[: other.ndim]]
    options = {"new_axes": {x.ndim: appended[0]} if appended else {}, "token": "maxsep"}
    blocks = da.blockwise(
        functools.partial(_call_on_blocks, function), axes, *arguments, meta=meta(examples[0]), **options
    )
    if not isinstance(shown, tuple):
        return blocks
    return tuple(blocks.map_blocks(operator.itemgetter(i), meta=meta(example)) for i, example in enumerate(examples))


def _call_on_blocks(function: Callable[..., Any], *blocks: Any) -> Any:
    """Dask passes the one block along a last axis in a list. Left to join it, it would copy it to the current GPU."""
    return function(*(block[0] if isinstance(block, list) else block for block in blocks))


def score(function: Callable[..., Any], x: Array, *per_row: Array, **options: Any) -> Any:
    """A scoring function on each block of x. Every block needs the other arrays whole, so those are not lazy."""
    for name, value in options.items():
        if is_dask(value):
            raise TypeError(f"{name} is a Dask array, but every block of x needs all of it; pass {name}.compute()")
    return map_rows(functools.partial(function, **options), x, *per_row)


def sum_blocks(function: Callable[..., Total], X: Array, **per_row: Any) -> Total:
    """The sum of `function(block, its first row, *blocks of per_row)`, in a tree, so that only sums travel."""
    import dask

    X = _whole_rows(X)
    require_known_height(X)
    heights = X.chunks[0]
    firsts = np.cumsum([0, *heights[:-1]]).tolist()
    columns = [
        [None] * len(heights) if values is None else as_row_blocks(values, name, X).to_delayed().tolist()
        for name, values in per_row.items()
    ]
    tasks = zip(X.to_delayed()[:, 0], firsts, *columns, strict=True)
    return sum_tasks([dask.delayed(function)(*task) for task, height in zip(tasks, heights, strict=True) if height])


def sum_tasks(sums: list[Any]) -> Any:
    """The sum of some delayed values, computed in a tree."""
    import dask

    add = dask.delayed(functools.partial(functools.reduce, operator.add))
    while len(sums) > 1:
        sums = [add(sums[first : first + FAN_IN]) for first in range(0, len(sums), FAN_IN)]
    return sums[0].compute()


def require_known_height(X: Array) -> None:
    if math.isnan(X.shape[0]):
        raise ValueError("X has chunks of unknown height; call X.compute_chunk_sizes() first")


def blocks_of(X: Array) -> list[tuple[slice, Any]]:
    """The rows of each block of whole rows that is not empty, and the block as a delayed array."""
    edges = np.cumsum([0, *X.chunks[0]]).tolist()
    blocks = zip(map(slice, edges, edges[1:]), _whole_rows(X).to_delayed()[:, 0], strict=True)
    return [(rows, block) for rows, block in blocks if rows.stop > rows.start]


def count_workers() -> int:
    """The workers of the Dask cluster in use; 1 without a cluster."""
    import dask.base

    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    return max(len(client.nthreads()), 1) if hasattr(client, "nthreads") else 1


def as_row_blocks(values: Any, name: str, x: Array, vectors: bool = False) -> Array:
    """One value a row of x, or with `vectors` also one vector a row, as a Dask array in the same blocks."""
    import dask.array as da

    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    if not is_dask(values):
        values = to_numpy(values) if is_array(values) else np.asarray(values)
    has_vectors = vectors and values.ndim == x.ndim
    if (values.shape[:-1] if has_vectors else values.shape) != x.shape[:-1]:
        raise ValueError(f"{name} must have shape {x.shape[:-1]}, one value a row, got shape {values.shape}")
    chunks = (*x.chunks[:-1], -1) if has_vectors else x.chunks[:-1]
    return values.rechunk(chunks) if is_dask(values) else da.from_array(values, chunks)


def _whole_rows(x: Array) -> Array:
    if x.ndim == 0 or math.isnan(x.shape[-1]):
        raise ValueError(f"x needs a last axis of known length, got shape {x.shape}")
    return x.rechunk({x.ndim - 1: -1})
