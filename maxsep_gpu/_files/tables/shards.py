"""Opening a table by its name: one file, or a folder of shards that are read in name order."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ..formats import JSON_LINES, PARQUET, TABLES, suffix_of
from .cells import WHOLE, Kind
from .jsonl import JsonLinesTable
from .layout import Header
from .parquet import ParquetTable
from .table import Column, Table
from .text import open_text


def open_table(path: Path, header: Header, asked: Collection[str] = ()) -> Table:
    """The table in a file or a folder. `asked` holds names of columns that the user expects in a header."""
    if path.is_dir():
        return Shards(path, header, asked)
    if suffix_of(path) in PARQUET:
        return ParquetTable(path)
    return JsonLinesTable(path) if suffix_of(path) in JSON_LINES else open_text(path, header, asked)


class Shards(Table):
    """Files with the same columns. Folders named like `label=cat`, which Spark and Arrow write, add a column."""

    def __init__(self, path: Path, header: Header, asked: Collection[str]) -> None:
        self.path, self._header, self._asked = path, header, asked
        self._files = _list_shards(path)
        self._starts: list[int] = []  # the first row of each shard that was read
        first = next((shard for shard in map(self._open, self._files) if _has_rows(shard)), None)
        if first is None:
            raise ValueError(f"{path} has no rows in any of its {len(self._files)} files")
        self.has_header, self.is_text, self._first = first.has_header, first.is_text, first.path
        self._partitions = {file: _partition(file.relative_to(path)) for file in self._files}
        self._stored = first.columns
        self.columns = [*first.columns]
        for name in self._partitions[first.path]:
            if name not in (column.name for column in first.columns):
                self.columns.append(Column(name, Kind.TEXT))

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        self._starts, rows = [], 0
        stored = [i for i in others if i < len(self._stored)]
        for file in self._files:
            self._starts.append(rows)
            shard = self._open(file)
            if not _has_rows(shard):
                continue
            own = self._positions_in(shard, [*numbers, *stored] or [0])
            for batch in shard.batches(own[: len(numbers)], own[len(numbers) :]):
                if len(stored) < len(others):
                    read = iter(batch.columns)
                    columns = [
                        next(read) if i < len(self._stored) else pa.repeat(self._value(file, i), batch.num_rows)
                        for i in (*numbers, *others)
                    ]
                    batch = pa.table(columns, names=[str(i) for i in range(len(columns))])
                rows += batch.num_rows
                yield batch

    def locate(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        shard = self._open(self._files[index])
        if shard.is_text:  # it finds a row's line from the blocks that it has read
            row_in_shard, rows = row - self._starts[index], 0
            for batch in shard.batches([], [0]):
                if (rows := rows + batch.num_rows) > row_in_shard:
                    break
        return shard.locate(row - self._starts[index])

    def count_rows(self) -> int:
        return sum(self._open(file).count_rows() for file in self._files)

    def notes(self) -> list[str]:
        names = [str(file.relative_to(self.path)) for file in self._files]
        return [f"{len(names):,} shards, {names[0]} to {names[-1]}" if names[1:] else f"1 shard, {names[0]}"]

    def _open(self, file: Path) -> Table:
        return open_table(file, self._header, self._asked)

    def _positions_in(self, shard: Table, positions: list[int]) -> list[int]:
        """Where a shard has these columns of the first shard."""
        ours, theirs = ([column.name for column in columns] for columns in (self._stored, shard.columns))
        if ours == theirs:
            return positions
        indexes = {column.name for column in (*self._stored, *shard.columns) if column.is_index}
        odd = sorted((set(ours) ^ set(theirs)) - (indexes - {ours[i] for i in positions}))
        if odd or len(set(theirs)) < len(theirs):
            raise ValueError(
                f"{shard.path} and {self._first} differ in the column {(odd or theirs)[0]!r}; "
                "give all shards the same columns, or move other files out of the folder"
            )
        found = {name: i for i, name in enumerate(theirs)}
        return [found[ours[i]] for i in positions]

    def _value(self, file: Path, position: int) -> pa.Scalar:
        """A shard's value in a column that comes from folder names: a number if every shard's is one."""
        name = self.columns[position].name
        value = self._partitions[file].get(name, "__HIVE_DEFAULT_PARTITION__")
        if value == "__HIVE_DEFAULT_PARTITION__":
            return pa.scalar(None, pa.string())
        whole = all(WHOLE.fullmatch(values.get(name, "")) for values in self._partitions.values())
        return pa.scalar(int(value) if whole and not self.is_text else value)


def _has_rows(shard: Table) -> bool:
    return any(column.sample for column in shard.columns) or shard.count_rows() > 0


def _partition(relative: Path) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in relative.parts[:-1])
    return {unquote(name): unquote(value) for name, _, value in pairs}


def _list_shards(folder: Path) -> list[Path]:
    """The tables in a folder, without the markers and checksums whose names start with '_' or '.'."""

    def walk(parent: Path) -> Iterator[Path]:
        for path in sorted(parent.iterdir(), key=lambda path: path.name):
            if path.name.startswith(("_", ".")):
                continue
            if path.is_dir() and "=" in path.name:
                yield from walk(path)
            elif path.is_file() and suffix_of(path) in TABLES and (path.stat().st_size or suffix_of(path) in PARQUET):
                yield path  # Spark writes an empty text file for an empty partition

    files = list(walk(folder))
    for preferred in (PARQUET, tuple(set(TABLES) - {".json", ".txt"})):  # beside these, others describe the data
        if chosen := [file for file in files if suffix_of(file) in preferred]:
            files = chosen
            break
    if not files:
        raise ValueError(
            f"{folder} is a folder without Parquet, CSV or JSON Lines files; name the folder of the shards"
        )
    if len(suffixes := sorted({suffix_of(file) for file in files})) > 1:
        raise ValueError(f"{folder} mixes {' and '.join(suffixes)} files; keep shards of one format in it")
    splits = {match[0] for file in files if (match := re.match("train|test|val|dev", file.name))}
    if len(splits) > 1:
        raise ValueError(f"{folder} mixes {' and '.join(sorted(splits))} files; give each split a folder of its own")
    names = [file.name for file in files if file.parent == folder]
    if names != sorted(names, key=lambda name: re.sub("[0-9]+", lambda number: number[0].zfill(20), name)):
        warnings.warn(f"the shards of {folder} are read in name order, so 10 comes before 2", stacklevel=2)
    return files
