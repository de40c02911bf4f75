"""A warp's copies of a flat range between global and shared memory, in aligned vectors wherever the range starts.

In shared memory a range keeps its `skew`. Rows that are an even number of vectors long would all start in the same few
banks, so with a nonzero `pad` (see `Layout`) a vector of padding follows each.
"""

from numba import cuda, int32, uint32

from ..scalars import Pointer, advance, inline
from .groups import ALL, thread
from .intrinsics import (
    align_down,
    as_bytes,
    await_copies,
    commit_copies,
    copy_async,
    copy_vector,
    itemsize,
    shared,
    skew,
)
from .sizes import PAD_BITS, VECTOR, WARP
from .variant import ampere, items

STEP = WARP * VECTOR  # bytes that a warp copies in one instruction


@inline
def steps(pointer: Pointer) -> int:
    """The instructions that copy a whole tile."""
    return items() * itemsize(pointer) // VECTOR + 1


@inline
def thread_vector(buffer: int, step: int, pad: int) -> Pointer:
    """The place in shared memory of the vector that this thread copies in a step."""
    number = int32(step * WARP + thread())
    return as_bytes(shared(number, int32(buffer + VECTOR * (number + (uint32(number * pad) >> PAD_BITS)))))


@inline
def pitch(pointer: Pointer, width: int, pad: int) -> int:
    """The bytes from one row to the next in shared memory."""
    return int32(width * itemsize(pointer) + (VECTOR if pad else 0))


@inline
def start_load(buffer: int, source: Pointer, count: int, pad: int, exact: bool) -> None:
    """Start to copy `count` elements to the buffer at that byte of shared memory.

    The last vector is read whole, unless `exact` says that it may pass the end of the array.
    """
    first, size = align_down(source), int32(skew(source) + count * itemsize(source))
    mine, left = advance(first, thread() * VECTOR), int32(size - (VECTOR - 1 if exact else 0) - thread() * VECTOR)
    for step in range(steps(source)):
        to, wanted = thread_vector(buffer, step, pad), step * STEP < left
        if ampere():
            copy_async(to, advance(mine, step * STEP), VECTOR, wanted)
        elif wanted:
            copy_vector(to, advance(mine, step * STEP))
    if exact:
        whole, rest = int32(size & -VECTOR), int32(size & (VECTOR - 1))
        to, last = as_bytes(shared(size, int32(buffer + whole))), advance(first, whole)
        if ampere():
            copy_async(to, last, rest, (rest > 0) & (thread() == 0))
        elif thread() < rest:
            to[thread()] = last[thread()]


@inline
def end_stage() -> None:
    """The loads that were started since the last call form one stage."""
    if ampere():
        commit_copies()


@inline
def await_oldest(stages: int) -> None:
    """Wait until the whole warp's loads are complete, but for those of the latest `stages` - 1 stages."""
    if ampere():
        if stages == 2:
            await_copies(1)
        elif stages == 4:
            await_copies(3)
        else:
            await_copies(7)
    cuda.syncwarp(ALL)


@inline
def store(to: Pointer, buffer: int, count: int, pad: int) -> None:
    """Copy `count` elements from a buffer that holds them with the skew of `to`. Nothing around them is written."""
    begin, end = skew(to), int32(skew(to) + count * itemsize(to))
    first = align_down(to)
    mine, left = advance(first, thread() * VECTOR), int32(end - thread() * VECTOR)
    for step in range(steps(to)):
        if (step * STEP + VECTOR <= left) & ((step > 0) | (thread() * VECTOR >= begin)):
            copy_vector(advance(mine, step * STEP), thread_vector(buffer, step, pad))
    # Each half of the warp copies the bytes of a vector that the range covers in part: the first, and the last.
    vector = int32(0 if thread() < VECTOR else end & -VECTOR)
    byte = int32(vector + (thread() & (VECTOR - 1)))
    if (begin <= byte) & (byte < end) & ((begin > 0) | (thread() >= VECTOR)):
        first[byte] = as_bytes(shared(byte, buffer))[byte]
