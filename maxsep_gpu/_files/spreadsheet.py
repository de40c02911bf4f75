"""Keeping text as text in a spreadsheet: an apostrophe goes before any cell that it would run or convert."""

import json
import re
import unicodedata
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .tables.table import Aside, Table

MOST_DIGITS = 15  # a spreadsheet rounds a longer number
LONGEST_CELL = 32_000  # characters; Excel holds at most 32,767
_FORMULA = re.compile(r"\s*([-=+@\t\r']|#[A-Z/0_]+[!?]?\s*$|(true|false)\s*$)", re.IGNORECASE)
_PART_OF_A_VALUE = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|(?<=[0-9])[.\s]*([ap]m?|e|t|z)(?![a-z])"
    r"|[-\u2212+.,'/:%()\d\s]",
    re.IGNORECASE,
)


def needs_guard(text: str) -> bool:
    """Whether it starts as a formula does, or has digits and nothing that an amount, a date or a time could lack."""
    if _FORMULA.match(text):
        return True
    rest = _PART_OF_A_VALUE.sub("", text)
    return bool(re.search(r"\d", text)) and all(unicodedata.category(sign) == "Sc" for sign in rest)  # a currency


def guarded(value: Any) -> str:
    """A value as a cell of a CSV file."""
    text = as_cell(value)
    if isinstance(value, int | float | Decimal):
        return f"'{text}" if not isinstance(value, float) and abs(value) >= 10**MOST_DIGITS else text
    return f"'{text}" if needs_guard(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and needs_guard(cell[1:]) else cell


def is_plain_number(cell: str) -> bool:
    """Whether a spreadsheet would take the cell for a number, and save it as the same number."""
    return bool(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", cell)) and len(cell) <= MOST_DIGITS


def shortened(text: str) -> str:
    """As much of a text as a cell holds."""
    return text if len(text) <= LONGEST_CELL else text.strip()[:LONGEST_CELL]


def as_cell(value: Any) -> str:
    """A value as text. Bytes that spell none are a UUID if they are 16, and otherwise hexadecimal."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if value.decode().isprintable():
                return value.decode()
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_cell)
    return "" if value is None else str(value)


class Unguarded(Table):
    """A sheet, in whatever format it has been saved since, without the apostrophes that guard its cells."""

    def __init__(self, raw: Table) -> None:
        self.raw, self.path, self.total, self.metadata = raw, raw.path, raw.total, raw.metadata
        self.has_header, self.is_text, self.separator = raw.has_header, raw.is_text, raw.separator
        self.columns = [column._replace(name=unguarded(column.name)) for column in raw.columns]

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        self.raw.verbatim = self.verbatim
        for batch in self.raw.batches(numbers, others):
            yield pa.table(list(map(_unguarded_column, batch.columns)), names=batch.column_names)

    def locate(self, row: int) -> str:
        return self.raw.locate(row)

    def notes(self) -> list[str]:
        return self.raw.notes()

    def asides(self) -> list[Aside]:
        return self.raw.asides()


def _unguarded_column(cells: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    if not (is_text and pc.any(pc.starts_with(cells, "'")).as_py()):
        return cells
    return pa.array([cell and unguarded(cell) for cell in cells.to_pylist()], cells.type)
