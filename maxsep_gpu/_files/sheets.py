"""A sheet for a person to fill or correct. It is held whole, so that writing it again loses nothing that they typed."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from .formats import WORKBOOK, Source, suffix_of
from .guard import holds_nothing, would_be_lost
from .identity import BOTH, MARKS, PICKED, RANDOM, RANDOM_MARKS, find_heading, identity_columns
from .labels.classes import NO_LABEL, Rules
from .labels.joining import join
from .labels.reading import Reading, open_labels, read_labels
from .labels.spelling import usual_spellings
from .rows import Rows, TableRows
from .safety import digest_of, replacing
from .sheet_contents import Contents, Line
from .sheet_formats import Grid, as_csv, as_workbook
from .spreadsheet import as_cell, guarded, is_plain_number, shortened, unguarded
from .tables.cells import folded
from .tables.table import NO_HINTS, Hints

__all__ = ["BOTH", "PICKED", "RANDOM", "Sheet", "SheetChangedError", "random_order"]

RANDOM_SEED = 20_000  # any but the 0 with which picking samples the rows


class SheetChangedError(ValueError):
    """Another program has saved the file since it was read."""


def random_order(rows: Rows) -> np.ndarray:
    """All rows that have a text, in the order in which they are drawn at random. Any start of it is a fair sample."""
    order = np.random.default_rng(RANDOM_SEED).permutation(rows.count())
    return order[~np.isin(order, rows.empty)]


class Sheet:
    """The lines of a sheet about some rows. Nothing changes on disk before `save`.

    Args:
        path: the file to write, .csv or .xlsx.
        rows: the rows that it is about.
        reading: their labels so far. If these come from a table, the sheet starts with all that the table holds.
        hints: how to read the file that is now at `path`, if the labels come from another.
    """

    def __init__(self, path: Path, rows: Rows, reading: Reading | None = None, hints: Hints = NO_HINTS) -> None:
        self.path, self._rows, self._hints = path, rows, hints
        self.classes: set[str] = set()  # known ones, which a workbook offers beside the labels that it holds
        self.has_tags = reading is not None and reading.labels.tag_sets is not None
        self.notes = [] if reading is None else reading.labels.notes
        self._identity = identity_columns(rows)
        if isinstance(rows, TableRows):
            rows.copied = [column.position for column in self._identity]
        self._shown: dict[int, dict[str, str]] = {}  # the ids and texts of the rows that have been looked up
        self._digest: bytes | None = None  # of the file at `path`, if that is what this sheet was read from
        self._contents = self._starting_contents(reading)
        self._by_row: dict[int, Line] = {}
        self._repeats: list[Line] = []  # the lines of rows that already have one
        for line in self._contents.lines:
            if line.row is not None and self._by_row.setdefault(line.row, line) is not line:
                self._repeats.append(line)
        for column in ("row", *self._contents.shown, "label"):
            self._contents.add_column(column)

        is_labelled = np.zeros(rows.count(), bool) if reading is None else reading.labels.is_labelled
        self._gaps = {row for row in self._column("label") if not is_labelled[row]}  # their cells say -1 or the like

    @classmethod
    def open(
        cls, path: Path, rows: Rows, among: Iterable[int] | None = None, hints: Hints = NO_HINTS, exact: bool = False
    ) -> Self:
        """The sheet at `path`, or an empty one. It holds the ids and texts of the rows `among`, by default of all."""
        digest, is_new = digest_of(path), holds_nothing(path)
        sheet = cls(path, rows, None if is_new else read_labels(Source(path), rows, hints, Rules(exact=exact)), hints)
        if is_new:
            sheet._digest = digest
        sheet.require_replaceable()
        sheet._look_up([*sheet.rows(), *map(int, range(rows.count()) if among is None else among)])
        return sheet

    def rows(self) -> list[int]:
        """The rows that have a line, in the sheet's order."""
        return list(dict.fromkeys(line.row for line in self._contents.lines if line.row is not None))

    def labels(self, exact: bool = False) -> dict[int, str]:
        """The label of each row that has one: in its usual spelling, or if `exact` as it is written."""
        labels = {row: unguarded(cell) for row, cell in self._column("label").items() if row not in self._gaps}
        if exact:
            return labels
        spellings = usual_spellings(Counter(labels.values()))
        return {row: spellings[label] for row, label in labels.items()}

    def marks(self) -> dict[int, str]:
        """How each row came into the sheet, where its column `drawn` says so."""
        return {row: folded(cell) for row, cell in self._column("drawn").items()}

    def id_of(self, row: int) -> str | None:
        self._look_up([row])
        return next((unguarded(self._shown[row][column.heading]) for column in self._identity if column.is_id), None)

    def add(self, row: int) -> Line:
        """The line of a row. If there is none, a blank one is added at the end."""
        if row not in self._by_row:
            self._by_row[row] = Line(row)
            self._contents.lines.append(self._by_row[row])
        return self._by_row[row]

    def set_label(self, row: int, label: Any) -> None:
        self._gaps.discard(row)
        for line in (self.add(row), *(line for line in self._repeats if line.row == row)):
            line.cells["label"] = _label_cell(label)

    def mark(self, row: int, mark: str) -> None:
        """Say how a row was found. A row that was drawn at random, and found in another way too, stands once."""
        if row in self._by_row:
            earlier = folded(self._by_row[row].cells.get("drawn", ""))
            if earlier and earlier not in MARKS:
                self._contents.set_aside("drawn")
            if earlier != mark and (earlier in RANDOM_MARKS or mark == RANDOM):
                mark = BOTH
        self._contents.add_column("drawn")
        self.add(row).cells["drawn"] = mark

    def remove(self, row: int) -> None:
        """Take a row's label and mark away, and its line too unless that holds a note."""
        self.set_label(row, "")
        line = self._by_row[row]
        line.cells.pop("drawn", None)
        if not self._contents.typed_in(line, self._known_classes()):
            self._contents.lines.remove(line)
            del self._by_row[row]

    def put_last(self, rows: Iterable[int]) -> None:
        """Put the lines of these rows at the end, in this order. Those that have none get a blank one."""
        last = dict.fromkeys(map(self.add, rows))
        self._contents.lines = [*(line for line in self._contents.lines if line not in last), *last]

    def suggest(self, suggestions: Mapping[int, tuple[Any, float]]) -> None:
        """Put these rows first, in this order, each with a suggested label and a margin in place of earlier ones."""
        contents, classes = self._contents, self._known_classes()
        typed = {column for line in contents.lines for column in contents.typed_in(line, classes)}
        for column in ("suggested", "margin"):
            contents.add_column(column)
            if column in typed:
                contents.set_aside(column)
            for line in contents.lines:
                line.cells.pop(column, None)
        for row, (label, margin) in suggestions.items():
            self.add(row).cells.update(suggested=_label_cell(label), margin=f"{margin:.4f}")
        ranks: dict[int | None, int] = {row: rank for rank, row in enumerate(suggestions)}
        contents.lines.sort(key=lambda line: ranks.get(line.row, len(ranks)))

    def has_changed(self) -> bool:
        """Whether another program has saved the file since this sheet was read from it, or saved to it."""
        return self._digest is not None and digest_of(self.path) != self._digest

    def require_replaceable(self, remedy: str = "move it") -> None:
        """Refuse to overwrite a file, unless this sheet holds all that a person typed in it."""
        if self.has_changed():
            raise SheetChangedError(f"{self.path} has been saved since it was read, so it is left as it is; try again")
        if self._digest is not None or holds_nothing(self.path):
            return
        try:
            earlier = self._earlier_contents()
        except ValueError as error:
            raise would_be_lost(self.path, str(error).partition("; ")[0]) from None
        _require_whole(earlier, self.path)
        classes = self._known_classes()
        lost = earlier.entries(classes) - self._contents.entries(classes)
        if lost or self._remarks_in(earlier) - self._remarks_in(self._contents):
            raise ValueError(
                f"{self.path} holds labels or notes that would be lost; {remedy}, or choose another output"
            )

    def save(self, remedy: str = "move it") -> None:
        """Write the file in one step."""
        contents = self._contents
        self._look_up(self.rows())
        grid = Grid(contents.titles, list(contents.headings.values()), list(map(self._cells_of, contents.lines)))
        if suffix_of(self.path) in WORKBOOK:
            offered = [] if self.has_tags else list(map(guarded, sorted(self._known_classes())))
            written = as_workbook(grid, list(contents.headings).index("label"), offered)
        else:
            written = as_csv(grid, contents.separator)
        with replacing(self.path) as file:
            file.write(written)
            self.require_replaceable(remedy)  # it may have been saved while the command ran
        self._digest = hashlib.sha256(written).digest()

    def _starting_contents(self, reading: Reading | None) -> Contents:
        shown = [column.heading for column in self._identity]
        if reading is None:
            return Contents(shown)
        if reading.source is None or not reading.source.table.has_header:
            return _contents_of_labels(reading, shown)

        table, label, joined, digest = reading.source
        contents = Contents.of_table(table, label, shown, joined.rows)
        if table.columns[label].class_names:  # its numbers mean nothing outside that file
            return _contents_of_labels(reading, shown)
        if self.path.exists() and self.path.samefile(table.path):
            _require_whole(contents, self.path)
            self._digest = digest
        # A blank line is of no use if its row is gone, or if it is only there because every row has one.
        lists_every_row = len({line.row for line in contents.lines} - {None}) == self._rows.count()
        contents.lines = [
            line
            for line in contents.lines
            if contents.typed_in(line) or (line.row is not None and (line.cells.get("drawn") or not lists_every_row))
        ]
        return contents

    def _earlier_contents(self) -> Contents:
        """What the file at `path` holds. Its lines need rows only if something was typed in them."""
        table, label = open_labels(Source(self.path), self._rows, self._hints)
        if find_heading(table, "label") is None:
            raise ValueError("it has no column 'label'")
        contents = Contents.of_table(table, label, self._contents.shown)
        if not contents.entries(self._known_classes()):
            return contents
        is_labelled = np.array([bool(line.cells["label"]) for line in contents.lines], bool)
        return Contents.of_table(table, label, contents.shown, join(table, label, is_labelled, self._rows).rows)

    def _remarks_in(self, contents: Contents) -> set[str]:
        """The cells that hold their row's id or text, and something more."""
        numbered = [(int(line.cells["row"]), line) for line in contents.lines if line.cells.get("row", "").isdecimal()]
        numbered = [(row, line) for row, line in numbered if row < self._rows.count()]
        self._look_up(row for row, _ in numbered)
        pairs = (
            (" ".join(unguarded(own).split()), " ".join(unguarded(line.cells.get(column, "")).split()))
            for row, line in numbered
            for column, own in self._shown[row].items()
        )
        return {cell for own, cell in pairs if own and own in cell and " " in cell.replace(own, "")}

    def _known_classes(self) -> set[str]:
        return self.classes | set(self.labels().values())

    def _column(self, column: str) -> dict[int, str]:
        lines = self._contents.lines
        return {line.row: line.cells[column] for line in lines if line.row is not None and line.cells.get(column)}

    def _look_up(self, rows: Iterable[int]) -> None:
        if missing := set(rows) - self._shown.keys():
            columns = {column.heading: column.at(missing) for column in self._identity}
            for row in missing:
                self._shown[row] = {heading: _shown_cell(values[row]) for heading, values in columns.items()}

    def _cells_of(self, line: Line) -> list[str]:
        """A line gets its row's number of today, and the id and text where it has none."""
        cells = {column: cell for column, cell in line.cells.items() if cell}
        if line.row is not None:
            for column, cell in self._shown[line.row].items():
                kept = cells.get(column)
                cells[column] = cell if kept is None or unguarded(kept).strip() == unguarded(cell).strip() else kept
            if is_plain_number(cells.get("row", "0")):
                cells["row"] = str(line.row)
        return [cells.get(column, "") for column in self._contents.headings]


def _contents_of_labels(reading: Reading, shown: list[str]) -> Contents:
    """A line for each row that has a label or is random."""
    codes, cells = reading.labels.codes.tolist(), list(map(_label_cell, reading.labels.values()))
    lines = {row: Line(row, {"label": cells[code]}) for row, code in enumerate(codes) if code != NO_LABEL}
    contents = Contents(shown)
    for row in reading.random_rows.tolist():
        contents.add_column("drawn")
        lines.setdefault(row, Line(row)).cells["drawn"] = RANDOM
    contents.lines = list(lines.values())
    return contents


def _require_whole(contents: Contents, path: Path) -> None:
    if contents.unkept:
        place, text, kind, _ = contents.unkept[0]
        raise would_be_lost(path, f"{place} holds {'a formula' if kind == 'formula' else repr(text[:40])}")


def _label_cell(label: Any) -> str:
    """A list stays bare even if it holds only numbers: no spreadsheet converts it."""
    return as_cell(label) if isinstance(label, list) else guarded(label)


def _shown_cell(value: Any) -> str:
    return guarded(shortened(value) if isinstance(value, str) else value)
