"""Runs kernels on a stream of a GPU: splits long rows, loads each kernel on first use, and launches it."""

import ctypes
import struct
from typing import Any

from .. import contract
from .plan import Options, plan
from .sizes import DOUBLE, MOST_ITEMS, OLDEST, PROBE, VECTOR, WARP, Layout, Variant

TILE = WARP * MOST_ITEMS
ONE_TILE = WARP * max(variant.items for variant in DOUBLE if not variant.long)  # classes that fit a tile in any type
WAVES = 64  # work items a multiprocessor, with which blocks that end unevenly cost little
REREAD = 1.5  # rows a multiprocessor, from which a warp a row beats splitting rows and reading them twice
SHORTEST_CHUNK = 8 * TILE  # below this, the passes that merge chunks cost more than idle warps


class Card:
    """A GPU and the kernels loaded on it. Creating one proves that kernels can be built and loaded."""

    def __init__(self, driver: Any) -> None:
        if driver.capability < OLDEST:
            raise RuntimeError(
                "the kernels need compute capability 7.5, and this GPU has {}.{}".format(*driver.capability)
            )
        self.driver = driver
        self.loaded: dict[tuple[str, str, Variant], tuple[Any, struct.Struct, Any]] = {}
        driver.load(self.image(*PROBE))

    def image(self, kernel: str, dtype: str, variant: Variant) -> Any:
        from . import build  # its imports would slow that of the package

        return build.cubin(kernel, dtype, variant, self.driver.capability)

    def load(self, kernel: str, dtype: str, variant: Variant) -> tuple[Any, struct.Struct, Any]:
        """The kernel, the format of its arguments followed by a pointer to each, and the type of a buffer for them."""
        key = kernel, dtype, variant
        if key not in self.loaded:
            fields = contract.layout(kernel) + "q" * len(Layout._fields)
            packer, buffer = struct.Struct(fields + "Q" * len(fields)), ctypes.c_uint64 * (2 * len(fields))
            self.loaded[key] = self.driver.load(self.image(*key)), packer, buffer
        return self.loaded[key]


class Stream:
    block = 2**26  # enough to fill the chip

    def __init__(self, card: Card, handle: int) -> None:
        self.card, self.handle = card, handle

    def chunk(self, rows: int, classes: int, rereads: bool = False) -> int:
        multiprocessors = self.card.driver.multiprocessors
        if classes <= 2 * SHORTEST_CHUNK or rows >= (REREAD if rereads else WAVES) * multiprocessors:
            return classes
        chunks = -(-WAVES * multiprocessors // rows)
        return max(SHORTEST_CHUNK, TILE * -(-classes // (TILE * chunks)))

    def longest_list(self, classes: int) -> int:
        return classes if classes <= ONE_TILE else contract.LONGEST_MERGE

    def copies(self, scan: contract.Scan) -> int:
        """A power of two, and no fewer than the rows of a tile; a megabyte in all where that is possible."""
        return 1 << (min(scan.rows, max(1, 2**18 // scan.classes)) - 1).bit_length()

    def run(self, kernel: str, dtype: str, scan: contract.Scan, *rest: Any) -> None:
        driver, shape = self.card.driver, (scan.rows, scan.width, scan.classes, scan.chunk, scan.chunks)
        variant, blocks, threads, shared, layout = plan(
            kernel, dtype, shape, _options(kernel, scan, *rest), driver.multiprocessors
        )
        function, packer, buffer = self.card.load(kernel, dtype, variant)
        arguments = buffer()
        first = ctypes.addressof(arguments)
        pointers = first + packer.size // 2
        packer.pack_into(arguments, 0, *sum(rest, scan), *layout, *range(first, pointers, 8))
        driver.launch(function, blocks, threads, shared, self.handle, pointers)


def _options(kernel: str, scan: contract.Scan, second: Any = None, third: Any = None) -> Options:
    """From a launch's arguments, whose kinds `contract.KERNELS` lists."""
    out = second.values if kernel in ("project", "backproject") else third.x if kernel == "gradient" else 0
    return Options(
        (scan.x | out) % VECTOR == 0,
        scan.bias != 0,
        kernel in ("loss", "gradient") and second.weight != 0 and second.smoothing > 0,
        kernel == "gradient" and third.bias != 0,
        second.n if kernel == "topk" else 0,
    )
