"""JSON Lines: one object a line. Arrow parses each block; one that it rejects is read by line to name the fault."""

import json
import reprlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from ..safety import UnsupportedError
from . import table
from .blocks import Block, decode, read_blocks
from .cells import Kind
from .layout import split_lines
from .table import Column, Table, kind_of_strings


class JsonLinesTable(Table):
    def __init__(self, path: Path) -> None:
        self.path = path
        head = list(islice(read_blocks(path, table.SAMPLE_BYTES), 1))
        rows = [row for block in head for _, row in islice(self._objects(block), table.SAMPLE_ROWS)]
        if not any(rows):
            raise ValueError(f"{path} is empty")
        names = dict.fromkeys(name for row in rows for name in row)
        values = {name: [row[name] for row in rows if row.get(name) is not None] for name in names}
        self.columns = [_column(name, sample) for name, sample in values.items()]
        # Types are given to Arrow, which would make dates of some text, and round ids past 2^63.
        self._types = [_arrow_type(sample) for sample in values.values()]

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        types = {i: pa.float64() if pa.types.is_integer(self._types[i]) else self._types[i] for i in numbers}
        types |= {i: self._types[i] for i in others}
        schema = pa.schema({self.columns[i].name: arrow_type for i, arrow_type in types.items()})
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        for block in read_blocks(self.path, table.BATCH_BYTES):
            try:
                batch = pyarrow.json.read_json(
                    pa.BufferReader(block.data), pyarrow.json.ReadOptions(block_size=block.share()), options
                )
            except pa.ArrowInvalid:
                batch = self._parse_by_line(block, schema)
            if batch.num_rows:
                yield batch.select([self.columns[i].name for i in (*numbers, *others)])

    def locate(self, row: int) -> str:
        numbers = (number for number, _ in self._lines())
        return f"line {next(islice(numbers, row, None), '?')} of {self.path}"

    def count_rows(self) -> int:
        return sum(1 for _ in self._lines())

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        for block in read_blocks(self.path, table.BATCH_BYTES):
            yield from ((n, line) for n, line in enumerate(block.data.splitlines(), block.first_line) if line.strip())

    def _objects(self, block: Block) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(split_lines(decode(self.path, block)), block.first_line):
            if line.lstrip().startswith("["):
                raise UnsupportedError(
                    f"line {number} of {self.path} starts a JSON array, but each line must be one object such as "
                    '{"embedding": [0.1, 0.2]}; in pandas, use to_json(orient="records", lines=True)'
                )
            if line.strip():
                try:
                    row = json.loads(line)
                    cause = "" if isinstance(row, dict) else "it is a single value"
                except (ValueError, RecursionError) as error:
                    cause = getattr(error, "msg", str(error))
                if cause:
                    raise ValueError(
                        f"line {number} of {self.path} is not one JSON object ({cause}); mend or remove it"
                    )
                yield number, row

    def _parse_by_line(self, block: Block, schema: pa.Schema) -> pa.Table:
        rows = list(self._objects(block))
        for number, row in rows:
            for field in schema:
                if (odd := _misfit(row.get(field.name), field.type)) is not None:
                    raise ValueError(
                        f"line {number} of {self.path}: {field.name!r} holds {reprlib.repr(odd)}, but its type in "
                        f"other lines is {field.type}; give it one type"
                    )
        return pa.Table.from_pylist([row for _, row in rows], schema)


def _misfit(value: Any, arrow_type: pa.DataType) -> Any:
    """The value, or the entry of a list, that is not of this type; None if there is none."""
    if isinstance(value, list) and pa.types.is_list(arrow_type):
        return next((item for item in value if item is not None and type(item) not in (int, float)), None)
    try:
        exact = pa.scalar(value, arrow_type).as_py() == value or value != value
    except (pa.ArrowException, OverflowError, TypeError):
        return value
    return None if exact and isinstance(value, bool) == pa.types.is_boolean(arrow_type) else value


def _column(name: str, sample: list[Any]) -> Column:
    if lists := [value for value in sample if isinstance(value, list)]:
        entries = {type(entry) for value in lists for entry in value[:8]}
        return Column(name, Kind.VECTOR if entries & {int, float} else Kind.NESTED if list in entries else Kind.OTHER)
    if any(isinstance(value, dict) for value in sample):
        return Column(name, Kind.OTHER)
    cells = [str(value) for value in sample]
    if any(not isinstance(value, str) for value in sample):
        return Column(name, Kind.NUMBER, cells)
    return Column(name, kind_of_strings(cells) if sample else Kind.EMPTY, cells)


def _arrow_type(sample: list[Any]) -> pa.DataType:
    types = [type(value) for value in sample]
    if list in types:
        return pa.list_(pa.float64())
    if 2 * types.count(str) >= len(types):
        return pa.string()
    if float in types:
        return pa.float64()
    if int in types:
        return pa.uint64() if any(type(value) is int and value >= 2**63 for value in sample) else pa.int64()
    return pa.bool_()
