"""Keeping text as text in a spreadsheet: an apostrophe goes before any cell that it would run or convert."""

import json
import re
import unicodedata
import uuid
from contextlib import suppress
from decimal import Decimal
from typing import Any

MOST_DIGITS = 15  # a spreadsheet rounds a longer number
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
