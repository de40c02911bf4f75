"""Parquet files, a page at a time."""

import json
import re
import tempfile
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from ..safety import UnsupportedError, decoding
from . import table
from .cells import Kind, names_role
from .table import Column, Table, kind_of_strings

COLUMNS_AT_ONCE = 16  # Arrow holds a page and a dictionary, up to 1 MB each, for every column that it is reading
LARGE_ROW_GROUP = 2**25  # bytes
SAMPLE_ROWS = 256
SAMPLE_LENGTH = 3072  # the start of a value shows its kind


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.path = path
        with decoding(path, "a Parquet file"), self._open() as file:
            schema = file.schema_arrow
            self.total, self.metadata = file.metadata.num_rows, schema.metadata or {}
            self._fields = sorted(_with_nested(schema), key=lambda pair: len(pair[0]))
            indexes = (schema.pandas_metadata or {}).get("index_columns", [])
            described = json.loads(self.metadata.get(b"huggingface", "{}")).get("info", {}).get("features") or {}
            samples = _samples(file, [field.name for field in schema if _needs_sample(field)])
            self.columns = [_column(keys, t, samples, indexes, described) for keys, t in self._fields]
            # pandas stores an index that is a range as its bounds alone. Arrow keeps them when it slices a table.
            for index in (index for index in indexes if isinstance(index, dict)):
                if len(numbers := range(index["start"], index["stop"], index["step"])) == self.total:
                    self._range, sample = numbers, [str(number) for number in numbers[:SAMPLE_ROWS]]
                    self.columns.append(Column(str(index["name"] or "index"), Kind.NUMBER, sample, is_index=True))

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        positions, first = [*numbers, *others], 0
        names = list(dict.fromkeys(self._fields[i if i < len(self._fields) else 0][0][0] for i in positions))
        with decoding(self.path, "a Parquet file"), self._open() as file:
            try:
                for batch in self._read(file, names):
                    yield pa.table([self._take(batch, i, first) for i in positions], names=list(map(str, positions)))
                    first += batch.num_rows
            except pa.ArrowInvalid as error:  # an older pyarrow cannot read a null among lists of a fixed size
                if not (null := re.search(r"index (\d+) had size=0", str(error))):
                    raise
                place, column = self.locate(first + int(null[1]) - 1), self.describe(positions[0])
                raise UnsupportedError(f"{place} has nothing in {column}; fill or remove it") from None
            if first != self.total:
                raise ValueError(f"it announces {self.total:,} rows but holds {first:,}")

    def locate(self, row: int) -> str:
        return f"row {row} of {self.path}"

    def _take(self, batch: pa.RecordBatch, position: int, first: int) -> pa.Array:
        if position >= len(self._fields):
            return pa.array(np.array(self._range[first : first + batch.num_rows], np.int64))
        (name, *inner), _ = self._fields[position]
        return reduce(pc.struct_field, inner, batch[name])

    def _open(self) -> ParquetFile:
        """Without a buffer size, Arrow reads a row group's whole column at once."""
        return ParquetFile(self.path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True)

    def _read(self, file: ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        sizes = {keys[0]: t.byte_width for keys, t in self._fields if not keys[1:] and pa.types.is_floating(t)}
        sizes |= {keys[0]: 8 for keys, t in self._fields if not keys[1:] and pa.types.is_integer(t)}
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


def _with_nested(fields: Any, outer: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """The names that lead to each field, and its type."""
    for field in fields:
        yield (*outer, field.name), field.type
        yield from _with_nested(field.type if pa.types.is_struct(field.type) else (), (*outer, field.name))


def _through_disk(file: ParquetFile, group: int, names: list[str], height: int) -> Iterator[pa.RecordBatch]:
    """A large row group of many columns, decoded a few columns at a time into a scratch file and read back by rows."""
    with tempfile.TemporaryFile() as scratch:
        places = defaultdict(list)  # for each batch, the schema, start and size of its pieces
        for some in _in_groups(names):
            for number, batch in enumerate(file.iter_batches(height, [group], some)):
                places[number].append((batch.schema, scratch.tell(), scratch.write(batch.serialize())))
        for pieces in places.values():
            columns: dict[str, pa.Array] = {}
            for schema, start, size in pieces:
                scratch.seek(start)
                piece = pa.ipc.read_record_batch(pa.py_buffer(scratch.read(size)), schema)
                columns.update(zip(schema.names, piece.columns, strict=True))
            yield pa.record_batch(columns)


def _in_groups(names: list[str]) -> Iterator[list[str]]:
    return (names[first : first + COLUMNS_AT_ONCE] for first in range(0, len(names), COLUMNS_AT_ONCE))


def _needs_sample(field: pa.Field) -> bool:
    """Text and bytes may spell vectors, and whole numbers may be ids. Floats under numbered names are features."""
    if pa.types.is_floating(field.type):
        return names_role(field.name) or not field.name[-1:].isdigit()
    return _kind(field.type) in (Kind.NUMBER, Kind.TEXT) or str(field.type).endswith("binary")


def _samples(file: ParquetFile, names: list[str]) -> dict[str, list[str]]:
    samples = {}
    for some in _in_groups(names):
        if batch := next(file.iter_batches(SAMPLE_ROWS, columns=some), None):
            for name, values in batch.to_pydict().items():
                samples[name] = [_as_sample(value) for value in values if value is not None and value == value]
    return samples


def _as_sample(value: Any) -> str:
    return b64encode(value[:SAMPLE_LENGTH]).decode() if isinstance(value, bytes) else str(value)[:SAMPLE_LENGTH]


def _column(keys: tuple[str, ...], arrow_type: pa.DataType, samples: dict, indexes: list, described: Any) -> Column:
    name, kind = ".".join(keys), _kind(arrow_type)
    if (sample := samples.get(name)) is not None and (kind is Kind.TEXT or not sample):
        kind = kind_of_strings(sample)
    for key in keys:  # Hugging Face describes a list by its entries
        described = described.get(key, {}) if isinstance(described, dict) else {}
    while isinstance(described, list) or "feature" in described:
        described = described[0] if isinstance(described, list) else described["feature"]
    class_names = described.get("names") or () if described.get("_type") == "ClassLabel" else ()
    is_index = name in indexes or name.startswith("__index_level_")
    name = "index" if name == "__index_level_0__" and name in indexes else name
    return Column(name, kind, sample or (), is_index, len(keys) > 1, class_names)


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
