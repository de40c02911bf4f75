"""A linear layer, and the bands of rows in which its outputs are computed so that they are never all held."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._core.arrays import Array, is_torch, on_gpu
from .portable import product

# The outputs in a band. On a CPU, a band and its gradient (8 MB each in float32) stay in the last cache. On a GPU they
# (60 MB each) take long enough to hide their launches.
BAND, GPU_BAND = 2**21, 15_000_000
# Each band reads the whole matrix and updates its gradient, which takes this many rows to be cheap beside the products.
AMPLE_ROWS, GPU_AMPLE_ROWS = 2**8, 2**11


class Layer(NamedTuple):
    """`x @ matrix.T + offset`."""

    matrix: Array
    offset: Array | None = None  # only torch layers have one

    def __call__(self, x: Array) -> Array:
        if is_torch(x):
            return sys.modules["torch"].nn.functional.linear(x, self.matrix, self.offset)
        return product(x, self.matrix)


def band_height(layer: Layer) -> int:
    """The rows in a band. A band is no larger than the usual size, or than the layer's matrix if that is larger."""
    outputs, inputs = layer.matrix.shape
    size, ample = (GPU_BAND, GPU_AMPLE_ROWS) if on_gpu(layer.matrix) else (BAND, AMPLE_ROWS)
    return max(size // outputs, min(inputs, ample))


def bands(height: int, x: Array, *per_row: Array | None) -> Iterator[list[Any]]:
    """Each band of x, with the same rows of the other arrays; one empty band if there are no rows."""
    for first in range(0, max(x.shape[0], 1), height):
        rows = slice(first, min(first + height, x.shape[0]))
        yield [None if array is None else array[rows, ...] for array in (x, *per_row)]
