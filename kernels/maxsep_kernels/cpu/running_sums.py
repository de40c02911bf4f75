"""Running sums along consecutive vectors, from sliding windows.

The running sum at an element is the one 8 or 16 elements earlier, plus the window of those since. A window is the sum
of two that are half as long. The caller supplies the windows of two elements, since an unaligned load gives it each
element's neighbour without a shuffle. With AVX2 that leaves three shuffles a register, and none of the slow kind that
moves single lanes across 128-bit boundaries.
"""

from typing import Any, NamedTuple

from ..scalars import inline
from .vector import Lanes, fits_one_register, shift


class Windows(NamedTuple):
    """For each lane, the sums of the latest 2, 4 and 8 elements and of all so far, its own included."""

    twos: Lanes
    fours: Lanes
    eights: Lanes
    sums: Lanes


@inline
def empty_windows(zeros: Lanes) -> Windows:
    return Windows(zeros, zeros, zeros, zeros)


def _slide(direction: int) -> Any:
    """Build the step from a vector's windows to those of the next one, or the previous one if `direction` is -1."""
    by_2, by_4, by_8 = (shift(direction * distance) for distance in (2, 4, 8))

    @inline
    def step(before: Windows, twos: Lanes) -> Windows:
        fours = twos + by_2(twos, before.twos)
        eights = fours + by_4(fours, before.fours)
        if fits_one_register(twos):  # Only one addition then waits for the previous vector.
            sums = before.sums + (eights + by_8(eights, before.eights))
        else:  # Moving half a vector is free, so the halves take turns. The compiler drops the lanes that go unused.
            first_half = eights + by_8(eights, before.sums)
            sums = eights + by_8(first_half, before.sums)
        return Windows(twos, fours, eights, sums)

    return step


slide_forwards, slide_backwards = _slide(1), _slide(-1)
