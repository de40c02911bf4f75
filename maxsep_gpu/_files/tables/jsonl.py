"""JSON Lines and JSON arrays. Arrow parses each block; one that it rejects is read by line to name the fault."""

import json
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..ahead import one_ahead
from . import limits, table
from .blocks import Block
from .cells import Kind
from .json_blocks import JsonFile
from .matrices import VECTORS
from .narrowing import has_long_lines, without_number_lists
from .table import Column, Hints, Table, kind_of_strings

Keys = tuple[str, ...]  # the names that lead to a field
ONE_OBJECT_REMEDY = 'save an array of objects, or an object on each line; in pandas, use to_json(orient="records")'
EXACT = 2**53  # float64 holds every whole number below this


class JsonTable(Table):
    """The first lines show the fields and their types; all lines do if texts are to be encoded, which takes longer."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self._saw_all, self._late = path, hints.holds_prose, set[str]()
        self._file = JsonFile(path, hints)
        blocks = islice(self._file.blocks(table.SAMPLE_BYTES), None if self._saw_all else 1)
        samples = _samples(path, (row for block in blocks for _, row in self._objects(block)))
        if not samples:
            raise ValueError(f"{path} is empty")
        if not self._file.is_array:
            _refuse_table_in_one_object(path, samples)
        self._keys = sorted(samples, key=len)
        self.columns = [_column(keys, samples[keys]) for keys in self._keys]
        # Types are given to Arrow, which would make dates of some text, and round ids past 2^63.
        self._types = [_arrow_type(samples[keys]) for keys in self._keys]
        self._held = [set(map(type, samples[keys])) for keys in self._keys]
        for i, column in enumerate(self.columns):
            if column.kind is Kind.VECTOR and list in self._held[i] and not self._saw_all:
                self._types[i] = VECTORS

    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        types = {i: pa.float64() if self._held[i] & {int, float} else self._types[i] for i in numbers}
        types |= {i: self._types[i] for i in others}
        positions = [*numbers, *others]
        for block in one_ahead(self._file.blocks(table.BATCH_BYTES)):
            columns = self._parse_with_arrow(block, types, others) or self._parse_by_line(block, types)
            if len(batch := pa.table([columns[i] for i in positions], names=list(map(str, positions)))):
                yield batch

    def locate(self, row: int) -> str:
        return self._file.place(next(islice(self._filled_lines(), row, None), row + 1))

    def count_rows(self) -> int:
        return sum(1 for _ in self._filled_lines())

    def notes(self) -> list[str]:
        late = sorted(self._late - {column.name for column in self.columns})
        return [f"not used, since the first lines lack them: {', '.join(late[:10])}"] if late else []

    def _filled_lines(self) -> Iterator[int]:
        for block in self._file.blocks(table.BATCH_BYTES):
            yield from (n for n, line in enumerate(block.data.splitlines(), block.first_line) if line.strip())

    def _objects(self, block: Block) -> Iterator[tuple[int, dict[str, Any]]]:
        block.text(self.path, self._file.hints)  # refuses other encodings
        for number, line in enumerate(block.data.splitlines(), block.first_line):
            if line.strip():
                try:
                    if not isinstance(row := json.loads(line), dict):
                        raise ValueError("it is a single value")
                except ValueError as error:
                    problem = f"is not one JSON object ({getattr(error, 'msg', error)})"
                    remedy = ONE_OBJECT_REMEDY if line.strip() == b"{" else "mend or remove it"
                    raise ValueError(f"{self._file.place(number)} {problem}; {remedy}") from None
                yield number, row

    def _parse_with_arrow(self, block: Block, types: dict[int, pa.DataType], exact: Sequence[int]) -> dict | None:
        """The columns of a regular block. A float among the `exact` ones must not be an id that was rounded."""
        with suppress(pa.ArrowException):
            schema = pa.unify_schemas([_schema_of(self._keys[i], arrow_type) for i, arrow_type in types.items()])
            options = pyarrow.json.ParseOptions(explicit_schema=schema)
            size = pyarrow.json.ReadOptions(block_size=block.share())
            may_narrow = has_long_lines(block) and not any(map(pa.types.is_nested, types.values()))
            data = without_number_lists(block.data) if may_narrow else block.data
            batch = pyarrow.json.read_json(pa.BufferReader(data), size, options)
            self._late.update(batch.schema.names)
            columns = {i: reduce(pc.struct_field, self._keys[i][1:], batch[self._keys[i][0]]) for i in types}
            if all((pc.max(pc.abs(columns[i])).as_py() or 0) < EXACT for i in exact if types[i] == pa.float64()):
                return {i: column.cast(types[i]) for i, column in columns.items()}
        return None

    def _parse_by_line(self, block: Block, types: dict[int, pa.DataType]) -> dict:
        values: dict[int, list[Any]] = {i: [] for i in types}
        for number, row in self._objects(block):
            self._late.update(row)
            fields = dict(_fields(row))
            for i, arrow_type in types.items():
                value = fields.get(self._keys[i])
                if arrow_type == pa.string() and not isinstance(value, str | None) and self._may_mix_types(i):
                    value = json.dumps(value, ensure_ascii=False)
                if (odd := _misfit(value, arrow_type)) is not None:
                    raise ValueError(
                        f"{self._file.place(number)}: {self.columns[i].name!r} holds {reprlib.repr(odd)}, but its "
                        f"type in other lines is {arrow_type}; give it one type"
                    )
                values[i].append(value)
        return {i: pa.array(values[i], types[i]) for i in types}

    def _may_mix_types(self, position: int) -> bool:
        """Whether a field that is read as text takes other values as their JSON, rather than refusing them."""
        held = self._held[position]
        return bool(held) and (self._saw_all or str not in held)


def _schema_of(keys: Keys, arrow_type: pa.DataType) -> pa.Schema:
    """The schema of objects that hold only this field."""
    for key in reversed(keys):
        arrow_type = pa.struct({key: arrow_type})
    return pa.schema(arrow_type)


def _fields(row: dict[str, Any], outer: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in row.items():
        yield (*outer, key), value
        if isinstance(value, dict):
            yield from _fields(value, (*outer, key))


def _samples(path: Path, rows: Iterable[dict[str, Any]]) -> dict[Keys, list[Any]]:
    """Each field's first values, and any later one that brings another type."""
    samples: dict[Keys, list[Any]] = {}
    later = set()
    for keys, value in (field for row in rows for field in _fields(row)):
        sample = samples.setdefault(keys, [])
        if value is not None and len(sample) < table.SAMPLE_ROWS:
            sample.append(value)
        elif value is not None and (typed := (keys, _arrow_type([value]))) not in later:
            later.add(typed)
            sample.append(value)
        if len(samples) > limits.MOST_FIELDS:
            raise limits.too_many_fields(path)
    return samples


def _refuse_table_in_one_object(path: Path, samples: dict[Keys, list[Any]]) -> None:
    """By default pandas writes one object with an object for each column, and many services wrap a list of rows."""
    fields = [sample for keys, sample in samples.items() if len(keys) == 1]
    if any(len(sample) > 1 for sample in fields):
        return
    values = [sample[0] for sample in fields if sample]
    has_columns = bool(values) and all(isinstance(value, dict) and "0" in value for value in values)
    has_rows = len(values) == 1 and isinstance(values[0], list) and any(isinstance(row, dict) for row in values[0])
    if has_columns or has_rows:
        raise ValueError(f"{path} holds its whole table in one JSON object; {ONE_OBJECT_REMEDY}")


def _misfit(value: Any, arrow_type: pa.DataType) -> Any:
    """The value, or the entry of a vector, that is not of this type; None if there is none."""
    if isinstance(value, list) and arrow_type == VECTORS:
        return next((item for item in value if item is not None and type(item) not in (int, float)), None)
    with suppress(pa.ArrowException, OverflowError, TypeError):
        is_kept = pa.scalar(value, arrow_type).as_py() == value or isinstance(value, list | dict) or value != value
        if is_kept and isinstance(value, bool) == (arrow_type == pa.bool_()):  # Arrow takes True for the number 1
            return None
    return value


def _column(keys: Keys, sample: list[Any]) -> Column:
    types = set(map(type, sample))
    cells = [] if list in types else [str(value) for value in sample if not isinstance(value, dict)]
    entries = {type(entry) for value in sample if isinstance(value, list) for entry in value[:8]}
    if entries & {int, float}:
        kind = Kind.VECTOR
    elif list in entries:
        kind = Kind.NESTED
    elif types & {list, dict}:
        kind = Kind.OTHER
    else:
        kind = Kind.NUMBER if types - {str} else kind_of_strings(cells)
    return Column(".".join(keys), kind, cells, is_nested=len(keys) > 1)


def _arrow_type(sample: list[Any]) -> pa.DataType:
    """The type that holds these values exactly, or else text."""
    wider_types = [pa.uint64(), pa.decimal128(38)] if set(map(type, sample)) == {int} else []
    for arrow_type in (None, *wider_types):
        with suppress(pa.ArrowException, OverflowError):
            found = pa.array(sample, arrow_type).type
            return pa.string() if not sample or "struct<>" in str(found) else found  # Parquet has no empty struct
    return pa.string()
