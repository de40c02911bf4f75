"""The kernels that write whole rows, and the two that prepare split rows."""

from numba import int32

from ..contract import AFTER, BEFORE, SQUARES, SUMS, TOTAL, Best, Output, Scan
from ..scalars import accumulate, advance, inline, real, shift_winners
from .intrinsics import registers, shared
from .lanes import group_scan, group_sum, lane
from .sizes import ITEMS, TILE, WARP, WARPS
from .tiles import (
    chunk_carry,
    last_tile,
    leads,
    locate,
    read_tile,
    scale_of,
    scan_lanes,
    scan_tile,
    unscan_tile,
    warp_number,
    write_tile,
)

STAGE = WARPS * TILE


def project(scan: Scan, out: Output, level: int) -> None:
    at, z = locate(scan, level, shared(real(scan.x, 0), STAGE)), registers(real(scan.x, 0))
    if at.rows <= 0:
        return
    scale, carry, start = scale_of(scan, at, z), chunk_carry(scan, at, scan.sums, BEFORE), int32(0)
    while start < at.length:
        carry = scan_tile(scan, at, start, carry, scale, z)
        write_tile(at, start, z, out.values, scan.classes)
        start = int32(start + TILE)


def backproject(scan: Scan, out: Output, level: int) -> None:
    at, w = locate(scan, level, shared(real(scan.x, 0), STAGE)), registers(real(scan.x, 0))
    if at.rows <= 0:
        return
    carry, start = chunk_carry(scan, at, scan.sums, AFTER), last_tile(at)
    while start >= 0:
        read_tile(scan, at, start, -TILE, w)
        carry = unscan_tile(scan, at, start, carry, real(scan.x, scan.gain), w)
        write_tile(at, start, w, out.values, scan.classes - 1)
        start = int32(start - TILE)


def totals(scan: Scan, level: int) -> None:
    """Each chunk's sum of terms (of its plain entries, if the rows are not features) and of squares."""
    zero = real(scan.x, 0)
    at, z = locate(scan, level, shared(zero, STAGE)), registers(zero)
    if at.rows <= 0:
        return
    carry, squares, start = (zero, zero), (zero, zero), int32(0)
    while start < at.length:
        read_tile(scan, at, start, TILE, z)
        plain = square = zero
        for i in range(ITEMS):
            plain, square = plain + z[i], square + z[i] * z[i]
        total = scan_lanes(scan, at, start, z)[1] if scan.classes > scan.width else group_sum(plain, at.size)
        carry, squares, start = accumulate(carry, total), accumulate(squares, square), int32(start + TILE)
    square = group_sum(squares[0] + squares[1], at.size)
    if leads(at):
        scan.sums[at.number * SUMS + TOTAL], scan.sums[at.number * SUMS + SQUARES] = carry[0] + carry[1], square


@inline
def lane_items(scan: Scan, row: int) -> tuple[int, int]:
    """A warp takes a row's chunks, and each lane this run of them."""
    run = (scan.chunks + WARP - 1) >> 5
    return row * scan.chunks + min(lane() * run, scan.chunks), row * scan.chunks + min((lane() + 1) * run, scan.chunks)


def offsets(scan: Scan, best: Best, level: int) -> None:
    """Sum the chunks' totals in both directions. Winners, if given, get the carry that their chunk lacked."""
    row = warp_number()
    if row >= scan.rows:
        return
    begin, end = lane_items(scan, row)
    total = squares = 0.0
    for item in range(begin, end):
        total, squares = total + scan.sums[item * SUMS + TOTAL], squares + scan.sums[item * SUMS + SQUARES]
    before, after = group_scan(total, 0.0, WARP, False)[0], group_scan(total, 0.0, WARP, True)[0]
    squares = group_sum(squares, WARP)
    for item in range(begin, end):
        forwards, backwards = advance(scan.sums, item * SUMS), advance(scan.sums, (begin + end - 1 - item) * SUMS)
        shift_winners(best, item, real(scan.x, before))
        forwards[BEFORE], forwards[SQUARES], backwards[AFTER] = before, squares, after
        before, after = before + forwards[TOTAL], after + backwards[TOTAL]
