"""Parquet files, a page at a time."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..safety import decoding
from . import table
from .cells import Kind, names_role
from .table import Column, Table, kind_of_strings

COLUMNS_AT_ONCE = 16  # Arrow holds a page and a dictionary, up to 1 MB each, for every column that it is reading
LARGE_ROW_GROUP = 2**25  # bytes
SAMPLE_ROWS = 256


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.path = path
        with decoding(path, "a Parquet file"), self._open() as file:
            self._rows, self._fields = file.metadata.num_rows, list(file.schema_arrow)
            self.total = self._rows
            indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            samples = _samples(file, [field.name for field in self._fields if _needs_sample(field)])
            self.columns = [
                _column(field, samples.get(field.name, []), field.name in indexes) for field in self._fields
            ]
            # pandas stores an index that is a range as its bounds alone. Arrow keeps them when it slices a table.
            self._range = range(0)
            for index in (index for index in indexes if isinstance(index, dict)):
                if len(numbers := range(index["start"], index["stop"], index["step"])) == self._rows:
                    self._range, sample = numbers, [str(number) for number in numbers[:SAMPLE_ROWS]]
                    self.columns.append(Column(str(index["name"] or "index"), Kind.NUMBER, sample, is_index=True))

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        positions, first = [*numbers, *others], 0
        stored = [i for i in positions if i < len(self._fields)] or [0]
        names = list(dict.fromkeys(self._fields[i].name for i in stored))
        with decoding(self.path, "a Parquet file"), self._open() as file:
            for batch in self._read(file, names):
                if len(names) != len(positions) or batch.schema.names != names or stored != positions:
                    index = pa.array(np.array(self._range[first : first + batch.num_rows], np.int64))
                    columns = [batch[self._fields[i].name] if i < len(self._fields) else index for i in positions]
                    batch = pa.RecordBatch.from_arrays(columns, names=[str(i) for i in positions])
                first += batch.num_rows
                yield pa.Table.from_batches([batch])
            if first != self._rows:
                raise ValueError(f"it announces {self._rows:,} rows but holds {first:,}")

    def locate(self, row: int) -> str:
        return f"row {row} of {self.path}"

    def count_rows(self) -> int:
        return self._rows

    def _open(self) -> pyarrow.parquet.ParquetFile:
        # Without a buffer size, Arrow reads a row group's whole column at once.
        return pyarrow.parquet.ParquetFile(
            self.path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
        )

    def _read(self, file: pyarrow.parquet.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        sizes = {field.name: field.type.byte_width for field in self._fields if _has_fixed_size(field.type)}
        others = [name for name in names if name not in sizes]
        # The first row stands for all: Arrow aborts the process when asked for a damaged column's own metadata.
        first_row = next(file.iter_batches(1, columns=others), None) if others else None
        row_bytes = sum(sizes.get(name, 8) for name in names) + (first_row.nbytes if first_row else 0)
        is_wide = len(names) > COLUMNS_AT_ONCE  # each column of a batch costs Arrow a task, so these are taller
        height = max(table.BATCH_BYTES * (4 if is_wide else 1) // row_bytes, 1)
        for group in range(file.num_row_groups):
            if is_wide and file.metadata.row_group(group).num_rows * row_bytes > LARGE_ROW_GROUP:
                yield from _through_disk(file, group, names, height)
            else:
                yield from file.iter_batches(height, [group], names)


def _has_fixed_size(arrow_type: pa.DataType) -> bool:
    return pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type)


def _through_disk(
    file: pyarrow.parquet.ParquetFile, group: int, names: list[str], height: int
) -> Iterator[pa.RecordBatch]:
    """A large row group of many columns, decoded a few columns at a time into a scratch file and read back by rows."""
    with tempfile.TemporaryFile() as scratch:
        schemas, places = [], list[list[tuple[int, int]]]()  # the start and size of each piece of each group
        for some in _in_groups(names):
            places.append([])
            for batch in file.iter_batches(height, [group], some):
                places[-1].append((scratch.tell(), scratch.write(batch.serialize())))
            schemas.append(batch.schema)
        schema = pa.schema([field for part in schemas for field in part])
        for pieces in zip(*places, strict=True):
            columns = []
            for part, (start, size) in zip(schemas, pieces, strict=True):
                scratch.seek(start)
                columns += pa.ipc.read_record_batch(pa.py_buffer(scratch.read(size)), part).columns
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _in_groups(names: list[str]) -> Iterator[list[str]]:
    return (names[first : first + COLUMNS_AT_ONCE] for first in range(0, len(names), COLUMNS_AT_ONCE))


def _needs_sample(field: pa.Field) -> bool:
    """Text may spell vectors, and whole numbers may be ids. Floats are features unless their name says otherwise."""
    if pa.types.is_floating(field.type):
        return names_role(field.name) or field.name == "y"
    return _kind(field.type) in (Kind.NUMBER, Kind.TEXT)


def _samples(file: pyarrow.parquet.ParquetFile, names: list[str]) -> dict[str, list[str]]:
    samples: dict[str, list[str]] = {}
    for some in _in_groups(names):
        if batch := next(file.iter_batches(SAMPLE_ROWS, columns=some), None):
            samples |= {name: [str(v) for v in values if v is not None] for name, values in batch.to_pydict().items()}
    return samples


def _column(field: pa.Field, sample: list[str], is_index: bool) -> Column:
    kind = _kind(field.type)
    unnamed = field.name.startswith("__index_level_")
    name = "index" if field.name == "__index_level_0__" and is_index else field.name
    return Column(name, kind_of_strings(sample) if kind is Kind.TEXT else kind, sample, is_index or unnamed)


def _kind(arrow_type: pa.DataType) -> Kind:
    types = pa.types
    if isinstance(arrow_type, pa.FixedShapeTensorType) and sum(size > 1 for size in arrow_type.shape) > 1:
        return Kind.NESTED
    if isinstance(arrow_type, pa.BaseExtensionType):
        return _kind(arrow_type.storage_type)
    if types.is_dictionary(arrow_type):
        return _kind(arrow_type.value_type)
    if hasattr(arrow_type, "value_type"):  # every type of list
        inner = _kind(arrow_type.value_type)
        return {Kind.NUMBER: Kind.VECTOR, Kind.VECTOR: Kind.NESTED, Kind.NESTED: Kind.NESTED}.get(inner, Kind.OTHER)
    if any(test(arrow_type) for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)):
        return Kind.NUMBER
    return Kind.TEXT if "string" in str(arrow_type).partition("<")[0] else Kind.OTHER
