"""Tables of text as people save them. What could be read in two ways is refused with the way to settle it."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.checks import TooLargeError
from .binary import choose

LIMIT = 200 * 10**6  # bytes: parsed cells take about ten times the file's size
NAME_HEADINGS = {"", "class", "classes", "class_name", "class_id", "category", "id", "index", "label", "labels", "name"}
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "none", "null"}
DECIMAL_COMMA = re.compile(r"\b0,|,(?![0-9]{3}\b)")
WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" is text
WHOLE_AS_FLOAT = re.compile(r"-?[0-9]{1,15}\.0|-?[0-9]\.[0-9]{18}e\+0[0-9]")  # as pandas and np.savetxt write them


class Line(NamedTuple):
    number: int
    cells: list[str]


def read_numbers(path: Path) -> tuple[np.ndarray | None, np.ndarray]:
    """The names in the first column, if it holds names, and the matrix."""
    lines = _lines(path, " ")
    start = next((i for i, line in enumerate(lines) if any(map(_is_value, line.cells[1:] or line.cells))), None)
    if start is None:
        raise ValueError(f"{path} holds no numbers; its last line starts with {lines[-1].cells[0]!r}")
    first, width = lines[start].cells, len(lines[-1].cells)
    if _counts(first[1:]) and first[0].lower() in NAME_HEADINGS:  # pandas numbers its columns
        start += 1
    elif _counts(first) or (_counts(first[1:]) and _is_value(first[0]) != _is_value(lines[-1].cells[0])):
        raise ValueError(
            f"line {lines[start].number} of {path} counts {', '.join(first[:3])}, ..., which may be column numbers or "
            "values; remove it, or write the values with decimal points"
        )
    above, body = lines[start - 1].cells if start else [], lines[start:]
    header = above if len(above) == width and all(above[1:]) else None
    if not body or (len(above) == width > 1 and not any(above[1:])):
        raise ValueError(f"line {lines[start - 1].number} of {path} has no values; add them, or a header below it")
    _require_width(path, body)
    named = _has_names(path, body, header)
    matrix = _numbers(path, [Line(number, cells[named:]) for number, cells in body])
    if named and body[-1].cells[0].lower() in ("total", "sum") and np.allclose(matrix[-1], matrix[:-1].sum(axis=0)):
        raise ValueError(f"line {body[-1].number} of {path} is the total of the others, not a class; remove it")
    return _labels(path, body, 0) if named else None, matrix


def read_column(path: Path, key: str | None, rows: int) -> np.ndarray:
    """The labels of `rows` rows. A line above them that is not one of them is a header."""
    lines = _lines(path, "\t")
    extra = min(max(len(lines) - rows, 0), 3)
    heads, body = lines[:extra], lines[extra:]
    width, column = len(lines[-1].cells), 0
    if width > 1 or key:
        header, body = (heads[-1], body) if heads else (lines[0], lines[1:])
        column = header.cells.index(choose(path, key, [name for name in header.cells if name], "column"))
        _require_width(path, [header, *body[:1]])
    _require_width(path, body)
    values = {line.cells[column] for line in body[1:]}
    if not heads and body and (top := body[0].cells[column]) not in values and top.lower() in NAME_HEADINGS:
        body = body[1:]
    elif width == 1 and any(line.cells[0] in values or _is_number(line.cells[0]) for line in heads):
        body = lines
    return _labels(path, body, column)


def as_written(texts: list[str]) -> np.ndarray:
    """Integers if every label is one; else the text as it is."""
    distinct = set(texts)
    if all(map(WHOLE.fullmatch, distinct)):
        return np.array(texts).astype(np.int64)
    if all(WHOLE_AS_FLOAT.fullmatch(text) and float(text).is_integer() for text in distinct):
        return np.array(texts, dtype=np.float64).astype(np.int64)
    return np.array(texts)


def _lines(path: Path, otherwise: str) -> list[Line]:
    """The lines that are not blank, split at the separator that most of the last ones hold."""
    if (size := path.stat().st_size) > LIMIT:
        raise TooLargeError(f"{path} is {size / 1e6:,.0f} MB, but a table may be {LIMIT // 10**6} MB; save it as .npy")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text (byte {error.start}); save it as 'CSV UTF-8'") from None
    if "\0" in text:
        raise ValueError(f"{path} holds zero bytes, so it is not UTF-8 text; save it as 'CSV UTF-8'")
    tail = [re.sub(r'"[^"]*"', "", line).strip(" ") for line in text.rstrip().rsplit("\n", 20)[-20:] if line.strip()]
    separator = next((mark for mark in "\t;,|" if 2 * sum(mark in line for line in tail) > len(tail)), otherwise)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} of {path} is malformed: {error}") from None
    if not lines:
        raise ValueError(f"{path} is empty")
    used = [i for i in range(max(len(c) for _, c in lines)) if any(i < len(c) and c[i] for _, c in lines)]
    return [Line(number, cells[used[0] : used[-1] + 1]) for number, cells in lines]


def _numbers(path: Path, body: list[Line]) -> np.ndarray:
    """Commas are decimal ones if some cell shows that they cannot group thousands, and none has a point."""
    text = " ".join(" ".join(cells) for _, cells in body)
    if "," in text and "." not in text and DECIMAL_COMMA.search(text):
        body = [Line(number, [cell.replace(",", ".") for cell in cells]) for number, cells in body]
    try:
        return np.array([cells for _, cells in body], dtype=np.float64)
    except ValueError:
        number, cell = next((n, cell) for n, cells in body for cell in cells if not _is_number(cell))
        advice = "write numbers as in -1234.5, and keep no other text than names in the first column"
        problem = f"{cell!r} is not a number; {advice}" if cell else "a value is missing"
        raise ValueError(f"line {number} of {path}: {problem}") from None


def _require_width(path: Path, body: list[Line]) -> None:
    for number, cells in body:
        if len(cells) != len(body[0].cells):
            raise ValueError(
                f"line {number} of {path} has {len(cells)} cells, but line {body[0].number} has {len(body[0].cells)}; "
                "keep only the table, and quote names that hold its separator"
            )


def _has_names(path: Path, body: list[Line], header: list[str] | None) -> bool:
    column = [line.cells[0] for line in body]
    if len(body[0].cells) == 1:
        return False
    if (header and header[0].lower() in NAME_HEADINGS) or not any(map(_is_value, column)):
        return True
    if _counts(column):
        raise ValueError(
            f"the first column of {path} counts {', '.join(column[:3])}, ..., which may be labels or values; head it "
            "'label', or write the values with decimal points"
        )
    return 2 * sum(map(_is_value, column)) < len(column)  # names, a few of which are numbers


def _labels(path: Path, body: list[Line], column: int) -> np.ndarray:
    if blank := next((line for line in body if not line.cells[column]), None):
        raise ValueError(f"line {blank.number} of {path} has no label")
    return as_written([line.cells[column] for line in body])


def _counts(cells: list[str]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(cells) >= 3 and any(all(cell == str(i) for i, cell in enumerate(cells, first)) for first in (0, 1))


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_value(cell: str) -> bool:
    """A number, also one that is misspelt or marked as missing, as opposed to a word."""
    return _is_number(cell) or bool(re.fullmatch(r"[-+(]?[0-9][-0-9.,' eE%)]*", cell)) or cell.lower() in MISSING - {""}
