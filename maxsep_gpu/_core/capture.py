"""CUDA graph capture: keeping a captured call's scratch memory alive, and refusing what a graph cannot record."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def cupy_is_capturing() -> bool:
    """Whether CuPy's current stream, on the current device, is recording a graph. The default stream never is."""
    stream = sys.modules["cupy"].cuda.get_current_stream()
    return bool(stream.ptr) and stream.is_capturing()


@contextmanager
def keeping_scratch() -> Iterator[None]:
    """Keep all that CuPy allocates in this block for as long as any array allocated in it is alive.

    A graph writes to the same addresses on every replay, but CuPy returns a temporary array to its pool at once, and
    would hand it to an unrelated array. Here the results own the scratch. torch gives each graph a pool of its own.
    """
    cuda = sys.modules["cupy"].cuda
    allocate, blocks = cuda.get_allocator(), []

    def allocate_and_keep(size: int) -> Any:
        blocks.append(block := allocate(size))
        return cuda.MemoryPointer(cuda.UnownedMemory(block.ptr, size, owner=blocks, device_id=block.device_id), 0)

    with cuda.using_allocator(allocate_and_keep):
        yield
