"""From a batch of Arrow columns to a NumPy matrix. A missing value becomes a NaN, and is refused with the NaNs."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import is_number

VECTORS = pa.list_(pa.float64())
# What Python, NumPy, torch and PostgreSQL print around the numbers of a vector.
_WRAPPING = re.compile(r"(array|tensor|np\.\w+)\(|,\s*(dtype|device)=[^,)]+|[][(){}]")


class BadRow(Exception):
    """A fault in one row of a batch, which only the table can place in its file."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = int(row), problem


def from_columns(batch: pa.Table, describe: Callable[[int], str]) -> np.ndarray:
    """From the `numbers` of a batch: float32 if they all are, and otherwise float64."""
    if pa.types.is_fixed_size_list(batch.schema.types[0]):
        return plain(batch.column(0)).flatten().to_numpy().reshape(batch.num_rows, -1)
    types = set(batch.schema.types)
    if types not in ({pa.float32()}, {pa.float64()}):
        columns = [_as_floats(column, describe(i)) for i, column in enumerate(batch.columns)]
        batch = pa.table(columns, names=batch.schema.names)
    parts = [part.to_tensor(null_to_nan=True, row_major=False).to_numpy() for part in batch.to_batches() if len(part)]
    return np.concat(parts, out=np.empty(batch.shape, parts[0].dtype))  # NumPy transposes faster than Arrow


def from_vectors(column: pa.Array, name: str, width: int | None) -> np.ndarray:
    """One list a row, or the text of one. `width` is the length of the rows before these."""
    column = plain(column)
    if column.null_count:
        raise BadRow(pc.index(column.is_null(), True).as_py(), f"has nothing in {name}; fill or remove it")
    if not hasattr(column.type, "value_type"):
        column = _parse_vectors(column, name)
    lengths = pc.list_value_length(column).to_numpy()
    width = int(lengths[0]) if width is None else width
    if (odd := np.flatnonzero((lengths != width) | (lengths == 0))).size:
        above = f", but the first row has {width}" if width else ""
        raise BadRow(odd[0], f"has {lengths[odd[0]]} values in {name}{above}; give every row the same number")
    if not pa.types.is_floating((values := column.flatten()).type):
        values = values.cast(pa.float64(), safe=False)
    return values.to_numpy(zero_copy_only=False).reshape(len(column), width)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece, without the wrapping of an extension type or a dictionary."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


def _as_floats(column: pa.ChunkedArray, name: str) -> pa.Array:
    try:
        return plain(column).cast(pa.float64(), safe=False)
    except pa.ArrowException:
        cells = column.to_pylist()
        row = next((i for i, cell in enumerate(cells) if cell is not None and not is_number(str(cell))), 0)
        raise BadRow(row, f"has {cells[row]!r} in {name}, which is not a number; mend or remove it") from None


def _parse_vectors(texts: pa.Array, name: str) -> pa.Array:
    """Arrow parses '[0.1, 0.2]' and '[0.1 0.2]'. Other spellings, and faults, are read one at a time."""
    if pc.all(pc.and_(pc.starts_with(texts, "["), pc.ends_with(texts, "]"))).as_py():
        inner = pc.ascii_trim(texts, "[] \r\n")
        comma = next((comma for comma in (", ", ",") if comma in texts[0].as_py()), None)
        with suppress(pa.ArrowInvalid):
            return (pc.split_pattern(inner, comma) if comma else pc.ascii_split_whitespace(inner)).cast(VECTORS)
    return pa.array([_parse_vector(text, row, name) for row, text in enumerate(texts.to_pylist())], VECTORS)


def _parse_vector(text: str, row: int, name: str) -> list[float]:
    if "..." in text or sum(map(text.count, "[({")) != sum(map(text.count, "])}")):
        raise BadRow(row, f"has a vector in {name} that was cut short when it was saved; save whole lists, or Parquet")
    inner = _WRAPPING.sub("", text).strip()
    separator = next((mark for mark in ";," if mark in inner), None)
    cells = [cell.strip() for cell in inner.split(separator)]
    if (odd := next((cell for cell in cells if not is_number(cell)), None)) is not None:
        raise BadRow(row, f"has {odd[:40]!r} in {name}, which is not a number; write vectors as in [0.1, -2.5]")
    return [float(cell) for cell in cells]
