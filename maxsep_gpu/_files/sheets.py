"""Label sheets: tables whose lines name their row of the features, by its number or its id, in any order."""

import re
import warnings
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from .rows import Origin, Rows, TableRows
from .spreadsheet import as_cell, unguarded
from .tables.cells import WHOLE, Kind, folded, is_data, names_ids, names_labels
from .tables.table import Table

OWN_HEADINGS = ("row", "label", "suggested", "margin")
BLANK, UNKNOWN, AMBIGUOUS = -1, -2, -3  # in place of the row of a line


class Sheet(NamedTuple):
    table: Table
    key: int  # the column that the lines were joined on
    label: int
    rows: np.ndarray  # of each line; negative for a line that has none


def join(sheet: Table, label: int, rows: Rows) -> Sheet | None:
    """The sheet with the row of each line, by the ids or else by `row`. None if its lines go by position."""
    id_key = find_heading(sheet, _id_heading(rows)) if rows.id_name else None
    keys = [key for key in (id_key, find_heading(sheet, "row")) if key is not None and key != label]
    n = rows.count()
    for key in keys:
        cells = list(map(_as_key, values_of(sheet, key)))
        found = _by_id(cells, rows) if key == id_key else _by_number(cells, n)
        covers_all = np.unique(found[found >= 0]).size == n
        if found.size == n and not covers_all and not _follows_its_keys(sheet, found, rows, key):
            if key == keys[-1] and (id_key is not None or cells != [str(row + 1) for row in range(n)]):
                problem = f"{sheet.describe(key)} of {sheet.path} does not name each row of {rows.name} once"
                warnings.warn(f"{problem}, so its labels are taken by position", stacklevel=2)
        elif (odd := np.flatnonzero(found <= (AMBIGUOUS if covers_all and key == id_key else UNKNOWN))).size:
            if key == keys[-1]:
                raise _no_such_row(sheet, key, int(odd[0]), cells[odd[0]], found[odd[0]], rows)
        else:
            if extra := np.count_nonzero(found == UNKNOWN):
                warnings.warn(f"{extra:,} ids of {sheet.path} are not in {rows.name}: skipped", stacklevel=2)
            _require_same_table(sheet, found, rows, key)
            return Sheet(sheet, key, label, found)
    if not keys:
        _warn_if_in_another_order(sheet, rows)
    return None


def codes_by_row(sheet: Sheet, codes: np.ndarray, n: int) -> np.ndarray:
    """The code of each row's label, from the code of each line's. A row without one gets -1."""
    table, rows, by_row = sheet.table, sheet.rows, np.full(n, -1, np.int32)
    if (lost := np.flatnonzero((codes >= 0) & (rows == BLANK))).size:
        raise ValueError(
            f"{table.locate(int(lost[0]))} has a label but nothing in {table.describe(sheet.key)}; fill it"
        )
    lines = np.flatnonzero((codes >= 0) & (rows >= 0))
    by_row[rows[lines]] = codes[lines]
    if (clashes := lines[by_row[rows[lines]] != codes[lines]]).size:
        last = lines[rows[lines] == rows[clashes[0]]][-1]
        raise ValueError(
            f"{table.locate(int(clashes[0]))} and {table.locate(int(last))} give one row different labels; keep one"
        )
    return by_row


def shown_columns(rows: Rows) -> dict[str, int]:
    """The columns by which a person knows a row, ids and then texts, under their headings in a sheet."""
    if not isinstance(rows, TableRows):
        return {}
    table, recorded, others = rows.table, Origin.of(rows.table).id, {*rows.features.positions, rows.label_column}
    plain = {i: table.columns[i] for i in table.plain_columns() if i not in others}
    ids = [i for i, column in plain.items() if names_ids(column.name) or (column.is_index and column.name != "index")]
    ids = [i for i, column in plain.items() if column.name == recorded] or ids
    texts = [i for i, column in plain.items() if column.kind is Kind.TEXT and not names_labels(column.name)]
    ids, texts = (
        [given] if given is not None else found for given, found in ((rows.id_column, ids), (rows.text, texts))
    )
    return {_heading(table, i): i for i in (*ids, *texts)}


def find_heading(sheet: Table, heading: str) -> int | None:
    names = [folded(unguarded(column.name)) for column in sheet.columns] if sheet.has_header else []
    return names.index(folded(heading)) if folded(heading) in names else None


def values_of(table: Table, column: int) -> Iterator[Any]:
    for batch in table.batches([], [column]):
        yield from batch.column(0).to_pylist()


def values_at(table: Table, column: int, rows: Collection[int]) -> dict[int, Any]:
    return {row: value for row, value in enumerate(values_of(table, column)) if row in rows}


def _heading(table: Table, position: int) -> str:
    name = table.columns[position].name
    return name if name and not is_data(name) and folded(name) not in OWN_HEADINGS else f"column {position + 1}"


def _id_heading(rows: Rows) -> str:
    is_column = isinstance(rows, TableRows) and rows.id_column is not None
    return next(iter(shown_columns(rows))) if is_column else str(rows.id_name)


def _as_key(value: Any) -> str:
    """pandas writes 12 as 12.0 in a column that once had a gap."""
    text = as_cell(value).strip()
    return text[:-2] if text.endswith(".0") and WHOLE.fullmatch(text[:-2]) else text


def _by_number(cells: list[str], n: int) -> np.ndarray:
    numbers = [int(cell) if re.fullmatch("[0-9]{1,18}", cell) else UNKNOWN if cell else BLANK for cell in cells]
    return np.array([UNKNOWN if number >= n else number for number in numbers], np.int64)


def _by_id(cells: list[str], rows: Rows) -> np.ndarray:
    wanted, places = {*cells, *map(unguarded, cells)}, {"": BLANK}
    for row, value in enumerate(rows.ids()):
        if (text := _as_key(value)) in wanted and text:
            places[text] = AMBIGUOUS if text in places else row
    return np.array([places.get(unguarded(cell), places.get(cell, UNKNOWN)) for cell in cells], np.int64)


def _no_such_row(sheet: Table, key: int, line: int, cell: str, why: int, rows: Rows) -> ValueError:
    place = f"{sheet.locate(line)} has {cell!r} in {sheet.describe(key)}"
    if why == AMBIGUOUS:
        return ValueError(f"{place}, which several rows of {rows.name} share; pass an --id whose values all differ")
    return ValueError(
        f"{place}, which is none of the {rows.count():,} rows of {rows.name} (they count from 0); mend it, or pass "
        "the table that the sheet was made for"
    )


def _shared_column(sheet: Table, rows: Rows, key: int | None = None) -> tuple[int, int] | None:
    """The column that best shows whether two lines are one row: its place in the sheet, and in the table."""
    pairs = [(find_heading(sheet, heading), own) for heading, own in shown_columns(rows).items()]
    shared = [(theirs, own) for theirs, own in pairs if theirs is not None and theirs != key]
    return max(shared[::-1], key=lambda pair: sum(" " in cell for cell in sheet.columns[pair[0]].sample), default=None)


def _compare(sheet: Table, found: np.ndarray, rows: Rows, key: int) -> tuple[int, dict[int, bool]]:
    """A column that the sheet shares with the table, and whether each line differs there from the row `found`."""
    if (shared := _shared_column(sheet, rows, key)) is None or not isinstance(rows, TableRows):
        return key, {}
    wanted = set(found.tolist())
    own = {row: _gist(value) for row, value in enumerate(values_of(rows.table, shared[1])) if row in wanted}
    lines = enumerate(zip(found.tolist(), map(_gist, values_of(sheet, shared[0])), strict=True))
    return shared[0], {line: own[row] != gist for line, (row, gist) in lines if row >= 0 and gist}


def _follows_its_keys(sheet: Table, found: np.ndarray, rows: Rows, key: int) -> bool:
    """Whether the texts show that the lines are not in the table's order, but mostly where their keys say."""
    by_key, by_position = (_compare(sheet, places, rows, key)[1].values() for places in (found, np.arange(found.size)))
    return 2 * sum(by_key) < len(by_key) and 2 * sum(by_position) > len(by_position)


def _require_same_table(sheet: Table, found: np.ndarray, rows: Rows, key: int) -> None:
    column, differs = _compare(sheet, found, rows, key)
    if not (odd := [line for line, is_other in differs.items() if is_other]):
        return
    problem = f"{sheet.describe(column)} differs from {rows.name} in {len(odd):,} of {len(differs):,} lines"
    if 2 * len(odd) > len(differs):
        raise ValueError(
            f"{sheet.path} was made for another table: its {problem}; pass that table, or pass --id to join on ids"
        )
    warnings.warn(f"{problem}, first in {sheet.locate(odd[0])}; they are joined all the same", stacklevel=2)


def _warn_if_in_another_order(sheet: Table, rows: Rows) -> None:
    if (shared := _shared_column(sheet, rows)) is None or not isinstance(rows, TableRows):
        return
    pairs = zip(values_of(sheet, shared[0]), values_of(rows.table, shared[1]), strict=False)
    if sheet.count_rows() == rows.count() and any(_gist(theirs) != _gist(own) for theirs, own in pairs):
        warnings.warn(
            f"{sheet.describe(shared[0])} differs between {sheet.path} and {rows.name}, but labels are taken by "
            f"position; to join on it, pass --id '{sheet.columns[shared[0]].name}'",
            stacklevel=2,
        )


def _gist(value: Any) -> str:
    """The start of a cell, without what a spreadsheet or an editor may change in passing."""
    return re.sub(r"[\W_]+", "", folded(as_cell(value)[:1000]))[:200]
