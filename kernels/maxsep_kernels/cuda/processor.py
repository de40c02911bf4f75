"""Runs kernels on a stream of a GPU: sizes their grids, and loads each on first use."""

import ctypes
import struct
from typing import Any

from .. import contract
from .sizes import ITEMS, OLDEST, TILE, WARP, warps

FULL = 16  # warps a multiprocessor that keep its share of the memory bus busy; with fewer rows, long ones are split
SPLIT = 64  # work items a multiprocessor then: as many warps as it can hold
SHORTEST_CHUNK = 8 * TILE  # below this, the passes that merge chunks cost more than idle warps


class Card:
    """A GPU and the kernels loaded on it. Creating one proves that kernels can be built and loaded."""

    def __init__(self, driver: Any) -> None:
        if driver.capability < OLDEST:
            raise RuntimeError(
                "the kernels need compute capability 7.5, and this GPU has {}.{}".format(*driver.capability)
            )
        self.driver = driver
        self.loaded: dict[tuple[str, str], tuple[Any, struct.Struct, Any]] = {}
        self.load("offsets", "float32")

    def load(self, kernel: str, dtype: str) -> tuple[Any, struct.Struct, Any]:
        """The kernel, the format of its arguments followed by a pointer to each, and the type of a buffer for them."""
        if (kernel, dtype) not in self.loaded:
            from . import build  # its imports would slow that of the package

            image = build.cubin(kernel, dtype, "sm_{}{}".format(*self.driver.capability))
            layout = contract.layout(kernel) + "q"
            buffer = ctypes.c_uint64 * (2 * len(layout))
            self.loaded[kernel, dtype] = self.driver.load(image), struct.Struct(layout + "Q" * len(layout)), buffer
        return self.loaded[kernel, dtype]


class Stream:
    block = 2**26  # enough to fill the chip

    def __init__(self, card: Card, handle: int) -> None:
        self.card, self.handle = card, handle

    def chunk(self, rows: int, classes: int) -> int:
        multiprocessors = self.card.driver.multiprocessors
        if classes <= 2 * SHORTEST_CHUNK or rows >= FULL * multiprocessors:
            return classes
        return max(SHORTEST_CHUNK, TILE * -(-classes // (TILE * (SPLIT * multiprocessors // rows))))

    def longest_list(self, classes: int) -> int:
        return classes if classes <= TILE else contract.LONGEST_MERGE

    def copies(self, scan: contract.Scan) -> int:
        """A power of two, and no fewer than the rows of a warp; a megabyte in all where that is possible."""
        return 1 << (min(scan.rows, max(1, 2**18 // scan.classes)) - 1).bit_length()

    def run(self, kernel: str, dtype: str, scan: contract.Scan, *rest: tuple[Any, ...]) -> None:
        function, layout, buffer = self.card.load(kernel, dtype)
        level = 5 if scan.chunks > 1 else min(5, ((scan.classes - 1) // ITEMS).bit_length())  # 2^level lanes a row
        lanes = (scan.rows if kernel in contract.MERGES else scan.rows * scan.chunks) << level
        threads, arguments = warps(kernel) * WARP, buffer()
        first = ctypes.addressof(arguments)
        pointers = first + layout.size // 2
        layout.pack_into(arguments, 0, *sum(rest, scan), level, *range(first, pointers, 8))
        self.card.driver.launch(function, -(-lanes // threads), threads, self.handle, pointers)
