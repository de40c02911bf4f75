"""The rows that a command works on, a chunk at a time, with their labels and ids: from an array or from a table."""

import json
import mmap
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._core.arrays import Array
from .._core.encoders import EncoderRecord
from .._core.rows import require_finite
from .ahead import one_ahead
from .formats import ORIGIN
from .ids import as_ids, integer_type, same_ids
from .safety import require_space
from .spreadsheet import as_cell
from .tables.cells import Kind, folded, is_number
from .tables.grid import GridTable
from .tables.matrices import BadRow, from_columns, from_vectors
from .tables.roles import Features, feature_names
from .tables.table import Table

CHUNK_BYTES = 2**26
LEAST_ROWS = 512  # a chunk is multiplied by all of a model's weights, or added to all of X'X, so it must be worth that


class Chunk(NamedTuple):
    first_row: int
    X: Array
    codes: np.ndarray | None = None  # of the labels
    ids: pa.Array | None = None

    def part(self, start: int, stop: int) -> "Chunk":
        return Chunk(self.first_row + start, *(None if field is None else field[start:stop] for field in self[1:]))


class Origin(NamedTuple):
    """What `embed` recorded in a table: its encoder, and the names of the columns of texts and ids."""

    encoder: str | None = None
    text: str | None = None
    id: str | None = None
    encoder_record: dict[str, Any] | None = None

    @property
    def record(self) -> EncoderRecord | None:
        return EncoderRecord.from_json(self.encoder, self.encoder_record)

    @classmethod
    def of(cls, table: Table) -> "Origin":
        recorded = json.loads(table.metadata.get(ORIGIN, "{}"))
        return cls(*map(recorded.get, cls._fields))


class Rows(ABC):
    name: str
    width: int
    names: list[str] | None = None  # of the features
    total: int | None = None  # the number of rows, if it is known without reading them
    id_name: str | None = None
    encoder: EncoderRecord | None = None  # of the one that made the stored embeddings, if it is known
    empty: np.ndarray = np.empty(0, np.int64)  # the rows whose text is empty. Their features mean nothing
    _is_kept: np.ndarray | None = None
    _codes: np.ndarray | None = None

    def count(self) -> int:
        """The number of rows, even if that takes a pass over the file."""
        assert self.total is not None
        return self.total

    def has_text(self) -> np.ndarray:
        """A mask of the rows that are not `empty`."""
        return ~self.are_empty(0, self.count())

    def are_empty(self, first_row: int, count: int) -> np.ndarray:
        """Which of so many rows, from `first_row` on, are `empty`."""
        mask = np.zeros(count, bool)
        start, stop = np.searchsorted(self.empty, [first_row, first_row + count])
        mask[self.empty[start:stop] - first_row] = True
        return mask

    def keep(self, rows: np.ndarray, codes: np.ndarray | None = None) -> None:
        """Let the chunks hold only these rows, given by number or as a mask, with their `codes` among those of all."""
        self._is_kept, self._codes = np.zeros(self.count(), bool), codes
        self._is_kept[rows] = True

    def kept_rows(self) -> np.ndarray:
        """The number in the file of each row that the chunks hold."""
        return np.arange(self.count()) if self._is_kept is None else np.flatnonzero(self._is_kept)

    def locate(self, row: int) -> str:
        return f"row {row} of {self.name}"

    def texts(self, rows: Sequence[int] | np.ndarray | None = None) -> list[str]:
        """The texts of these rows, in this order; by default those of all."""
        raise ValueError(f"{self.name} is an array, so it has no texts to show; use a table with a column of them")

    def chunks(self, results: int = 1) -> Iterator[Chunk]:
        """The rows in order, in chunks whose size allows for `results` ranks a row."""
        for whole in self._read():
            n, X = whole.X.shape[0], whole.X
            height = max(1, CHUNK_BYTES // max(X.shape[1] * max(X.itemsize, 4), 64 * results))
            for start in range(0, max(n, 1), height):
                yield from self._kept(whole.part(start, start + height))
                release_pages(X)

    def whole(self, folder: Path | None, chunks: Iterator[Chunk] | None = None) -> Chunk:
        """All chunks as one matrix that is mapped from a file, if need be a scratch file in `folder`."""
        expected = (self.total or 0) if self._is_kept is None else int(np.count_nonzero(self._is_kept))
        X, n = np.empty((0, self.width), np.float32), 0
        with tempfile.TemporaryFile(dir=folder) as scratch:
            for chunk in chunks or self.chunks():
                if not n:
                    dtype = np.promote_types(chunk.X.dtype, np.float32)
                    size = expected * self.width * dtype.itemsize
                    require_space(folder or Path(tempfile.gettempdir()), size, f"a copy of {self.name}")
                scratch.write(np.ascontiguousarray(chunk.X, dtype).data)
                n += chunk.X.shape[0]
            scratch.flush()
            X = np.memmap(scratch, dtype, "r", shape=(n, self.width)) if n else X  # the map keeps the file alive
        return Chunk(0, X, None if self._codes is None else self._codes[self._is_kept])

    @abstractmethod
    def _read(self) -> Iterator[Chunk]: ...

    def _kept(self, chunk: Chunk) -> Iterator[Chunk]:
        if self._is_kept is None:
            yield chunk
            return
        span = slice(chunk.first_row, chunk.first_row + chunk.X.shape[0])
        is_kept, codes = self._is_kept[span], None if self._codes is None else self._codes[span]
        if is_kept.all():
            yield chunk._replace(codes=codes)
        elif is_kept.any():
            require_finite(chunk.X, self.name, chunk.first_row)  # while the rows still have their numbers
            yield Chunk(chunk.first_row, chunk.X[is_kept], None if codes is None else codes[is_kept])


class ArrayRows(Rows):
    def __init__(self, name: str, X: np.ndarray, ids: pa.Array | None = None, id_name: str | None = None) -> None:
        self.name, self._chunk, self.id_name = name, Chunk(0, X, ids=ids), id_name
        self.total, self.width = X.shape

    def whole(self, folder: Path | None, chunks: Iterator[Chunk] | None = None) -> Chunk:
        if self._is_kept is None or self._is_kept.all():
            return self._chunk._replace(codes=self._codes)
        return super().whole(folder, chunks)

    def ids(self) -> Iterator[Any]:
        return iter(() if self._chunk.ids is None else self._chunk.ids.to_pylist())

    def _read(self) -> Iterator[Chunk]:
        yield self._chunk


class TableRows(Rows):
    def __init__(
        self, table: Table, features: Features, label: int | None = None, id_column: int | None = None
    ) -> None:
        self.name, self.table, self.features = str(table.path), table, features
        self.label_column, self.id_column, self.total = label, id_column, table.total
        self.id_name = None if id_column is None else table.columns[id_column].name
        self.names = None if features.is_vector else feature_names(table, features.positions)
        self.text: int | None = None  # the column that shows a person what a row is, if it is known
        self.copied: Sequence[int] = ()  # the columns that go into the output as they are

    @cached_property
    def width(self) -> int:  # type: ignore[override]
        positions, is_vector = self.features
        if not is_vector:
            return len(positions)
        for batch in self.table.batches([], positions):
            try:
                return from_vectors(batch.column(0)[:1], self.table.describe(positions[0]), None).shape[1]
            except BadRow as fault:
                raise ValueError(f"{self.table.locate(0)} {fault.problem}") from None
        raise ValueError(f"{self.name} has no rows")

    def count(self) -> int:
        if self.total is None:
            self.total = self.table.count_rows()
        return self.total

    def texts(self, rows: Sequence[int] | np.ndarray | None = None) -> list[str]:
        if self.text is None:
            raise ValueError(f"{self.name} does not say which column holds its texts; pass --text COLUMN")
        order = range(self.count()) if rows is None else list(map(int, rows))
        wanted = set(order)
        cells = (cell for batch in self.table.batches([], [self.text]) for cell in batch.column(0).to_pylist())
        found = {row: as_cell(cell) for row, cell in enumerate(cells) if row in wanted}
        return [found[row] for row in order]

    def locate(self, row: int) -> str:
        return self.table.locate(row)

    def refuse_total(self) -> None:
        """A spreadsheet may end with a row of sums. Only a table that its sample covers can show that."""
        columns = [column.sample for column in self.table.columns if self.table.is_text and column.sample]
        if not any(folded(sample[-1]).rstrip(":") in ("total", "totals", "grand total", "sum") for sample in columns):
            return
        cells = [[cell.replace(",", ".") for cell in self.table.columns[i].sample] for i in self.features.positions]
        if isinstance(self.table, GridTable) and all(is_number(cell) for column in cells for cell in column):
            values = np.array(cells, np.float64)
            if np.allclose(values[:, -1], values[:, :-1].sum(axis=1), rtol=1e-3):
                place = self.table.locate(values.shape[1] - 1)
                raise ValueError(f"{place} is the total of the others, not a row; remove it")

    def report(self, label_role: str = "labels") -> str:
        """How the table was read, in one line."""
        table, parts = self.table, [f"{self.name}: {self._contents()}"]
        roles = {label_role: self.label_column, "ids": self.id_column}
        parts += [f"{role} from {table.describe(column)}" for role, column in roles.items() if column is not None]
        used = {i for i in (*self.features.positions, *roles.values(), *self.copied) if i is not None}
        outer = {table.columns[i].name.partition(".")[0] for i in used if table.columns[i].is_nested}
        unused = [
            i
            for i, c in enumerate(table.columns)
            if not (i in used or c.is_index or c.is_nested or c.name in outer) and (c.name or c.kind is not Kind.EMPTY)
        ]
        return "; ".join([*parts, *[f"not used: {table.listed(unused, 10)}"] * bool(unused), *table.notes()])

    def _contents(self) -> str:
        table, (positions, is_vector) = self.table, self.features
        origin = f"from {table.describe(positions[0])}" if is_vector else f"in columns {table.listed(positions)}"
        return f"{self.count():,} rows of {self.width:,} features {origin}"

    def _read(self) -> Iterator[Chunk]:
        waiting: list[Chunk] = []
        rows = 0
        with closing(self._converted()) as converted:
            for chunk in converted:
                waiting.append(chunk)
                rows = chunk.first_row + chunk.X.shape[0]
                if rows - waiting[0].first_row >= min(LEAST_ROWS, CHUNK_BYTES // (8 * self.width)):
                    yield _joined(waiting)
                    waiting = []
        if not rows:
            raise ValueError(f"{self.name} has no rows")
        if self.total not in (None, rows):
            raise ValueError(f"{self.name} had {self.total:,} rows, and now has {rows:,}; it changed while it was read")
        self.total = rows
        if waiting:
            yield _joined(waiting)

    def _converted(self) -> Any:
        id_type, first_row = None if self.id_column is None else integer_type(self.table, self.id_column), 0
        _ = self.width  # finding it reads the table, which must not happen in the middle of another reading
        for batch in self._batches([] if self.id_column is None else [self.id_column]):
            is_empty = self.are_empty(first_row, batch.num_rows)
            try:
                X = self._matrix(batch, first_row)
                ids = None if self.id_column is None else as_ids(batch.columns[-1], id_type, is_empty)
            except BadRow as fault:
                raise ValueError(f"{self.table.locate(first_row + fault.row)} {fault.problem}") from None
            yield Chunk(first_row, X, ids=ids)
            first_row += batch.num_rows

    def _batches(self, roles: list[int]) -> Iterator[pa.Table]:
        positions, is_vector = self.features
        return one_ahead(self.table.batches(*(([], [*positions, *roles]) if is_vector else (positions, roles))))

    def _matrix(self, batch: pa.Table, first_row: int) -> np.ndarray:
        (positions, is_vector), describe = self.features, self.table.describe
        if is_vector:
            X = from_vectors(batch.column(0), describe(positions[0]), self.width)
        else:
            features = batch.select(range(batch.num_columns - (self.id_column is not None)))
            X = from_columns(features, lambda i: describe(positions[i]))
        if not (finite := np.isfinite(X)).all():
            row, entry = np.argwhere(~finite)[0]
            column = describe(positions[0 if is_vector else entry])
            raise BadRow(row, f"holds a NaN, an infinity or a missing value in {column}; remove or replace it")
        return X


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    _, matrices, _, ids = zip(*chunks, strict=True)
    joined_ids = None if ids[0] is None else pa.concat_arrays([same_ids(part, ids[0].type) for part in ids])
    return Chunk(chunks[0].first_row, np.concat(matrices), ids=joined_ids)


@contextmanager
def releasing_pages(X: np.ndarray) -> Iterator[None]:
    """Keep releasing the pages of a mapped matrix while a fit walks over it in chunks of its own."""
    done = threading.Event()

    def release_until_done() -> None:
        while X.nbytes > CHUNK_BYTES and not done.wait(0.02):
            release_pages(X)

    threading.Thread(target=release_until_done, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def release_pages(X: Any) -> None:
    """Pages of a mapped file that were read stay in the system's cache, but stop counting as this process's memory."""
    while isinstance(X, np.ndarray):
        X = X.base
    if isinstance(X, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        X.madvise(mmap.MADV_DONTNEED)
