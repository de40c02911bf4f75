"""The layout of a text table, from its first lines: titles, header, margins and decimal mark.

What could be read in two ways is refused with the way to settle it. A line that may be data is never taken for a title.
"""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from .cells import WHOLE, Kind, counts_up, folded, is_data, is_heading, is_number, kind_of
from .records import Dialect, Record
from .table import SAMPLE_ROWS, Hints

_DECIMAL_COMMA = re.compile(r"\b0,|,(?![0-9]{3}\b)")  # a comma that cannot be grouping thousands
_PLACEHOLDERS = {"missing", "unknown", "error", "tbd", "undefined", "nil", "empty", "blank"}


class Layout(NamedTuple):
    dialect: Dialect
    first_line: int  # where the rows start
    margin: int  # empty columns to the left of the table
    width: int
    sample: list[Record]  # the first rows, margins included
    names: list[str] | None = None
    header_line: int | None = None
    decimal_comma: bool = False
    promised_rows: int | None = None  # from the first line of a word2vec file


def find_layout(path: Path, head: list[Record], dialect: Dialect, hints: Hints) -> Layout:
    """The layout that the first records show."""
    if promised := _word2vec_count(head, dialect):
        return Layout(dialect, head[1].line, 0, len(head[1].cells), head[1:SAMPLE_ROWS], promised_rows=promised)
    filled = [record for record in head if any(record.cells)]
    if not filled:
        raise ValueError(f"{path} is empty")
    margin = min(next(i for i, cell in enumerate(record.cells) if cell) for record in filled)
    lengths = Counter(len(record.cells) for record in filled[-20:])
    usual = max(lengths, key=lambda length: (lengths[length], length))
    used = (any(column) for column in zip(*(r.cells for r in filled if len(r.cells) == usual), strict=True))
    width = max(i + 1 for i, is_used in enumerate(used) if is_used) - margin
    top = _Top(path, [record._replace(cells=record.cells[margin:]) for record in filled], width, dialect, hints)

    if (position := top.find_header()) is not None:
        first_line, names, header_line = filled[position].last_line + 1, top.names(position), filled[position].line
    elif (titles := top.count_titles()) == len(filled):
        raise ValueError(f"{path} holds no numbers; its last line starts with {filled[-1].cells[margin][:40]!r}")
    else:  # with nothing above them, bare separators may be rows of missing values
        first_line, names, header_line = filled[titles].line if titles or margin else 1, None, None
    sample = [record for record in filled if record.line >= first_line][:SAMPLE_ROWS]
    comma = _has_decimal_commas([record.cells[margin:] for record in sample], top.numeric)
    return Layout(dialect, first_line, margin, width, sample, names, header_line, comma)


def _word2vec_count(head: list[Record], dialect: Dialect) -> int | None:
    """The number of words, if the first line reads 'count width' and a word and so many numbers follow."""
    if len(head) < 2 or dialect.separator not in " \t":
        return None
    first = " ".join(head[0].cells).split()
    if len(first) != 2 or not all(map(str.isdecimal, first)) or len(head[1].cells) != int(first[1]) + 1:
        return None
    return int(first[0]) if int(first[1]) > 1 or not is_number(head[1].cells[0]) else None


def fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])


def _has_decimal_commas(rows: list[list[str]], numeric: list[int]) -> bool:
    """Commas are decimal ones if some cell shows that they cannot group thousands, and none has a point."""
    text = " ".join(cells[i] for cells in rows for i in numeric if i < len(cells) and cells[i][:1] not in "[({")
    return "," in text and "." not in text and bool(_DECIMAL_COMMA.search(text))


class _Top:
    """Tells titles, the header and the first row apart, by comparing them with the rows further down."""

    def __init__(self, path: Path, filled: list[Record], width: int, dialect: Dialect, hints: Hints) -> None:
        self.path, self.records, self.width, self.dialect, self.hints = path, filled, width, dialect, hints
        self.asked = {folded(name) for name in hints.names if not is_number(name)}
        fitting = [record.cells for record in filled if fits(record.cells, width)]
        lower = fitting[len(fitting) // 2 :][-20:]
        columns = [[cells[i] for cells in lower if cells[i]] for i in range(width)]
        self.numeric = [i for i, cells in enumerate(columns) if kind_of(cells) in (Kind.NUMBER, Kind.VECTOR)]
        if width > 1 and any(map(_is_word, columns[0])):  # names, of which some may be numbers
            self.numeric = [i for i in self.numeric if i]
        self.values = self.numeric or [i for i, cells in enumerate(columns) if cells and all(map(is_data, cells))]
        self.starts_with_names = bool(columns[0]) and 0 not in self.values

    def find_header(self) -> int | None:
        """The position of the header among the records."""
        if (forced := self.hints.forced_header) is False:
            return None
        for position, record in enumerate(self.records):
            if self._is_header(position):
                covers_next = position + 1 < len(self.records) and self._is_header(position + 1)
                if not (covers_next and self._is_title_of_header(position)):
                    return position
            elif fits(record.cells, self.width) and self._is_mostly_data(record.cells):
                return position if forced or self._numbers_the_columns(position) else None
        return next((i for i, record in enumerate(self.records) if self._is_full(record)), 0) if forced else None

    def names(self, position: int) -> list[str]:
        """The header's cells, one a column. np.savetxt puts '# ' before them, and R leaves out the first."""
        cells = list(self.records[position].cells)
        if cells[0] == "#" and self.dialect.separator == " " and len(cells) > self.width:
            del cells[0]
        cells[0] = cells[0].removeprefix("# ")
        if len(cells) == self.width - 1 > 1 and not self._is_set_apart(position):
            first_column = [record.cells[0] for record in self.records[position + 1 :]]
            if self.starts_with_names or counts_up(first_column):
                cells.insert(0, "")
        return cells[: self.width] if fits(cells, self.width) else cells

    def count_titles(self) -> int:
        """How many records stand above the rows of a table that has no header. Among texts, any line may be a row."""
        count = len(self.records)
        return next((i for i in range(count) if self.hints.holds_prose or not self._is_title(i)), count)

    def _is_header(self, position: int) -> bool:
        """Whether the record has words where the rows have numbers, or else a name that only a header would hold."""
        cells = self.names(position)
        if len(cells) != self.width:
            return False
        if not self.values:
            is_first_row = not any(map(self._is_full, self.records[:position]))
            return any(folded(cell) in self.asked or (is_first_row and is_heading(cell)) for cell in cells)
        above = [cells[i] for i in self.values if i or cells[i] or self.width == 1] or [cells[-1]]
        named = [cell for cell in above if _is_word(cell) or folded(cell) in self.asked]
        if any(is_number(cell) and not WHOLE.fullmatch(cell) and cell.lower() != "nan" for cell in above):
            return False
        repeats_one_word = len(named) > 1 and len(set(named)) == 1 and not is_heading(cells[0])
        return 2 * len(named) > len(above) and not repeats_one_word

    def _is_title_of_header(self, position: int) -> bool:
        """Of two records of words, whether the first is a title or names groups of columns, so the second is no row."""
        first, second = self.records[position].cells, self.names(position + 1)
        return (
            self._is_set_apart(position)
            or first[0].startswith("#")
            or not all(first[1 : self.width])
            or sum(map(self._is_known_name, second)) > sum(map(self._is_known_name, self.names(position)))
        )

    def _is_full(self, record: Record) -> bool:
        return fits(record.cells, self.width) and all(record.cells[1 : self.width])

    def _is_known_name(self, cell: str) -> bool:
        return bool(cell) and (is_heading(cell) or folded(cell) in self.asked)

    def _is_set_apart(self, position: int) -> bool:
        """Whether an empty line follows."""
        following = self.records[position + 1 : position + 2]
        return bool(following) and following[0].line > self.records[position].last_line + 1

    def _is_mostly_data(self, cells: list[str]) -> bool:
        return bool(self.values) and 2 * sum(is_data(cells[i]) for i in self.values) >= len(self.values)

    def _is_title(self, position: int) -> bool:
        line, _, cells, _ = self.records[position]
        if not fits(cells, self.width):
            is_prose = _is_word(cells[0]) and self._is_set_apart(position)
            is_comment = cells[0].startswith("#") and not is_data(cells[0])
            return is_prose or is_comment or not any(map(is_data, cells))
        if any(cells[1:]) or is_data(cells[0]) or not (self.values or self._is_set_apart(position)):
            return False
        if not self.starts_with_names or self._is_set_apart(position):
            return self.width > 1 or self._is_set_apart(position)
        if " " in cells[0]:  # a spreadsheet pads a title to the table's width, as if it were a name without values
            warnings.warn(f"line {line} of {self.path}, {cells[0]!r}, has no values: taken for a title", stacklevel=2)
        return " " in cells[0]

    def _numbers_the_columns(self, position: int) -> bool:
        """Whether a record of whole numbers is the header that pandas gives to unnamed columns. Doubt is refused."""
        line, _, cells, _ = self.records[position]
        numbered = [i for i in self.values if WHOLE.fullmatch(cells[i])]
        numbers = [cells[i] for i in numbered]
        others = [cells[i] for i in set(range(self.width)) - set(numbered)]
        are_distinct = bool(numbers) and len(set(numbers)) == len(numbers) and min(map(int, numbers)) >= 0
        if not are_distinct or len(others) >= 9 or any(map(is_data, others)):
            return False
        rising = sorted(numbers, key=int) == numbers
        from_start = counts_up(numbers) or (rising and numbers[0] == "0")
        has_heading = not cells[0] or any(map(self._is_known_name, others))
        if has_heading and (from_start or (rising and len(numbers) > 1)) and len(self.records) > position + 1:
            return True
        if from_start and any(_is_word(cells[i]) for i in self.values):
            return True

        below = [[r.cells[i] for i in numbered] for r in self.records[position + 1 :][:20] if fits(r.cells, self.width)]
        decimal = [[not WHOLE.fullmatch(cell) for cell in row] for row in below]
        if counts_up(numbers):  # beside a name, as among attributes, it is a row if other rows hold whole numbers too
            doubtful = not others or all(map(any, decimal))
        elif rising:
            doubtful = (len(numbers) > 1 or from_start) and any(map(all, zip(*decimal, strict=True)))
            doubtful = doubtful and (from_start or all(map(all, decimal))) and (not others or len(below) > 2)
        else:
            doubtful = len(numbers) > 2 and len(below) > 2 and all(map(all, decimal))
        if doubtful and self.hints.header is None:
            start = ", ".join(cells[: self.width][:4]) + ", ..." * (self.width > 4)
            raise ValueError(
                f"line {line} of {self.path} reads {start}, which may be column numbers or values; "
                "pass --header or --no-header"
            )
        return doubtful and bool(self.hints.header)


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_data(cell) and cell.lower() not in _PLACEHOLDERS
