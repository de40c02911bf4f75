"""A list of labels, one a line. It has no key, so its length must show which of its first lines are not labels."""

import re
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..formats import TEXT, WORKBOOK, Source, suffix_of
from ..spreadsheet import unguarded
from ..tables.cells import folded, is_heading, is_missing, is_number, names_labels, words
from ..tables.grid import GridTable
from ..tables.records import Record
from ..tables.shards import open_table, read_records
from ..tables.table import SAMPLE_ROWS, Hints
from .cells import Cells, cells_of_column
from .joining import wrong_count

MOST_LINES_ABOVE = 3
# Headings that people give to a list of labels, beyond those that mark a column as labels in any table.
HEADINGS = {"y", "animal", "breed", "cluster", "digit", "genre", "group", "gt", "intent", "kind", "language", "names"}
HEADINGS |= {"outcome", "sentiment", "species", "tag", "topic", "true", "truth", "type", "value", "word", "x", "answer"}


class LabelList(NamedTuple):
    cells: Cells  # one for each row
    report: str


def read_list(source: Source, rows: int, hints: Hints) -> LabelList | None:
    """The labels of so many rows. None if the file is not a list, but a table."""
    path, key = source
    if not (path.is_file() and suffix_of(path) in (*TEXT, *WORKBOOK)):
        return None
    head = list(islice(read_records(path, hints._replace(is_sheet=True)), SAMPLE_ROWS))
    if not head:
        raise ValueError(f"{path} is empty")
    top = [record for record in head if record.cells[0]][: MOST_LINES_ABOVE + 1]
    is_headed_by_key = key is not None and folded(key) in [folded(record.cells[0]) for record in top]
    if any(any(record.cells[1:]) for record in head) or not (key in (None, "1") or is_headed_by_key):
        return None
    if not top or _has_spaced_columns([record.cells[0] for record in top]):
        return None

    table = open_table(path, hints._replace(header=False, binding=True, holds_prose=True))
    assert isinstance(table, GridTable)
    table.skips_empty_rows = True
    cells = cells_of_column(table, 0)
    cells = replace(cells, name=str(path), values=[unguarded(value) for value in cells.values])
    lines = _Lines(cells, top, hints._replace(header=True, binding=True) if is_headed_by_key else hints)

    if (above := cells.codes.size - rows) > 0:
        if above > MOST_LINES_ABOVE or not lines.are_headings(above):
            raise wrong_count(path, cells.codes.size - _may_be_heading(cells.values[0]), rows, above == 1)
        cells = replace(cells, codes=cells.codes[above:], locate=lambda row: table.locate(row + above))
    else:
        filled = _filled_lines(table, cells.codes.size)
        above = int(lines.start_with_header(has_blank_line=filled[-1] >= filled.size))
        if above or filled.size < rows:
            cells = _with_blank_lines(cells, table, filled, rows, above)
    _refuse_ids_with_labels(cells, path.name)
    heading = f"header {top[above - 1].cells[0]!r}" if above else "no header"
    return LabelList(cells, f"{path}: a line for each of {rows:,} rows, by position; {heading}")


class _Lines:
    """Tells the lines above a list from its labels."""

    def __init__(self, cells: Cells, top: list[Record], hints: Hints) -> None:
        self.texts, self.counts, self.top, self.hints = cells.values, np.bincount(cells.codes), top, hints

    def start_with_header(self, has_blank_line: bool) -> bool:
        """Whether the first line is a header although the count leaves no room for one, so that a label is missing."""
        if self.hints.forced_header is not None or self.hints.header is False:
            return bool(self.hints.forced_header)
        first = self.texts[0]
        if self.counts[0] > 1 or is_number(first) or is_missing(first):
            return False
        if is_heading(first) or _are_numbers(self.texts[1:]):
            return True
        others_repeat = self.counts.size > 1 and bool(np.median(self.counts[1:]) > 1)
        return sum([others_repeat, has_blank_line, _may_be_heading(first)]) >= 2

    def are_headings(self, above: int) -> bool:
        """Whether the lines that the count leaves over are a title and a header, and not surplus labels."""
        if self.hints.header and above == 1:
            return True
        lines, rest = [record.cells[0] for record in self.top[:above]], self.texts[above:]
        if lines != self.texts[:above] or self.counts[:above].max() > 1:
            return False
        if lines == ["0"] and not any(map(is_number, rest)):  # pandas' name for a Series that has none
            return self.hints.forced_header is not False
        if any(is_number(line) or is_missing(line) for line in lines):
            return False
        has_spaces = any(" " in text for text in rest)
        is_title = [
            line.startswith("#") or (" " in line and not has_spaces) or below.line > record.last_line + 1
            for line, record, below in zip(lines, self.top, self.top[1:], strict=False)
        ]
        if self.hints.forced_header is False:
            return all(is_title)
        if self.hints.header or _may_be_heading(lines[-1]) or _are_numbers(rest) or all(is_title):
            return True
        return all(is_title[:-1]) and bool(self.counts[above:].max(initial=0) > 1)  # a word above labels that repeat


def _filled_lines(table: GridTable, count: int) -> np.ndarray:
    """The number from 0 of each line that is not blank, in a table that has been read."""
    if not table.skipped:
        return np.arange(count)
    return np.array([record.line - 1 for record in table.records() if any(record.cells)])


def _with_blank_lines(cells: Cells, table: GridTable, filled: np.ndarray, rows: int, above: int) -> Cells:
    """A list that is too short is right only if it has a blank line for each row without a label."""
    ends_with_one_blank_line = table.skipped == 1 and filled[-1] == filled.size - 1  # as editors leave behind
    if filled.size + table.skipped != rows + above or ends_with_one_blank_line or (above and filled[0]):
        raise wrong_count(table.path, filled.size - above, rows)
    codes = np.full(rows + above, len(cells.values), np.int32)
    codes[filled] = cells.codes
    return replace(
        cells, values=[*cells.values, None], codes=codes[above:], locate=lambda row: table.place(row + above + 1)
    )


def _has_spaced_columns(lines: list[str]) -> bool:
    """'label confidence' heads two columns, but 'true label' may head one."""
    header, *below = [line.split() for line in lines]
    are_aligned = bool(below) and all(len(cells) == len(header) for cells in below)
    return are_aligned and len(header) > 1 and "label" in map(folded, header) and not names_labels(lines[0])


def _may_be_heading(text: str) -> bool:
    parts = words(text)
    return bool(parts) and not is_number(text) and (is_heading(text) or set(parts) <= HEADINGS | {"name", "class"})


def _are_numbers(texts: list[str]) -> bool:
    return any(map(is_number, texts)) and all(is_number(text) or is_missing(text) for text in texts)


def _refuse_ids_with_labels(cells: Cells, name: str) -> None:
    """Lines such as '1 7' or 'a.jpg cat' would each be a class of their own."""
    if cells.codes.size < 2 or np.bincount(cells.codes).max() > 1:
        return
    parts = [(cells.values[code] or "").split() for code in cells.codes.tolist()]
    if min(map(len, parts)) < 2 or len({part[0] for part in parts}) < len(parts):
        return
    if all(re.search("[0-9./_]", part[0]) for part in parts) or all(is_number(part[-1]) for part in parts):
        raise ValueError(
            f"each line of {cells.name} seems to hold an id and a label, as in {' '.join(parts[0])!r}; name the column "
            f"of labels as {name}:{len(parts[0])}, or keep the labels alone"
        )
