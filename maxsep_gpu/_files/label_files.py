"""Labels in a table of their own: a sheet that names its rows, or else one label for each row, in their order."""

import re
import warnings
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .formats import TEXT, Source, suffix_of
from .labels import NO_LABEL, Labels
from .rows import Rows
from .sheets import Sheet, codes_by_row, find_heading, join
from .spreadsheet import unguarded
from .tables.cells import folded, is_heading, is_missing, is_number, names_labels, words
from .tables.layout import Layout
from .tables.matrices import plain
from .tables.records import Dialect, Record, read_head
from .tables.shards import open_table
from .tables.table import Hints, Table
from .tables.text import TextTable

MOST_LINES_ABOVE = 3
# Headings that people give to a list of labels, beyond those that mark a column as labels in any table.
HEADINGS = {"y", "animal", "breed", "cluster", "digit", "genre", "group", "gt", "intent", "kind", "language", "names"}
HEADINGS |= {"outcome", "sentiment", "species", "tag", "topic", "true", "truth", "type", "value", "word", "x", "answer"}


class LabelFile(NamedTuple):
    labels: Labels
    codes: np.ndarray  # of each row
    report: str
    sheet: Sheet | None = None


def read_label_table(source: Source, rows: Rows, hints: Hints, gaps: bool) -> LabelFile:
    """The labels of `rows`. With `gaps`, and in any sheet, a row may have none."""
    (path, key), n = source, rows.count()
    hints = hints._replace(names=[name for name in (key, rows.id_name) if name])
    if path.is_file() and suffix_of(path) in TEXT:
        head, dialect = read_head(path, hints, "\t")
        if not head:
            raise ValueError(f"{path} is empty")
        is_list = all(not any(record.cells[1:]) for record in head[-max(len(head) - MOST_LINES_ABOVE, 1) :])
        if is_list and (separator := _separator_of_header(head, dialect)):
            hints = hints._replace(separator=separator, binding=True, header=hints.forced_header)
        elif is_list and (key in (None, "1") or " " not in head[-1].cells[0] or _heads(head, key)):
            return LabelFile(*_read_list(path, head, dialect, key, n, hints, gaps))
    table = open_table(path, hints)
    table.skips_empty_rows = True
    column = find_labels(table, key, rows.id_name)
    sheet = join(table, column, rows)
    labels, codes = read_label_column(table, column, gaps or sheet is not None, in_sheet=sheet is not None)
    if sheet is not None:
        codes = codes_by_row(sheet, codes, n)
        codes = labels.without(np.setdiff1d(np.arange(len(labels.codes)), codes).tolist(), codes)
    elif codes.size != n:
        raise wrong_count(source, codes.size, n, table.is_text and not table.has_header and codes.size == n + 1)
    origin = f"{path}: {np.count_nonzero(codes != NO_LABEL):,} labels from {table.describe(column)}"
    joined = [] if sheet is None else [f"joined on {table.describe(sheet.key)}"]
    return LabelFile(labels, codes, "; ".join([origin, *joined, *table.notes()]), sheet)


def find_labels(table: Table, key: str | None, id_name: str | None = None) -> int:
    """The column of labels that the user named; else `label`, the only plain column, or the only one so named."""
    if key is not None:
        return table.find(key)
    if (headed := find_heading(table, "label")) is not None:
        return table.find(table.columns[headed].name)
    keys = {find_heading(table, name) for name in ("row", id_name) if name and len(table.columns) > 1}
    plain = [i for i in table.plain_columns() if i not in keys]
    plain = [i for i in plain if not table.columns[i].is_index] or plain
    for candidates in (plain, [i for i, column in enumerate(table.columns) if names_labels(column.name)]):
        if len(candidates) == 1:
            return candidates[0]
    raise ValueError(
        f"{table.path} has {len(plain)} columns that could hold the labels; name one as {table.path.name}:NAME, of: "
        f"{table.listed(plain, 20) or 'none'}"
    )


def wrong_count(source: Source | Path, labels: int, rows: int, may_have_header: bool = False) -> ValueError:
    remedy = "give one label a row, or a column to join on: 'row', or the one that --id names"
    remedy = "pass --header if its first line is a header" if may_have_header else remedy
    return ValueError(f"{source} has {labels:,} labels, but the features have {rows:,} rows; {remedy}")


def read_label_column(table: Table, column: int, gaps: bool, in_sheet: bool = False) -> tuple[Labels, np.ndarray]:
    labels, parts, rows = Labels.of_column(table, column, gaps), [np.empty(0, np.int32)], 0
    for batch in table.batches([], [column]):
        cells = plain(batch.column(0))
        if in_sheet and table.is_text:
            cells = pa.array(map(unguarded, cells.to_pylist()), pa.string())
        parts.append(labels.encode(cells, rows))
        rows += batch.num_rows
    return labels, np.concat(parts)


def _separator_of_header(head: list[Record], dialect: Dialect) -> str | None:
    """The separator of a table that passes for a list: its other columns are mostly empty, or stand after spaces."""
    lines = [dialect.separator.join(record.cells) for record in head]
    for position, line in enumerate(lines[:MOST_LINES_ABOVE]):
        for mark in "\t;,| ":
            cells, below = [cell for cell in line.split(mark) if cell.strip()], lines[position + 1 :]
            if len(cells) < 2 or not any(map(names_labels, cells)):
                continue
            if _are_spaced_columns(line, below) if mark == " " else any(mark in row for row in below):
                return mark
    return None


def _are_spaced_columns(header: str, lines: list[str]) -> bool:
    """'label confidence' heads two columns, but 'true label' may head one, of labels such as 'class 1'."""
    names, rows = header.split(), [line.split() for line in lines]
    if any("." in cell and is_number(cell) for row in rows for cell in row):
        return True
    are_aligned = all(len(row) == len(names) and any(map(is_number, row)) for row in rows)
    return bool(rows) and are_aligned and not (names_labels(header) or any(map(is_number, names)))


def _heads(head: list[Record], key: str | None) -> bool:
    return key is not None and any(folded(record.cells[0]) == folded(key) for record in head[:MOST_LINES_ABOVE])


def _read_list(
    path: Path, head: list[Record], dialect: Dialect, key: str | None, rows: int, hints: Hints, gaps: bool
) -> tuple[Labels, np.ndarray, str]:
    """One label a line, perhaps below a title and a header, which only their spelling and the count can tell apart."""
    if key not in (None, "1") and not _heads(head, key):
        raise ValueError(f"{path} has no column {key!r}; it is a list of labels, so leave out ':{key}'")
    table = TextTable(path, Layout(dialect, 1, 0, 1, head))
    table.skips_empty_rows = True
    labels, codes = read_label_column(table, 0, gaps=False)
    if gaps and codes.size < rows + 2 and (spread := _with_blank_lines(table, labels, codes, rows, hints)) is not None:
        return labels, spread, f"{path}: {np.count_nonzero(spread != NO_LABEL):,} labels, and blank lines for the rest"
    texts, counts = list(labels.codes), np.bincount(codes)
    top = [record for record in head if record.cells[0]][: MOST_LINES_ABOVE + 1]
    if key not in (None, "1"):
        hints = Hints(True, binding=True)

    above = codes.size - rows
    if above <= 0:
        has_header = bool(texts) and _starts_with_header(table, top, texts, counts, hints)
        if has_header or above < 0:
            if has_header and (gap := _first_gap(head)):
                raise ValueError(
                    f"line {gap} of {path} has no label, which leaves {codes.size - 1:,} labels below {texts[0]!r} for "
                    f"{rows:,} rows; fill it, or pass --no-header if {texts[0]!r} is a label"
                )
            raise wrong_count(path, codes.size - has_header, rows)
    elif above > MOST_LINES_ABOVE or not _are_headings(top, above, texts, counts, hints):
        raise wrong_count(path, codes.size - _may_be_heading(texts[0]), rows, may_have_header=above == 1)
    elif counts[:above].max() > 1:  # only --header says so, since the header is also a label
        codes = codes[above:]
    else:
        codes = labels.without(codes[:above].tolist(), codes)[above:]
    _refuse_ids_with_labels(path, list(labels.codes), rows)
    heading = f"header {top[above - 1].cells[0]!r}" if above else "no header"
    skipped = table.skipped + max(above - 1, 0)
    return labels, codes, f"{path}: {rows:,} labels; {heading}; {skipped:,} line{'s' * (skipped != 1)} skipped"


def _with_blank_lines(
    table: TextTable, labels: Labels, codes: np.ndarray, rows: int, hints: Hints
) -> np.ndarray | None:
    """The codes of a list that has a line for each row, blank where the row has no label. None for any other list."""
    lines = np.array([record.line for record in table.records() if any(record.cells)], int) - 1
    has_header = bool(lines.size and lines[0] == 0) and (hints.header or _may_be_heading(next(iter(labels.codes))))
    if not table.skipped or codes.size + table.skipped != rows + has_header:
        return None
    spread = np.full(rows + has_header, NO_LABEL, np.int32)
    spread[lines] = labels.without([0] * has_header, codes)
    return spread[has_header:]


def _may_be_heading(text: str) -> bool:
    parts = words(text)
    return bool(parts) and not is_number(text) and (is_heading(text) or set(parts) <= HEADINGS | {"name", "class"})


def _are_numbers(texts: list[str]) -> bool:
    return any(map(is_number, texts)) and all(is_number(text) or is_missing(text) for text in texts)


def _first_gap(head: list[Record]) -> int | None:
    """The first line that is blank between two others, or that holds an empty cell."""
    blank = [first.last_line + 1 for first, second in pairwise(head) if second.line > first.last_line + 1]
    return min([*blank, *(record.line for record in head if not record.cells[0])], default=None)


def _starts_with_header(
    table: TextTable, top: list[Record], texts: list[str], counts: np.ndarray, hints: Hints
) -> bool:
    """Whether the first line is a header although the count leaves no room for one, so that a label is missing."""
    if hints.forced_header is not None or hints.header is False:
        return bool(hints.forced_header)
    first = texts[0]
    if counts[0] > 1 or is_number(first) or is_missing(first):
        return False
    if is_heading(first) or _are_numbers(texts[1:]):
        return True
    others_repeat = int(counts.size > 1 and np.median(counts[1:]) > 1)
    head = table.layout.sample
    has_one_gap = table.skipped == 1 and (_first_gap(head) is not None or len(head) < counts.sum())
    if others_repeat + has_one_gap + _may_be_heading(first) >= 2:
        return True
    if counts.size > 2 and counts[1:].min() > 1:
        warnings.warn(
            f"line {top[0].line} of {table.path}, {first!r}, is taken for a class of one row; if it is a header, a "
            "label is missing and the others have shifted",
            stacklevel=2,
        )
    return False


def _are_headings(top: list[Record], above: int, texts: list[str], counts: np.ndarray, hints: Hints) -> bool:
    """Whether the lines that the count leaves over are a title and a header, and not surplus labels."""
    if hints.header and above == 1:
        return True
    lines, rest = [record.cells[0] for record in top[:above]], texts[above:]
    if lines != texts[:above] or counts[:above].max() > 1:
        return False
    if lines == ["0"] and not any(map(is_number, rest)):  # pandas' name for a Series that has none
        return hints.forced_header is not False
    if any(is_number(line) or is_missing(line) for line in lines):
        return False
    has_spaces = any(" " in text for text in rest)
    is_title = [
        line.startswith("#") or (" " in line and not has_spaces) or below.line > record.last_line + 1
        for line, record, below in zip(lines, top, top[1:], strict=False)
    ]
    if hints.forced_header is False:
        return all(is_title)
    if hints.header or _may_be_heading(lines[-1]) or _are_numbers(rest) or all(is_title):
        return True
    return all(is_title[:-1]) and counts[above:].max(initial=0) > 1  # a word that occurs once, above labels that repeat


def _refuse_ids_with_labels(path: Path, texts: list[str], rows: int) -> None:
    """Lines such as '1 7' or 'a.jpg cat' would each be a class of their own."""
    parts = [text.split() for text in texts]
    if len(texts) < max(rows, 2) or min(map(len, parts)) < 2 or len({part[0] for part in parts}) < rows:
        return
    if all(re.search("[0-9./_]", part[0]) for part in parts) or all(is_number(part[-1]) for part in parts):
        raise ValueError(
            f"each line of {path} seems to hold an id and a label, as in {texts[0]!r}; name the column of labels as "
            f"{path.name}:{len(parts[0])}, or keep the labels alone"
        )
