"""A stand-in GPU: a driver that runs kernels on the CPU, and memory with guard zones."""

import functools
import math
from collections import defaultdict

import numpy as np

from maxsep_gpu._backends.adapters import NumpyMemory
from maxsep_gpu._backends.kernels import Kernels
from maxsep_kernels.cuda import build
from maxsep_kernels.cuda.processor import Card, Stream

from .compiler import HostKernel

GUARD = 4096  # bytes on each side of a buffer
POISON = 0xFF  # NaN in every float type, and -1 as an index

host_kernel = functools.cache(HostKernel)


class GuardedMemory(NumpyMemory):
    """Outputs start as poison, and so do the zones around every buffer, where a stray read or write shows."""

    def __init__(self):
        self.buffers = []

    def empty(self, shape, dtype):
        self.buffers.append(np.full(math.prod(shape) * np.dtype(dtype).itemsize + 2 * GUARD, POISON, np.uint8))
        return self.buffers[-1][GUARD:-GUARD].view(dtype).reshape(shape)

    def zeros(self, shape, dtype):
        return self.pack(np.zeros(shape, dtype))

    def pack(self, array):
        copy = self.empty(array.shape, array.dtype)
        copy[...] = array
        return copy

    def is_packed(self, array):
        return super().is_packed(array) and any(np.may_share_memory(array, buffer) for buffer in self.buffers)

    def check(self):
        for buffer in self.buffers:
            assert (buffer[:GUARD] == POISON).all() and (buffer[-GUARD:] == POISON).all(), "wrote out of bounds"  # noqa: PT018


class HostDriver:
    """A launch first runs what is pending on its stream, and on no other."""

    last_blocks = 2**31  # of a grid, that are run

    def __init__(self, memory, backwards, mutate, capability, multiprocessors):
        self.capability, self.multiprocessors = capability, multiprocessors
        self.memory, self.backwards, self.mutate = memory, backwards, mutate
        self.pending, self.launched = defaultdict(list), []

    def load(self, image):
        return image

    def launch(self, function, blocks, threads, shared, stream, arguments):
        while self.pending[stream]:
            self.pending[stream].pop(0)()
        self.launched.append(function[0])
        assert 0 < blocks < 2**31
        assert shared <= 48 * 1024
        kernel, dtype, constant = function
        blocks = range(blocks)[-self.last_blocks :]
        host_kernel(kernel, dtype, self.mutate).run(constant, blocks, threads, shared, arguments, self.backwards)
        self.memory.check()


class HostCard(Card):
    def image(self, kernel, dtype, variant):
        return kernel, dtype, build.encode(variant, self.driver.capability)


def stand_in(stream=0, backwards=False, mutate=str, capability=(9, 0), multiprocessors=132):
    """A backend whose kernels are the CUDA ones. Its inputs are copied between guard zones too."""
    memory = GuardedMemory()
    driver = HostDriver(memory, backwards, mutate, capability, multiprocessors)
    return Kernels(memory, Stream(HostCard(driver), stream))
