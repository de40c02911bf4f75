"""The sizes that CUDA kernels are built around, and the variants of a kernel that the linker makes."""

from typing import NamedTuple

from ..contract import MERGES, WITHOUT_SCAN

OLDEST = (7, 5)  # the compute capability that all kernels are compiled for
WARP = 32
VECTOR = 16  # bytes in the widest load and store
MOST_ITEMS = 33
MERGE_THREADS = 512  # the most in a block that merges the chunks of a row
FLAT_THREADS, FLAT_ITEMS = 256, 8  # a block of `gaussian`, and a thread's entries: loads enough to cover their latency
REGISTER_LIMITS = (64, 80, 96, 128, 168)  # the most that leave room for 32, 24, 20, 16 and 12 warps
CONSTANT = (
    "maxsep_variant"  # the function that kernels call for their variant's constants, and that the linker supplies
)
PAD_BITS = 20  # fixed-point bits of `Layout.pad_in` and `pad_out`, enough to divide any vector number in a tile exactly


class Variant(NamedTuple):
    """What is fixed when a kernel is linked, so that its loops unroll and its arrays stay in registers."""

    items: int  # neighbouring classes that a thread holds. It is odd, so that threads read different banks.
    level: int  # a work item has 2^level threads
    long: bool = False  # whether it may take several tiles


class Layout(NamedTuple):
    """How a launch spreads its rows over blocks, and how a block uses its shared memory, in bytes."""

    batch: int  # tiles of short rows in a block
    stages: int  # buffers for tiles of x: 2, 4 or 8. They start the shared memory.
    slot: int  # the size of each
    pad_in: int  # if a vector of padding follows each row of x, 1 / (vectors in a row) in fixed point; else 0
    pad_out: int  # the same for rows that are written
    bias: int  # where the buffers for tiles of the bias start
    weight: int  # and those for the class weights
    scratch: int  # and one for results


# From the fewest classes to the most. 33 items fit 2^n + 1 classes closely; with 25, at most a third of them are idle.
SINGLE = (
    *(Variant(items, 0) for items in (11, 17)),
    *(Variant(items, level) for level in range(6) for items in (25, 33)),
    *(Variant(items, 5, True) for items in (25, 33)),
)
DOUBLE = (*(Variant(17, level) for level in range(6)), Variant(11, 5, True))  # each number takes two registers
PROBE = ("probe", "float32", SINGLE[0])  # an empty kernel, which shows quickly whether a GPU can run any


def variants(kernel: str, dtype: str) -> tuple[Variant, ...]:
    every = DOUBLE if dtype == "float64" else SINGLE
    if kernel in WITHOUT_SCAN:  # these have no tiles
        return every[-1:]
    return tuple(variant for variant in every if variant.long or kernel != "totals")


def register_limit(kernel: str, dtype: str, variant: Variant) -> int:
    """Left alone, the assembler either spills, or takes so many registers that few warps fit on a multiprocessor."""
    if kernel in MERGES:
        return 2**16 // MERGE_THREADS
    if kernel == "gaussian":
        return REGISTER_LIMITS[0]
    items, words = variant.items, 2 if dtype == "float64" else 1
    if variant.long:
        needed = words * (3 * items + 25 if kernel == "gradient" else items + 60)
    else:  # the coefficients stay in registers too
        needed = words * (5 * items + 45 if kernel == "gradient" else 3 * items + (40 if kernel == "loss" else 28))
    return next((limit for limit in REGISTER_LIMITS if limit >= needed), 255)
