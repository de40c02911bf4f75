"""CSV and its relatives. Arrow parses each block; one that it rejects is read by line, to tidy it or name a fault."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..ahead import one_ahead
from . import table
from .blocks import Block, read_blocks
from .cells import Kind, is_number, kind_of
from .layout import Layout, fits
from .records import STRAY_QUOTE, Record, records
from .table import Column, Table


class TextTable(Table):
    is_text = True

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.layout, self.has_header = path, layout, layout.names is not None
        self.skipped = 0  # lines among and below the rows that hold nothing
        self._empty_rows: list[int] = []  # lines of bare separators since the last row

        span = slice(layout.margin, layout.margin + layout.width)
        rows = [record.cells[span] for record in layout.sample if fits(record.cells, span.stop)]
        if not rows and layout.sample:
            raise self._wrong_width(layout.sample[0])
        names = layout.names or [str(number) for number in range(1, layout.width + 1)]
        samples = list(zip(*rows, strict=True)) or [()] * layout.width
        kinds = [kind_of(cells, first=i == 0) for i, cells in enumerate(samples)]
        if layout.promised_rows is not None:
            kinds[0] = Kind.TEXT
        self.columns = [Column(*column) for column in zip(names, kinds, samples, strict=True)]

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        self.skipped, self._empty_rows, rows = 0, [], 0
        for block in one_ahead(self._blocks()):
            batch = None if self._empty_rows else self._parse_with_arrow(block, numbers, others)
            if batch is None:
                batch = self._parse_by_line(block, numbers, others)
            elif b'"' not in block.data:
                self.skipped += block.lines - batch.num_rows
            rows += batch.num_rows
            if batch.num_rows:
                yield batch
        if self.layout.promised_rows not in (None, rows):
            raise ValueError(
                f"line 1 of {self.path} announces {self.layout.promised_rows:,} words, but {rows:,} follow; "
                "get the whole file, or correct the count"
            )
        if self._empty_rows and not self.skips_empty_rows:
            warnings.warn(f"{self.path} has no values from line {self._empty_rows[0]} on: skipped", stacklevel=2)

    def records(self) -> Iterator[Record]:
        return (record for block in self._blocks() for record in self._records(block))

    def locate(self, row: int) -> str:
        lines = (record.line for record in self.records() if any(record.cells))
        return f"line {next(islice(lines, row, None), '?')} of {self.path}"

    def notes(self) -> list[str]:
        layout = self.layout
        header = f"header on line {layout.header_line}" if self.has_header else "no header"
        skipped = layout.first_line - 1 - self.has_header + self.skipped
        return [header, *["decimal commas"] * layout.decimal_comma, f"{skipped:,} line{'s' * (skipped != 1)} skipped"]

    def _blocks(self) -> Iterator[Block]:
        size = table.BATCH_BYTES * (2 if self.layout.width > 100 else 1)  # Arrow has a cost for each column of a block
        return read_blocks(self.path, size, self.layout.first_line, self.layout.dialect.quoting)

    def _records(self, block: Block) -> Iterator[Record]:
        return records(block.text(self.path), self.layout.dialect, block.first_line)

    def _parse_with_arrow(self, block: Block, numbers: Sequence[int], others: Sequence[int]) -> pa.Table | None:
        """The rows of a regular block, as nearly all are. For any other this returns None, and judges nothing."""
        (separator, quoting), _, margin, width, sample, *_ = self.layout
        if (has_quotes := quoting and b'"' in block.data) and not _quotes_enclose_cells(block.data, separator):
            return None
        padded = separator == " " and block.data.rstrip(b"\r\n").endswith(b" ")  # as word2vec and fastText write
        names = [str(i - margin) for i in range(max(len(sample[0].cells) if sample else 0, margin + width) + padded)]
        margins, wanted = names[:margin] + names[margin + width :], [str(i) for i in (*numbers, *others)]
        types = dict.fromkeys([*wanted, *margins], pa.string()) | dict.fromkeys(map(str, numbers), pa.float64())
        point = "," if self.layout.decimal_comma else "."
        try:
            batch = pyarrow.csv.read_csv(
                pa.BufferReader(block.data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=block.share()),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, quote_char=has_quotes and '"', newlines_in_values=has_quotes
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=types, null_values=[], decimal_point=point
                ),
            )
        except pa.ArrowInvalid:
            return None
        spans_lines = has_quotes and batch.num_rows < block.lines
        if spans_lines and (separator in " \t" or re.search(STRAY_QUOTE.encode(), block.data)):
            return None
        if any(pc.max(pc.binary_length(batch[name])).as_py() for name in margins):
            return None
        texts = [pc.utf8_trim_whitespace(batch[str(i)]) for i in others]
        if not numbers and not np.all(sum(pc.binary_length(column).to_numpy() for column in texts)):
            return None  # a whole row may be empty
        texts = [batch[str(i)] if i in self.verbatim else column for i, column in zip(others, texts, strict=True)]
        return pa.table([*(batch[name] for name in wanted[: len(numbers)]), *texts], names=wanted)

    def _parse_by_line(self, block: Block, numbers: Sequence[int], others: Sequence[int]) -> pa.Table:
        margin, rows = self.layout.margin, []
        for record in self._records(block):
            if not any(record.cells):
                self._empty_rows.append(record.line)
                continue
            if self._empty_rows and not self.skips_empty_rows:
                raise ValueError(
                    f"line {self._empty_rows[0]} of {self.path} has no values, and skipping it would shift the rows "
                    "below; fill or remove it"
                )
            if any(record.cells[:margin]) or not fits(record.cells, margin + self.layout.width):
                raise self._wrong_width(record)
            self._empty_rows = []
            rows.append(record)
        self.skipped += block.lines - sum(row.last_line - row.line + 1 for row in rows)
        columns = [pa.array(values) for values in self._as_numbers(rows, numbers).T]
        for i in others:
            cells = [(row.verbatim if i in self.verbatim else row.cells)[margin + i] for row in rows]
            columns.append(pa.array(cells, pa.string()))
        return pa.table(columns, names=[str(i) for i in (*numbers, *others)])

    def _as_numbers(self, rows: list[Record], numbers: Sequence[int]) -> np.ndarray:
        cells = written = [[row.cells[self.layout.margin + i] for i in numbers] for row in rows]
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
            f"line {rows[r].line} of {self.path}, {self.describe(numbers[c])}: {problem}, remove its row, or choose "
            "the columns with --features"
        )

    def _wrong_width(self, record: Record) -> ValueError:
        place, count = f"line {record.line} of {self.path}", len(record.cells)
        if any(cell.startswith('"') and cell.count('"') % 2 for cell in record.cells):
            return ValueError(f"{place} opens a quote that is never closed; close it")
        return ValueError(
            f"{place} has {count} cell{'s' * (count > 1)}, but the table has {self.layout.margin + self.layout.width} "
            "columns; keep only the table, quote text that holds its separator, or pass --separator"
        )


def _quotes_enclose_cells(data: bytes, separator: str) -> bool:
    """Whether every quote opens a cell, closes one or is doubled. Arrow would drop any other, and lines with it."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    beside = codes.take(np.concat([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return quotes.size % 2 == 0 and bool(np.isin(beside, list(f'{separator}"\r\n'.encode())).all())
