"""Cutting the features out of long lines before Arrow parses them.

Labels and ids are read in a pass of their own, which would otherwise cost nearly as much as reading the features.
What is cut out is not checked here, but in the pass that reads it.
"""

import re
from collections.abc import Sequence

import numpy as np

from .blocks import Block, positions_of
from .records import INSIDE_QUOTES, Dialect

LONG_LINE = 1024  # bytes; cutting a line takes as long as Arrow needs to parse a third of this
FEW_CELLS = 16


def has_long_lines(block: Block) -> bool:
    return len(block.data) >= LONG_LINE * block.lines


def outer_cells(block: Block, dialect: Dialect, wanted: Sequence[int], width: int) -> tuple[bytes, slice] | None:
    """The first or the last few cells of each line, and which columns these are. None if that will not do."""
    left, right = max(wanted) + 1, width - min(wanted)
    count, data = min(left, right), block.data
    ends = positions_of("\n", data if data.endswith(b"\n") else data + b"\n")
    if count > min(FEW_CELLS, width - 1) or ends.size != block.lines:
        return None
    if dialect.quoting and b'"' in data and (np.searchsorted(positions_of('"', data), ends) % 2).any():
        return None  # a cell spans lines

    mark = re.escape(dialect.separator)
    cell = rf'(?:"{INSIDE_QUOTES}"|[^{mark}"]*+)' if dialect.quoting else f"[^{mark}]*+"
    cells = re.compile(f"((?:{cell}{mark}){{{count - 1}}}{cell}){mark}".encode())
    direction, parts = 1 if left <= right else -1, []  # quoted cells read the same from either end
    for start, end in zip([0, *(ends[:-1] + 1).tolist()], ends.tolist(), strict=True):
        if direction == 1:
            found = cells.match(data, start, end)
        else:
            found = cells.match(data[max(start, end - LONG_LINE) : end].removesuffix(b"\r")[::-1])
        if not (found and found[1]):  # Arrow would skip an empty line
            return None
        parts.append(found[1][::direction])
    return b"\n".join(parts), slice(count) if direction == 1 else slice(-count, None)


def without_number_lists(data: bytes) -> bytes:
    """JSON lines in which each list that holds no text and no other list is empty."""
    brackets = np.flatnonzero(np.frombuffer(data, np.uint8) - np.uint8(ord("[")) <= 2)  # '[', '\' and ']'
    kinds, quotes = np.frombuffer(data, np.uint8)[brackets], positions_of('"', data)
    if np.isin(brackets[kinds == ord("\\")] + 1, quotes).any():
        return data  # with an escaped quote, counting quotes does not show what is text
    quotes_before = np.searchsorted(quotes, brackets)
    is_list = (kinds[:-1] == ord("[")) & (kinds[1:] == ord("]"))
    is_list &= (quotes_before[:-1] % 2 == 0) & (quotes_before[:-1] == quotes_before[1:])
    starts, stops = [0, *brackets[1:][is_list].tolist()], [*(brackets[:-1][is_list] + 1).tolist(), len(data)]
    return b"".join(data[start:stop] for start, stop in zip(starts, stops, strict=True))
