"""How a launch is sized: the variant of its kernel, its blocks, and their shared memory."""

import functools
from typing import NamedTuple

from .. import contract
from .sizes import FLAT_ITEMS, FLAT_THREADS, MERGE_THREADS, PAD_BITS, VECTOR, WARP, Layout, Variant, variants

BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
SHARED_LIMIT = 48 * 1024  # bytes of shared memory that a block may have without asking
AHEAD = 3000  # bytes that a block keeps on their way, so that a multiprocessor's blocks cover the memory's latency
BATCH = 2**15  # the most bytes of short rows in a block: they share its coefficients, but long blocks end unevenly
BLOCKS = 32  # a multiprocessor should get this many before blocks take several tiles
TILE_COST = 10  # the instructions that every tile needs, in those of an item
FEW_BLOCKS = 8  # a multiprocessor with fewer than these needs a deeper pipeline in each
NO_LAYOUT = Layout(*[0] * len(Layout._fields))  # for the kernels that have no tiles


class Options(NamedTuple):
    """What a launch needs shared memory for, beside its input."""

    aligned: bool  # whether x starts at a whole vector
    bias: bool
    weight: bool
    bias_gradient: bool
    n: int  # the length of a top-k list


class Plan(NamedTuple):
    variant: Variant
    blocks: int
    threads: int
    shared: int
    layout: Layout


@functools.lru_cache(maxsize=1024)
def plan(kernel: str, dtype: str, shape: tuple[int, ...], options: Options, multiprocessors: int) -> Plan:
    """`shape` is the rows, width, classes, chunk and chunks of a Scan."""
    rows, width, classes, chunk, chunks = shape
    if kernel in contract.MERGES:
        threads = min(MERGE_THREADS, _round_up(chunks, WARP))
        return Plan(variants(kernel, dtype)[0], rows, threads, 8 * WARP, NO_LAYOUT)
    if kernel == "gaussian":
        blocks = -(-rows * width // (FLAT_THREADS * FLAT_ITEMS))
        return Plan(variants(kernel, dtype)[0], blocks, FLAT_THREADS, 0, NO_LAYOUT)

    variant = _fit(variants(kernel, dtype), chunk, chunks > 1)
    height, tile, size, real = WARP >> variant.level, WARP * variant.items, BYTES[dtype], BYTES[contract.REAL[dtype]]
    batch = 1 if variant.long else tiles_a_block(-(-rows // height), BATCH // (tile * size), multiprocessors)
    blocks = -(-rows * chunks // (height * batch))

    written = {"project": classes, "backproject": classes - 1}.get(kernel, width)
    pad_in, pad_out = (_padding(n * size) if options.aligned and height > 1 else 0 for n in (width, written))
    scratch = {
        **dict.fromkeys(("project", "backproject", "gradient"), tile * (real if options.bias_gradient else size)),
        "topk": tile * real + height * options.n * (real + 4),
    }.get(kernel, 0)
    slot, per_class = tile * size + VECTOR * (height if pad_in else 1), tile * real + VECTOR
    ahead = AHEAD * (4 if blocks < FEW_BLOCKS * multiprocessors else 1)
    deepest = next((stages for stages in (2, 4) if (stages - 1) * height * min(width, tile) * size >= ahead), 8)

    def arrange(stages: int) -> Plan:
        buffers = per_class * (stages if variant.long else 1)
        bias = stages * slot
        weight = bias + buffers * options.bias
        results = weight + buffers * options.weight
        layout = Layout(batch, stages, slot, pad_in, pad_out, bias, weight, results)
        return Plan(variant, blocks, WARP, results + (scratch and scratch + VECTOR * height), layout)

    return next(found for found in map(arrange, (deepest, deepest // 2, 2)) if found.shared <= SHARED_LIMIT)


def tiles_a_block(tiles: int, most: int, multiprocessors: int) -> int:
    return max(1, min(most, tiles // (BLOCKS * multiprocessors)))


def _fit(offered: tuple[Variant, ...], classes: int, split: bool) -> Variant:
    """The smallest variant that holds a whole row, or else the long one whose tiles cost the least."""
    for variant in () if split else offered:
        if not variant.long and classes <= variant.items << variant.level:
            return variant
    long = (variant for variant in offered if variant.long)
    return min(long, key=lambda variant: -(-classes // (WARP * variant.items)) * (variant.items + TILE_COST))


def _padding(row_bytes: int) -> int:
    return -(-(VECTOR << PAD_BITS) // row_bytes) if row_bytes % (2 * VECTOR) == 0 else 0


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
