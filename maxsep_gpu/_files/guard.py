"""The one guard of outputs: a file that may hold something a person typed is not replaced.

An output may take the place of an earlier output of its own kind that nobody has added to. A sheet may also take the
place of one whose entries it keeps, which `sheets` sees to.
"""

import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from .formats import ORIGIN

SAMPLE_BYTES = 2**20
RESULT_COLUMNS = {"row", "rank", "label", "score", "id", "probability", "familiarity"}
_WRITTEN_CELL = rb'(?:"(?:[^"]++|"")*+"|[-+0-9.:eE TZ]*+|true|false|nan|-?inf)'  # Arrow puts all text in quotes


def require_replaceable(path: Path, kind: str) -> None:
    """Refuse to write "results", an "embedded table" or a "model" over a file that holds anything else."""
    if not holds_nothing(path) and not _IS_OWN[kind](path):
        raise would_be_lost(path, f"it is not {'just earlier' if kind == 'results' else 'an earlier'} {kind}")


def holds_nothing(path: Path) -> bool:
    """Whether there is no such file, or it is empty, or a CSV file with no line below its first."""
    if not path.is_file():
        return True
    start = _start_of(path)
    return not start or (path.suffix.lower() == ".csv" and len(start) < 200 and len(start.strip().splitlines()) < 2)


def would_be_lost(path: Path, why: str) -> ValueError:
    return ValueError(
        f"{path} may hold labels or notes, which would be lost ({why}); choose another output, or delete it first"
    )


def _are_results(path: Path) -> bool:
    match path.suffix.lower():
        case ".csv":
            return _is_unsaved_csv(_start_of(path))
        case ".jsonl":
            try:
                return _are_result_columns(list(json.loads(_start_of(path).splitlines()[0])))
            except (ValueError, TypeError):
                return False
        case ".parquet":
            return (schema := _schema_of(path)) is None or _are_result_columns(schema.names)
    return _is_own_archive(path)


def _are_result_columns(names: list[str]) -> bool:
    return names[:4] == ["row", "rank", "label", "score"] and set(names) <= RESULT_COLUMNS


def _is_unsaved_csv(start: bytes) -> bool:
    """Whether these are results as they were written. A spreadsheet that saves them quotes and ends lines otherwise."""
    header, _, lines = start.partition(b"\n")
    names = header.decode("utf-8-sig", errors="replace").split(",")
    if not _are_result_columns(names):
        return False
    written = re.compile(rb"(?:[0-9]+(?:,%s){%d}\n)*+" % (_WRITTEN_CELL, len(names) - 1)).match(lines)
    assert written is not None
    is_cut_short = len(start) == SAMPLE_BYTES
    return written.end() == len(lines) or (is_cut_short and written.end() > len(lines) // 2)


def _is_embedded_table(path: Path) -> bool:
    """`embed` writes its vectors last, so a column after them was added since."""
    schema = _schema_of(path)
    return schema is None or (ORIGIN in (schema.metadata or {}) and schema.names[-1] == "embedding")


def _is_own_archive(path: Path) -> bool:
    """Whether an .npz file is a model or results. Any other may hold the labels of a data set."""
    if not zipfile.is_zipfile(path):
        return True
    with zipfile.ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
    return "header" in names or {"label", "score"} <= names <= RESULT_COLUMNS


def _schema_of(path: Path) -> pa.Schema | None:
    """None for a file that is damaged, from which nothing can be lost."""
    try:
        return pyarrow.parquet.read_schema(path)
    except pa.ArrowInvalid:
        return None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SAMPLE_BYTES)


_IS_OWN: dict[str, Callable[[Path], bool]] = {
    "results": _are_results,
    "embedded table": _is_embedded_table,
    "model": _is_own_archive,
}
