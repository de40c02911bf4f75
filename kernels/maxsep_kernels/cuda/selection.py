"""The kernels that keep each row's best logits. Equal logits go to the lowest class."""

import numpy as np
from numba import cuda, int32, uint32

from ..contract import LONGEST_MERGE, Best, Scan
from ..scalars import Carry, Pointer, Real, advance, inline, present, real, source
from .groups import ALL, group_max, group_votes, thread
from .intrinsics import itemsize, registers, shared
from .scan import locate_block
from .sizes import MOST_ITEMS, WARP, Layout
from .tiles import REGISTERS, blank, block_scale, prepare_registers, report_total, scan_tile
from .variant import items, long_rows, tile_size
from .work import Work, ends_rows, first_class, item_of, leads, row_of, rows_before, rows_in, start_reading

NOWHERE = 2**31 - 1
RUN = 6  # `topk` keeps the maximum of each run of this many items, so that taking one out rescans a run, not a thread
RUNS = -(-MOST_ITEMS // RUN)


def predict(scan: Scan, best: Best, layout: Layout) -> None:
    zero, work = real(scan.x, 0), locate_block(scan, layout)
    regs = prepare_registers(scan, work, registers(zero, REGISTERS))
    scale, z = block_scale(scan, work, regs.z), regs.z
    carry, top, place, tile = (zero, zero), real(scan.x, -np.inf), int32(0), start_reading(scan, work, 1)
    while tile < work.tiles:
        carry = scan_tile(scan, work, tile, carry, scale, regs)
        blank(scan, work, tile, z, -np.inf)
        if not long_rows():
            top, place = real(scan.x, -np.inf), int32(0)
        found = int32(-1)
        for i in range(items()):
            found, top = int32(i) if z[i] > top else found, max(top, z[i])
        place = place if found < 0 else int32(first_class(tile) + work.offset + found)
        if ends_rows(work, tile):
            peak = group_max(top, work.size)
            column = work.begin - group_max(int32(-place if top == peak else -NOWHERE), work.size)
            if leads(work, tile):
                best.indices[item_of(work, tile)] = source(scan, best, row_of(work, tile), column)
                if present(best.values):
                    best.values[item_of(work, tile)] = peak
                check_finite(scan, best, work, tile, carry)
        tile = int32(tile + 1)


def topk(scan: Scan, best: Best, layout: Layout) -> None:
    """The scratch holds a tile's logits, then a sorted list for each group: all their values, and all their places."""
    zero, n, work = real(scan.x, 0), int32(best.n), locate_block(scan, layout)
    regs, logits = prepare_registers(scan, work, registers(zero, REGISTERS)), shared(zero, int32(layout.scratch))
    values = advance(logits, tile_size())
    places = shared(n, int32(layout.scratch + (tile_size() + work.height * n) * itemsize(logits)))
    scale = block_scale(scan, work, regs.z)
    carry, filled, tile = (zero, zero), int32(0), start_reading(scan, work, 1)
    while tile < work.tiles:
        carry = scan_tile(scan, work, tile, carry, scale, regs)
        blank(scan, work, tile, regs.z, np.nan)  # NaN marks a logit that is absent or taken
        mine = advance(values, work.group * n), advance(places, work.group * n)
        filled = enter_best(scan, work, tile, regs.z, logits, mine, filled if long_rows() else int32(0), n)
        if ends_rows(work, tile):
            slot = int32(filled + (thread() & (work.size - 1)))
            while slot < n:  # only in a row with NaN, or in a last chunk of fewer than n classes
                mine[0][slot], mine[1][slot], slot = -np.inf, 0, int32(slot + work.size)
            write_lists(scan, best, work, tile, values, places)
            if leads(work, tile):
                check_finite(scan, best, work, tile, carry)
        tile = int32(tile + 1)


@inline
def enter_best(
    scan: Scan, work: Work, tile: int, z: Pointer, logits: Pointer, best: tuple[Pointer, Pointer], filled: int, n: int
) -> int:
    """Move a tile's logits into the group's list, largest first, while any can enter. Returns the list's length."""
    values, places = best
    maxima, mine = registers(real(scan.x, 0), RUNS), advance(logits, thread() * items())
    for run in range(RUNS):
        maxima[run] = np.nan
    for i in range(items()):
        maxima[i // RUN], mine[i] = max(maxima[i // RUN], z[i]), z[i]
    for _ in range(n):
        value = maxima[0]
        for run in range(1, RUNS):
            value = max(value, maxima[run])
        enters = value == value
        if long_rows():
            enters = enters and (filled < n or value > values[n - 1])
            if not cuda.any_sync(ALL, enters):
                break
        peak = group_max(value, work.size)
        votes, place = group_votes(enters and value == peak, work.size), int32(0)
        wins = int32(votes & -votes) == int32(1 << thread())
        if wins:
            place = int32(first_class(tile) + work.offset + take(scan, mine, maxima, value))
        if long_rows():
            insert(values, places, filled, n, peak, cuda.shfl_sync(ALL, place, cuda.ffs(votes) - 1))
        elif wins:  # a short row's logits arrive in order
            values[filled], places[filled] = value, place
        filled = min(int32(filled + (votes != 0)), n)
    return filled


@inline
def take(scan: Scan, mine: Pointer, maxima: Pointer, value: Real) -> int:
    """Remove the thread's first logit that equals `value`, and return its position."""
    first = int32(0)
    for back in range(RUNS):
        first = int32((RUNS - 1 - back) * RUN) if maxima[RUNS - 1 - back] == value else first
    found, rest = int32(-1), real(scan.x, np.nan)
    for i in range(RUN):
        logit = mine[first + i] if first < items() - i else real(scan.x, np.nan)
        hit = (logit == value) & (found < 0)
        found, rest = int32(first + i) if hit else found, rest if hit else max(rest, logit)
    mine[found] = np.nan
    for run in range(RUNS):
        maxima[run] = rest if first == run * RUN and run * RUN < items() else maxima[run]
    return found


@inline
def insert(values: Pointer, places: Pointer, filled: int, n: int, value: Real, place: int) -> None:
    """The whole warp moves the smaller entries of a sorted list down by one, from its end up, and fills the gap."""
    for back in range(LONGEST_MERGE // WARP):
        first = LONGEST_MERGE - WARP * (back + 1)
        if first <= filled and first < n:
            slot = int32(first + thread())
            moves = slot < n and (slot == filled or (slot < filled and values[slot] < value))
            entry = (value, int32(place))
            if moves and slot > 0 and values[slot - 1] < value:
                entry = (values[slot - 1], places[slot - 1])
            cuda.syncwarp(ALL)
            if moves:
                values[slot], places[slot] = entry
    cuda.syncwarp(ALL)


@inline
def write_lists(scan: Scan, best: Best, work: Work, tile: int, values: Pointer, places: Pointer) -> None:
    n, slot, before = int32(best.n), thread(), rows_before(work, tile)
    first = (work.number + before) * n
    cuda.syncwarp(ALL)
    while slot < int32(rows_in(work, tile) * n):
        row = work.row + before + (int32(uint32(slot) // uint32(n)) if present(best.sources) else 0)
        best.values[first + slot] = values[slot]
        best.indices[first + slot] = source(scan, best, row, work.begin + places[slot])
        slot = int32(slot + WARP)


@inline
def check_finite(scan: Scan, best: Best, work: Work, tile: int, carry: Carry) -> None:
    if not report_total(scan, work, tile, carry) and present(best.flag):
        best.flag[0] = 1
