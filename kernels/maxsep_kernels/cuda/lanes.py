"""Sums and maxima over a *group*: `size` neighbouring lanes, a power of two. The whole warp calls each together."""

from numba import cuda, int32

from ..scalars import Real, inline
from .sizes import WARP

ALL = 0xFFFFFFFF


@inline
def lane() -> int:
    return int32(cuda.threadIdx.x & (WARP - 1))


@inline
def group_sum(value: Real, size: int) -> Real:
    for level in range(5):
        if 1 << level < size:
            value += cuda.shfl_xor_sync(ALL, value, 1 << level)
    return value


@inline
def group_max(value: Real, size: int) -> Real:
    """A NaN counts as absent."""
    for level in range(5):
        if 1 << level < size:
            value = max(value, cuda.shfl_xor_sync(ALL, value, 1 << level))
    return value


@inline
def group_scan(value: Real, zero: Real, size: int, backwards: bool) -> tuple[Real, Real]:
    """The sum over the group's earlier lanes (later ones, if `backwards`), and over all: one butterfly gives both."""
    others = zero
    for level in range(5):
        if 1 << level < size:
            half = cuda.shfl_xor_sync(ALL, value, 1 << level)
            if (lane() & 1 << level == 0) == backwards:
                others += half
            value += half
    return others, value


@inline
def group_votes(vote: bool, size: int) -> int:
    """The group's votes as bits, in the places of their lanes."""
    return cuda.ballot_sync(ALL, vote) & ((1 << size) - 1) << (lane() & -size)
