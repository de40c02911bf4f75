"""Excel workbooks. A worksheet's cells are turned into the text that a CSV file would hold, and then read alike."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pyarrow as pa

from ..safety import UnsupportedError, decoding
from . import limits, table
from .cells import folded
from .dialects import TOP_LINES, refuse_lines_in_one_cell
from .grid import GridTable, RowFinder
from .layout import find_layout, find_sheet_layout
from .records import NO_SEPARATOR, Dialect, Record
from .table import Aside, Hints

KIND = "an Excel workbook (without a password)"
_ESCAPED = re.compile("_x(00[01][0-9A-F])_")  # how a workbook stores a control character, such as a carriage return
_HOLDS_COMMENTS = re.compile(r"xl/(comments[^/]*|comments/[^/]*|drawings/drawing[^/]*)\.xml")


class Worksheet(NamedTuple):
    title: str
    rows: list[list[str]]  # from row 1 to the last filled one, each up to its last filled cell
    asides: list[Aside]  # its formulas, and the other worksheets

    def records(self, first_row: int = 1) -> Iterator[Record]:
        width = max(map(len, self.rows), default=0)
        for number, cells in enumerate(islice(self.rows, first_row - 1, None), first_row):
            yield Record.of(cells + [""] * (width - len(cells)), number)


class WorkbookTable(GridTable):
    """One worksheet, which is held in memory, since it is slow to parse and is read several times."""

    unit = "row"

    def __init__(self, path: Path, hints: Hints) -> None:
        self._sheet, dialect = read_worksheet(path, hints), Dialect(NO_SEPARATOR)
        head = list(islice((record for record in self._sheet.records() if any(record.cells)), table.SAMPLE_ROWS))
        layout = find_sheet_layout(head, self._sheet.records(), dialect, hints) if hints.is_sheet else None
        super().__init__(path, layout or find_layout(path, head, dialect, hints), hints)

    def records(self) -> Iterator[Record]:
        """An empty row is like a blank line, except in a single column, where it is an empty cell."""
        records = self._sheet.records(self.layout.first_line)
        return (record for record in records if any(record.cells) or self.layout.width == 1)

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        rows, height = RowFinder(self).rows(self.records()), max(table.BATCH_BYTES // (16 * self.layout.width), 1)
        self.skipped = len(self._sheet.rows) - self.layout.first_line + 1
        while some := list(islice(rows, height)):
            self.skipped -= len(some)
            yield self._as_batch(some, numbers, others)
        if self.skipped and not self.skips_empty_rows:
            warnings.warn(f"{self.path} has empty rows, which are skipped and get no row number", stacklevel=2)

    def notes(self) -> list[str]:
        return [f"worksheet {self._sheet.title!r}", *super().notes()]

    def asides(self) -> list[Aside]:
        return [*super().asides(), *self._sheet.asides, *_comments(self.path)]

    def wrong_width(self, record: Record) -> ValueError:
        return ValueError(f"{self.place(record.line)} has a cell outside the table's columns; keep only the table")


def read_worksheet(path: Path, hints: Hints) -> Worksheet:
    """The worksheet that holds the table. A formula gives the value that was stored with it."""
    with _opened(path, values=False) as workbook:
        tops = {sheet.title: _top(path, sheet) for sheet in workbook.worksheets}
        visible = [sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        title = _choose(path, tops, visible, hints)
        rows, formulas = _read_cells(path, workbook[title])
    asides = [Aside(f"cell {name} of {path}", rows[r][c], "formula", title) for (r, c), name in formulas.items()]
    for other, top in tops.items():
        if top and other != title:
            asides.append(Aside(f"worksheet {other!r} of {path}", next(filter(None, top[0])), "worksheet", other))
    if formulas:
        _put_values(path, title, rows, formulas)
    refuse_lines_in_one_cell(path, [f'"{cells[0]}"' for cells in rows[:TOP_LINES] if cells], hints)
    return Worksheet(title, rows, asides)


@contextmanager
def _opened(path: Path, values: bool) -> Iterator[Any]:
    """The workbook, whose formulas read as their stored `values` or else as they were typed."""
    import openpyxl

    with decoding(path, KIND), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions that it would not write back
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.LARGEST_WORKBOOK:
            raise UnsupportedError(
                f"{path} unpacks to more than the limit of {limits.LARGEST_WORKBOOK >> 20} MiB for a workbook; save "
                "its table as 'CSV UTF-8'"
            )
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)) as workbook:
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # some programs state a size that leaves cells out
            yield workbook


def _choose(path: Path, tops: dict[str, list[list[str]]], visible: list[str], hints: Hints) -> str:
    """The worksheet that the user named, or the only filled one, or the only one that has the most wanted names."""
    named = [title for title in tops if hints.worksheet is not None and folded(title) == folded(hints.worksheet)]
    filled = named or [title for title in visible if tops[title]]
    if not filled:
        raise UnsupportedError(f"{path} is empty")
    if len(filled) == 1:
        return filled[0]
    wanted = hints.wanted_names()
    matches = [max(len(wanted.intersection(map(folded, cells))) for cells in tops[title]) for title in filled]
    if hints.worksheet is None and matches.count(max(matches)) == 1:
        return filled[matches.index(max(matches))]
    problem = "has several worksheets" if hints.worksheet is None else f"has no worksheet {hints.worksheet!r}"
    raise UnsupportedError(f"{path} {problem}; pass --worksheet one of: {', '.join(filled[:20])}")


def _top(path: Path, sheet: Any) -> list[list[str]]:
    """The first filled rows of a worksheet."""
    return list(islice(filter(None, map(_row_text, _rows_within_limit(path, sheet))), TOP_LINES))


def _read_cells(path: Path, sheet: Any) -> tuple[list[list[str]], dict[tuple[int, int], str]]:
    """The text of each row's cells, and the name of each cell with a formula, by its indices."""
    rows: list[list[str]] = []
    formulas: dict[tuple[int, int], str] = {}
    height = width = 0
    for r, cells in enumerate(_rows_within_limit(path, sheet)):
        rows.append(_row_text(cells))
        formulas |= {(r, c): cell.coordinate for c, cell in enumerate(cells) if cell.data_type == "f"}
        if rows[-1]:
            height, width = r + 1, max(width, len(rows[-1]))
            _require_few_cells(path, height * width, r)
    return rows[:height], formulas


def _rows_within_limit(path: Path, sheet: Any) -> Iterator[Sequence[Any]]:
    """openpyxl makes up the empty cells before a filled one, so a small file can hold very many."""
    count = 0
    for r, cells in enumerate(sheet.iter_rows()):
        count += max(len(cells), 1)
        _require_few_cells(path, count, r)
        yield cells


def _require_few_cells(path: Path, count: int, row_index: int) -> None:
    if count > limits.MOST_WORKSHEET_CELLS:
        raise UnsupportedError(
            f"by row {row_index + 1}, {path} spans more than the limit of {limits.MOST_WORKSHEET_CELLS:,} cells for a "
            "worksheet; delete what lies outside the table, or save it as 'CSV UTF-8'"
        )


def _put_values(path: Path, title: str, rows: list[list[str]], formulas: dict[tuple[int, int], str]) -> None:
    """Replace formulas by their values. pandas stores any text that starts with '=' as a formula, and with no value."""
    without_value = []
    with _opened(path, values=True) as workbook:
        for r, cells in enumerate(islice(workbook[title].iter_rows(), len(rows))):
            for c in (c for c in range(len(cells)) if (r, c) in formulas):
                if cells[c].value is None and cells[c].data_type == "n":  # an empty text is a value, of another type
                    without_value.append(formulas[r, c])
                else:
                    rows[r][c] = _cell_text(cells[c])
    if without_value:
        warnings.warn(
            f"{path} stores no value for {len(without_value):,} of its formulas, first in cell {without_value[0]}, so "
            "they are read as text; to get their values, open it in a spreadsheet and save it",
            stacklevel=2,
        )


def _row_text(cells: Sequence[Any]) -> list[str]:
    texts = ["" if cell.value is None else _cell_text(cell) for cell in cells]
    while texts and not texts[-1].strip():
        texts.pop()
    return texts


def _cell_text(cell: Any) -> str:
    """A cell's value as text. A number keeps all its digits, whatever its format shows, and a date is in ISO form."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return str(value)
        case int() | float() if value % 1 == 0 and abs(value) < 1e21:
            has_leading_zeros = set(cell.number_format) == {"0"}  # the format 000 shows 7 as 007
            return str(int(value)).zfill(len(cell.number_format) if has_leading_zeros else 0)
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
    if cell.data_type == "f":  # a formula over a range of cells
        return getattr(value, "text", None) or "="
    return str(value)


def _comments(path: Path) -> Iterator[Aside]:
    """The notes on cells and the text boxes of all worksheets. openpyxl skips them when it reads row by row."""
    with decoding(path, KIND), zipfile.ZipFile(path) as archive:
        for name in filter(_HOLDS_COMMENTS.fullmatch, archive.namelist()):
            part = ElementTree.fromstring(archive.read(name))
            for element in (*part.iterfind(".//{*}comment"), *part.iterfind(".//{*}txBody")):
                if text := "".join(element.itertext()).strip():
                    holder = f"the comment on cell {element.get('ref')}" if element.get("ref") else "a text box"
                    yield Aside(f"{holder} of {path}", text, "comment")
