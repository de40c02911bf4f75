"""Writing a sheet for a person to fill or correct, without ever losing what a person wrote in an earlier one."""

import codecs
import csv
import io
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .labels import NO_LABEL, UNKNOWN_CLASS
from .rows import Rows, TableRows
from .safety import replacing
from .sheets import OWN_HEADINGS, Sheet, find_heading, join, shown_columns, values_at, values_of
from .spreadsheet import as_cell, guarded, unguarded
from .tables.shards import open_table
from .tables.table import Hints

Lines = dict[int, dict[str, str]]  # by row and heading, the cells as a CSV file holds them


def known_lines(rows: Rows, sheet: Sheet | None, classes: np.ndarray | None = None) -> Lines:
    """What a new sheet must keep: the cells that were filled in `sheet`, or else each row's label."""
    if sheet is not None:
        return _filled_cells(sheet, rows)
    if rows.labels is None or rows.codes is None:
        return {}
    lists = rows.labels.lists(classes)
    cells = list(map(label_cell, rows.label_values(classes, UNKNOWN_CLASS).tolist() if lists is None else lists))
    return {row: {"label": cells[code]} for row, code in enumerate(rows.codes.tolist()) if code != NO_LABEL}


def label_cell(label: Any) -> str:
    """A list stays bare even if it holds only numbers: no spreadsheet converts it."""
    return as_cell(label) if isinstance(label, list) else guarded(label)


def _filled_cells(sheet: Sheet, rows: Rows) -> Lines:
    """A sheet's filled cells, in its order: the labels, and those of the columns that were added to it."""
    table, lines = sheet.table, Lines()
    ours = {find_heading(table, heading) for heading in (*OWN_HEADINGS, *shown_columns(rows))}
    added = [i for i, column in enumerate(table.columns) if i not in ours and not (column.is_nested or column.is_index)]
    headings = {sheet.label: "label"}
    for i in (i for i in added if i != sheet.label):
        name = table.columns[i].name
        headings[i] = name if name and name not in headings.values() else f"added {i + 1}"
    columns = {heading: list(values_of(table, i)) for i, heading in headings.items()}
    for line, row in enumerate(sheet.rows.tolist()):
        cells = {
            heading: (as_cell if table.is_text else label_cell)(values[line]) for heading, values in columns.items()
        }
        if row >= 0 and any(cells.values()):
            lines.setdefault(row, {}).update({heading: cell for heading, cell in cells.items() if cell})
    return lines


def require_replaceable(path: Path, rows: Rows, lines: Lines, remedy: str) -> None:
    """Refuse to overwrite any file but a sheet whose labels and notes, if it has some, are all among `lines`."""
    if not path.exists() or not path.stat().st_size:
        return
    try:
        table = open_table(path, Hints(names=["label"]))
        table.skips_empty_rows = True
        if (label := find_heading(table, "label")) is None:
            raise ValueError("it has no column 'label'")
        copies = [column.name for column in rows.table.columns] if isinstance(rows, TableRows) else [str(rows.id_name)]
        ours = {find_heading(table, name) for name in (*OWN_HEADINGS, *shown_columns(rows), *copies)} - {label}
        if not any(cell for i in set(range(len(table.columns))) - ours for cell in values_of(table, i)):
            return
        if (sheet := join(table, label, rows)) and _is_within(_filled_cells(sheet, rows), lines):
            return
    except ValueError as error:
        raise ValueError(
            f"{path} may hold labels, which would be lost ({error}); delete it, or choose another output"
        ) from None
    raise ValueError(f"{path} holds labels or notes that would be lost; {remedy}, or choose another output")


def write_sheet(path: Path, rows: Rows, lines: Lines, remedy: str) -> None:
    """Write `lines` in their order, each after its row's number, id and text."""
    shown = _shown_cells(rows, lines)
    own = [heading for heading in OWN_HEADINGS[1:] if heading == "label" or any(heading in c for c in lines.values())]
    headings = list(dict.fromkeys([*own, *(heading for cells in lines.values() for heading in cells)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["row", *map(guarded, shown), *headings])
    for row, cells in lines.items():
        writer.writerow([row, *(guarded(values[row]) for values in shown.values()), *map(cells.get, headings)])
    contents = text.getvalue().replace("\0", " ").encode()
    require_replaceable(path, rows, lines, remedy)  # it may have been saved while the command ran
    with replacing(path) as file:  # without the mark, Excel takes UTF-8 for its local encoding
        file.write(contents if contents.isascii() else codecs.BOM_UTF8 + contents)


def _is_within(earlier: Lines, lines: Lines) -> bool:
    return all(
        unguarded(lines.get(row, {}).get(heading, "")) == unguarded(cell)
        for row, cells in earlier.items()
        for heading, cell in cells.items()
    )


def _shown_cells(rows: Rows, numbers: Collection[int]) -> dict[str, Mapping]:
    if not isinstance(rows, TableRows):
        return {rows.id_name: list(rows.ids())} if rows.id_name else {}  # type: ignore[dict-item]
    table, shown = rows.table, shown_columns(rows)
    rows.copied = list(shown.values())
    table.verbatim = [i for i in shown.values() if i != rows.id_column]
    return {heading: values_at(table, i, numbers) for heading, i in shown.items()}
