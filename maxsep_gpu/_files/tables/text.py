"""CSV and its relatives. Arrow parses each block; one that it rejects is read by line, to tidy it or name a fault."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from . import table
from .blocks import Block, decode, read_blocks
from .cells import Kind, is_number, kind_of
from .layout import Dialect, Header, Layout, Record, find_dialect, find_layout, fits, records, split_lines
from .table import Column, Table

LEAST_SAMPLE_LINES = 12
COUNT_AND_WIDTH = re.compile(r"[0-9]+[ \t][0-9]+ ?")  # word2vec's first line; its words are never quoted


def read_head(path: Path, otherwise: str) -> tuple[list[Record], Dialect]:
    """The first records of a file, and its dialect. `otherwise` separates the cells if nothing else does."""
    lines: list[str] = []
    for block in read_blocks(path, table.SAMPLE_BYTES, quoting=True):
        lines += split_lines(decode(path, block))
        if len(lines) >= LEAST_SAMPLE_LINES:
            break
    dialect = find_dialect(lines, otherwise)
    if lines and COUNT_AND_WIDTH.fullmatch(lines[0]) and dialect.separator in " \t":
        dialect = dialect._replace(quoting=False)
    return list(islice(records(path, lines, dialect), table.SAMPLE_ROWS)), dialect


def open_text(path: Path, header: Header, asked: Collection[str]) -> "TextTable":
    head, dialect = read_head(path, " ")
    return TextTable(path, find_layout(path, head, dialect, header, asked))


class TextTable(Table):
    is_text = True

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.layout, self.has_header = path, layout, layout.names is not None
        self.skips_empty_rows = False  # safe where rows are matched by name or counted, not matched by position
        self.skipped = 0  # lines among and below the rows that hold nothing
        self._block_starts: list[int] = []  # the first row of each block that was read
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
        self.skipped, self._block_starts, self._empty_rows, rows = 0, [], [], 0
        parser = _ArrowParser(self.layout, numbers, others)
        for block in self._blocks():
            self._block_starts.append(rows)
            batch = None if self._empty_rows else parser.parse(block)
            if batch is None:
                batch = self._parse_by_line(block, numbers, others)
            elif batch.num_rows < block.lines and b'"' not in block.data:
                self.skipped += block.lines - batch.num_rows
            rows += batch.num_rows
            if batch.num_rows:
                yield batch
        self._finish(rows)

    def locate(self, row: int) -> str:
        index = bisect_right(self._block_starts, row) - 1
        filled = (record for record in self._records(next(islice(self._blocks(), index, None))) if any(record.cells))
        record = next(islice(filled, row - self._block_starts[index], None), None)
        return f"line {record.line} of {self.path}" if record else f"row {row} of {self.path}"

    def notes(self) -> list[str]:
        layout = self.layout
        header = f"header on line {layout.header_line}" if self.has_header else "no header"
        skipped = layout.first_line - 1 - self.has_header + self.skipped
        return [header, *["decimal commas"] * layout.decimal_comma, f"{skipped:,} line{'s' * (skipped != 1)} skipped"]

    def _blocks(self) -> Iterator[Block]:
        quoting = self.layout.dialect.quoting and self.layout.dialect.separator != " "
        return read_blocks(self.path, table.BATCH_BYTES, self.layout.first_line, quoting)

    def _records(self, block: Block) -> Iterator[Record]:
        return records(self.path, split_lines(decode(self.path, block)), self.layout.dialect, block.first_line)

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
            rows.append(record._replace(cells=record.cells[margin:]))
        self.skipped += block.lines - sum(row.last_line - row.line + 1 for row in rows)
        columns = [pa.array(values) for values in self._as_numbers(rows, numbers).T]
        columns += [pa.array([row.cells[i] for row in rows], pa.string()) for i in others]
        return pa.table(columns, names=[str(i) for i in range(len(columns))])

    def _as_numbers(self, rows: list[Record], numbers: Sequence[int]) -> np.ndarray:
        cells = [[row.cells[i] for i in numbers] for row in rows]
        if self.layout.decimal_comma:  # a point would group thousands, so it must not pass for a decimal mark
            marks = str.maketrans(",.", ".,")
            cells = [[cell.translate(marks) for cell in row] for row in cells]
        try:
            return np.array(cells, dtype=np.float64).reshape(len(rows), len(numbers))
        except ValueError:
            r, c = next((r, c) for r, row in enumerate(cells) for c, cell in enumerate(row) if not is_number(cell))
        cell, example = rows[r].cells[numbers[c]], "-1234,5" if self.layout.decimal_comma else "-1234.5"
        problem = f"{cell[:40]!r} is not a number; write it as in {example}" if cell else "a value is missing; fill it"
        raise ValueError(
            f"line {rows[r].line} of {self.path}, {self.describe(numbers[c])}: {problem}, or remove its row or column"
        )

    def _wrong_width(self, record: Record) -> ValueError:
        expected = self.layout.margin + self.layout.width
        return ValueError(
            f"line {record.line} of {self.path} has {len(record.cells)} cell{'s' * (len(record.cells) > 1)}, but the "
            f"table has {expected} columns; keep only the table, and quote text that holds its separator"
        )

    def _finish(self, rows: int) -> None:
        if self.layout.promised_rows not in (None, rows):
            raise ValueError(
                f"line 1 of {self.path} announces {self.layout.promised_rows:,} words, but {rows:,} follow; "
                "get the whole file, or correct the count"
            )
        if self._empty_rows and not self.skips_empty_rows:
            warnings.warn(f"{self.path} has no values from line {self._empty_rows[0]} on: skipped", stacklevel=2)


class _ArrowParser:
    """Parses regular blocks, which are nearly all. For any other it returns None, and judges nothing."""

    def __init__(self, layout: Layout, numbers: Sequence[int], others: Sequence[int]) -> None:
        self.dialect, self.numbers, self.others = layout.dialect, len(numbers), len(others)
        length = len(layout.sample[0].cells) if layout.sample else layout.width
        self.names = [str(i) for i in range(max(length, layout.margin + layout.width))]
        self.types = {str(layout.margin + i): pa.float64() for i in numbers}
        self.types |= {str(layout.margin + i): pa.string() for i in others}
        self.wanted = [str(layout.margin + i) for i in (*numbers, *others)]
        self.table = range(layout.margin, layout.margin + layout.width)
        self.decimal_point = "," if layout.decimal_comma else "."

    def parse(self, block: Block) -> pa.Table | None:
        separator, quoting = self.dialect
        # word2vec and fastText end each line with a space.
        padded = separator == " " and block.data.rstrip(b"\r\n").endswith(b" ")
        names = [*self.names, "padding"] if padded else self.names
        margins = [name for i, name in enumerate(names) if i not in self.table]
        has_quotes = quoting and b'"' in block.data
        try:
            parsed = pyarrow.csv.read_csv(
                pa.BufferReader(block.data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=block.share()),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, quote_char=has_quotes and '"', newlines_in_values=has_quotes
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=self.types | dict.fromkeys(margins, pa.string()),
                    include_columns=[*dict.fromkeys(self.wanted), *margins],
                    null_values=[],
                    decimal_point=self.decimal_point,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if any(_has_text(parsed[name]) for name in margins):
            return None
        if has_quotes and parsed.num_rows < block.lines and self._may_have_swallowed_lines(block):
            return None
        batch = parsed.select(self.wanted)
        for i in range(self.numbers, self.numbers + self.others):
            texts = batch.column(i) if separator == " " else pc.utf8_trim_whitespace(batch.column(i))
            if not self.numbers and pc.min(pc.binary_length(texts)).as_py() == 0:
                return None  # the whole row may be empty
            if has_quotes and pc.any(pc.starts_with(texts, '"')).as_py():
                return None  # Arrow does not unquote a cell that starts with a space
            batch = batch.set_column(i, str(i), texts)
        return batch

    def _may_have_swallowed_lines(self, block: Block) -> bool:
        """Whether an unpaired quote stands in a line that is whole, like the one after it."""
        lines, separator = block.data.splitlines(), self.dialect.separator.encode()
        whole = len(self.names) - 1
        unpaired = (i for i, line in enumerate(lines[:-1]) if line.count(b'"') % 2)
        return any(lines[i].count(separator) == lines[i + 1].count(separator) >= whole for i in unpaired)


def _has_text(texts: pa.ChunkedArray) -> bool:
    return bool(pc.max(pc.binary_length(texts)).as_py())
