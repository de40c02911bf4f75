"""The kernels that write out long rows, and the two that sum the chunks of split rows for other kernels.

Like every CPU kernel, each takes a pointer to its arguments, a range of work items, and the number of its task.
"""

from ..contract import AFTER, BEFORE, SQUARES, SUMS, TOTAL
from ..scalars import Pointer, accumulate, advance, present, real, shift_winners
from .memory import scratch
from .sizes import TILE
from .tiles import (
    backproject_tile,
    copy_tile,
    item_range,
    last_tile_start,
    scan_into,
    scan_tile,
    sum_squares,
    sum_terms,
    work_item,
)


def project(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    tile = scratch(real(scan.x, 0))
    row, _, end = item_range(scan, last - 1)
    limit = row * scan.classes + end  # A store may overshoot up to here, since this task writes those elements later.
    for item in range(first, last):
        at = work_item(scan, item)
        carry = (scan.sums[item * SUMS + BEFORE] if scan.chunks > 1 else 0.0, 0.0)
        for start in range(at.begin, at.end, TILE):
            to = at.row * scan.classes + start
            if to + TILE <= limit and not present(scan.bias):  # Adding a bias needs the logits in full precision.
                total = scan_into(scan, at, start, carry, advance(out.values, to), tile)[1]
            else:
                total = scan_tile(scan, at, start, carry, tile)[1]
                copy_tile(tile, min(TILE, at.end - start), advance(out.values, to), limit - to)
            carry = accumulate(carry, total)


def backproject(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    tile = scratch(real(scan.x, 0))
    for item in range(first, last):
        at = work_item(scan, item)
        carry = (scan.sums[item * SUMS + AFTER] if scan.chunks > 1 else 0.0, 0.0)
        for start in range(last_tile_start(at), at.begin - 1, -TILE):
            w, g = advance(scan.x, at.row * scan.width + start), advance(out.values, at.row * (scan.width - 1) + start)
            carry = accumulate(
                carry, backproject_tile(scan, start, min(TILE, at.end - start), carry, at.scale, w, g, tile)
            )


def totals(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Record each chunk's sum of terms and sum of squares. If the rows are scores, the terms are their entries."""
    (scan,) = arguments[0]
    tile = scratch(real(scan.x, 0))
    for item in range(first, last):
        row, begin, end = item_range(scan, item)
        carry, squares, end = (0.0, 0.0), (0.0, 0.0), min(end, scan.width)
        for start in range(begin, end, TILE):
            stop = min(start + TILE, end)
            carry = accumulate(carry, sum_terms(scan, row, start, stop, tile))
            if scan.normalize:
                squares = accumulate(squares, sum_squares(scan, row, start, stop))
        scan.sums[item * SUMS + TOTAL] = carry[0] + carry[1]
        scan.sums[item * SUMS + SQUARES] = squares[0] + squares[1]


def offsets(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Sum each row's chunk totals in both directions, and lower each chunk's best logits by the total before it."""
    scan, best = arguments[0]
    for row in range(first, last):
        begin, end = row * scan.chunks, (row + 1) * scan.chunks
        before = after = squares = 0.0
        for item in range(end - 1, begin - 1, -1):
            scan.sums[item * SUMS + AFTER] = after
            after += scan.sums[item * SUMS + TOTAL]
            squares += scan.sums[item * SUMS + SQUARES]
        for item in range(begin, end):
            shift_winners(best, item, real(scan.x, before))
            scan.sums[item * SUMS + BEFORE], scan.sums[item * SUMS + SQUARES] = before, squares
            before += scan.sums[item * SUMS + TOTAL]
