"""Ranked labels and scores, written a chunk at a time as CSV, Parquet, JSON Lines or .npz."""

import json
import re
import tempfile
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.lib import format as npy

from .labels import as_text
from .rows import same_ids
from .safety import replacing

# What a spreadsheet would run as a formula, or turn into a number, a date, a time or a truth value.
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
NOT_TEXT = re.compile(
    rf"""\s*([-=+@\t\r'].*  |  true  |  false  |  {MONTH}[-/ ]?[0-9][-/, 0-9]*
         |  [($.]*[0-9][-+0-9.,/:%e) ]*({MONTH}[-/ 0-9]*|[ap]m)?)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
ROW_GROUP = 2**16  # rows of a Parquet file that are held before they are written


class Ranked(NamedTuple):
    """The results of a chunk of n rows. The optional ones are written only if they are given."""

    scores: np.ndarray  # (n, ranks)
    positions: np.ndarray  # (n, ranks), among the labels
    ids: pa.Array | None = None  # (n,)
    probabilities: np.ndarray | None = None  # (n, ranks)
    familiarity: np.ndarray | None = None  # (n,)
    rejected: np.ndarray | None = None  # (n,): these rows get no label


class Writer(ABC):
    def __init__(self, file: BinaryIO, labels: np.ndarray, folder: Path, cleanup: ExitStack) -> None:
        self.file, self.labels, self.folder, self.cleanup = file, as_text(labels), folder, cleanup

    @abstractmethod
    def write(self, ranked: Ranked) -> None: ...

    def finish(self) -> None:  # noqa: B027 (most formats have no ending)
        """Complete the file."""


class _TableWriter(Writer):
    """A line for each rank of each row."""

    rows = 0
    _names: pa.Array | None = None

    def write(self, ranked: Ranked) -> None:
        is_first = self._names is None
        if self._names is None:
            labels = self.labels.astype(np.float32) if self.labels.dtype == np.float16 else self.labels
            self._names = self._spelt(pa.array(labels))
        (n, ranks), rejected = ranked.scores.shape, ranked.rejected
        each_rank = np.repeat(np.arange(n), ranks)
        positions = pa.array(ranked.positions.ravel(), mask=None if rejected is None else rejected[each_rank])
        columns = {
            "row": self.rows + each_rank,
            "rank": np.tile(np.arange(1, ranks + 1), n),
            "label": self._names.take(positions),
            "score": ranked.scores.ravel(),
        }
        if ranked.ids is not None:
            columns["id"] = self._spelt(ranked.ids).take(each_rank)
        if ranked.probabilities is not None:
            columns["probability"] = ranked.probabilities.ravel()
        if ranked.familiarity is not None:
            columns["familiarity"] = ranked.familiarity[each_rank]
        lines = pa.table(columns)
        if is_first:
            self._start(lines.schema)
        self._append(lines)
        self.rows += n

    def _spelt(self, values: pa.Array) -> pa.Array:
        """Labels or ids, which are the user's own, as this format needs them."""
        return values

    def _start(self, schema: pa.Schema) -> None:
        """Write what comes before the lines."""

    @abstractmethod
    def _append(self, lines: pa.Table) -> None: ...


class _CsvWriter(_TableWriter):
    def _spelt(self, values: pa.Array) -> pa.Array:
        if not any(name in str(values.type) for name in ("string", "binary", "uuid")):
            return values
        return pa.array(
            [f"'{text}" if NOT_TEXT.fullmatch(text) else text for text in map(_text, values.to_pylist())], pa.string()
        )

    def _start(self, schema: pa.Schema) -> None:
        self.file.write(f"{','.join(schema.names)}\n".encode())

    def _append(self, lines: pa.Table) -> None:
        pyarrow.csv.write_csv(lines, self.file, pyarrow.csv.WriteOptions(include_header=False, batch_size=2**14))


class _JsonLinesWriter(_TableWriter):
    def _spelt(self, values: pa.Array) -> pa.Array:
        if pa.types.is_integer(values.type):
            return values
        return pa.array(
            [json.dumps(value, ensure_ascii=False, default=_text) for value in values.to_pylist()], pa.string()
        )

    def _append(self, lines: pa.Table) -> None:
        for batch in lines.to_batches(2**14):
            pieces: list[Any] = []
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if pa.types.is_floating(column.type):  # JSON has no infinity
                    column = pc.if_else(pc.is_finite(column), column, None)
                pieces += [f'{"," if pieces else "{"}"{name}":', column.cast(pa.string()).fill_null("null")]
            self.file.write("".join(pc.binary_join_element_wise(*pieces, "}\n", "").to_pylist()).encode())


class _ParquetWriter(_TableWriter):
    def _start(self, schema: pa.Schema) -> None:
        self._parquet = self.cleanup.enter_context(pyarrow.parquet.ParquetWriter(self.file, schema))
        self._waiting: list[pa.Table] = []

    def _append(self, lines: pa.Table) -> None:
        schema = self._parquet.schema
        if "id" in schema.names:
            ids = same_ids(lines["id"], schema.field("id").type)
            lines = lines.set_column(schema.get_field_index("id"), "id", ids)
        self._waiting.append(lines.cast(schema))
        if sum(map(len, self._waiting)) >= ROW_GROUP:
            self.finish()

    def finish(self) -> None:
        if self._waiting:
            self._parquet.write_table(pa.concat_tables(self._waiting))
        self._waiting = []


class _NpzWriter(Writer):
    """An archive takes its arrays one after the other, each with its shape first, so the chunks wait on disk."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._scratch: dict[str, IO[bytes]] = {}
        self._dtypes: dict[str, np.dtype] = {}
        self._shapes: dict[str, list[tuple[int, ...]]] = {}

    def write(self, ranked: Ranked) -> None:
        labels = self.labels[ranked.positions]
        if ranked.rejected is not None:  # only text can be empty
            labels = np.where(ranked.rejected[:, None], "", labels.astype(str))
        ids = None if ranked.ids is None else ranked.ids.to_numpy(zero_copy_only=False)
        arrays = {
            "label": labels,
            "score": ranked.scores,
            "id": np.array([_text(value) for value in ids], str) if ids is not None and ids.dtype == object else ids,
            "probability": ranked.probabilities,
            "familiarity": ranked.familiarity,
        }
        for name, array in arrays.items():
            if array is None:
                continue
            if name not in self._scratch:
                self._scratch[name] = self.cleanup.enter_context(tempfile.TemporaryFile(dir=self.folder))  # noqa: SIM115
            self._dtypes[name] = np.promote_types(self._dtypes.get(name, array.dtype), array.dtype)
            self._shapes.setdefault(name, []).append(array.shape)
            npy.write_array(self._scratch[name], np.ascontiguousarray(array))

    def finish(self) -> None:
        with zipfile.ZipFile(self.file, "w") as archive:
            for name, scratch in self._scratch.items():
                dtype, shapes = self._dtypes[name], self._shapes[name]
                shape = (sum(shape[0] for shape in shapes), *shapes[0][1:])
                scratch.seek(0)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, {"descr": dtype.str, "fortran_order": False, "shape": shape})
                    for _ in shapes:
                        member.write(npy.read_array(scratch).astype(dtype, copy=False).tobytes())


WRITERS: dict[str, type[Writer]] = {
    ".csv": _CsvWriter,
    ".parquet": _ParquetWriter,
    ".jsonl": _JsonLinesWriter,
    ".npz": _NpzWriter,
}


@contextmanager
def writing_results(path: Path, labels: np.ndarray) -> Iterator[Writer]:
    """A writer for the format that the name of the file ends with. The file appears only if the block completes."""
    with replacing(path) as file, ExitStack() as cleanup:
        writer = WRITERS[path.suffix.lower()](file, labels, path.resolve().parent, cleanup)
        yield writer
        writer.finish()


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
