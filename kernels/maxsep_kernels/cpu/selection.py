"""The kernels that keep each row's best logits. Equal logits go to the lowest class."""

import math

import numpy as np

from ..contract import Best, Scan
from ..scalars import Carry, Pointer, Real, accumulate, inline, present, real, source
from .memory import load, scratch, store
from .sizes import LANES, TILE
from .tiles import WorkItem, record_chunk_total, scan_tile, work_item
from .vector import Lanes, lane_max, lowest_bit, mask_bits, shift_up, splat, where


def predict(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, best = arguments[0]
    tile = scratch(real(scan.x, 0))
    for item in range(first, last):
        at = work_item(scan, item)
        carry, top, index = (0.0, 0.0), real(scan.x, -np.inf), at.begin
        for start in range(at.begin, at.end, TILE):
            peaks, total = scan_tile(scan, at, start, carry, tile)
            carry, peak = accumulate(carry, total), lane_max(peaks)
            if peak > top:
                j, hits = 0, mask_bits(load(tile, 0) == peak)
                while not hits:
                    j += LANES
                    hits = mask_bits(load(tile, j) == peak)
                top, index = peak, start + j + lowest_bit(hits)
        best.indices[item] = source(scan, best, at.row, index)
        if present(best.values):
            best.values[item] = top
        finish_item(scan, best, item, at, carry)


def topk(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, best = arguments[0]
    tile, values, columns = scratch(real(scan.x, 0)), scratch(real(scan.x, 0)), scratch(np.int32(0))
    for item in range(first, last):
        at, to = work_item(scan, item), item * best.n
        found = min(best.n, at.end - at.begin)
        if best.n <= LANES:
            carry = sort_in_lanes(scan, at, best.n, tile, values, columns)
            for rank in range(found):
                best.values[to + rank] = values[rank]
                best.indices[to + rank] = source(scan, best, at.row, at.begin + columns[rank])
        else:
            carry = sort_in_heap(scan, at, best, to, found, tile)
        for rank in range(found, best.n):  # Only a row's last chunk can be this short, and it loses every tie.
            best.values[to + rank], best.indices[to + rank] = -np.inf, best.indices[to]
        finish_item(scan, best, item, at, carry)


@inline
def finish_item(scan: Scan, best: Best, item: int, at: WorkItem, carry: Carry) -> None:
    """Record the chunk's total, and raise the flag if its input was not finite."""
    record_chunk_total(scan, item, at, carry)
    if not math.isfinite(real(scan.x, carry[0]) * at.scale) and present(best.flag):
        best.flag[0] = 1


@inline
def lanes_beating(z: Lanes, worst: Real, count: int) -> int:
    """Return a bit for each of the first `count` lanes that exceeds `worst`. All do if it is NaN (an empty slot)."""
    return ~mask_bits(z <= worst) & ((1 << min(count, LANES)) - 1)


@inline
def nth_largest(value: Lanes, n: int, buffer: Pointer) -> Real:
    store(buffer, 0, value)
    at_least = splat(real(buffer, 0))
    for lane in range(LANES):
        at_least += where(value <= buffer[lane], splat(real(buffer, 1)), 0)
    return lane_max(where(at_least < n, -np.inf, value))


@inline
def sort_in_lanes(scan: Scan, at: WorkItem, n: int, tile: Pointer, values: Pointer, columns: Pointer) -> Carry:
    """Keep the best logits sorted in one vector, where an insertion needs no branch."""
    carry, worst = (0.0, 0.0), real(scan.x, np.nan)
    kept, kept_columns = splat(worst), splat(np.int32(0))
    for start in range(at.begin, at.end, TILE):
        peaks, total = scan_tile(scan, at, start, carry, tile)
        carry, count = accumulate(carry, total), min(TILE, at.end - start)
        if not lanes_beating(peaks, worst, LANES):
            continue
        # At least n logits reach the n-th largest lane maximum, so no logit below it can be among the best n.
        floor = nth_largest(peaks, n, values) if start == at.begin and count > LANES else real(scan.x, -np.inf)
        for group in range(0, count, 64):
            hits = 0
            for j in range(group, min(group + 64, count), LANES):
                z = load(tile, j)
                hits |= (lanes_beating(z, worst, count - j) & ~mask_bits(z < floor)) << (j - group)
            while hits:
                j = group + lowest_bit(hits)
                hits &= hits - 1
                above = shift_up(kept, np.inf)
                stays, enters = tile[j] <= kept, tile[j] <= above
                moved = where(enters, start - at.begin + j, shift_up(kept_columns, 0))
                kept, kept_columns = (
                    where(stays, kept, where(enters, tile[j], above)),
                    where(stays, kept_columns, moved),
                )
        store(values, 0, kept)
        worst = values[n - 1]
    store(columns, 0, kept_columns)
    return carry


@inline
def sort_in_heap(scan: Scan, at: WorkItem, best: Best, root: int, size: int, tile: Pointer) -> Carry:
    """Keep the best logits in a heap with the worst at its root, in the output itself, then sort it."""
    carry, filled, worst = (0.0, 0.0), 0, real(scan.x, np.nan)
    for start in range(at.begin, at.end, TILE):
        carry = accumulate(carry, scan_tile(scan, at, start, carry, tile)[1])
        for j in range(0, min(TILE, at.end - start), LANES):
            hits = lanes_beating(load(tile, j), worst, at.end - start - j)
            while hits:
                lane = j + lowest_bit(hits)
                hits &= hits - 1
                if filled < size or tile[lane] > worst:
                    # The heap fills from the leaves up, so a new node's subtrees are heaps already.
                    filled = min(filled + 1, size)
                    sift_down(best, root, size, size - filled, tile[lane], start + lane)
                    worst = best.values[root] if filled == size else worst
    for end in range(size - 1, -1, -1):
        value, index = best.values[root], best.indices[root]
        sift_down(best, root, end, 0, best.values[root + end], best.indices[root + end])
        best.values[root + end], best.indices[root + end] = value, source(scan, best, at.row, index)
    return carry


@inline
def worse(value: Real, index: int, other: Real, other_index: int) -> bool:
    return (value < other) | ((value == other) & (index > other_index))


@inline
def sift_down(best: Best, root: int, size: int, node: int, value: Real, index: int) -> None:
    """Replace a node of the heap by an entry, and move it down until no child is worse."""
    while 2 * node + 1 < size:
        left, right = root + 2 * node + 1, root + min(2 * node + 2, size - 1)
        child = left + worse(best.values[right], best.indices[right], best.values[left], best.indices[left])
        if not worse(best.values[child], best.indices[child], value, index):
            break
        best.values[root + node], best.indices[root + node] = best.values[child], best.indices[child]
        node = child - root
    best.values[root + node], best.indices[root + node] = value, index
