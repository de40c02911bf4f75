"""The forward scan and its adjoint, from which the kernels for long rows are built.

Both work on a *tile*: up to TILE consecutive classes of one row, which stay in the first-level cache. The *carry* is
the sum over the row's other tiles so far. The symbols m and t (a *term*) are those of `contract.Scan`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..contract import SQUARES, SUMS, TOTAL, Scan
from ..scalars import Carry, Pointer, Real, accumulate, advance, inline, present, real
from .memory import is_float32, load, load_masked, prefetch, store, store_masked
from .running_sums import Windows, empty_windows, slide_backwards, slide_forwards
from .sizes import LANES, PREFETCH_DISTANCE, TILE
from .table import TABLE_SIZE, coefficient_table
from .vector import (
    Lanes,
    do_not_unroll,
    first_lane,
    lane_numbers,
    lane_sum,
    lanes_below,
    last_lane,
    maximum,
    multiply_add,
    shift_down,
    shift_up,
    splat,
    to_float64,
    where,
)


class WorkItem(NamedTuple):
    """The classes `begin` to `end` of a row, and the factor `scale` by which their scan is multiplied."""

    row: int
    begin: int
    end: int
    scale: Real


@inline
def read(pointer: Pointer, at: int, count: int) -> Lanes:
    """Load a vector, of which only the first `count` elements may exist. The other lanes are zeros."""
    return load(pointer, at) if count >= LANES else load_masked(pointer, at, count)


@inline
def write(pointer: Pointer, at: int, value: Lanes, count: int) -> None:
    """Store a vector, or only its first `count` elements if that is fewer."""
    if count >= LANES:
        store(pointer, at, value)
    else:
        store_masked(pointer, at, value, count)


@inline
def coefficients(scan: Scan, start: int, buffer: Pointer) -> Pointer:
    """Return 1 / sqrt(m (m+1)) for the tile that begins at class `start`, with zeros from m = 0 down.

    Small m come from the table, and large m are computed in `buffer`.
    """
    first = scan.classes - 1 - start
    if first <= TABLE_SIZE:
        return advance(coefficient_table(buffer), TABLE_SIZE - first)
    if is_float32(buffer):
        interpolate_coefficients(first, buffer)
        return buffer
    middle = descending(scan, first) + 0.5
    j = 0
    while j < TILE:
        inverse = 1 / middle
        store(buffer, j, inverse + inverse * (inverse * inverse * 0.125))  # The next term is 1e-16 of the sum.
        middle -= LANES
        j += LANES
    return buffer


@inline
def interpolate_coefficients(first: int, buffer: Pointer) -> None:
    """Write a tile's coefficients in float32 with one division of vectors, since sixteen would slow the scan down.

    Past the table, the coefficient is 1 / (m + 1/2) to within 5e-10. Each vector takes the tangent to that at its own
    middle. The error is 2e-7 at the end of the table, and falls with the square of m.
    """
    lanes, middle = lane_numbers(splat(real(buffer, 0))), (LANES - 1) / 2
    values, slopes = advance(buffer, TILE), advance(buffer, TILE + LANES)
    inverses = 1 / (real(buffer, first - middle + 0.5) - lanes * LANES)  # A tile has as many vectors as one has lanes.
    store(values, 0, inverses)
    store(slopes, 0, inverses * inverses)
    for i in range(TILE // LANES):
        store(buffer, i * LANES, (lanes - middle) * slopes[i] + values[i])


@inline
def descending(scan: Scan, first: int) -> Lanes:
    """Return first, first - 1, first - 2, ... in the compute type."""
    start = splat(real(scan.x, first))
    return start - lane_numbers(start)


@inline
def sum_squares(scan: Scan, row: int, begin: int, end: int) -> float:
    """Sum the squares of part of a row in float64, where no square of a float32 overflows or underflows."""
    carry, end = (0.0, 0.0), min(end, scan.width)
    for start in range(begin, end, TILE):
        total = splat(0.0)
        for j in range(start, min(start + TILE, end), LANES):
            prefetch(scan.x, row * scan.width + j + PREFETCH_DISTANCE)
            x = to_float64(read(scan.x, row * scan.width + j, end - j))
            total += x * x
        carry = accumulate(carry, lane_sum(total))
    return carry[0] + carry[1]


@inline
def scan_vector(x: Pointer, b: Pointer, j: int, count: int, before: Windows) -> tuple[Lanes, Windows]:
    """Return the terms x * b of the vector at element j of a tile, where `count` entries remain, and their windows."""
    terms = load(b, j) * read(x, j, count)
    twos = multiply_add(load(b, j - 1), read(x, j - 1, count + 1), terms) if j else terms + shift_up(terms, 0)
    return terms, slide_forwards(before, twos)


@inline
def sum_terms(scan: Scan, row: int, start: int, stop: int, tile: Pointer) -> float:
    """Sum a tile's terms, rounding exactly as `scan_tile` does. If the rows are scores already, sum the entries."""
    x, count, total = advance(scan.x, row * scan.width + start), min(stop, scan.width) - start, splat(real(scan.x, 0))
    if scan.classes == scan.width:
        for j in range(0, count, LANES):
            total += read(x, j, count - j)
        return lane_sum(total)
    b, windows = coefficients(scan, start, advance(tile, TILE)), empty_windows(total)
    for j in range(0, count, LANES):
        windows = scan_vector(x, b, j, count - j, windows)[1]
    return last_lane(windows.sums)


@inline
def item_range(scan: Scan, item: int) -> tuple[int, int, int]:
    """Return a work item's row, its first class and the class after its last."""
    if scan.chunks == 1:
        return item, 0, scan.classes
    begin = item % scan.chunks * scan.chunk
    return item // scan.chunks, begin, min(begin + scan.chunk, scan.classes)


@inline
def work_item(scan: Scan, item: int) -> WorkItem:
    """Describe a work item. If its row's norm overflows, the compensated sum makes the scale NaN, so it is noticed."""
    row, begin, end = item_range(scan, item)
    scale = scan.gain
    if scan.normalize:
        squares = scan.sums[item * SUMS + SQUARES] if scan.chunks > 1 else sum_squares(scan, row, begin, end)
        scale = 0.0 if squares == 0 else scale / math.sqrt(squares)
    return WorkItem(row, begin, end, real(scan.x, scale))


@inline
def record_chunk_total(scan: Scan, item: int, at: WorkItem, carry: Carry) -> None:
    """Record the sum of a chunk that was scanned from zero, so that the merge can correct the row's later chunks."""
    if scan.chunks > 1 and scan.classes > scan.width:
        scan.sums[item * SUMS + TOTAL] = (carry[0] + carry[1]) * at.scale


@inline
def scan_tile(scan: Scan, at: WorkItem, start: int, carry: Carry, tile: Pointer) -> tuple[Lanes, float]:
    """Call `scan_into` with a scratch tile as the target, and the space after it for the coefficients."""
    return scan_into(scan, at, start, carry, tile, advance(tile, TILE))


@inline
def scan_into(
    scan: Scan, at: WorkItem, start: int, carry: Carry, target: Pointer, buffer: Pointer
) -> tuple[Lanes, float]:
    """Write the tile of logits that begins at class `start` to `target`, and pad the last vector with -inf.

    Returns the largest logit of each lane, and the sum of the tile's terms, which is finite if the input is.
    """
    count, x = min(TILE, at.end - start), advance(scan.x, at.row * scan.width + start)
    available, j = min(count, scan.width - start), 0
    zeros, peaks = splat(real(scan.x, 0)), splat(real(scan.x, -np.inf))
    if scan.classes > scan.width:
        b, m_plus_1 = coefficients(scan, start, buffer), descending(scan, scan.classes - start)
        shift, windows = real(scan.x, carry[0] + carry[1]) * at.scale, empty_windows(zeros)
        while j + LANES <= available:
            do_not_unroll()
            prefetch(x, j + PREFETCH_DISTANCE)
            prefetch(target, j + PREFETCH_DISTANCE)
            terms, windows = scan_vector(x, b, j, LANES, windows)
            peaks = store_with_maximum(target, j, (m_plus_1 * terms - windows.sums) * at.scale - shift, peaks)
            m_plus_1 -= LANES
            j += LANES
        if j < count:
            terms, windows = scan_vector(x, b, j, available - j, windows)
            z = (m_plus_1 * terms - windows.sums) * at.scale - shift
            peaks = store_with_maximum(target, j, where(lanes_below(count - j), z, -np.inf), peaks)
        total = last_lane(windows.sums)
    else:
        while j < count:
            prefetch(x, j + PREFETCH_DISTANCE)
            z = read(x, j, count - j)
            padded = z * at.scale if j + LANES <= count else where(lanes_below(count - j), z * at.scale, -np.inf)
            peaks = store_with_maximum(target, j, padded, peaks)
            zeros += z * 0  # They turn into NaN where an entry is not finite.
            j += LANES
        total = lane_sum(zeros)
    if present(scan.bias):
        peaks, j = splat(real(scan.x, -np.inf)), 0
        while j < count:
            peaks = store_with_maximum(target, j, load(target, j) + read(scan.bias, start + j, count - j), peaks)
            j += LANES
    return peaks, total


@inline
def store_with_maximum(target: Pointer, j: int, z: Lanes, peaks: Lanes) -> Lanes:
    store(target, j, z)
    return maximum(z, peaks)


@inline
def backproject_tile(
    scan: Scan, start: int, count: int, carry: Carry, scale: Real, source: Pointer, target: Pointer, tile: Pointer
) -> float:
    """Turn `count` entries w of `source` into scale * ((m+1) w_j - (w_j + ... + w_k)) / sqrt(m (m+1)) in `target`.

    The two must not overlap. `carry` is the sum of the row's later entries. Returns the sum of the tile's own.
    """
    j, wanted = (count - 1) & -LANES, min(count, scan.classes - 1 - start)
    b, m_plus_1 = coefficients(scan, start, advance(tile, TILE)), descending(scan, scan.classes - start - j)
    after = real(scan.x, carry[0] + carry[1])
    # The scan runs backwards, so the data needed next is earlier in a long row, but in the following rows otherwise.
    ahead = PREFETCH_DISTANCE if scan.classes <= PREFETCH_DISTANCE else -PREFETCH_DISTANCE
    prefetch(source, j + ahead)
    prefetch(target, j + ahead)
    w = read(source, j, count - j)
    windows = slide_backwards(empty_windows(splat(real(scan.x, 0))), w + shift_down(w, 0))
    write(target, j, ((m_plus_1 * w - after) - windows.sums) * (load(b, j) * scale), wanted - j)
    while j:
        do_not_unroll()
        j, m_plus_1 = j - LANES, m_plus_1 + LANES
        prefetch(source, j + ahead)
        prefetch(target, j + ahead)
        w = load(source, j)
        windows = slide_backwards(windows, w + load(source, j + 1))
        store(target, j, ((m_plus_1 * w - after) - windows.sums) * (load(b, j) * scale))
    return first_lane(windows.sums)


@inline
def copy_tile(tile: Pointer, count: int, target: Pointer, writable: int) -> None:
    """Copy `count` elements to `target`, overshooting to a whole vector as long as that stays within `writable`.

    On some CPUs a masked store is ten times slower than a whole one.
    """
    j = 0
    while j < count and j + LANES <= writable:
        store(target, j, load(tile, j))
        j += LANES
    if j < count:
        store_masked(target, j, load(tile, j), count - j)


@inline
def last_tile_start(at: WorkItem) -> int:
    return at.begin + ((at.end - at.begin - 1) & -TILE)
