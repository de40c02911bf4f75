"""The kernel that turns inner products into values of a Gaussian kernel, in place."""

import math

from numba import cuda, int64, uint64

from ..contract import LOWEST_EXPONENT, Scan, Terms
from ..scalars import real
from .intrinsics import itemsize, registers
from .sizes import FLAT_ITEMS, FLAT_THREADS, Layout

LOWEST_SINGLE, LOWEST_DOUBLE = LOWEST_EXPONENT["float32"], LOWEST_EXPONENT["float64"]


def gaussian(scan: Scan, terms: Terms, layout: Layout) -> None:
    """A block takes a flat range of the matrix, so that rows of any length fill it.

    A thread issues all its loads before its first store, which might alias them and would make each wait for the last.
    """
    zero, lowest = real(scan.x, 0), real(scan.x, LOWEST_SINGLE if itemsize(scan.x) == 4 else LOWEST_DOUBLE)
    first, size = int64(cuda.blockIdx.x) * (FLAT_THREADS * FLAT_ITEMS) + cuda.threadIdx.x, scan.rows * scan.width
    row, down = int64(uint64(first) // uint64(scan.width)), int64(uint64(FLAT_THREADS) // uint64(scan.width))
    column, across = first - row * scan.width, FLAT_THREADS - down * scan.width
    exponents = registers(zero, FLAT_ITEMS)
    for i in range(FLAT_ITEMS):
        if first + i * FLAT_THREADS < size:
            exponents[i] = (scan.x[first + i * FLAT_THREADS] - terms.rows[row]) - terms.columns[column]
        row, column = row + down, column + across
        if column >= scan.width:
            row, column = row + 1, column - scan.width
    for i in range(FLAT_ITEMS):
        if first + i * FLAT_THREADS < size:
            exponent = zero if exponents[i] > zero else exponents[i]
            scan.x[first + i * FLAT_THREADS] = zero if exponent < lowest else math.exp(exponent)
