"""The bytes of a sheet, as CSV or as an Excel workbook. Cells come as a CSV file holds them, with their apostrophes."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .spreadsheet import is_plain_number, unguarded

CLASSES_WORKSHEET = "maxsep classes"  # hidden; the drop-down list refers to it
WIDEST_COLUMN = 80  # characters
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Grid(NamedTuple):
    titles: list[list[str]]  # the lines above the header
    headings: list[str]
    lines: list[list[str]]


def as_csv(grid: Grid, separator: str) -> bytes:
    """Without the byte-order mark, Excel would save the labels that are typed later in its local encoding."""
    text = io.StringIO()
    titles = [title + [""] * (len(grid.headings) - len(title)) for title in grid.titles]
    csv.writer(text, delimiter=separator).writerows([*titles, grid.headings, *grid.lines])
    return text.getvalue().replace("\0", " ").encode("utf-8-sig")


def as_workbook(grid: Grid, label_column: int, classes: Sequence[str]) -> bytes:
    """The column of labels offers `classes` in a drop-down list, and takes new ones too."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter, quote_sheetname
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = Workbook()
    worksheet: Any = workbook.active
    worksheet.title, header = "labels", len(grid.titles) + 1
    _fill(worksheet, [*grid.titles, grid.headings, *grid.lines])
    worksheet.freeze_panes = f"A{header + 1}"

    bold, wrapped = Font(bold=True), Alignment(wrap_text=True, vertical="top")
    for position, (heading, *cells) in enumerate(worksheet.iter_cols(min_row=header)):
        heading.font = bold
        widest = max(len(str(cell.value or "")) for cell in (heading, *cells))
        least = 24 if position == label_column else 8
        worksheet.column_dimensions[heading.column_letter].width = min(max(widest + 2, least), WIDEST_COLUMN)
        for cell in cells:
            cell.alignment = wrapped
            if position == label_column:
                cell.number_format = "@"  # so that a label such as 007 or 1/2 stays as it is typed

    if classes and grid.lines:
        listed = workbook.create_sheet(CLASSES_WORKSHEET)
        listed.sheet_state = "hidden"
        _fill(listed, [[name] for name in classes])
        choices = DataValidation(type="list", formula1=f"{quote_sheetname(listed.title)}!$A$1:$A${len(classes)}")
        letter = get_column_letter(label_column + 1)
        choices.add(f"{letter}{header + 1}:{letter}{header + len(grid.lines)}")
        worksheet.add_data_validation(choices)

    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def _fill(worksheet: Any, lines: list[list[str]]) -> None:
    """A workbook's cells have types, so only a text that would itself pass for a guarded one keeps its apostrophe."""
    for number, cells in enumerate(lines, 1):
        for position, text in enumerate(cells, 1):
            cell, bare = worksheet.cell(number, position), unguarded(text)
            if is_plain_number(text):
                cell.value = float(text) if "." in text else int(text)
            elif text:
                cell.value = _NOT_IN_XML.sub(" ", bare if unguarded(bare) == bare else text)
                cell.data_type = "s"  # openpyxl would take "=1+1" for a formula
