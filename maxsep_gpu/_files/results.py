"""Ranked labels and scores, written a chunk at a time as CSV or .npz."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .safety import replacing, require_destination

Ranked = Iterable[tuple[np.ndarray, np.ndarray]]  # chunks of scores, and of positions among the labels

# What a spreadsheet would run as a formula, or turn into a number, a date, a time or a truth value.
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
NOT_TEXT = re.compile(
    rf"""\s*([-=+@\t\r'].*  |  true  |  false  |  {MONTH}[-/ ]?[0-9][-/, 0-9]*
         |  [($.]*[0-9][-+0-9.,/:%e) ]*({MONTH}[-/ 0-9]*|[ap]m)?)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def write_ranked(path: Path, chunks: Ranked, labels: np.ndarray, shape: tuple[int, int]) -> None:
    """Write the (rows, ranks) results in the format that the name of the file ends with."""
    is_table = path.suffix.lower() == ".csv"
    require_destination(path, shape[0] * shape[1] * (8 if is_table else labels.itemsize + 4))
    with replacing(path) as file:
        if is_table:
            _write_csv(file, chunks, labels)
        else:
            _write_npz(file, chunks, labels, shape, path.resolve().parent)


def _write_csv(file: BinaryIO, chunks: Ranked, labels: np.ndarray) -> None:
    import pyarrow.csv

    if labels.dtype.kind == "U":
        labels = np.array([f"'{text}" if NOT_TEXT.fullmatch(text) else text for text in labels.tolist()])
    names, options, first = pyarrow.array(labels), pyarrow.csv.WriteOptions(include_header=False, batch_size=2**14), 0
    file.write(b"row,rank,label,score\n")
    for scores, positions in chunks:
        n, ranks = scores.shape
        columns = {
            "row": np.repeat(np.arange(first, first + n), ranks),
            "rank": np.tile(np.arange(1, ranks + 1), n),
            "label": names.take(positions.ravel()),
            "score": scores.ravel(),
        }
        pyarrow.csv.write_csv(pyarrow.table(columns), file, options)
        first += n


def _write_npz(file: BinaryIO, chunks: Ranked, labels: np.ndarray, shape: tuple[int, int], folder: Path) -> None:
    """An archive takes its members one after the other, so the scores wait on disk while the labels are written."""

    def start(member: IO[bytes], dtype: np.dtype) -> None:
        npy.write_array_header_1_0(member, {"descr": dtype.str, "fortran_order": False, "shape": shape})

    with zipfile.ZipFile(file, "w") as archive, tempfile.TemporaryFile(dir=folder) as waiting:
        with archive.open("label.npy", "w", force_zip64=True) as member:
            start(member, labels.dtype)
            for scores, positions in chunks:
                member.write(labels[positions].tobytes())
                if not waiting.tell():
                    start(waiting, scores.dtype)
                waiting.write(scores.tobytes())
        waiting.seek(0)
        with archive.open("score.npy", "w", force_zip64=True) as member:
            shutil.copyfileobj(waiting, member)
