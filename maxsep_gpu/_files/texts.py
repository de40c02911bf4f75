"""A column of texts as rows: each batch is encoded as it is read. `embed` keeps the result in a Parquet file."""

import json
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from .formats import ORIGIN, suffix_of
from .ids import as_integers, integer_type
from .labels import NO_LABEL
from .rows import Origin, TableRows
from .safety import replacing, require_destination
from .tables.cells import Kind, counts_up
from .tables.matrices import plain
from .tables.roles import Features
from .tables.table import Hints, Table
from .tables.text import TextTable

TEXTS_AT_ONCE = 2048
EMBEDDING = "embedding"


class Encoder(Protocol):
    name: str

    @property
    def width(self) -> int: ...

    def encode(self, texts: list[str]) -> np.ndarray: ...


class TextRows(TableRows):
    """Every text is checked at once, since encoding them takes far longer than reading them."""

    text: int

    def __init__(self, table: Table, text: int, encoder: Encoder, label: int | None, id_column: int | None) -> None:
        super().__init__(table, Features([text], is_vector=True), label, id_column)
        self.text, self._encoder, self.encoder, table.verbatim = text, encoder, encoder.name, [text]
        self.total = _count_texts(table, text)

    @property
    def width(self) -> int:  # type: ignore[override]
        return self._encoder.width

    def write_embedded(self, path: Path) -> Generator[int]:
        """Write the table with its embeddings, yielding the rows of each step. The file appears after the last."""
        table, names = self.table, self._kept_columns()
        self.copied = list(names)
        integers = {i: integer for i in names if i != self.text and (integer := integer_type(table, i))}
        origin = Origin(self.encoder, names[self.text], None if self.id_column is None else names.get(self.id_column))
        metadata = {key: value for key, value in table.metadata.items() if key == b"huggingface"}
        metadata[ORIGIN] = json.dumps(origin._asdict()).encode()
        require_destination(path, 4 * self.count() * self.width)
        with replacing(path) as file, ExitStack() as closing:
            writer = None
            for batch in _in_slices(table.batches([], list(names))):
                columns = dict(zip(names, batch.columns, strict=True))
                columns |= {i: as_integers(columns[i], integer) for i, integer in integers.items()}
                vectors = self._encoder.encode(columns[self.text].to_pylist())
                embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), self.width)
                part = pa.table([*columns.values(), embedding], names=[*names.values(), EMBEDDING], metadata=metadata)
                if writer is None:
                    writer = pyarrow.parquet.ParquetWriter(file, part.schema, use_dictionary=list(names.values()))
                    closing.enter_context(writer)
                writer.write_table(self._in_types_of(writer.schema, part))
                yield batch.num_rows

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
        """A row that will be left out for want of a label is not encoded."""
        X, needed = np.zeros((batch.num_rows, self.width), np.float32), np.ones(batch.num_rows, bool)
        if self.codes is not None and not self.keeps_unlabelled:
            needed = self.codes[first_row : first_row + batch.num_rows] != NO_LABEL
        X[needed] = self._encoder.encode(plain(batch.column(0)).filter(needed).to_pylist())
        return X


def require_plain_layout(table: Table, hints: Hints) -> None:
    """A file with a text a line may look like a table, and a blank line in it may be an empty text."""
    if not isinstance(table, TextTable):
        return
    separator = table.layout.dialect.separator
    if suffix_of(table.path) == ".txt" and separator in ",;|" and not (table.has_header or hints.separator):
        raise ValueError(
            f"{separator!r} may separate the cells of {table.path} or be part of its texts; pass --separator "
            f"'{separator}', or --separator none for a text a line"
        )
    if len(table.columns) == 1:
        spans = np.fromiter(((record.line, record.last_line) for record in table.records()), (int, 2))
        steps = spans[1:, 0] - spans[:-1, 1]  # all are 2 where every line ends twice
        if (gaps := np.flatnonzero(steps > steps.min(initial=2))).size:
            line, row = spans[gaps[0], 1] + 1, gaps[0] + 1
            raise ValueError(f"line {line} of {table.path} (row {row}) has no text; fill it, or remove it")


def _in_slices(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    return (batch.slice(first, TEXTS_AT_ONCE) for batch in batches for first in range(0, len(batch), TEXTS_AT_ONCE))


def _count_texts(table: Table, column: int) -> int:
    rows = 0
    for batch in table.batches([], [column]):
        texts = plain(batch.column(0))
        if not (pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)):
            raise ValueError(
                f"{table.describe(column)} of {table.path} holds {texts.type}; pass --text a column of text"
            )
        if (row := pc.index(pc.utf8_trim_whitespace(texts).fill_null(""), "").as_py()) >= 0:
            place = table.locate(rows + row)
            place += f" (row {rows + row})" * place.startswith("line")
            raise ValueError(f"{place} has no text in {table.describe(column)}; fill it, or remove its row")
        rows += batch.num_rows
    if not rows:
        raise ValueError(f"{table.path} has no rows")
    return rows
