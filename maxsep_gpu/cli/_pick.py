"""`maxsep pick`."""

import sys
from pathlib import Path

import numpy as np

from .. import representatives
from .._core.arrays import Array, to_numpy
from .._core.rows import naming_rows
from .._files.identity import PICKED, RANDOM, RANDOM_MARKS
from .._files.labels.classes import Labels
from .._files.rows import Rows, releasing_pages
from .._files.sheets import Sheet, random_order
from ._devices import all_rows, to_device
from ._messages import counted
from ._options import RowOptions
from ._reading import Reader


def run(options: RowOptions, n: int, random: int, names: Path | None, output: Path, like: Array) -> None:
    reader = Reader(options, names)
    rows = reader.rows()
    classes = reader.read_names(names).labels.tolist() if names else []
    reading = reader.labels(rows, classes)
    sheet = Sheet(output, rows, reading, reader.label_hints(output))
    sheet.classes |= set(map(str, classes))
    sheet.require_replaceable(remedy=f"pass --labelled {output} to keep them")

    earlier, marks, labelled = sheet.rows(), sheet.marks(), len(sheet.labels())
    drawn = _draw(rows, random, [row for row, mark in marks.items() if mark in RANDOM_MARKS])
    # If picking knew of the random rows, it would avoid them, and they would be no fair sample of what it has not seen.
    covering = [row for row in earlier if marks.get(row) != RANDOM]
    picks = _pick(rows, n, covering, reading and reading.labels, output, like) if n else []

    in_sheet = set(earlier)
    new = [row for row in dict.fromkeys(picks + drawn) if row not in in_sheet]
    if drawn:  # so that a person who stops halfway has labelled some of each
        new = np.random.default_rng(0).permutation(new).tolist()
    for row in picks if drawn or marks else ():
        sheet.mark(row, PICKED)
    for row in drawn:
        sheet.mark(row, RANDOM)
    sheet.put_last(new)
    sheet.save()
    reader.report()
    summary = [f"{counted(len(new), 'row')} to label"]
    if drawn:
        summary.append(f"{len(drawn):,} drawn at random")
    if labelled:
        summary.append(f"after {labelled:,} that {'has' if labelled == 1 else 'have'} a label")
    print(f"{output}: {', '.join(summary)}")


def _draw(rows: Rows, n: int, random_rows: list[int]) -> list[int]:
    """More random rows, from all others, whether they have a label or not."""
    if not n:
        return []
    order = random_order(rows)
    left = order[~np.isin(order, random_rows)]
    if n > left.size:
        raise ValueError(f"--random is {n:,}, but {rows.name} has only {left.size:,} rows left to draw; pass fewer")
    return left[:n].tolist()


def _pick(rows: Rows, n: int, covering: list[int], labels: Labels | None, output: Path, like: Array) -> list[int]:
    rows.keep(rows.has_text())
    kept = rows.kept_rows()
    covered = np.array(covering, np.int64)
    covered = covered[np.isin(covered, kept)]
    if n > (free := kept.size - covered.size):
        raise ValueError(f"-n is {n:,}, but {rows.name} has only {free:,} rows without a label; pass a smaller -n")

    classes = None
    if labels is not None and labels.tag_sets is None:
        classes = np.where(labels.is_labelled[covered], labels.codes[covered], np.nan)
    X, verbose = all_rows(rows, output).X, sys.stderr.isatty()
    with naming_rows(X, rows.name), releasing_pages(X):
        positions = np.searchsorted(kept, covered)
        picks = representatives(to_device(X, like), n, labelled=positions, labels=classes, verbose=verbose)
    return kept[to_numpy(picks)].tolist()
