"""What text files and worksheets share: a grid of cells, all of them text, in which a layout marks the table."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from .cells import Kind, is_number, kind_of
from .headers import fits
from .layout import Layout
from .records import Record
from .table import Aside, Column, Hints, Table


class GridTable(Table):
    is_text = True
    unit = "line"  # what a record is called where the user sees it

    def __init__(self, path: Path, layout: Layout, hints: Hints) -> None:
        self.path, self.layout, self.hints = path, layout, hints
        self.has_header = layout.names is not None
        self.skips_empty_rows = layout.is_ragged
        self.skipped = 0  # lines among and below the rows that hold nothing

        stop = layout.margin + layout.width
        sample = [record.padded(stop) for record in layout.sample] if layout.is_ragged else layout.sample
        rows = [record.cells[layout.margin : stop] for record in sample if fits(record.cells, stop)]
        if sample and not rows:
            raise self.wrong_width(sample[0])
        names = layout.names or map(str, range(1, layout.width + 1))
        samples = zip(*rows, strict=True) if rows else [()] * layout.width
        self.columns = [Column(name, kind_of(cells), cells) for name, cells in zip(names, samples, strict=True)]
        first = self.columns[0]
        kind = Kind.TEXT if layout.promised_rows is not None else kind_of(first.sample, first=True)
        self.columns[0] = first._replace(kind=kind)

    @abstractmethod
    def records(self) -> Iterator[Record]:
        """The records below the header, margins included."""

    def place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.path}"

    def locate(self, row: int) -> str:
        found = next(islice(RowFinder(self).rows(self.records()), row, None), None)
        return f"row {row} of {self.path}" if found is None else self.place(found.line)

    def notes(self) -> list[str]:
        layout = self.layout
        notes = [f"header on {self.unit} {layout.header_line}" if self.has_header else "no header"]
        if layout.decimal_comma:
            notes.append("decimal commas")
        skipped = layout.first_line - 1 - self.has_header + self.skipped
        return [*notes, f"{skipped:,} {self.unit}{'' if skipped == 1 else 's'} skipped"]

    def asides(self) -> list[Aside]:
        titles = [title for title in self.layout.titles if not title.cells[0].lower().startswith("sep=")]
        return [Aside(self.place(title.line), cell, "title") for title in titles for cell in title.cells if cell]

    def wrong_width(self, record: Record) -> ValueError:
        place, count = self.place(record.line), len(record.cells)
        if any(cell.startswith('"') and cell.count('"') % 2 for cell in record.cells):
            return ValueError(f"{place} opens a quote that is never closed; close it")
        return ValueError(
            f"{place} has {count:,} cell{'' if count == 1 else 's'}, but the table has "
            f"{self.layout.margin + self.layout.width:,} columns; keep only the table, quote text that holds its "
            "separator, or pass --separator"
        )

    def _as_batch(self, rows: list[Record], numbers: Sequence[int], others: Sequence[int]) -> pa.Table:
        columns, names = [], [str(i) for i in others]
        if numbers:
            columns.append(pa.FixedSizeListArray.from_arrays(self._as_numbers(rows, numbers).ravel(), len(numbers)))
            names.insert(0, "numbers")
        for i in others:
            cells = [(row.verbatim if i in self.verbatim else row.cells)[self.layout.margin + i] for row in rows]
            columns.append(pa.array(cells, pa.string()))
        return pa.table(columns, names=names)

    def _as_numbers(self, rows: list[Record], numbers: Sequence[int]) -> np.ndarray:
        margin = self.layout.margin
        cells = written = [[row.cells[margin + i] for i in numbers] for row in rows]
        if self.layout.decimal_comma:  # a point would group thousands, so it must not pass for a decimal mark
            marks = str.maketrans(",.", ".,")
            cells = [[cell.translate(marks) for cell in row] for row in cells]
        try:
            return np.array(cells, dtype=np.float64).reshape(len(rows), len(numbers))
        except ValueError:
            r, c = next((r, c) for r, row in enumerate(cells) for c, cell in enumerate(row) if not is_number(cell))
        cell, example = written[r][c], "-1234,5" if self.layout.decimal_comma else "-1234.5"
        problem = f"{cell[:40]!r} is not a number; write it as in {example}" if cell else "a value is missing; fill it"
        raise ValueError(
            f"{self.place(rows[r].line)}, {self.describe(numbers[c])}: {problem}, remove its row, or choose the "
            "columns with --features"
        )


class RowFinder:
    """Picks the rows out of a table's records, in one pass over the file, which may take several calls.

    An empty record between two rows is skipped if that is safe. Among texts it is a row, and among numbers an error.
    """

    def __init__(self, table: GridTable) -> None:
        self.table, self.layout = table, table.layout
        self.empty_lines: list[int] = []  # of the empty records since the last row
        self._keeps_empty_rows = table.hints.holds_prose and not table.skips_empty_rows
        self.counts_blank_lines = self._keeps_empty_rows and self.layout.width == 1  # each is an empty text
        self._last_line = self.layout.first_line - 1
        steps = [below.line - above.last_line for above, below in pairwise(self.layout.sample)]
        self._step = 2 if len(steps) > 1 and min(steps) > 1 else 1  # some programs end every line twice

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        margin, stop = self.layout.margin, self.layout.margin + self.layout.width
        for record in records:
            if not any(record.cells):
                self.empty_lines.append(record.line)
                continue
            if self.counts_blank_lines:
                self.empty_lines = list(range(self._last_line + self._step, record.line - self._step + 1, self._step))
            if self.empty_lines:
                yield from self._empty_rows(stop)
            if self.layout.is_ragged:
                record = record.padded(stop)
            if any(record.cells[:margin]) or not fits(record.cells, stop):
                raise self.table.wrong_width(record)
            self._last_line = record.last_line
            yield record

    def finish(self) -> None:
        """Empty records below the last row are what spreadsheets leave behind, but may be rows of missing values."""
        if self.empty_lines and not self.table.skips_empty_rows:
            start = f"{self.table.unit} {self.empty_lines[0]}"
            warnings.warn(f"{self.table.path} has no values from {start} on: skipped", stacklevel=2)

    def _empty_rows(self, width: int) -> Iterator[Record]:
        lines, self.empty_lines = self.empty_lines, []
        if self._keeps_empty_rows:
            yield from (Record.of([""] * width, line) for line in lines)
        elif not self.table.skips_empty_rows:
            place = self.table.place(lines[0])
            raise ValueError(f"{place} has no values, and skipping it would shift the rows below; fill or remove it")
