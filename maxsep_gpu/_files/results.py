"""Ranked labels and scores, written a chunk at a time as CSV, Parquet, JSON Lines or .npz."""

import codecs
import json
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

from .guard import require_replaceable
from .ids import same_ids
from .labels.spelling import as_text
from .safety import replacing
from .spreadsheet import MOST_DIGITS, as_cell, guarded

ROW_GROUP = 2**16  # rows of a Parquet file that are held before they are written
TEXT_BYTES = 2**22  # of a NumPy array of text, in which every entry takes as much as the longest


class Ranked(NamedTuple):
    """The results of a chunk of n rows. The optional ones are written only if they are given."""

    scores: np.ndarray  # (n, ranks)
    positions: np.ndarray  # (n, ranks), among the labels
    ids: pa.Array | None = None  # (n,)
    probabilities: np.ndarray | None = None  # (n, ranks)
    familiarity: np.ndarray | None = None  # (n,)
    rejected: np.ndarray | None = None  # (n, ranks): these get no label
    empty: np.ndarray | None = None  # (n,): these rows have no text, so they get no label and no figures
    holds: np.ndarray | None = None  # (n, ranks): the tags that a row has; the others are left out

    def without_label(self) -> np.ndarray | None:
        """(n, ranks), unless every rank of every row gets its label."""
        if self.empty is None:
            return self.rejected
        is_empty = np.broadcast_to(self.empty[:, None], self.scores.shape)
        return is_empty if self.rejected is None else is_empty | self.rejected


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
        (n, ranks), rejected = ranked.scores.shape, ranked.without_label()
        lines = np.arange(n * ranks) if ranked.holds is None else np.flatnonzero(ranked.holds)
        each_rank, rank = np.divmod(lines, ranks)
        positions = pa.array(
            ranked.positions.ravel()[lines], mask=None if rejected is None else rejected.ravel()[lines]
        )
        is_empty = None if ranked.empty is None else ranked.empty[each_rank]
        columns = {
            "row": self.rows + each_rank,
            "rank": rank + 1,
            "label": self._names.take(positions),
            "score": pa.array(ranked.scores.ravel()[lines], mask=is_empty),
        }
        if ranked.ids is not None:
            columns["id"] = self._spelt(ranked.ids).take(each_rank)
        if ranked.probabilities is not None:
            columns["probability"] = pa.array(ranked.probabilities.ravel()[lines], mask=is_empty)
        if ranked.familiarity is not None:
            columns["familiarity"] = pa.array(ranked.familiarity[each_rank], mask=is_empty)
        if is_first:
            self._start(pa.table(columns).schema)
        self._append(pa.table(columns))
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
        if _are_whole(values):
            extremes = pc.min_max(values).as_py().values()
            is_safe = all(abs(number or 0) < 10**MOST_DIGITS for number in extremes)
        else:
            is_safe = not any(name in str(values.type) for name in ("string", "binary", "uuid"))
        return values if is_safe else pa.array(map(guarded, values.to_pylist()), pa.string())

    def _start(self, schema: pa.Schema) -> None:
        if not all(str(label).isascii() for label in self.labels.tolist()):
            self.file.write(codecs.BOM_UTF8)  # without it, Excel takes the file for its local encoding
        self.file.write(f"{','.join(schema.names)}\n".encode())

    def _append(self, lines: pa.Table) -> None:
        pyarrow.csv.write_csv(lines, self.file, pyarrow.csv.WriteOptions(include_header=False, batch_size=2**14))


class _JsonLinesWriter(_TableWriter):
    def _spelt(self, values: pa.Array) -> pa.Array:
        if _are_whole(values):
            return values
        return pa.array(
            [json.dumps(value, ensure_ascii=False, default=as_cell) for value in values.to_pylist()], pa.string()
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
        ids = None if ranked.ids is None else _as_numpy(ranked.ids)
        longest_id = max(map(len, ids), default=0) if isinstance(ids, list) else 0
        step = max(TEXT_BYTES // (ranked.scores.shape[1] * self.labels.itemsize + 4 * longest_id), 1)
        for first in range(0, max(len(ranked.scores), 1), step):
            part = Ranked._make(None if field is None else field[first : first + step] for field in ranked)
            self._write(part, None if ids is None else np.asarray(ids[first : first + step]))

    def _write(self, ranked: Ranked, ids: np.ndarray | None) -> None:
        labels = self.labels[ranked.positions]
        if (rejected := ranked.without_label()) is not None:  # only text can be empty
            labels = np.where(rejected, "", labels.astype(str))
        if ranked.holds is not None:
            labels = np.where(ranked.holds, labels.astype(str), "")
        arrays = {
            "label": labels,
            "score": ranked.scores,
            "id": ids,
            "probability": ranked.probabilities,
            "familiarity": ranked.familiarity,
        }
        for name, array in arrays.items():
            if array is None:
                continue
            if ranked.empty is not None and name not in ("label", "id"):
                array = array.copy()
                array[ranked.empty] = np.nan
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
        require_replaceable(path, "results")  # it may have been saved while the command ran


def _are_whole(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or (pa.types.is_decimal(values.type) and values.type.scale == 0)


def _as_numpy(ids: pa.Array) -> np.ndarray | list[str]:
    """Numbers and times as an array, and anything else as a list of text."""
    if pa.types.is_primitive(ids.type) and not ids.null_count:
        array = ids.to_numpy(zero_copy_only=False)
        if array.dtype != object:
            return array
    return list(map(as_cell, ids.to_pylist()))
