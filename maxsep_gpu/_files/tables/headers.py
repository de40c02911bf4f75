"""Telling a table's titles, its header and its first row apart, by comparing them with the rows further down.

What could be read in two ways is refused with the way to settle it. A line that may be data is never taken for a title.
"""

import warnings
from pathlib import Path

from .cells import WHOLE, Kind, counts_up, folded, is_data, is_heading, is_number, kind_of
from .records import Dialect, Record
from .table import Hints

COMPARED_ROWS = 20
JUDGED_COLUMNS = 2000  # of a wider table, the first so many show which line is its header
_PLACEHOLDERS = {"missing", "unknown", "error", "tbd", "undefined", "nil", "empty", "blank"}  # for a number


def fits(cells: list[str], width: int) -> bool:
    """Whether a record has a cell for each column, and nothing beyond them."""
    return len(cells) >= width and not any(cells[width:])


class Top:
    """The first filled records of a table, without its margin. A `position` is an index among them."""

    def __init__(self, path: Path, filled: list[Record], width: int, dialect: Dialect, hints: Hints) -> None:
        self.path, self.records, self.width, self.dialect, self.hints = path, filled, width, dialect, hints
        self.wanted = hints.wanted_names()
        fitting = [record.cells for record in filled if fits(record.cells, width)]
        rows = fitting[len(fitting) // 2 :][-COMPARED_ROWS:]
        columns = [[cells[i] for cells in rows if cells[i]] for i in range(min(width, JUDGED_COLUMNS))]
        self.numeric = [i for i, cells in enumerate(columns) if kind_of(cells) in (Kind.NUMBER, Kind.VECTOR)]
        if width > 1 and any(map(_is_word, columns[0])):  # the first column holds names, of which some may be numbers
            self.numeric = [i for i in self.numeric if i]
        # The columns in which a word stands out as a heading:
        self.values = self.numeric or [i for i, cells in enumerate(columns) if cells and all(map(is_data, cells))]
        self.starts_with_names = bool(columns[0]) and 0 not in self.values

    def find_header(self) -> int | None:
        """The position of the header, if there is one."""
        forced = self.hints.forced_header
        if forced is False:
            return None
        for position, record in enumerate(self.records):
            if self._is_header(position):
                if not self._is_title_of_header(position):
                    return position
            elif fits(record.cells, self.width) and self._is_mostly_data(record.cells):
                return position if forced or self._numbers_the_columns(position) else None
        if forced:
            return next((i for i, record in enumerate(self.records) if self._is_full(record)), 0)
        return None

    def names(self, position: int) -> list[str]:
        """The header's cells, one for each column. np.savetxt puts '# ' before them, and R leaves out the first."""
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
        if self.hints.holds_prose:
            return 0
        return next((i for i in range(len(self.records)) if not self._is_title(i)), len(self.records))

    def _is_header(self, position: int) -> bool:
        """Whether the record has words where the rows have numbers, or else a name that only a header would hold."""
        cells = self.names(position)
        if len(cells) != self.width:
            return False
        if not self.values:
            is_first_row = not any(map(self._is_full, self.records[:position]))
            return any(folded(cell) in self.wanted or (is_first_row and is_heading(cell)) for cell in cells)
        # pandas leaves the first heading empty, above its index.
        above = [cells[i] for i in self.values if i or cells[i] or self.width == 1] or [cells[-1]]
        if any(is_number(cell) and not WHOLE.fullmatch(cell) and cell.lower() != "nan" for cell in above):
            return False
        named = [cell for cell in above if _is_word(cell) or folded(cell) in self.wanted]
        repeats_one_word = len(named) > 1 and len(set(named)) == 1 and not is_heading(cells[0])
        return 2 * len(named) > len(above) and not repeats_one_word

    def _is_title_of_header(self, position: int) -> bool:
        """Whether a record of words is a title, or names groups of columns, and the next record is the true header."""
        if position + 1 == len(self.records) or not self._is_header(position + 1):
            return False
        cells = self.records[position].cells
        return (
            self._is_set_apart(position)
            or cells[0].startswith("#")
            or not all(cells[1 : self.width])
            or self._count_known_names(position + 1) > self._count_known_names(position)
        )

    def _is_title(self, position: int) -> bool:
        """Whether a record above the rows of a table without a header cannot be a row itself."""
        line, _, cells, _ = self.records[position]
        is_set_apart = self._is_set_apart(position)
        if not fits(cells, self.width):
            is_comment = cells[0].startswith("#") and not is_data(cells[0])
            return is_comment or (is_set_apart and _is_word(cells[0])) or not any(map(is_data, cells))
        if any(cells[1:]) or is_data(cells[0]):
            return False
        # A spreadsheet pads a title to the table's width, so it looks like a name without values.
        if is_set_apart:
            return True
        if not self.values or self.width == 1:
            return False
        if not self.starts_with_names:
            return True
        if " " in cells[0]:
            warnings.warn(f"line {line} of {self.path}, {cells[0]!r}, has no values: taken for a title", stacklevel=2)
        return " " in cells[0]

    def _numbers_the_columns(self, position: int) -> bool:
        """Whether a record of whole numbers is the header that pandas gives to unnamed columns. Doubt is refused."""
        line, _, cells, _ = self.records[position]
        numbered = [i for i in self.values if WHOLE.fullmatch(cells[i])]
        numbers = [int(cells[i]) for i in numbered]
        others = [cells[i] for i in set(range(min(self.width, JUDGED_COLUMNS))) - set(numbered)]
        if not numbers or len(set(numbers)) < len(numbers) or min(numbers) < 0 or any(map(is_data, others)):
            return False

        could_be_numbering = numbers == sorted(numbers) and (len(numbers) > 1 or numbers[0] == 0)
        has_heading = not cells[0] or self._count_known_names(position) or any(_is_word(cells[i]) for i in self.values)
        if could_be_numbering and has_heading and position + 1 < len(self.records):
            return True
        if not self._differs_from_rows(position, numbered, could_be_numbering, stands_alone=not others):
            return False
        if self.hints.header is None:
            start = ", ".join(cells[: min(self.width, 4)]) + (", ..." if self.width > 4 else "")
            raise ValueError(
                f"line {line} of {self.path} reads {start}, which may be column numbers or values; "
                "pass --header or --no-header"
            )
        return self.hints.header

    def _differs_from_rows(self, position: int, numbered: list[int], rises: bool, stands_alone: bool) -> bool:
        """Whether the whole numbers in these columns of a record would be odd as a row of the table."""
        numbers = [self.records[position].cells[i] for i in numbered]
        below = [r.cells for r in self.records[position + 1 :][:COMPARED_ROWS] if fits(r.cells, self.width)]
        is_decimal = [[not WHOLE.fullmatch(cells[i]) for i in numbered] for cells in below]
        if counts_up(numbers):  # beside a name, as among attributes, it is a row if other rows hold whole numbers too
            return stands_alone or all(map(any, is_decimal))
        decimal_columns = [all(column) for column in zip(*is_decimal, strict=True)]
        if not rises:
            return len(numbers) > 2 and len(below) > 2 and all(decimal_columns)
        if not below or not (stands_alone or len(below) > 2):
            return False
        return any(decimal_columns) if numbers[0] == "0" else all(decimal_columns)

    def _count_known_names(self, position: int) -> int:
        return sum(is_heading(cell) or folded(cell) in self.wanted for cell in self.names(position) if cell)

    def _is_full(self, record: Record) -> bool:
        return fits(record.cells, self.width) and all(record.cells[1 : self.width])

    def _is_set_apart(self, position: int) -> bool:
        """Whether an empty line follows."""
        following = self.records[position + 1 : position + 2]
        return bool(following) and following[0].line > self.records[position].last_line + 1

    def _is_mostly_data(self, cells: list[str]) -> bool:
        return bool(self.values) and 2 * sum(is_data(cells[i]) for i in self.values) >= len(self.values)


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_data(cell) and cell.lower() not in _PLACEHOLDERS
