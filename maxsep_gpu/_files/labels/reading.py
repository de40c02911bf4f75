"""Reading the labels of a command's rows from any source: a column of the same table, a sheet, a list or an array."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..binary import read_array
from ..formats import Source
from ..identity import MARKS, RANDOM_MARKS, find_heading, identity_columns, values_of
from ..rows import Rows, TableRows
from ..safety import digest_of
from ..spreadsheet import Unguarded, as_cell
from ..tables.cells import folded, names_labels
from ..tables.shards import open_table
from ..tables.table import Hints, Table
from .cells import Cells, cells_of_array, cells_of_column
from .classes import NO_LABEL, Labels, Rules, interpret
from .doubts import check_labels
from .joining import NO_ROW, Join, join, wrong_count
from .lists import read_list


class LabelTable(NamedTuple):
    """A table of labels that has been joined to the rows."""

    table: Unguarded
    column: int  # of the labels
    join: Join
    digest: bytes  # of the file, from before it was read


class Reading(NamedTuple):
    labels: Labels  # with a code for each row
    random_rows: np.ndarray  # those that a sheet marks as drawn at random
    source: LabelTable | None = None
    report: str | None = None


def read_labels(source: Source, rows: Rows, hints: Hints, rules: Rules) -> Reading:
    """The labels of `rows`: interpreted, joined and checked. A row with an empty text gets none."""
    reading = _read(source, rows, hints, rules)
    if not rows.empty.size:
        return reading
    return reading._replace(
        labels=reading.labels.without(rows.empty), random_rows=np.setdiff1d(reading.random_rows, rows.empty)
    )


def open_labels(source: Source, rows: Rows, hints: Hints) -> tuple[Unguarded, int]:
    """A table of labels with every cell that a person typed in it, and its column of labels."""
    names = [name for name in (source.key, rows.id_name) if name]
    table = Unguarded(open_table(source.path, hints._replace(names=names, is_sheet=True)))
    table.raw.skips_empty_rows = True
    copied = [column.heading for column in identity_columns(rows) if column.is_id or column.is_named]
    return table, find_label_column(table, source.key, copied)


def find_label_column(table: Table, key: str | None, others: Collection[str] = ()) -> int:
    """The column of labels that the user named; else `label`, the only plain column, or the only one so named.

    `others` are the headings of columns that are known to hold something else.
    """
    if key is not None:
        return table.find(key)
    if (headed := find_heading(table, "label")) is not None:
        return table.find(table.columns[headed].name)
    keys = {find_heading(table, name) for name in ("row", "drawn", *others) if len(table.columns) > 1}
    plain = [i for i in table.plain_columns() if i not in keys]
    plain = [i for i in plain if not table.columns[i].is_index] or plain
    for candidates in (plain, [i for i, column in enumerate(table.columns) if names_labels(column.name)]):
        if len(candidates) == 1:
            return candidates[0]
    raise ValueError(
        f"{table.path} has {len(plain)} columns that could hold the labels; name one as {table.path.name}:NAME, of: "
        f"{table.listed(plain, 20) or 'none'}"
    )


def _read(source: Source, rows: Rows, hints: Hints, rules: Rules) -> Reading:
    if isinstance(rows, TableRows) and rows.label_column is not None:
        labels = _in_order(cells_of_column(rows.table, rows.label_column), rules)
        rows.total = labels.codes.size
        return Reading(labels, _random_rows(rows.table, np.arange(rows.total)))

    no_rows = np.empty(0, np.int64)
    if not source.is_table():
        cells = cells_of_array(read_array(source), str(source))
        if cells.codes.size != rows.count():
            raise wrong_count(source, cells.codes.size, rows.count())
        return Reading(_in_order(cells, rules), no_rows)
    if (listed := read_list(source, rows.count(), hints)) is not None:
        return Reading(_in_order(listed.cells, rules), no_rows, report=listed.report)
    return _read_table(source, rows, hints, rules)


def _in_order(cells: Cells, rules: Rules) -> Labels:
    labels = interpret(cells, rules)
    check_labels(labels, cells.locate, rules.known, rules.exact, in_sheet=False)
    return labels


def _read_table(source: Source, rows: Rows, hints: Hints, rules: Rules) -> Reading:
    digest = digest_of(source.path)
    table, column = open_labels(source, rows, hints)
    by_line = interpret(cells_of_column(table, column), rules)
    joined = join(table, column, by_line.is_labelled, rows)
    labels = replace(by_line, codes=_codes_by_row(by_line, joined.rows, rows.count(), table))
    check_labels(by_line, table.locate, rules.known, rules.exact, in_sheet=joined.key is not None)

    if joined.moved:
        labels.notes.append(f"{joined.moved:,} lines of {table.path} followed their texts to other rows of {rows.name}")
    origin = f"{table.path}: {np.count_nonzero(labels.is_labelled):,} labels from {table.describe(column)}"
    how = "by position" if joined.key is None else f"joined on {table.describe(joined.key)}"
    report = "; ".join([origin, how, *table.notes()])
    return Reading(labels, _random_rows(table, joined.rows), LabelTable(table, column, joined, digest), report)


def _codes_by_row(labels: Labels, rows: np.ndarray, n: int, table: Table) -> np.ndarray:
    lines, codes = np.flatnonzero(labels.is_labelled), np.full(n, NO_LABEL, np.int32)
    codes[rows[lines]] = labels.codes[lines]
    if (clashes := lines[codes[rows[lines]] != labels.codes[lines]]).size:
        first, last = int(clashes[0]), int(lines[rows[lines] == rows[clashes[0]]][-1])
        raise ValueError(f"{table.locate(first)} and {table.locate(last)} give one row different labels; keep one")
    return codes


def _random_rows(table: Table, rows: np.ndarray) -> np.ndarray:
    """The rows whose lines the column `drawn` marks as random, given the row of each line."""
    if (column := find_heading(table, "drawn")) is None:
        return np.empty(0, np.int64)
    marks = [folded(as_cell(mark)) for mark in values_of(table, column)]
    is_random = np.array([mark in RANDOM_MARKS for mark in marks], bool)
    if is_random.any() and (odd := [line for line, mark in enumerate(marks) if mark and mark not in MARKS]):
        warnings.warn(
            f"{table.locate(odd[0])} has {marks[odd[0]][:40]!r} in {table.describe(column)}, so its row does not count "
            "as random; if it was drawn at random, write 'random' there",
            stacklevel=2,
        )
    return np.unique(rows[is_random & (rows != NO_ROW)])
