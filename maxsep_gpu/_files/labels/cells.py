"""What a column or an array of labels holds. Each distinct cell is kept once, and each line as a small code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..._core.labels import as_labels
from ..spreadsheet import as_cell
from ..tables.matrices import plain
from ..tables.table import Table
from .spelling import as_text

BATCH_BYTES = 2**19


@dataclass(frozen=True)
class Cells:
    name: str  # of the source, for messages
    values: list[Any]  # the distinct cells. None stands for a missing one, and JSON text for a list
    codes: np.ndarray  # the position of each line's cell among `values`
    locate: Callable[[int], str]  # where a line stands in its file
    dtype: np.dtype | None = None  # of the values, unless they come from a text file, which has no types
    are_lists: bool = False  # whether the format says that the cells are lists
    class_names: Sequence[str] = ()  # of a Hugging Face ClassLabel

    def place_of(self, code: int) -> str:
        """Where a cell first stands."""
        return self.locate(int(np.argmax(self.codes == code)))


def cells_of_column(table: Table, column: int) -> Cells:
    name = f"{table.describe(column)} of {table.path}"
    batches = (plain(batch.column(0)) for batch in table.batches([], [column]))
    codes_by_value: dict[Any, int] = {}
    parts, dtypes, are_lists = [np.empty(0, np.int32)], set(), False
    for cells in batches:
        if hasattr(cells.type, "value_type") and not pa.types.is_nested(cells.type.value_type):
            cells, are_lists = pa.array(map(_list_text, cells.to_pylist()), pa.string()), True
        if pa.types.is_nested(cells.type):
            raise ValueError(
                f"{name} holds {cells.type}, but a row's label must be a whole number, text or a list of those; "
                "name a field within it, as in --label meta.topic"
            )
        encoded = cells.dictionary_encode(null_encoding="encode")
        values = map(_plain_value, encoded.dictionary.to_pylist())
        codes = [codes_by_value.setdefault(value, len(codes_by_value)) for value in values]
        parts.append(np.array(codes, np.int32)[encoded.indices.to_numpy()])
        if cells.null_count < len(cells):
            dtypes.add(encoded.dictionary.drop_null()[:0].to_numpy(zero_copy_only=False).dtype)
    dtype = None if table.is_text else dtypes.pop() if len(dtypes) == 1 else np.dtype(object)
    class_names = table.columns[column].class_names
    return Cells(name, list(codes_by_value), np.concat(parts), table.locate, dtype, are_lists, class_names)


def cells_of_array(array: np.ndarray, name: str) -> Cells:
    """A matrix of 0 and 1 holds a list for each row."""

    def locate(row: int) -> str:
        return f"row {row} of {name}"

    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
        patterns, codes = np.unique(array.astype(np.int8), axis=0, return_inverse=True)
        lists = list(map(as_cell, patterns.tolist()))
        return Cells(name, lists, codes.ravel().astype(np.int32), locate, np.dtype(object), are_lists=True)

    is_missing = np.isnan(array) if array.dtype.kind == "f" else np.zeros(0, bool)
    labels = as_labels(np.where(is_missing, 0, array) if is_missing.any() else array, name)
    step = max(BATCH_BYTES // labels.itemsize, 1)  # sorting copies, and an array of text may be large
    parts = [labels[first : first + step] for first in range(0, max(labels.size, 1), step)]
    distinct = np.array(sorted({value for part in parts for value in np.unique(part).tolist()}), labels.dtype)
    codes = np.concat([np.searchsorted(distinct, part).astype(np.int32) for part in parts])
    codes[np.flatnonzero(is_missing)] = distinct.size
    return Cells(name, [*as_text(distinct).tolist(), None], codes, locate, distinct.dtype)


def _plain_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if value == value else None


def _list_text(items: list[Any] | None) -> str | None:
    if items is None:
        return None
    return as_cell([int(item) if isinstance(item, bool) else item for item in items if item is not None])
