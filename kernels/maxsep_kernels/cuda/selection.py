"""The kernels that keep each row's best logits. Equal logits go to the lowest class."""

import numpy as np
from numba import cuda, int32, uint32

from ..contract import Best, Scan
from ..scalars import Carry, Pointer, Real, advance, inline, present, real, source
from .intrinsics import registers, shared
from .lanes import ALL, group_max, group_votes, lane
from .scan import STAGE
from .sizes import ITEMS, TILE, TOPK_WARPS, WARP
from .tiles import Item, blank, leads, locate, report_total, scale_of, scan_tile, warp_in_block

TOPK_STAGE = TOPK_WARPS * TILE
NOWHERE = 2**31 - 1


def predict(scan: Scan, best: Best, level: int) -> None:
    zero = real(scan.x, 0)
    at, z = locate(scan, level, shared(zero, STAGE)), registers(zero)
    if at.rows <= 0:
        return
    scale, carry, start = scale_of(scan, at, z), (zero, zero), int32(0)
    top, place = real(scan.x, -np.inf), int32(0)
    while start < at.length:
        carry = scan_tile(scan, at, start, carry, scale, z)
        blank(scan, at, start, z, np.nan)
        found = int32(-1)
        for i in range(ITEMS):
            if z[i] > top:
                top, found = z[i], int32(i)
        place = place if found < 0 else int32(start + at.offset + found)
        start = int32(start + TILE)
    peak = group_max(top, at.size)
    place = group_max(int32(-place if top == peak else -NOWHERE), at.size)
    if leads(at):
        best.indices[at.number] = source(scan, best, at.first_row + at.group, at.begin - place)
        if present(best.values):
            best.values[at.number] = peak
    conclude(scan, best, at, carry, scale)


def topk(scan: Scan, best: Best, level: int) -> None:
    """Each group keeps a sorted list in shared memory. A tile's logits enter it, largest first, while any can."""
    zero, n = real(scan.x, 0), int32(best.n)
    at, z = locate(scan, level, shared(zero, TOPK_STAGE)), registers(zero)
    if at.rows <= 0:
        return
    mine = warp_in_block() * TILE
    all_values, all_places = advance(shared(zero, TOPK_STAGE), mine), advance(shared(n, TOPK_STAGE), mine)
    values, places = advance(all_values, at.group * n), advance(all_places, at.group * n)
    for slot in range(ITEMS):  # what is left of this shows only for a NaN row, or in a last chunk shorter than n
        all_values[slot * WARP + lane()], all_places[slot * WARP + lane()] = -np.inf, 0

    scale, carry, start = scale_of(scan, at, z), (zero, zero), int32(0)
    filled, worst = int32(0), real(scan.x, np.nan)
    while start < at.length:
        carry = scan_tile(scan, at, start, carry, scale, z)
        blank(scan, at, start, z, np.nan)  # NaN marks a logit that is absent or taken, and a list with room
        while True:
            value = z[0]
            for i in range(1, ITEMS):
                value = max(value, z[i])
            enters = value == value and not value <= worst
            if not cuda.any_sync(ALL, enters):
                break
            peak = group_max(value, at.size)
            votes = group_votes(enters and value == peak, at.size)
            if votes & -votes == 1 << lane():
                insert(values, places, min(filled, n - 1), value, start + at.offset + take(scan, z, value))
            cuda.syncwarp(ALL)
            filled = int32(min(filled + (votes != 0), n))
            worst = values[n - 1] if filled == n else worst
            cuda.syncwarp(ALL)
        start = int32(start + TILE)

    slot, first = lane(), (at.number - at.group) * n
    while slot < at.rows * n:
        column = at.begin + all_places[slot]
        row = at.first_row + (int32(uint32(slot) // uint32(n)) if present(best.sources) else 0)
        best.values[first + slot], best.indices[first + slot] = all_values[slot], source(scan, best, row, column)
        slot = int32(slot + WARP)
    conclude(scan, best, at, carry, scale)


@inline
def take(scan: Scan, z: Pointer, value: Real) -> int:
    """Remove the first entry equal to `value`, and return its position."""
    found = int32(-1)
    for i in range(ITEMS):
        hit = (z[i] == value) & (found < 0)
        z[i], found = real(scan.x, np.nan) if hit else z[i], int32(i) if hit else found
    return found


@inline
def insert(values: Pointer, places: Pointer, last: int, value: Real, place: int) -> None:
    rank = int32(last)
    while rank > 0 and values[rank - 1] < value:
        values[rank], places[rank] = values[rank - 1], places[rank - 1]
        rank = int32(rank - 1)
    values[rank], places[rank] = value, place


@inline
def conclude(scan: Scan, best: Best, at: Item, carry: Carry, scale: Real) -> None:
    if leads(at) and not report_total(scan, at, carry, scale) and present(best.flag):
        best.flag[0] = 1
