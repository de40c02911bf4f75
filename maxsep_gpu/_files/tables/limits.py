"""How large the parts of a table may be. The number of rows has no limit, except in a workbook."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..._core.encoders import MAX_CHARACTERS
from ..safety import UnsupportedError
from .table import Table

LONGEST_LINE = 2**24  # in bytes; lines that a quoted cell joins count as one, and so does an item of a JSON array
MOST_COLUMNS = 250_000
MOST_FIELDS = 20_000  # different ones in a JSON file, nested ones included
DEEPEST_NESTING = 32  # objects and lists within each other, in JSON
LARGEST_WORKBOOK = 2**28  # in bytes, once it is unpacked
MOST_WORKSHEET_CELLS = 2**24  # in the rectangle from A1 to the last filled row and column


def line_too_long(place: str) -> UnsupportedError:
    return UnsupportedError(f"{place} is longer than the limit of {LONGEST_LINE >> 20} MiB; shorten or remove it")


def too_many_columns(place: str) -> UnsupportedError:
    return UnsupportedError(
        f"{place} has more columns than the limit of {MOST_COLUMNS:,}; mend it, or save its rows as .npy or as lists"
    )


def too_many_fields(path: Path) -> UnsupportedError:
    return UnsupportedError(
        f"{path} has more different fields than the limit of {MOST_FIELDS:,}; save long rows of numbers as lists"
    )


def nested_too_deeply(place: str) -> UnsupportedError:
    return UnsupportedError(
        f"{place} nests objects or lists deeper than the limit of {DEEPEST_NESTING} levels; flatten or remove it"
    )


def require_short_texts(table: Table, column: int, texts: pa.Array, first_row: int) -> None:
    """Refuse a batch of a column's texts, which starts at `first_row`, if one is too long to encode."""
    lengths = pc.utf8_length(texts)
    row = pc.index(pc.greater(lengths, MAX_CHARACTERS), True).as_py()
    if row >= 0:
        raise UnsupportedError(
            f"{table.locate(first_row + row)} has a text of {lengths[row].as_py():,} characters in "
            f"{table.describe(column)}, and the limit is {MAX_CHARACTERS:,}; shorten it, or split it into several rows"
        )
