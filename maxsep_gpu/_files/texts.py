"""A column of texts as rows: each batch is encoded as it is read. `embed` keeps the result in a Parquet file."""

import json
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from .._core.encoders import EncoderRecord
from .formats import ORIGIN, suffix_of
from .guard import require_replaceable
from .ids import as_integers, integer_type
from .rows import Chunk, Origin, TableRows
from .safety import replacing, require_destination
from .tables.cells import Kind, counts_up
from .tables.limits import require_short_texts
from .tables.matrices import plain
from .tables.roles import Features
from .tables.table import Hints, Table

TEXTS_AT_ONCE = 2048
EMBEDDING = "embedding"
INVISIBLE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"  # an empty text holds only these


class Encoder(Protocol):
    @property
    def record(self) -> EncoderRecord: ...

    @property
    def width(self) -> int: ...

    def encode(self, texts: list[str]) -> np.ndarray: ...


class TextRows(TableRows):
    """Every text is checked at once, since encoding them takes far longer than reading them."""

    text: int

    def __init__(self, table: Table, text: int, encoder: Encoder, label: int | None, id_column: int | None) -> None:
        super().__init__(table, Features([text], is_vector=True), label, id_column)
        self.text, self._encoder, table.verbatim = text, encoder, [text]
        self.total, self.empty = scan_texts(table, text, to_encode=True)
        if not self.total:
            raise ValueError(f"{table.path} has no rows")
        if self.empty.size == self.total:
            raise ValueError(f"{table.describe(text)} of {table.path} is empty in every row; pass --text another")

    @property
    def width(self) -> int:  # type: ignore[override]
        return self._encoder.width

    def write_embedded(self, path: Path) -> Generator[int]:
        """Write the table with its embeddings, yielding the rows of each step. The file appears after the last."""
        table, names = self.table, self._kept_columns()
        self.copied = list(names)
        integers = {i: integer for i in names if i != self.text and (integer := integer_type(table, i))}
        record, id_name = self._encoder.record, None if self.id_column is None else names.get(self.id_column)
        origin = Origin(record.name, names[self.text], id_name, record.details())
        metadata = {key: value for key, value in table.metadata.items() if key == b"huggingface"}
        metadata[ORIGIN] = json.dumps(origin._asdict()).encode()
        require_destination(path, 4 * self.count() * self.width)
        with replacing(path) as file, ExitStack() as closing:
            writer, first_row = None, 0
            for batch in _in_slices(table.batches([], list(names))):
                columns = dict(zip(names, batch.columns, strict=True))
                columns |= {i: as_integers(columns[i], integer) for i, integer in integers.items()}
                vectors = self._encode(columns[self.text], first_row)
                embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), self.width)
                part = pa.table([*columns.values(), embedding], names=[*names.values(), EMBEDDING], metadata=metadata)
                if writer is None:
                    writer = pyarrow.parquet.ParquetWriter(file, part.schema, use_dictionary=list(names.values()))
                    closing.enter_context(writer)
                writer.write_table(self._in_types_of(writer.schema, part))
                first_row += batch.num_rows
                yield batch.num_rows
            require_replaceable(path, "embedded table")  # it may have been saved while the command ran

    def _kept_columns(self) -> dict[int, str]:
        """The name of each column in the output. An earlier `embed`'s vectors, and bare row numbers, are not kept."""
        table, names = self.table, dict[int, str]()
        for i, column in enumerate(table.columns):
            is_replaced = column.name == EMBEDDING and Origin.of(table).encoder and column.kind is Kind.VECTOR
            is_counter = column.is_index and column.name == "index" and counts_up(column.sample)
            is_spacer = not column.name and column.kind is Kind.EMPTY
            if i in (self.text, self.id_column) or not (column.is_nested or is_replaced or is_counter or is_spacer):
                is_usable = table.has_header and column.name and column.name not in names.values()
                names[i] = column.name if is_usable else f"column {i + 1}"
        if EMBEDDING in names.values():
            raise ValueError(f"{self.name} has a column {EMBEDDING!r}, which would be lost; rename or remove it")
        return names

    def _in_types_of(self, schema: pa.Schema, part: pa.Table) -> pa.Table:
        try:
            return part if part.schema == schema else part.cast(schema)
        except pa.ArrowException as error:
            raise ValueError(
                f"a column changes its type between the shards of {self.name} ({error}); mend it"
            ) from None

    def _contents(self) -> str:
        return f"{self.count():,} texts from {self.table.describe(self.text)}"

    def _batches(self, roles: list[int]) -> Iterator[pa.Table]:
        return _in_slices(super()._batches(roles))

    def _matrix(self, batch: pa.Table, first_row: int) -> np.ndarray:
        return self._encode(batch.column(0), first_row)

    def _encode(self, texts: pa.ChunkedArray, first_row: int) -> np.ndarray:
        """A row that is empty, or that the chunks will leave out, is not encoded, and gets zeros."""
        is_needed = ~self.are_empty(first_row, len(texts))
        if self._is_kept is not None:
            is_needed &= self._is_kept[first_row : first_row + len(texts)]
        X = np.zeros((len(texts), self.width), np.float32)
        if is_needed.any():
            X[is_needed] = self._encoder.encode(plain(texts).filter(is_needed).to_pylist())
        return X


class BareTexts(TableRows):
    """The texts of some rows, for a model that encodes them itself. The X of each chunk is a list of them."""

    width = 0

    def __init__(self, rows: TextRows) -> None:
        super().__init__(rows.table, rows.features, id_column=rows.id_column)
        self.total, self.empty = rows.total, rows.empty

    def chunks(self, results: int = 1) -> Iterator[Chunk]:
        return self._converted()

    def _batches(self, roles: list[int]) -> Iterator[pa.Table]:
        return _in_slices(super()._batches(roles))

    def _matrix(self, batch: pa.Table, first_row: int) -> Any:
        return batch.column(0).to_pylist()


def require_plain_layout(table: Table, hints: Hints) -> None:
    """A file with a text a line may look like a table."""
    may_be_lines = suffix_of(table.path) == ".txt" and not (table.has_header or hints.separator)
    if may_be_lines and table.separator in (",", ";", "|"):
        raise ValueError(
            f"{table.separator!r} may separate the cells of {table.path} or be part of its texts; pass --separator "
            f"'{table.separator}', or --separator none for a text a line"
        )


def scan_texts(table: Table, column: int, to_encode: bool) -> tuple[int, np.ndarray]:
    """The number of rows, and those whose text is empty. Texts that are `to_encode` must be within the limit."""
    rows, empty = 0, [np.empty(0, np.int64)]
    for batch in table.batches([], [column]):
        texts = plain(batch.column(0))
        if pa.types.is_null(texts.type):
            texts = texts.cast(pa.string())
        if not (pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)):
            raise ValueError(
                f"{table.describe(column)} of {table.path} holds {texts.type}; pass --text a column of text"
            )
        if to_encode:
            require_short_texts(table, column, texts, rows)
        is_empty = pc.equal(pc.utf8_trim(texts, INVISIBLE).fill_null(""), "")
        empty.append(rows + np.flatnonzero(is_empty.to_numpy(zero_copy_only=False)))
        rows += batch.num_rows
    return rows, np.concat(empty)


def _in_slices(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    return (batch.slice(first, TEXTS_AT_ONCE) for batch in batches for first in range(0, len(batch), TEXTS_AT_ONCE))
