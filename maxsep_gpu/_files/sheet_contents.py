"""All that a sheet holds, and which of it a person typed."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Self

import numpy as np

from .identity import MARKS, SHEET_HEADINGS, find_heading, values_of
from .labels.joining import NO_ROW
from .sheet_formats import CLASSES_WORKSHEET
from .spreadsheet import Unguarded, as_cell, guarded, is_plain_number, unguarded
from .tables.cells import Kind, folded
from .tables.table import Aside

_MARGIN = re.compile(r"-?([0-9]+([.,][0-9]+)?(e-[0-9]+)?|inf)", re.IGNORECASE)


@dataclass(eq=False)
class Line:
    row: int | None  # None for a line that names no row, such as a note
    cells: dict[str, str] = field(default_factory=dict)  # by column, as a CSV file holds them


@dataclass
class Contents:
    shown: Collection[str]  # the columns that copy the rows' ids and texts
    headings: dict[str, str] = field(default_factory=dict)  # by column, in order. A person's may repeat or be empty
    lines: list[Line] = field(default_factory=list)
    titles: list[list[str]] = field(default_factory=list)  # the lines above the header
    separator: str = ","
    unkept: list[Aside] = field(default_factory=list)  # what the file holds, and a new one cannot

    @classmethod
    def of_table(cls, table: Unguarded, label: int, shown: Collection[str], rows: np.ndarray | None = None) -> Self:
        """The contents of a table of labels. `rows` has the row of each line, if they have been joined."""
        columns = _name_columns(table, label, shown)
        headings = {name: table.raw.columns[i].name for i, name in columns.items()}
        if folded(headings["label"]) != "label":  # the user named another column, which takes this heading
            other = _free_heading("label", headings.values())
            headings = {name: other if folded(heading) == "label" else heading for name, heading in headings.items()}
            headings["label"] = "label"
        is_csv = table.separator is not None
        cells = [[value if is_csv else _as_csv_cell(value) for value in values_of(table.raw, i)] for i in columns]
        lines = [Line(None, dict(zip(columns.values(), each, strict=True))) for each in zip(*cells, strict=True)]
        if rows is not None:
            for line, row in zip(lines, rows.tolist(), strict=True):
                line.row = None if row == NO_ROW else row

        asides = [aside for aside in table.asides() if aside.worksheet != CLASSES_WORKSHEET]
        by_line = groupby((aside for aside in asides if aside.kind == "title"), lambda aside: aside.place)
        titles = [[aside.text for aside in title] for _, title in by_line]
        unkept = [aside for aside in asides if aside.kind != "title"]
        return cls(shown, headings, lines, titles, ";" if table.separator == ";" else ",", unkept)

    def add_column(self, column: str) -> None:
        """Unless it is there, put one of the sheet's own columns after those that come before it in a new sheet."""
        if column in self.headings:
            return
        usual = [SHEET_HEADINGS[0], *self.shown, *SHEET_HEADINGS[1:]]
        earlier = [i for i, name in enumerate(self.headings) if name in usual[: usual.index(column)]]
        headings = list(self.headings.items())
        headings.insert(max(earlier, default=-1) + 1, (column, guarded(column)))
        self.headings = dict(headings)

    def set_aside(self, column: str) -> None:
        """Keep a column in which a person typed under another heading, so that its own is free."""
        aside = _free_heading(column, self.headings.values())
        self.headings[aside] = aside
        for line in self.lines:
            line.cells[aside] = line.cells.pop(column, "")

    def typed_in(self, line: Line, classes: Collection[str] = ()) -> dict[str, str]:
        """The cells of a line that this package cannot have written, if a suggestion is one of `classes`."""
        typed = {column: cell for column, cell in line.cells.items() if cell}
        is_numbered = is_plain_number(typed.get("row", ""))
        if is_numbered:
            del typed["row"]
        if is_numbered or line.row is not None:
            typed = {column: cell for column, cell in typed.items() if column not in self.shown}
        if folded(typed.get("drawn", "")) in MARKS:
            del typed["drawn"]
        if "suggested" in typed and _MARGIN.fullmatch(typed.get("margin", "")):
            del typed["margin"]
            if unguarded(typed["suggested"]) in classes or typed["suggested"].startswith("["):
                del typed["suggested"]
        return typed

    def entries(self, classes: Collection[str]) -> set[tuple[int | None, bool, str]]:
        """All that was typed: for each entry its row, whether it is that row's label, and its text."""
        entries: set[tuple[int | None, bool, str]] = {(None, False, cell) for title in self.titles for cell in title}
        added = self.headings.keys() - {*SHEET_HEADINGS, *self.shown}
        entries |= {(None, False, self.headings[column]) for column in added if self.headings[column]}
        for line in self.lines:
            typed = self.typed_in(line, classes)
            entries |= {(line.row, column == "label", unguarded(cell)) for column, cell in typed.items()}
        return entries


def _name_columns(table: Unguarded, label: int, shown: Collection[str]) -> dict[int, str]:
    """A distinct name for each column that a sheet can hold. The sheet's own columns get their usual ones."""
    own = {find_heading(table, heading): heading for heading in (*SHEET_HEADINGS, *shown) if heading != "label"}
    own[label] = "label"
    names = {}
    for i, column in enumerate(table.columns):
        is_kept = table.is_text or not (column.kind is Kind.VECTOR or column.is_nested or column.is_index)
        if i in own or is_kept:
            names[i] = own.get(i, f"added {i}")
    return names


def _free_heading(heading: str, taken: Collection[str]) -> str:
    candidates = (f"{heading} ({number})" for number in range(2, len(taken) + 3))
    return next(candidate for candidate in candidates if candidate not in taken)


def _as_csv_cell(value: Any) -> str:
    """A cell of a format that has types, which may still hold the apostrophe of the CSV file that it was made from."""
    text = as_cell(value).strip()
    return text if is_plain_number(text) or isinstance(value, list) else guarded(unguarded(text))
