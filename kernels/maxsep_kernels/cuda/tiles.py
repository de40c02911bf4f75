"""The skeleton of every CUDA kernel.

A group of lanes takes a work item: short rows share a warp, and a long row or a chunk of one has a warp to itself. The
warp copies a *tile*, a flat range of the input, to shared memory in coalesced loads. Each lane then takes ITEMS
neighbours into registers and scans them alone, so that shuffles are paid once for ITEMS elements. Warps never wait for
one another.
"""

import math
from typing import NamedTuple

from numba import cuda, int32, int64, uint32

from ..contract import SQUARES, SUMS, TOTAL, Scan
from ..scalars import Carry, Pointer, Real, accumulate, advance, inline, present, real
from .intrinsics import narrow, prefetch, registers, rsqrt, widen
from .lanes import ALL, group_scan, group_sum, lane
from .sizes import ITEMS, TILE, WARP

TINY = 2e-38  # a normal float32, too small to change any m (m+1) but 0


class Item(NamedTuple):
    """A lane's view of its warp's work. A warp has several rows only if each is a single tile."""

    first_row: int
    rows: int  # of the warp; 0 or less for a warp that is left over
    group: int  # a group from `rows` on is left over: it computes on zeros and writes nothing
    size: int  # lanes a group
    number: int  # of the group's work item
    begin: int  # the chunk's first class
    length: int  # and its number of classes
    offset: int  # of the lane's classes in a tile
    stage: Pointer  # the warp's shared memory


@inline
def warp_in_block() -> int:
    """The shuffle shows the compiler that this is one number for the warp, so that no branch on it can diverge."""
    return cuda.shfl_sync(ALL, int32(cuda.threadIdx.x >> 5), 0)


@inline
def warp_number() -> int:
    return int64(cuda.blockIdx.x) * (cuda.blockDim.x >> 5) + warp_in_block()


@inline
def locate(scan: Scan, level: int, block_stage: Pointer) -> Item:
    """`level` is the base-2 logarithm of the lanes a group."""
    warp, size, group = warp_number(), int32(1 << level), int32(lane() >> level)
    first_row, begin = warp << (5 - level), 0
    if scan.chunks > 1:  # then there are few items, and a 32-bit division will do
        first_row = int64(uint32(warp) // uint32(scan.chunks))
        begin = (warp - first_row * scan.chunks) * scan.chunk
    return Item(
        first_row,
        int32(min(WARP >> level, scan.rows - first_row)),
        group,
        size,
        (warp << (5 - level)) + group,
        begin,
        int32(min(scan.chunk, scan.classes - begin)),
        int32((lane() & (size - 1)) * ITEMS),
        advance(block_stage, warp_in_block() * TILE),
    )


@inline
def leads(at: Item) -> bool:
    """Whether this lane writes its group's results."""
    return at.offset == 0 and at.group < at.rows


@inline
def row_of(at: Item) -> int:
    """A left-over group reads the last row's labels and state."""
    return at.first_row + min(at.group, at.rows - 1)


@inline
def last_tile(at: Item) -> int:
    return int32(uint32(at.length - 1) // uint32(TILE) * TILE)


@inline
def extent(at: Item, start: int, width: int) -> int:
    """How many entries of a row of `width` lie in the tile at `start`."""
    return min(int32(TILE), int32(int32(min(at.length, width - at.begin)) - start))


@inline
def stage(at: Item, source: Pointer, count: int) -> None:
    """Copy a flat range to shared memory, with zeros after it. All loads are in flight before the first is used."""
    mine, left = advance(source, lane()), int32(count - lane())
    zero = narrow(source, real(source, 0))
    raw = registers(zero)
    if count == TILE:  # most tiles are whole, and the tests would be a fifth of their instructions
        for i in range(ITEMS):
            raw[i] = mine[i * WARP]
    else:
        for i in range(ITEMS):
            raw[i] = mine[i * WARP] if i * WARP < left else zero
    cuda.syncwarp(ALL)
    for i in range(ITEMS):
        at.stage[i * WARP + lane()] = widen(raw[i])
    cuda.syncwarp(ALL)


@inline
def stage_classes(at: Item, start: int, per_class: Pointer, classes: int) -> Pointer:
    """The lane's entries of an array with one a class."""
    stage(at, advance(per_class, at.begin + start), extent(at, start, classes))
    return advance(at.stage, at.offset)


@inline
def read_tile(scan: Scan, at: Item, start: int, step: int, z: Pointer) -> None:
    """The lane's entries of x, and zeros past them. The tile `step` further on is fetched into L2 meanwhile."""
    count, source = extent(at, start, scan.width), advance(scan.x, at.first_row * scan.width + at.begin + start)
    coming = int32(start + step + lane() * ITEMS)
    if 0 <= coming < at.length - 1:
        prefetch(advance(source, coming - start))
    stage(at, source, int32(at.rows * count))
    mine, left = advance(at.stage, int32(at.group * count + at.offset)), int32(count - at.offset)
    for i in range(ITEMS):
        z[i] = mine[i]
    if at.size < WARP:  # then the next row follows, not zeros
        for i in range(ITEMS):
            z[i] = z[i] if i < left else real(scan.x, 0)


@inline
def unload(at: Item, count: int, z: Pointer) -> int:
    """Lay `count` entries of each row side by side in shared memory. Returns how many lie from this lane's first on."""
    mine, left = advance(at.stage, int32(at.group * count + at.offset)), int32(count - at.offset)
    cuda.syncwarp(ALL)
    if at.size == WARP:
        for i in range(ITEMS):
            mine[i] = z[i]
    else:
        for i in range(ITEMS):
            if i < left:
                mine[i] = z[i]
    cuda.syncwarp(ALL)
    return int32(at.rows * count - lane())


@inline
def write_tile(at: Item, start: int, z: Pointer, out: Pointer, width: int) -> None:
    left = unload(at, extent(at, start, width), z)
    mine = advance(out, at.first_row * width + at.begin + start + lane())
    for i in range(ITEMS):
        value = narrow(out, at.stage[i * WARP + lane()])
        if i * WARP < left:
            mine[i * WARP] = value


@inline
def sum_squares(scan: Scan, at: Item, z: Pointer) -> Real:
    carry, start = (real(scan.x, 0), real(scan.x, 0)), int32(0)
    while start < at.length:
        read_tile(scan, at, start, TILE, z)
        total = real(scan.x, 0)
        for i in range(ITEMS):
            total += z[i] * z[i]
        carry, start = accumulate(carry, total), int32(start + TILE)
    return group_sum(carry[0] + carry[1], at.size)


@inline
def scale_of(scan: Scan, at: Item, z: Pointer) -> Real:
    """The factor on the row's scan. A norm that overflowed is NaN, and so stays visible."""
    gain, zero = real(scan.x, scan.gain), real(scan.x, 0)
    if not scan.normalize:
        return gain
    squares = real(scan.x, scan.sums[at.number * SUMS + SQUARES]) if scan.chunks > 1 else sum_squares(scan, at, z)
    inverse = rsqrt(squares)
    vanishes = (squares < real(scan.x, 1)) & ~math.isfinite(inverse)
    return zero if vanishes else gain * inverse + squares * zero


@inline
def coefficient(scan: Scan, first: Real, i: int) -> Real:
    """1 / sqrt(m (m+1)) for m = first - i; something finite past the row's end, where it meets a zero."""
    return rsqrt((first - real(scan.x, i)) * (first - real(scan.x, i - 1)) + real(scan.x, TINY))


@inline
def scan_lanes(scan: Scan, at: Item, start: int, z: Pointer) -> tuple[Real, Real]:
    """Scan each lane's entries alone. Returns the sum of the terms in the lanes before, and in the whole tile.

    Scores that are ready stay as they are, and their total is 0, or NaN if one is not finite.
    """
    zero = run = real(scan.x, 0)
    if scan.classes == scan.width:
        for i in range(ITEMS):
            run += z[i] * zero
        return zero, group_sum(run, at.size)
    first = real(scan.x, scan.width - at.begin - start - at.offset)
    for i in range(ITEMS):
        term = z[i] * coefficient(scan, first, i)
        z[i] = (first - real(scan.x, i)) * term - run
        run += term
    return group_scan(run, zero, at.size, False)


@inline
def finish_logits(scan: Scan, at: Item, start: int, before: Real, carry: Carry, scale: Real, z: Pointer) -> None:
    shift = (before + (carry[0] + carry[1])) * scale if scan.classes > scan.width else before
    for i in range(ITEMS):
        z[i] = z[i] * scale - shift
    if present(scan.bias):
        bias = stage_classes(at, start, scan.bias, scan.classes)
        for i in range(ITEMS):
            z[i] += bias[i]


@inline
def scan_tile(scan: Scan, at: Item, start: int, carry: Carry, scale: Real, z: Pointer) -> Carry:
    """Put the lane's logits of the tile at `start` into z. Returns the carry after the tile."""
    read_tile(scan, at, start, TILE, z)
    before, total = scan_lanes(scan, at, start, z)
    finish_logits(scan, at, start, before, carry, scale, z)
    return accumulate(carry, total)


@inline
def blank(scan: Scan, at: Item, start: int, z: Pointer, filler: float) -> None:
    """Overwrite what lies past the chunk's last class."""
    left = int32(at.length - start - at.offset)
    if at.length - start < at.size * ITEMS:
        for i in range(ITEMS):
            z[i] = z[i] if i < left else real(scan.x, filler)


@inline
def unscan_tile(scan: Scan, at: Item, start: int, carry: Carry, scale: Real, w: Pointer) -> Carry:
    """The adjoint, in place. `carry` is the sum of w after the tile; returns that from the tile on."""
    zero = run = real(scan.x, 0)
    first = real(scan.x, scan.classes - 1 - at.begin - start - at.offset)
    for back in range(ITEMS):
        i = ITEMS - 1 - back
        w[i], run = (first - real(scan.x, i)) * w[i] - run, run + w[i]
    after, total = group_scan(run, zero, at.size, True)
    after += carry[0] + carry[1]
    for i in range(ITEMS):
        w[i] = (w[i] - after) * (coefficient(scan, first, i) * scale)
    return accumulate(carry, total)


@inline
def chunk_carry(scan: Scan, at: Item, sums: Pointer, field: int) -> Carry:
    """What the other chunks of a split row contribute."""
    return real(scan.x, sums[at.number * SUMS + field]) if scan.chunks > 1 else real(scan.x, 0), real(scan.x, 0)


@inline
def report_total(scan: Scan, at: Item, carry: Carry, scale: Real) -> bool:
    """A reduction scans a chunk from zero: record what the row's later chunks lack. Returns whether that is finite."""
    total = (carry[0] + carry[1]) * scale
    if scan.chunks > 1 and scan.classes > scan.width:
        scan.sums[at.number * SUMS + TOTAL] = total
    return math.isfinite(total)
