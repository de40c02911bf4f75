"""Sums and maxima over a *group* of `size` neighbouring threads, a power of two, and over a whole block.

The whole warp, or the whole block, calls each function together.
"""

from numba import cuda, int32

from ..scalars import Real, inline
from .intrinsics import shared
from .sizes import WARP

ALL = 0xFFFFFFFF


@inline
def thread() -> int:
    """This thread's number within its warp."""
    return int32(cuda.threadIdx.x & (WARP - 1))


@inline
def group_sum(value: Real, size: int) -> Real:
    distance = int32(1)
    while distance < size:
        value, distance = value + cuda.shfl_xor_sync(ALL, value, distance), int32(distance << 1)
    return value


@inline
def group_max(value: Real, size: int) -> Real:
    """A NaN counts as absent."""
    distance = int32(1)
    while distance < size:
        value, distance = max(value, cuda.shfl_xor_sync(ALL, value, distance)), int32(distance << 1)
    return value


@inline
def group_scan(value: Real, zero: Real, size: int, backwards: bool) -> tuple[Real, Real]:
    """The sum over the group's earlier threads (later ones, if `backwards`), and over all: one butterfly gives both."""
    others, distance = zero, int32(1)
    while distance < size:
        half = cuda.shfl_xor_sync(ALL, value, distance)
        if (int32(thread() & distance) == 0) == backwards:
            others += half
        value, distance = value + half, int32(distance << 1)
    return others, value


@inline
def group_votes(vote: bool, size: int) -> int:
    """The group's votes as bits, in the places of their threads."""
    return int32(cuda.ballot_sync(ALL, vote) & ((1 << size) - 1) << (thread() & -size))


@inline
def of_each_warp(value: float, absent: float) -> float:
    """Each warp gives one value, and thread i of every warp receives that of warp i."""
    values = shared(value, 0)
    cuda.syncthreads()
    if thread() == 0:
        values[cuda.threadIdx.x >> 5] = value
    cuda.syncthreads()
    return values[thread()] if thread() < cuda.blockDim.x >> 5 else absent


@inline
def block_sum(value: float) -> float:
    return group_sum(of_each_warp(group_sum(value, WARP), 0.0), WARP)


@inline
def block_max(value: float) -> float:
    return group_max(of_each_warp(group_max(value, WARP), value), WARP)


@inline
def block_scan(value: float, backwards: bool) -> float:
    """The sum over the block's earlier threads, or later ones if `backwards`."""
    in_warp, total = group_scan(value, 0.0, WARP, backwards)
    warps = group_scan(of_each_warp(total, 0.0), 0.0, WARP, backwards)[0]
    return in_warp + cuda.shfl_sync(ALL, warps, cuda.threadIdx.x >> 5)
