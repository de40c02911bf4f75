"""The kernels that merge the records of a split row's chunks. A block takes a row, and each thread a run of chunks."""

import numpy as np
from numba import cuda, int32, int64, uint32

from ..contract import AFTER, BEFORE, EXPS, MASS, PARTS, PEAK, PICKED, SQUARES, SUMS, TOTAL, WEIGHTED, Best, Loss, Scan
from ..scalars import Softmax, advance, finite_or_zero, inline, label_of, real, settle, shift_winners
from .groups import block_max, block_scan, block_sum
from .intrinsics import exp
from .sizes import Layout


@inline
def thread_items(scan: Scan) -> tuple[int, int]:
    run = int32(uint32(scan.chunks + cuda.blockDim.x - 1) // uint32(cuda.blockDim.x))
    first, thread = cuda.blockIdx.x * scan.chunks, cuda.threadIdx.x
    return first + min(thread * run, scan.chunks), first + min((thread + 1) * run, scan.chunks)


def offsets(scan: Scan, best: Best, layout: Layout) -> None:
    """Sum the chunks' totals in both directions. Winners, if given, get the carry that their chunk lacked."""
    begin, end = thread_items(scan)
    total = squares = 0.0
    for item in range(begin, end):
        total, squares = total + scan.sums[item * SUMS + TOTAL], squares + scan.sums[item * SUMS + SQUARES]
    before, after, squares = block_scan(total, False), block_scan(total, True), block_sum(squares)
    for item in range(begin, end):
        forwards, backwards = advance(scan.sums, item * SUMS), advance(scan.sums, (begin + end - 1 - item) * SUMS)
        own, other = forwards[TOTAL], backwards[TOTAL]
        shift_winners(best, item, real(scan.x, before))
        forwards[BEFORE], forwards[SQUARES], backwards[AFTER] = before, squares, after
        before, after = before + own, after + other


def finish(scan: Scan, target: Loss, layout: Layout) -> None:
    """Merge the softmax of each row's chunks, each lowered by the carry that it lacked."""
    row, (begin, end) = int64(cuda.blockIdx.x), thread_items(scan)
    peak = -np.inf
    for item in range(begin, end):
        peak = max(peak, target.parts[item * PARTS + PEAK] - scan.sums[item * SUMS + BEFORE])
    top = real(scan.x, block_max(peak))
    exps = picked = weighted = mass = 0.0
    for item in range(begin, end):
        part, shift = advance(target.parts, item * PARTS), scan.sums[item * SUMS + BEFORE]
        exps += part[EXPS] * exp(real(scan.x, part[PEAK] - shift) - finite_or_zero(scan, top))
        weighted, mass = weighted + part[WEIGHTED] - shift * part[MASS], mass + part[MASS]
        if 0 <= label_of(target, row) - (item - row * scan.chunks) * scan.chunk < scan.chunk:
            picked = part[PICKED] - shift
    exps, picked, weighted, mass = block_sum(exps), block_sum(picked), block_sum(weighted), block_sum(mass)
    if cuda.threadIdx.x == 0:  # the gradient may take the row whole, and then starts from its total
        softmax = Softmax(top, real(scan.x, exps), real(scan.x, picked), real(scan.x, weighted), real(scan.x, mass))
        settle(scan, target, row, softmax, (scan.sums[begin * SUMS + AFTER], scan.sums[begin * SUMS + TOTAL]))
