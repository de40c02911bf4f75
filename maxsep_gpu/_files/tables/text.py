"""CSV and its relatives. Arrow parses each block; one that it rejects is read by line, to tidy it or name a fault."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..ahead import one_ahead
from . import table
from .blocks import Block, positions_of, read_blocks
from .dialects import read_head
from .grid import GridTable, RowFinder
from .layout import Layout, find_layout, find_sheet_layout
from .narrowing import has_long_lines, outer_cells
from .records import NO_SEPARATOR, Dialect, Record, records
from .table import Hints

MOST_ARROW_COLUMNS = 16_000  # Arrow spends 5 kB on each column of each block, and beyond this is slower than Python


def open_text(path: Path, hints: Hints) -> "TextTable":
    head, dialect = read_head(path, hints, NO_SEPARATOR if hints.holds_prose else " ")
    layout = find_sheet_layout(head, text_records(path, dialect, hints), dialect, hints) if hints.is_sheet else None
    return TextTable(path, layout or find_layout(path, head, dialect, hints), hints)


def text_records(path: Path, dialect: Dialect, hints: Hints, first_line: int = 1) -> Iterator[Record]:
    for block in read_blocks(path, table.BATCH_BYTES, hints, first_line, dialect.quoting):
        yield from records(block.text(path, hints), dialect, block.first_line, str(path))


class TextTable(GridTable):
    def __init__(self, path: Path, layout: Layout, hints: Hints) -> None:
        super().__init__(path, layout, hints)
        self.separator = layout.dialect.separator

    def records(self) -> Iterator[Record]:
        return text_records(self.path, self.layout.dialect, self.hints, self.layout.first_line)

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        layout, finder, count, self.skipped = self.layout, RowFinder(self), 0, 0
        size = table.BATCH_BYTES * (2 if layout.width > 100 else 1)  # Arrow has a cost for each column of a block
        for block in one_ahead(read_blocks(self.path, size, self.hints, layout.first_line, layout.dialect.quoting)):
            suits_arrow = layout.width <= MOST_ARROW_COLUMNS and not (finder.empty_lines or finder.counts_blank_lines)
            batch = self._parse_with_arrow(block, numbers, others) if suits_arrow else None
            if batch is None:
                rows = list(finder.rows(self._records_in(block.text(self.path, self.hints), block.first_line)))
                self.skipped += block.lines - sum(row.last_line - row.line + 1 for row in rows)
                batch = self._as_batch(rows, numbers, others)
            elif b'"' not in block.data:
                self.skipped += block.lines - batch.num_rows
            count += batch.num_rows
            if batch.num_rows:
                yield batch
        if layout.promised_rows not in (None, count):
            raise ValueError(
                f"line 1 of {self.path} announces {layout.promised_rows:,} words, but {count:,} follow; "
                "get the whole file, or correct the count"
            )
        finder.finish()

    def _records_in(self, text: str, line: int) -> Iterator[Record]:
        return records(text, self.layout.dialect, line, str(self.path))

    def _parse_with_arrow(self, block: Block, numbers: Sequence[int], others: Sequence[int]) -> pa.Table | None:
        """The rows of a regular block, as nearly all are. For any other this returns None, and judges nothing."""
        layout, separator = self.layout, self.layout.dialect.separator
        has_quotes = layout.dialect.quoting and b'"' in block.data
        if has_quotes and not _quotes_enclose_cells(block.data, separator):
            return None
        cells = max(len(layout.sample[0].cells) if layout.sample else 0, layout.margin + layout.width)
        if separator == " " and block.data.rstrip(b"\r\n").endswith(b" "):  # as word2vec and fastText end their lines
            cells += 1
        names = [str(i - layout.margin) for i in range(cells)]
        margins = names[: layout.margin] + names[layout.margin + layout.width :]
        wanted = [str(i) for i in (*numbers, *others)]
        types = dict.fromkeys([*wanted, *margins], pa.string()) | dict.fromkeys(map(str, numbers), pa.float64())
        data = block.data
        may_narrow = others and not (numbers or margins or separator == " ") and has_long_lines(block)
        if may_narrow and (narrowed := outer_cells(block, layout.dialect, others, cells)):
            data, names = narrowed[0], names[narrowed[1]]
        point = "," if layout.decimal_comma else "."
        try:
            batch = pyarrow.csv.read_csv(
                pa.BufferReader(data),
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
        if has_quotes and batch.num_rows < block.lines and self._may_enclose_rows(block.data, cells):
            return None
        if any(pc.max(pc.binary_length(batch[name])).as_py() for name in margins):
            return None
        texts = [pc.utf8_trim_whitespace(batch[str(i)]) for i in others]
        if not numbers and not np.all(sum(pc.binary_length(column).to_numpy() for column in texts)):
            return None  # a whole row may be empty
        texts = [batch[str(i)] if i in self.verbatim else column for i, column in zip(others, texts, strict=True)]
        return pa.table([*(batch[name] for name in wanted[: len(numbers)]), *texts], names=wanted)

    def _may_enclose_rows(self, data: bytes, cells: int) -> bool:
        """Whether quotes join two lines that each have a whole row's separators, as two stray quotes would."""
        ends = positions_of("\n" if b"\n" in data else "\r", data)
        ends_inside = np.searchsorted(positions_of('"', data), ends) % 2 == 1
        separators = np.diff(np.searchsorted(positions_of(self.layout.dialect.separator, data), ends), prepend=0)
        is_whole = np.append(separators >= cells - 1, True)  # the last line need not end
        is_whole[1:-1] |= np.diff(ends) <= 2  # a blank line shows nothing
        return bool((ends_inside & is_whole[:-1] & is_whole[1:]).any())


def _quotes_enclose_cells(data: bytes, separator: str) -> bool:
    """Whether every quote opens a cell, closes one or is doubled. Arrow would drop any other, and lines with it."""
    quotes = positions_of('"', data)
    beside = np.frombuffer(data, np.uint8).take(np.concat([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return quotes.size % 2 == 0 and bool(np.isin(beside, list(f'{separator}"\r\n'.encode())).all())
