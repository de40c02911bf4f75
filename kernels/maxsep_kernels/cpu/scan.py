"""The kernels that write whole rows, and the two that prepare split rows.

Like every CPU kernel, each takes a pointer to its arguments, a range of work items, and the number of its task.
"""

from ..contract import AFTER, BEFORE, SQUARES, SUMS, TOTAL
from ..scalars import Pointer, accumulate, advance, real, shift_winners
from .memory import scratch
from .sizes import TILE
from .tiles import last_tile, locate, scan_tile, span, sum_squares, sum_terms, unscan_tile, write_tile


def project(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    tile = scratch(real(scan.x, 0))
    row, _, end = span(scan, last - 1)
    limit = row * scan.classes + end  # what a store spills below this is overwritten by this task
    for item in range(first, last):
        at = locate(scan, item)
        carry = (scan.sums[item * SUMS + BEFORE] if scan.chunks > 1 else 0.0, 0.0)
        for start in range(at.begin, at.end, TILE):
            carry = accumulate(carry, scan_tile(scan, at, start, carry, tile)[1])
            to = at.row * scan.classes + start
            write_tile(tile, min(TILE, at.end - start), advance(out.values, to), limit - to)


def backproject(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, out = arguments[0]
    tile = scratch(real(scan.x, 0))
    for item in range(first, last):
        at = locate(scan, item)
        carry = (scan.sums[item * SUMS + AFTER] if scan.chunks > 1 else 0.0, 0.0)
        for start in range(last_tile(at), at.begin - 1, -TILE):
            w, g = advance(scan.x, at.row * scan.width + start), advance(out.values, at.row * (scan.width - 1) + start)
            carry = accumulate(carry, unscan_tile(scan, start, min(TILE, at.end - start), carry, at.scale, w, g, tile))


def totals(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Each chunk's sum of terms (of its plain entries, if the rows are not features) and of squares."""
    (scan,) = arguments[0]
    tile = scratch(real(scan.x, 0))
    for item in range(first, last):
        row, begin, end = span(scan, item)
        carry, squares, end = (0.0, 0.0), (0.0, 0.0), min(end, scan.width)
        for start in range(begin, end, TILE):
            stop = min(start + TILE, end)
            carry = accumulate(carry, sum_terms(scan, row, start, stop, tile))
            if scan.normalize:
                squares = accumulate(squares, sum_squares(scan, row, start, stop))
        scan.sums[item * SUMS + TOTAL] = carry[0] + carry[1]
        scan.sums[item * SUMS + SQUARES] = squares[0] + squares[1]


def offsets(arguments: Pointer, first: int, last: int, task: int) -> None:
    """Sum the chunks' totals in both directions. Winners, if given, get the carry that their chunk lacked."""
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
