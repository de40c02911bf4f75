"""Opening a table by its name: one file, or a folder of shards that are read in name order."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ..folders import list_shards
from ..formats import JSON_LINES, ORIGIN, PARQUET, WORKBOOK, suffix_of
from .cells import WHOLE, Kind
from .dialects import read_head
from .jsonl import JsonTable
from .parquet import ParquetTable
from .records import NO_SEPARATOR, Record
from .table import Column, Hints, Table
from .text import open_text, text_records
from .workbook import WorkbookTable, read_worksheet

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_table(path: Path, hints: Hints) -> Table:
    if path.is_dir():
        return Shards(path, hints)
    if suffix_of(path) in PARQUET:
        return ParquetTable(path)
    if suffix_of(path) in JSON_LINES:
        return JsonTable(path, hints)
    if suffix_of(path) in WORKBOOK:
        return WorkbookTable(path, hints)
    return open_text(path, hints)


def read_records(path: Path, hints: Hints) -> Iterator[Record]:
    """Every line of a text file that is not blank, or every filled row of a worksheet, titles and header included."""
    if suffix_of(path) in WORKBOOK:
        return (record for record in read_worksheet(path, hints).records() if any(record.cells))
    _, dialect = read_head(path, hints, NO_SEPARATOR)
    return text_records(path, dialect, hints)


class Shards(Table):
    """Files with the same columns. Folders named like `label=cat`, which Spark and Arrow write, add a column."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self._hints, (self._files, self._unread) = path, hints, list_shards(path)
        self._starts: list[int] = []  # the first row of each shard that was read
        self._late: list[str] = []  # notes on the fields of JSON Lines
        if (first := next(filter(_has_rows, map(self._open, self._files)), None)) is None:
            raise ValueError(f"{path} has no rows in any of its {len(self._files)} files")
        self._first = first
        self.has_header, self.is_text, self.metadata = first.has_header, first.is_text, first.metadata
        self._partitions = {file: _partition(file.relative_to(path)) for file in self._files}
        added = [name for name in self._partitions[first.path] if all(name != c.name for c in first.columns)]
        self.columns = [*first.columns, *(Column(name, Kind.TEXT) for name in added)]

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        self._starts, self._late, rows = [], [], 0
        stored = [i for i in others if i < len(self._first.columns)]  # the rest come from the names of folders
        if not (numbers or stored):
            stored = [0]  # any column shows how many rows there are
        for file in self._files:
            self._starts.append(rows)
            if not _has_rows(shard := self._open(file)):
                continue
            own_numbers, own_others = self._positions_in(shard, numbers), self._positions_in(shard, stored)
            shard.verbatim = [theirs for ours, theirs in zip(stored, own_others, strict=True) if ours in self.verbatim]
            for batch in shard.batches(own_numbers, own_others):
                split = batch.num_columns - len(stored)
                read = dict(zip(stored, batch.columns[split:], strict=True))
                rest = [read[i] if i in read else pa.repeat(self._value(file, i), len(batch)) for i in others]
                rows += len(batch)
                yield pa.table([*batch.columns[:split], *rest], names=[*batch.column_names[:split], *map(str, others)])
            if not shard.is_text:
                self._late += shard.notes()

    def locate(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        return self._open(self._files[index]).locate(row - self._starts[index])

    def count_rows(self) -> int:
        return sum(self._open(file).count_rows() for file in self._files)

    def notes(self) -> list[str]:
        names = [str(file.relative_to(self.path)) for file in self._files]
        read = f"{len(names):,} shards, {names[0]} to {names[-1]}" if names[1:] else f"1 shard, {names[0]}"
        unread = [f"not read: {', '.join(self._unread[:10])}"] if self._unread else []
        return [read, *unread, *dict.fromkeys(self._late)]

    def _open(self, file: Path) -> Table:
        return open_table(file, self._hints)

    def _positions_in(self, shard: Table, positions: Sequence[int]) -> Sequence[int]:
        """Where a shard has these columns of the first shard. Equal numbers must name equal classes in both."""
        ours, theirs = ([(c.name, *c.class_names) for c in table.columns] for table in (self._first, shard))
        if shard.metadata.get(ORIGIN) != self.metadata.get(ORIGIN):
            raise ValueError(f"{shard.path} and {self._first.path} were embedded differently; embed all shards alike")
        if ours == theirs:
            return positions
        optional = {(c.name,) for c in (*self._first.columns, *shard.columns) if c.is_index or c.is_nested}
        odd = sorted((set(ours) ^ set(theirs)) - (optional - {ours[i] for i in positions}))
        if odd or len(set(theirs)) < len(theirs):
            raise ValueError(
                f"{shard.path} and {self._first.path} differ in the column {(odd or theirs)[0][0]!r}; give all shards "
                "the same columns and ClassLabel names, or move other files out of the folder"
            )
        found = {name: i for i, name in enumerate(theirs)}
        return [found[ours[i]] for i in positions]

    def _value(self, file: Path, position: int) -> pa.Scalar:
        """A shard's value in a column that comes from folder names: a number if every shard's is one."""
        name = self.columns[position].name
        if (value := self._partitions[file].get(name, NO_VALUE)) == NO_VALUE:
            return pa.scalar(None, pa.string())
        whole = all(WHOLE.fullmatch(values.get(name, "")) for values in self._partitions.values())
        return pa.scalar(int(value) if whole and not self.is_text else value)


def _has_rows(shard: Table) -> bool:
    return any(column.sample for column in shard.columns) or shard.count_rows() > 0


def _partition(relative: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in relative.parts[:-1] if "=" in folder)
    return {unquote(name): unquote(value) for name, value in pairs}
