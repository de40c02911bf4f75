"""How the kernels reach the arrays of NumPy, CuPy and torch: allocation, pointers, device and stream."""

import ctypes
import functools
import mmap
import sys
import warnings
from typing import Any

import numpy as np

from maxsep_kernels.cpu import threads
from maxsep_kernels.cpu.openmp import Team
from maxsep_kernels.cpu.processor import Cpu
from maxsep_kernels.cuda.processor import Card, Stream

from .._core import torch_private
from .._core.arrays import Array
from .kernels import Kernels

HUGE = 2**22  # bytes that hold a whole huge page wherever they start


class NumpyMemory:
    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.zeros(shape, dtype)

    def pointer(self, array: Array) -> int:
        try:
            return ctypes.addressof(ctypes.c_char.from_buffer(array))  # several times faster than `ctypes.data`
        except (TypeError, ValueError):  # the buffer protocol refuses read-only, empty and bfloat16 arrays
            return array.ctypes.data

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
        tensor = self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.device)
        if tensor.nbytes >= HUGE and tensor.is_cpu and hasattr(mmap, "MADV_HUGEPAGE"):
            # NumPy asks for huge pages but torch does not, and faults on small ones take three times the kernel's time.
            start, size = ctypes.c_void_p(tensor.data_ptr() & -mmap.PAGESIZE), ctypes.c_size_t(tensor.nbytes)
            ctypes.CDLL(None).madvise(start, size, mmap.MADV_HUGEPAGE)
        return tensor

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Array:
        return self.torch.zeros(shape, dtype=getattr(self.torch, dtype), device=self.device)

    def pointer(self, array: Array) -> int:
        return array.data_ptr()

    def is_packed(self, array: Array) -> bool:
        return array.is_contiguous() and not array.is_neg()

    def pack(self, array: Array) -> Array:
        return array.resolve_neg().contiguous()


@functools.cache
def _card(number: int) -> Any:
    """A GPU with its kernels; None, with one warning, if they cannot be loaded."""
    try:
        from maxsep_kernels.cuda.driver import Driver

        return Card(Driver(number))
    except Exception as error:  # a missing package, an old driver or card, a compiler that does not match
        warnings.warn(
            f"maxsep_gpu cannot load its CUDA kernels on GPU {number} and uses slower portable code there. "
            f"They need the package's cuda12 or cuda13 extra. The cause: {type(error).__name__}: {error}",
            RuntimeWarning,
            stacklevel=2,
        )
        return None


@torch_private.assume_constant_result
def has_kernels(number: int) -> bool:
    """Whether our kernels can be built for this GPU and loaded on it."""
    return _card(number) is not None


NUMPY_KERNELS = Kernels(NumpyMemory(), Cpu())
# For a short pass between two matrix products. OpenBLAS's threads spin meanwhile, and a thread for each core would wait
# for them more than it gains.
NUMPY_KERNELS_BESIDE_BLAS = Kernels(NumpyMemory(), Cpu(lambda: max(1, threads.count() // 2)))


@functools.cache
def _torch_cpu_kernels() -> Kernels:
    """These run on torch's threads, of which a DataLoader worker has one. benchmarks/overheads.py has the gain."""
    torch = sys.modules["torch"]
    cpu = Cpu(lambda: min(threads.count(), torch.get_num_threads()), Team(torch_private.extension_path()).share)
    return Kernels(TorchMemory(torch.device("cpu")), cpu)


def cupy_kernels(x: Array) -> Kernels:
    return Kernels(CupyMemory(), Stream(_card(x.device.id), sys.modules["cupy"].cuda.get_current_stream().ptr))


def torch_kernels(x: Array) -> Kernels:
    if x.is_cpu:
        return _torch_cpu_kernels()
    number = x.get_device()
    return Kernels(TorchMemory(x.device), Stream(_card(number), torch_private.current_stream(number)))
