"""Ids, which are written back as they came."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .tables.cells import WHOLE
from .tables.matrices import BadRow, plain
from .tables.table import Table


def integer_type(table: Table, column: int) -> pa.DataType | None:
    """The type of a text file's column if every filled cell is an integer, which takes a pass to see."""
    sample = [cell.removesuffix(".0") for cell in table.columns[column].sample if cell]
    if not (table.is_text and sample and all(map(WHOLE.fullmatch, sample))):
        return None
    types = [pa.int64(), pa.uint64()]
    for batch in table.batches([], [column]):
        if not (types := [integer for integer in types if _spells(_digits(batch.column(0)), integer)]):
            return None
    return types[0]


def as_integers(texts: pa.Array, integer: pa.DataType) -> pa.Array:
    """An empty cell becomes a null."""
    return _digits(texts).cast(integer)


def as_ids(column: pa.ChunkedArray, integer: pa.DataType | None, may_lack: np.ndarray) -> pa.Array:
    """A batch's ids: as `integer`, if that is given. Only the rows that `may_lack` marks may have none."""
    ids = plain(column)
    if pa.types.is_nested(ids.type):
        raise BadRow(0, f"has an id of type {ids.type}; pass --id a column of numbers or text, or a field: meta.id")
    missing = ids.is_null(nan_is_null=True)
    if pa.types.is_string(ids.type) or pa.types.is_large_string(ids.type):
        missing = pc.or_kleene(missing, pc.equal(ids, ""))
    missing = pc.and_not(missing, pa.array(may_lack))
    if missing.true_count:
        raise BadRow(
            pc.index(missing, True).as_py(), "has no id; fill it, or leave out --id and join on the row number"
        )
    if getattr(column.type, "extension_name", None) == "arrow.uuid":
        return pa.ExtensionArray.from_storage(column.type, ids)
    return ids if integer is None else as_integers(ids, integer)


def same_ids(ids: pa.Array, arrow_type: pa.DataType) -> pa.Array:
    """Ids in the type of the first ones, since shards may differ."""
    try:
        return ids.cast(arrow_type)
    except pa.ArrowException:
        raise ValueError(f"the ids change their type from {arrow_type} to {ids.type}; give them one type") from None


def _spells(digits: pa.Array, integer: pa.DataType) -> bool:
    """Whether these are integers of this type, written as Arrow would write them again."""
    try:
        return pc.all(pc.equal(digits.cast(integer).cast(pa.string()), digits), min_count=0).as_py()
    except pa.ArrowInvalid:
        return False


def _digits(texts: pa.Array) -> pa.Array:
    """pandas writes 12 as 12.0 in a column that has a gap, or once had."""
    if pc.any(pc.ends_with(texts, ".0")).as_py():
        texts = pc.replace_substring_regex(texts, r"\.0$", "")
    return pc.if_else(pc.equal(texts, ""), None, texts)
