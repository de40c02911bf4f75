"""All that the launchers need from an array library: allocation, pointers and packing."""

import ctypes
import sys
from typing import Any

import numpy as np

from ._arrays import Array


class NumpyMemory:
    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.zeros(shape, dtype)

    def pointer(self, array: Array) -> int:
        # The address is the first field of NumPy's C struct. `array.ctypes.data` takes a tenth of a one-row call.
        return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value

    def is_packed(self, array: Array) -> bool:
        return (flags := array.flags).c_contiguous and flags.aligned and array.dtype.isnative

    def pack(self, array: Array) -> Array:
        return array.astype(array.dtype.newbyteorder("="), order="C")


class CupyMemory:
    """Allocates on the current device, which the public functions enter."""

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return sys.modules["cupy"].empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Array:
        return sys.modules["cupy"].zeros(shape, dtype)

    def pointer(self, array: Array) -> int:
        return array.data.ptr

    def is_packed(self, array: Array) -> bool:
        return array.flags.c_contiguous

    def pack(self, array: Array) -> Array:
        return array.copy(order="C")


class TorchMemory:
    def __init__(self, device: Any) -> None:
        self.torch, self.device = sys.modules["torch"], device

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.device)

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Array:
        return self.torch.zeros(shape, dtype=getattr(self.torch, dtype), device=self.device)

    def pointer(self, array: Array) -> int:
        return array.data_ptr()

    def is_packed(self, array: Array) -> bool:
        return array.is_contiguous() and not array.is_neg()

    def pack(self, array: Array) -> Array:
        return array.resolve_neg().contiguous()
