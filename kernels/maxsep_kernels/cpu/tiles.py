"""The two scans that every CPU kernel is built from. Both work on a tile that stays in the first-level cache."""

import math
from typing import NamedTuple

import numpy as np

from ..contract import SQUARES, SUMS, TOTAL, Scan
from ..scalars import Carry, Pointer, Real, accumulate, advance, inline, present, real
from .memory import load, load_first, prefetch, store, store_first
from .sizes import AHEAD, LANES, TILE
from .table import TABLED, table
from .vector import (
    Lanes,
    below,
    doubles,
    first_lane,
    lane_numbers,
    lane_sum,
    last_lane,
    maximum,
    prefix_sum,
    splat,
    suffix_sum,
    where,
)


class Item(NamedTuple):
    """A work item: the classes `begin` to `end` of a row, whose scan is multiplied by `scale`."""

    row: int
    begin: int
    end: int
    scale: Real


@inline
def read(pointer: Pointer, at: int, count: int) -> Lanes:
    """Up to a vector's worth of `count` elements, then zeros."""
    return load(pointer, at) if count >= LANES else load_first(pointer, at, count)


@inline
def write(pointer: Pointer, at: int, value: Lanes, count: int) -> None:
    if count >= LANES:
        store(pointer, at, value)
    else:
        store_first(pointer, at, value, count)


@inline
def coefficients(scan: Scan, start: int, room: Pointer) -> Pointer:
    """1 / sqrt(m (m+1)) for the tile from class `start` on, and 0 from m = 0 down: tabled, or made in `room`."""
    first = scan.classes - 1 - start
    if first <= TABLED:
        return advance(table(room), TABLED - first)
    middle = countdown(scan, first) + 0.5
    j = 0
    while j < TILE:
        inverse = 1 / middle
        store(room, j, inverse + inverse * (inverse * inverse * 0.125))  # the series' next term is 1e-16 of it
        middle -= LANES
        j += LANES
    return room


@inline
def countdown(scan: Scan, first: int) -> Lanes:
    start = splat(real(scan.x, first))
    return start - lane_numbers(start)


@inline
def sum_squares(scan: Scan, row: int, begin: int, end: int) -> float:
    """In float64, where no square of a float32 overflows or vanishes."""
    carry, end = (0.0, 0.0), min(end, scan.width)
    for start in range(begin, end, TILE):
        total = splat(0.0)
        for j in range(start, min(start + TILE, end), LANES):
            prefetch(scan.x, row * scan.width + j + AHEAD)
            x = doubles(read(scan.x, row * scan.width + j, end - j))
            total += x * x
        carry = accumulate(carry, lane_sum(total))
    return carry[0] + carry[1]


@inline
def sum_terms(scan: Scan, row: int, start: int, stop: int, tile: Pointer) -> float:
    """The sum of a tile's terms, rounded exactly as `scan_tile` rounds it; of its entries, if they are not features."""
    x, b = advance(scan.x, row * scan.width + start), coefficients(scan, start, advance(tile, TILE))
    total, count, j = real(scan.x, 0), min(stop, scan.width) - start, 0
    while j < count:
        terms = read(x, j, count - j)
        total += last_lane(prefix_sum(terms * load(b, j) if scan.classes > scan.width else terms))
        j += LANES
    return total


@inline
def span(scan: Scan, item: int) -> tuple[int, int, int]:
    if scan.chunks == 1:
        return item, 0, scan.classes
    begin = item % scan.chunks * scan.chunk
    return item // scan.chunks, begin, min(begin + scan.chunk, scan.classes)


@inline
def locate(scan: Scan, item: int) -> Item:
    """A norm that overflowed is NaN, by the two-sum, and so stays visible."""
    row, begin, end = span(scan, item)
    scale = scan.gain
    if scan.normalize:
        squares = scan.sums[item * SUMS + SQUARES] if scan.chunks > 1 else sum_squares(scan, row, begin, end)
        scale = 0.0 if squares == 0 else scale / math.sqrt(squares)
    return Item(row, begin, end, real(scan.x, scale))


@inline
def report_total(scan: Scan, item: int, at: Item, carry: Carry) -> None:
    """A reduction scans a chunk from zero; this is what the row's later chunks then lack."""
    if scan.chunks > 1 and scan.classes > scan.width:
        scan.sums[item * SUMS + TOTAL] = (carry[0] + carry[1]) * at.scale


@inline
def scan_vector(terms: Lanes, above: Lanes, run: Lanes) -> tuple[Lanes, Lanes]:
    """A vector's unscaled logits, and the running sum after it. `above` is m + 1."""
    sums = prefix_sum(terms)
    return (above * terms - run) - sums, run + last_lane(sums)


@inline
def scan_tile(scan: Scan, at: Item, start: int, carry: Carry, tile: Pointer) -> tuple[Lanes, float]:
    """Fill the tile with the logits from class `start` on, and its last vector with -inf after them.

    Returns the largest logit of each lane, and the sum of the tile's terms, which is finite if the input is.
    """
    count, x = min(TILE, at.end - start), advance(scan.x, at.row * scan.width + start)
    known, j = min(count, scan.width - start), 0
    run, peaks = splat(real(scan.x, 0)), splat(real(scan.x, -np.inf))
    if scan.classes > scan.width:
        b, above = coefficients(scan, start, advance(tile, TILE)), countdown(scan, scan.classes - start)
        shift = real(scan.x, carry[0] + carry[1]) * at.scale
        while j + LANES <= known:
            prefetch(x, j + AHEAD)
            z, run = scan_vector(load(b, j) * load(x, j), above, run)
            peaks = keep(tile, j, z * at.scale - shift, peaks)
            above -= LANES
            j += LANES
        if j < count:
            z, run = scan_vector(load(b, j) * load_first(x, j, known - j), above, run)
            peaks = keep(tile, j, where(below(count - j), z * at.scale - shift, -np.inf), peaks)
        total = first_lane(run)
    else:
        while j < count:
            prefetch(x, j + AHEAD)
            z = read(x, j, count - j)
            peaks = keep(
                tile, j, z * at.scale if j + LANES <= count else where(below(count - j), z * at.scale, -np.inf), peaks
            )
            run += z * 0
            j += LANES
        total = lane_sum(run)
    if present(scan.bias):
        peaks, j = splat(real(scan.x, -np.inf)), 0
        while j < count:
            peaks = keep(tile, j, load(tile, j) + read(scan.bias, start + j, count - j), peaks)
            j += LANES
    return peaks, total


@inline
def keep(tile: Pointer, j: int, z: Lanes, peaks: Lanes) -> Lanes:
    store(tile, j, z)
    return maximum(z, peaks)


@inline
def unscan_tile(
    scan: Scan, start: int, count: int, carry: Carry, scale: Real, source: Pointer, target: Pointer, tile: Pointer
) -> float:
    """The adjoint, perhaps in place: `count` entries w become scale * ((m+1) w_j - (w_j + ... + w_k)) / sqrt(m (m+1)).

    `carry` is the sum of w after them. Returns their own sum.
    """
    j, wanted = (count - 1) & -LANES, min(count, scan.classes - 1 - start)
    b, above = coefficients(scan, start, advance(tile, TILE)), countdown(scan, scan.classes - start - j)
    after, run = real(scan.x, carry[0] + carry[1]), splat(real(scan.x, 0))
    ahead = AHEAD if scan.classes <= AHEAD else -AHEAD  # into the next row, or back along this one
    while j >= 0:
        prefetch(source, j + ahead)
        prefetch(target, j + ahead)
        w = read(source, j, count - j)
        sums = suffix_sum(w)
        write(target, j, ((above * w - (run + after)) - sums) * (load(b, j) * scale), wanted - j)
        run += first_lane(sums)
        above += LANES
        j -= LANES
    return first_lane(run)


@inline
def read_tile(source: Pointer, count: int, tile: Pointer) -> None:
    j = 0
    while j < count:
        prefetch(source, j + AHEAD)
        store(tile, j, read(source, j, count - j))
        j += LANES


@inline
def write_tile(tile: Pointer, count: int, target: Pointer, room: int) -> None:
    """Copy `count` elements out, and up to `room`: on some CPUs a masked store is ten times slower than a whole one."""
    j = 0
    while j < count and j + LANES <= room:
        store(target, j, load(tile, j))
        j += LANES
    if j < count:
        store_first(target, j, load(tile, j), count - j)


@inline
def last_tile(at: Item) -> int:
    return at.begin + ((at.end - at.begin - 1) & -TILE)
