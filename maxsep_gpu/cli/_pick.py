"""`maxsep pick`."""

import sys
from pathlib import Path

import numpy as np

from .. import representatives
from .._core.arrays import Array, namespace, to_numpy
from .._core.rows import naming_rows
from .._files.labels import NO_LABEL
from .._files.rows import releasing_pages
from .._files.sheet_output import known_lines, require_replaceable, write_sheet
from ._devices import all_rows
from ._options import RowOptions
from ._reading import Reader


def run(options: RowOptions, n: int, output: Path, like: Array) -> None:
    reader = Reader(options)
    rows = reader.rows(gaps=True)
    rows.keeps_unlabelled, known = True, known_lines(rows, reader.sheet)
    labelled = np.empty(0, int) if rows.codes is None else np.flatnonzero(rows.codes != NO_LABEL)
    if n > (free := rows.count() - labelled.size):
        raise ValueError(f"-n is {n:,}, but {rows.name} has only {free:,} rows without a label; pass a smaller -n")
    remedy = f"pass --labelled {output} to keep them"
    require_replaceable(output, rows, known, remedy)

    X = all_rows(rows, output).X
    with naming_rows(X, rows.name), releasing_pages(X):
        picks = to_numpy(representatives(namespace(like).asarray(X), n, labelled=labelled, verbose=sys.stderr.isatty()))
    filled = [row for row, cells in known.items() if "label" in cells]
    write_sheet(output, rows, {row: known.get(row, {}) for row in [*filled, *picks.tolist(), *known]}, remedy)
    reader.report()
    print(f"{output}: {picks.size:,} rows to label" + f", after {labelled.size:,} that have a label" * bool(filled))
