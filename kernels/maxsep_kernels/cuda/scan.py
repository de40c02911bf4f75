"""The kernels that write whole rows, and the one that sums the chunks of split rows for them."""

from numba import cuda, int32

from ..contract import AFTER, BEFORE, SQUARES, SUMS, TOTAL, Output, Scan
from ..scalars import accumulate, inline, real
from .groups import group_sum
from .intrinsics import null, registers
from .sizes import Layout
from .tiles import (
    REGISTERS,
    block_scale,
    chunk_sum,
    prepare_registers,
    scan_threads,
    scan_tile,
    sum_squares,
    unscan_tile,
    value_of,
)
from .variant import items
from .work import Work, leads, locate, read_tile, start_reading, write_tile


@inline
def locate_block(scan: Scan, layout: Layout) -> Work:
    """The work of this block, in a kernel without class weights."""
    return locate(scan, layout, cuda.blockIdx.x, null(scan.bias))


def project(scan: Scan, out: Output, layout: Layout) -> None:
    work = locate_block(scan, layout)
    regs = prepare_registers(scan, work, registers(real(scan.x, 0), REGISTERS))
    scale = block_scale(scan, work, regs.z)
    carry, tile = (chunk_sum(scan, work, scan.sums, BEFORE) * scale, real(scan.x, 0)), start_reading(scan, work, 1)
    while tile < work.tiles:
        carry = scan_tile(scan, work, tile, carry, scale, regs)
        write_tile(work, tile, regs.z, out.values, scan.classes)
        tile = int32(tile + 1)


def backproject(scan: Scan, out: Output, layout: Layout) -> None:
    work = locate_block(scan, layout)
    carry, tile = (chunk_sum(scan, work, scan.sums, AFTER), real(scan.x, 0)), start_reading(scan, work, -1)
    regs = prepare_registers(scan, work, registers(real(scan.x, 0), REGISTERS))
    while tile >= 0:
        read_tile(scan, work, tile, -1, regs.z)
        carry = unscan_tile(scan, work, tile, carry, real(scan.x, scan.gain), regs)
        write_tile(work, tile, regs.z, out.values, scan.classes - 1)
        tile = int32(tile - 1)


def totals(scan: Scan, layout: Layout) -> None:
    """Each chunk's sum of terms (of its plain entries, if the rows are not features) and of squares.

    The blocks go from the last chunk to the first, so that the next pass starts with what is still in the L2 cache.
    """
    zero = real(scan.x, 0)
    work = locate(scan, layout, int32(scan.rows * scan.chunks - 1 - cuda.blockIdx.x), null(scan.bias))
    regs, tile = prepare_registers(scan, work, registers(real(scan.x, 0), REGISTERS)), start_reading(scan, work, 1)
    carry = squares = (zero, zero)
    while tile < work.tiles:
        read_tile(scan, work, tile, 1, regs.z)
        squares, total = accumulate(squares, sum_squares(scan, regs.z)), zero
        if scan.classes > scan.width:
            total = scan_threads(scan, work, tile, regs)[1]
        else:
            for i in range(items()):
                total += regs.z[i]
            total = group_sum(total, work.size)
        carry, tile = accumulate(carry, total), int32(tile + 1)
    square = group_sum(value_of(squares), work.size)
    if leads(work, 0):
        scan.sums[work.number * SUMS + TOTAL], scan.sums[work.number * SUMS + SQUARES] = value_of(carry), square
