"""Cutting the text of a table into cells.

The csv module is not used, since it drops a quote that does not enclose a whole cell, and joins lines after one.
"""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from . import limits
from .cells import is_number

NO_SEPARATOR = "\x1f"  # no text holds it, so each line is one cell
MANY_LINES = 5  # so many lines of a true cell hardly ever all hold the separator, without a space after it
INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_LINE_END = re.compile(r"\r\n?|\n")


class Dialect(NamedTuple):
    separator: str
    quoting: bool = True  # whether quotes enclose cells
    spans_lines: bool | None = None  # whether they do so even around what looks like rows, if that is known
    has_quoted_cells: bool = False  # the file shows that its writer quotes the cells that need it


class Record(NamedTuple):
    """A line that is not blank, several lines that a quoted cell spans, or a row of a worksheet."""

    line: int
    last_line: int
    cells: list[str]  # without the spaces around them
    verbatim: list[str]

    @classmethod
    def of(cls, cells: list[str], line: int, lines: int = 1) -> "Record":
        return cls(line, line + lines - 1, list(map(str.strip, cells)), cells)

    def padded(self, width: int) -> "Record":
        gap = [""] * (width - len(self.cells))
        return self._replace(cells=self.cells + gap, verbatim=self.verbatim + gap) if gap else self


def records(text: str, dialect: Dialect, line: int, name: str) -> Iterator[Record]:
    """The records of a text that starts on `line`. A quote that does not enclose a whole cell is part of its text."""
    separator, at = dialect.separator, 0
    while at < len(text) and (first := _LINE.match(text, at)):
        end, lines = first.end(), [first[1]]
        if dialect.quoting and '"' in first[1]:
            cells, end = _split_quoted(text, at, separator)
            lines = _LINE_END.split(text[at:end].rstrip("\r\n"))
            if len(lines) > 1 and _takes_for_rows(lines, cells, dialect, line, name):
                end, lines = first.end(), lines[:1]
                cells, _ = _split_quoted(first[1], 0, separator)
        else:
            cells = _split_plain(first[1], separator)
        if len(cells) > limits.MOST_COLUMNS:
            raise limits.too_many_columns(f"line {line} of {name}")
        if first[1].strip() or len(cells) > 1:
            yield Record.of(cells, line, len(lines))
        at, line = end, line + len(lines)


def _split_plain(line: str, separator: str) -> list[str]:
    """The cells of a line, up to one more than the limit. Several spaces are one separator."""
    if separator == " " and ("  " in line or line.startswith(" ") or line.endswith(" ")):
        line = re.sub("  +", " ", line).strip(" ")
    return line.split(separator, limits.MOST_COLUMNS)


def _split_quoted(text: str, at: int, separator: str) -> tuple[list[str], int]:
    """The cells of the record that starts at `at`, up to one more than the limit, and where it ends."""
    mark = re.escape(separator)
    between = " +" if separator == " " else mark
    pattern = re.compile(rf'(?: *"({INSIDE_QUOTES})" *?|([^{mark}\r\n]*))(?:({between})|\r\n?|\n|\Z)')
    cells = []
    for found in pattern.finditer(text, at):
        quoted, bare, continues = found.groups()
        if quoted is not None:
            cells.append(quoted.replace('""', '"'))
        elif bare or separator != " ":
            cells.append(bare)
        if not continues or len(cells) > limits.MOST_COLUMNS:
            break
    return cells, found.end()


def _takes_for_rows(lines: list[str], cells: list[str], dialect: Dialect, line: int, name: str) -> bool:
    """Whether the `lines` that two quotes join into these `cells` are rows, each quote being part of a text.

    Files with tabs or spaces are often written without quoting, so there the rows win. Elsewhere the user must say.
    """
    if dialect.spans_lines or not _look_like_rows(lines, cells, dialect):
        return False
    if dialect.spans_lines is False or dialect.separator == " " or _is_word_vector(lines[0], dialect.separator):
        return True
    place = f"lines {line} to {line + len(lines) - 1} of {name}"
    if dialect.separator == "\t":
        warnings.warn(f"{place} are taken for rows; if their quotes enclose one cell, pass --quotes", stacklevel=2)
        return True
    if dialect.separator == NO_SEPARATOR and not name.lower().endswith(".txt"):
        warnings.warn(f"{place} are taken for one quoted cell; if they are rows, pass --no-quotes", stacklevel=2)
        return False
    raise ValueError(
        f"{place} may be rows with a stray quote at each end, or one row with a quoted cell; pass --no-quotes if they "
        "are rows, or else --quotes"
    )


def _look_like_rows(lines: list[str], cells: list[str], dialect: Dialect) -> bool:
    """Whether each line has a whole row's separators, and not merely because prose has commas."""
    separator, lines = dialect.separator, [line for line in lines if line.strip()]
    if separator == NO_SEPARATOR:
        return not dialect.has_quoted_cells
    counts = {line.count(separator) for line in lines}
    if min(counts) < max(len(cells) - 1, 1):
        return False
    if separator in " \t":
        return len(counts) == 1
    column = next(i for i, cell in enumerate(cells) if "\n" in cell or "\r" in cell)
    rows = [line.split(separator) for line in lines]
    if _is_spaced(rows, column):
        return False
    if len(lines) >= MANY_LINES:
        return True
    beside = [row[:column] + row[len(row) - (len(cells) - column - 1) :] for row in rows]
    are_alike = len({tuple(map(_look, others)) for others in beside}) == 1
    return are_alike and not (dialect.has_quoted_cells and len(lines) == 2)


def _is_spaced(rows: list[list[str]], column: int) -> bool:
    """Whether most of the separators inside the quotes have a space after them, as in prose, unlike the true one."""
    if column:
        true, inside = rows[0][column], [row[column] for row in rows[1:]]
    else:
        true, inside = rows[-1][-1], [row[-1] for row in rows[:-1]]
    return not true.startswith(" ") and 2 * sum(piece.startswith(" ") for piece in inside) > len(inside)


def _look(cell: str) -> tuple[bool, ...]:
    """What the ids or the labels of a column have in common, and a piece of a sentence mostly has not."""
    has_digits = any(map(str.isdigit, cell))
    return not cell, is_number(cell), has_digits, has_digits and " " in cell, cell.count(" ") > 3


def _is_word_vector(line: str, separator: str) -> bool:
    word, *numbers = line.rstrip().split(separator)
    return word.startswith('"') and all(map(is_number, numbers)) and any("." in number for number in numbers)
