"""The scan that every CUDA kernel is built around, a tile at a time.

Each thread scans its items alone, in registers, so that shuffles are paid once for all of them. Short rows put the same
classes in a thread for every tile, so their coefficients are computed once and stay in registers too.
"""

import math
from typing import NamedTuple

from numba import int32

from ..contract import SQUARES, SUMS, TOTAL, Scan
from ..scalars import Carry, Pointer, Real, accumulate, advance, inline, present, real
from .groups import group_scan, group_sum
from .intrinsics import rsqrt
from .sizes import MOST_ITEMS
from .variant import items, long_rows
from .work import Work, class_items, fill_past, first_class, item_of, read_tile, start_reading

REGISTERS = 3 * MOST_ITEMS  # the numbers that `Registers` holds
TINY = 2e-38  # a normal float32, too small to change any m (m+1) but 0


class Registers(NamedTuple):
    """What a thread keeps in registers."""

    z: Pointer  # its items
    own: Pointer  # for short rows: m / sqrt(m (m+1)), the factor on an entry in its own class's logit
    later: Pointer  # and 1 / sqrt(m (m+1)), that in the logits of later classes


@inline
def first_m(scan: Scan, work: Work, tile: int) -> Real:
    """m = k - class, for the thread's first item."""
    return real(scan.x, scan.classes - 1 - work.begin - int32(first_class(tile) + work.offset))


@inline
def compute_coefficients(scan: Scan, first: Real, i: int) -> tuple[Real, Real]:
    """`Registers.own` and `later` of item i; something finite past the row's end, where they meet a zero."""
    m = first - real(scan.x, i)
    later = rsqrt(m * (first - real(scan.x, i - 1)) + real(scan.x, TINY))
    return m * later, later


@inline
def coefficients(scan: Scan, regs: Registers, first: Real, i: int) -> tuple[Real, Real]:
    return compute_coefficients(scan, first, i) if long_rows() else (regs.own[i], regs.later[i])


@inline
def prepare_registers(scan: Scan, work: Work, room: Pointer) -> Registers:
    """`room` holds REGISTERS numbers."""
    regs, first = Registers(room, advance(room, MOST_ITEMS), advance(room, 2 * MOST_ITEMS)), first_m(scan, work, 0)
    if not long_rows():
        for i in range(items()):
            regs.own[i], regs.later[i] = compute_coefficients(scan, first, i)
    return regs


@inline
def add_tile(scan: Scan, carry: Carry, term: Real) -> Carry:
    """A row's sum after one more tile. A short row has no other tile."""
    return accumulate(carry, term) if long_rows() else (term, real(scan.x, 0))


@inline
def value_of(carry: Carry) -> Real:
    return carry[0] + carry[1] if long_rows() else carry[0]


@inline
def sum_squares(scan: Scan, z: Pointer) -> Real:
    total = real(scan.x, 0)
    for i in range(items()):
        total += z[i] * z[i]
    return total


@inline
def gain_over_norm(scan: Scan, squares: Real) -> Real:
    """0 for a zero row. A norm that overflowed gives NaN, and so stays visible."""
    inverse, zero = rsqrt(squares), real(scan.x, 0)
    vanishes = (squares < real(scan.x, 1)) & ~math.isfinite(inverse)
    return zero if vanishes else real(scan.x, scan.gain) * inverse + squares * zero


@inline
def block_scale(scan: Scan, work: Work, z: Pointer) -> Real:
    """The factor on a long row's scan. Its norm takes a walk of its own, unless `totals` has found it."""
    if not (long_rows() and scan.normalize):
        return real(scan.x, scan.gain)
    if scan.chunks > 1:
        return gain_over_norm(scan, real(scan.x, scan.sums[work.number * SUMS + SQUARES]))
    squares, tile = (real(scan.x, 0), real(scan.x, 0)), start_reading(scan, work, 1)
    while tile < work.tiles:
        read_tile(scan, work, tile, 1, z)
        squares, tile = accumulate(squares, sum_squares(scan, z)), int32(tile + 1)
    return gain_over_norm(scan, group_sum(value_of(squares), work.size))


@inline
def row_scale(scan: Scan, work: Work, z: Pointer, scale: Real) -> Real:
    """The factor on the scan of the row whose items are z, given the `block_scale`."""
    if long_rows() or not scan.normalize:
        return scale
    return gain_over_norm(scan, group_sum(sum_squares(scan, z), work.size))


@inline
def scan_threads(scan: Scan, work: Work, tile: int, regs: Registers) -> tuple[Real, Real]:
    """Scan each thread's items alone. Returns the sum of the terms in the threads before, and in the whole tile.

    Scores that are ready stay as they are, and their total is 0, or NaN if one is not finite.
    """
    zero, z, first = real(scan.x, 0), regs.z, first_m(scan, work, tile)
    run = zero
    if scan.classes == scan.width:
        for i in range(items()):
            run += z[i] * zero
        return zero, group_sum(run, work.size)
    for i in range(items()):
        own, later = coefficients(scan, regs, first, i)
        z[i], run = own * z[i] - run, later * z[i] + run
    return group_scan(run, zero, work.size, False)


@inline
def finish_logits(scan: Scan, work: Work, tile: int, before: Real, carry: Carry, scale: Real, z: Pointer) -> None:
    """`carry` is the scaled sum of the terms in earlier tiles."""
    shift = before * scale
    if long_rows() and scan.classes > scan.width:
        shift += value_of(carry)
    for i in range(items()):
        z[i] = z[i] * scale - shift
    if present(scan.bias):
        bias = class_items(work, tile, scan.bias, work.layout.bias)
        for i in range(items()):
            z[i] += bias[i]


@inline
def scan_tile(scan: Scan, work: Work, tile: int, carry: Carry, scale: Real, regs: Registers) -> Carry:
    """Put the thread's logits of the walk's next tile into its items. Returns the carry after the tile."""
    read_tile(scan, work, tile, 1, regs.z)
    scale = row_scale(scan, work, regs.z, scale)
    before, total = scan_threads(scan, work, tile, regs)
    finish_logits(scan, work, tile, before, carry, scale, regs.z)
    return add_tile(scan, carry, total * scale)


@inline
def blank(scan: Scan, work: Work, tile: int, z: Pointer, filler: float) -> None:
    """Overwrite what lies past the chunk's last class."""
    fill_past(work, tile, scan.classes, z, real(scan.x, filler))


@inline
def unscan_tile(scan: Scan, work: Work, tile: int, carry: Carry, scale: Real, regs: Registers) -> Carry:
    """The adjoint of the scan, in place. `carry` is the sum of the items after the tile; returns that from it on."""
    zero, w, first = real(scan.x, 0), regs.z, first_m(scan, work, tile)
    run = zero
    for back in range(items()):
        i = items() - 1 - back
        own, later = coefficients(scan, regs, first, i)
        w[i], run = own * w[i] - later * run, run + w[i]
    after, total = group_scan(run, zero, work.size, True)
    if long_rows():
        after += value_of(carry)
    for i in range(items()):
        w[i] = (w[i] - coefficients(scan, regs, first, i)[1] * after) * scale
    return add_tile(scan, carry, total)


@inline
def chunk_sum(scan: Scan, work: Work, sums: Pointer, field: int) -> Real:
    """A field of the record of a split row's chunk, and 0 for a whole row."""
    return real(scan.x, sums[work.number * SUMS + field]) if long_rows() and scan.chunks > 1 else real(scan.x, 0)


@inline
def report_total(scan: Scan, work: Work, tile: int, carry: Carry) -> bool:
    """A reduction scans a chunk from zero: record what the row's later chunks lack. Returns whether that is finite."""
    if long_rows() and scan.chunks > 1 and scan.classes > scan.width:
        scan.sums[item_of(work, tile) * SUMS + TOTAL] = value_of(carry)
    return math.isfinite(value_of(carry))
