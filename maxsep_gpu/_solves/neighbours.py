"""Nearest neighbours, by the fused `topk`."""

import numpy as np

from .._backends import dispatch
from .._backends.interface import ScoreOptions
from .._core.arrays import Array, cast, namespace, to_numpy
from .._scoring.functions import topk


def largest(values: Array, n: int, bias: Array | None = None) -> tuple[Array, Array]:
    """The n largest of each row of `values + bias`, and their columns."""
    bias = None if bias is None else cast(bias, values.dtype)
    return dispatch.backend(values, bias).topk(values, ScoreOptions(bias=bias, simplex=False), n, False)[:2]


def nearest(queries: Array, rows: Array, n: int) -> np.ndarray:
    """The numbers of each query's n nearest rows, nearest first; of all rows if there are fewer."""
    bias = namespace(rows).sum(rows * rows, axis=1) / -2
    return to_numpy(topk(queries, min(n, rows.shape[0]), rows, bias=bias, check_finite=False).indices)
