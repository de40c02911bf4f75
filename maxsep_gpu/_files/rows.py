"""The rows that a command works on, a chunk at a time, with their labels and ids: from an array or from a table."""

import mmap
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.arrays import Array
from .labels import Labels
from .safety import require_space
from .tables.cells import WHOLE, Kind
from .tables.matrices import BadRow, from_columns, from_vectors, plain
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


class Rows(ABC):
    name: str
    width: int
    names: list[str] | None = None  # of the features
    labels: Labels | None = None  # complete once the chunks have been read
    total: int | None = None  # the number of rows, if it is known without reading them
    _codes: np.ndarray | None = None

    def set_labels(self, labels: Labels, codes: np.ndarray) -> None:
        """Take the labels from another file."""
        self.labels, self._codes = labels, codes

    def label_values(self, known: np.ndarray | None = None, problem: str = "is not a class") -> np.ndarray:
        """The label of each code so far, spelt as the `known` classes are. `problem` describes one that cannot be."""
        assert self.labels is not None
        return self.labels.values(known, problem)

    def chunks(self, results: int = 1) -> Iterator[Chunk]:
        """The rows in order, in chunks whose size allows for `results` ranks a row."""
        for whole in self._read():
            n, X = whole.X.shape[0], whole.X
            if self._codes is not None:
                whole = whole._replace(codes=self._codes[whole.first_row : whole.first_row + n])
            height = max(1, CHUNK_BYTES // max(X.shape[1] * max(X.itemsize, 4), 64 * results))
            for start in range(0, max(n, 1), height):
                yield whole.part(start, start + height)
                release_pages(X)

    def count(self) -> int:
        """The number of rows, even if that takes a pass over the file."""
        assert self.total is not None
        return self.total

    @abstractmethod
    def whole(self, folder: Path) -> Chunk:
        """All rows as one matrix that is mapped from a file, if need be a scratch file in `folder`."""

    @abstractmethod
    def _read(self) -> Iterator[Chunk]: ...


class ArrayRows(Rows):
    def __init__(self, name: str, X: np.ndarray, ids: pa.Array | None = None) -> None:
        self.name, self._chunk = name, Chunk(0, X, ids=ids)
        self.total, self.width = X.shape

    def whole(self, folder: Path) -> Chunk:
        return self._chunk._replace(codes=self._codes)

    def _read(self) -> Iterator[Chunk]:
        yield self._chunk


class TableRows(Rows):
    def __init__(
        self, table: Table, features: Features, label: int | None = None, id_column: int | None = None
    ) -> None:
        self.name, self.table, self.features = str(table.path), table, features
        self._label, self._id, self.total = label, id_column, table.total
        self.names = None if features.is_vector else feature_names(table, features.positions)
        if label is not None:
            self.labels = Labels(f"{table.describe(label)} of {table.path}", table.locate, table.is_text)
        self.width = self._length_of_first_vector() if features.is_vector else len(features.positions)

    def count(self) -> int:
        if self.total is None:
            self.total = self.table.count_rows()
        return self.total

    def whole(self, folder: Path) -> Chunk:
        codes = []
        with tempfile.TemporaryFile(dir=folder) as scratch:
            for chunk in self.chunks():
                if not chunk.first_row:
                    dtype = np.promote_types(chunk.X.dtype, np.float32)
                    require_space(folder, (self.total or 0) * self.width * dtype.itemsize, f"a copy of {self.name}")
                scratch.write(np.ascontiguousarray(chunk.X, dtype).data)
                codes.append(chunk.codes)
            scratch.flush()
            X = np.memmap(scratch, dtype, "r", shape=(self.count(), self.width))  # the map keeps the file alive
        return Chunk(0, X, None if self.labels is None else np.concat(codes))  # type: ignore[arg-type]

    def report(self, label_role: str = "labels") -> str:
        """How the table was read, in one line."""
        table, (positions, is_vector) = self.table, self.features
        origin = f"from {table.describe(positions[0])}" if is_vector else f"in columns {table.listed(positions)}"
        parts = [f"{self.name}: {self.count():,} rows of {self.width:,} features {origin}"]
        roles = {label_role: self._label, "ids": self._id}
        parts += [f"{role} from {table.describe(column)}" for role, column in roles.items() if column is not None]
        used = {*positions, *roles.values()}
        unused = [
            i
            for i, c in enumerate(table.columns)
            if i not in used and not c.is_index and (c.name or c.kind is not Kind.EMPTY)
        ]
        return "; ".join([*parts, *[f"not used: {table.listed(unused, 10)}"] * bool(unused), *table.notes()])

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
        (positions, is_vector), first_row = self.features, 0
        id_type = self._id_type
        roles = [column for column in (self._label, self._id) if column is not None]
        for batch in self.table.batches(*(([], [*positions, *roles]) if is_vector else (positions, roles))):
            try:
                X = self._matrix(batch)
                ids = None if self._id is None else _as_ids(plain(batch.column(batch.num_columns - 1)), id_type)
            except BadRow as fault:
                raise ValueError(f"{self.table.locate(first_row + fault.row)} {fault.problem}") from None
            codes = None
            if self._label is not None and self.labels is not None:
                codes = self.labels.encode(plain(batch.column(len(positions))), first_row)
            yield Chunk(first_row, X, codes, ids)
            first_row += batch.num_rows

    def _matrix(self, batch: pa.Table) -> np.ndarray:
        (positions, is_vector), describe = self.features, self.table.describe
        if is_vector:
            X = from_vectors(batch.column(0), describe(positions[0]), self.width)
        else:
            X = from_columns(batch.select(range(len(positions))), lambda i: describe(positions[i]))
        if not (finite := np.isfinite(X)).all():
            row, entry = np.argwhere(~finite)[0]
            column = describe(positions[0 if is_vector else entry])
            raise BadRow(row, f"holds a NaN, an infinity or a missing value in {column}; remove or replace it")
        return X

    def _length_of_first_vector(self) -> int:
        (position,) = self.features.positions
        for batch in self.table.batches([], [position]):
            try:
                return from_vectors(batch.column(0)[:1], self.table.describe(position), None).shape[1]
            except BadRow as fault:
                raise ValueError(f"{self.table.locate(0)} {fault.problem}") from None
        raise ValueError(f"{self.name} has no rows")

    @cached_property
    def _id_type(self) -> pa.DataType | None:
        """Ids in a text file are integers if every one is, which takes a pass to see. None leaves them as they are."""
        if self._id is None or not self.table.is_text:
            return None
        if not all(WHOLE.fullmatch(cell.removesuffix(".0")) for cell in self.table.columns[self._id].sample):
            return None
        types = [pa.int64(), pa.uint64()]
        for batch in self.table.batches([], [self._id]):
            if not (types := [integer for integer in types if _spells(batch.column(0), integer)]):
                return None
        return types[0]


def _spells(texts: pa.ChunkedArray, integer: pa.DataType) -> bool:
    """Whether the texts are integers of this type, written as Arrow would write them again."""
    try:
        return pc.all(pc.equal(_without_point(texts).cast(integer).cast(pa.string()), _without_point(texts))).as_py()
    except pa.ArrowInvalid:
        return False


def _without_point(texts: pa.Array) -> pa.Array:
    """pandas writes 12 as 12.0 in a column that once had a gap."""
    return pc.replace_substring_regex(texts, r"\.0$", "") if pc.any(pc.ends_with(texts, ".0")).as_py() else texts


def _as_ids(column: pa.Array, arrow_type: pa.DataType | None) -> pa.Array:
    if pa.types.is_nested(column.type):
        raise BadRow(0, f"has an id of type {column.type}; choose a column of numbers or text for --id")
    missing = column.is_null(nan_is_null=True)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        missing = pc.or_kleene(missing, pc.equal(column, ""))
    if missing.true_count:
        raise BadRow(
            pc.index(missing, True).as_py(), "has no id; fill it, or leave out --id and join on the row number"
        )
    return column if arrow_type is None else _without_point(column).cast(arrow_type)


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    _, matrices, codes, ids = zip(*chunks, strict=True)
    return Chunk(
        chunks[0].first_row,
        np.concat(matrices),
        None if codes[0] is None else np.concat(codes),
        None if ids[0] is None else pa.concat_arrays([same_ids(part, ids[0].type) for part in ids]),
    )


def same_ids(ids: pa.Array, arrow_type: pa.DataType) -> pa.Array:
    """Ids in the type of the first ones, since shards may differ."""
    try:
        return ids.cast(arrow_type)
    except pa.ArrowException:
        raise ValueError(f"the ids change their type from {arrow_type} to {ids.type}; give them one type") from None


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
