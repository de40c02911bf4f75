"""Labels in a table of their own: a column, or a list with one label a line. They must be as many as the rows."""

import re
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np

from .formats import TEXT, Source, suffix_of
from .labels import Labels
from .tables.cells import folded, is_heading, is_missing, is_number, words
from .tables.layout import Dialect, Header, Layout, Record
from .tables.matrices import plain
from .tables.roles import find_labels
from .tables.shards import open_table
from .tables.table import Table
from .tables.text import TextTable, read_head

MOST_LINES_ABOVE = 3
# Headings that people give to a list of labels, beyond those that mark a column as labels in any table.
HEADINGS = {"y", "animal", "breed", "cluster", "digit", "genre", "group", "gt", "intent", "kind", "language", "names"}
HEADINGS |= {"outcome", "sentiment", "species", "tag", "topic", "true", "truth", "type", "value", "word", "x", "answer"}


def read_label_table(source: Source, rows: int, header: Header) -> tuple[Labels, np.ndarray, str]:
    """The labels for `rows` rows, each row's code, and a report on how the table was read."""
    path, key = source
    if path.is_file() and suffix_of(path) in TEXT:
        head, dialect = read_head(path, "\t")
        if not head:
            raise ValueError(f"{path} is empty")
        is_list = all(not any(record.cells[1:]) for record in head[-max(len(head) - MOST_LINES_ABOVE, 1) :])
        if is_list and (
            key in (None, "1") or not any(" " in record.cells[0] for record in head[-1:]) or _heads(head, key)
        ):
            return _read_list(path, head, dialect, key, rows, header)
    table = open_table(path, header, [key] if key else [])
    if isinstance(table, TextTable):
        table.skips_empty_rows = True
    column = find_labels(table, key)
    labels, codes = _read_column(table, column)
    if codes.size != rows:
        is_one_over = table.is_text and not table.has_header and codes.size == rows + 1
        raise wrong_count(source, codes.size, rows, is_one_over)
    return labels, codes, "; ".join([f"{path}: {rows:,} labels from {table.describe(column)}", *table.notes()])


def wrong_count(source: Source | Path, labels: int, rows: int, may_have_header: bool = False) -> ValueError:
    remedy = "pass --header if its first line is a header" if may_have_header else "give one label a row"
    return ValueError(f"{source} has {labels:,} labels, but the features have {rows:,} rows; {remedy}")


def _read_column(table: Table, column: int) -> tuple[Labels, np.ndarray]:
    labels = Labels(f"{table.describe(column)} of {table.path}", table.locate, table.is_text)
    parts, rows = [np.empty(0, np.int32)], 0
    for batch in table.batches([], [column]):
        parts.append(labels.encode(plain(batch.column(0)), rows))
        rows += batch.num_rows
    return labels, np.concat(parts)


def _heads(head: list[Record], key: str | None) -> bool:
    return key is not None and any(folded(record.cells[0]) == folded(key) for record in head[:MOST_LINES_ABOVE])


def _read_list(
    path: Path, head: list[Record], dialect: Dialect, key: str | None, rows: int, header: Header
) -> tuple[Labels, np.ndarray, str]:
    """One label a line, perhaps below a title and a header, which only their spelling and the count can tell apart."""
    if key not in (None, "1") and not _heads(head, key):
        raise ValueError(f"{path} has no column {key!r}; it is a list of labels, so leave out ':{key}'")
    table = TextTable(path, Layout(dialect, 1, 0, 1, head))
    table.skips_empty_rows = True
    labels, codes = _read_column(table, 0)
    texts, counts = list(labels.codes), np.bincount(codes)
    top = [record for record in head if record.cells[0]][: MOST_LINES_ABOVE + 1]
    if key not in (None, "1"):
        header = Header(True, binding=True)

    above = codes.size - rows
    if above <= 0:
        has_header = bool(texts) and _starts_with_header(table, top, texts, counts, header)
        if has_header or above < 0:
            if has_header and (gap := _first_gap(head)):
                raise ValueError(
                    f"line {gap} of {path} has no label, which leaves {codes.size - 1:,} labels below {texts[0]!r} for "
                    f"{rows:,} rows; fill it, or pass --no-header if {texts[0]!r} is a label"
                )
            raise wrong_count(path, codes.size - has_header, rows)
    elif above > MOST_LINES_ABOVE or not _are_headings(top, above, texts, counts, header):
        raise wrong_count(path, codes.size - _may_be_heading(texts[0]), rows, may_have_header=above == 1)
    elif counts[:above].max() > 1:  # only --header says so, since the header is also a label
        codes = codes[above:]
    else:
        labels, codes = labels.without_first_rows(codes, above)
    _refuse_ids_with_labels(path, list(labels.codes), rows)
    heading = f"header {top[above - 1].cells[0]!r}" if above else "no header"
    skipped = table.skipped + max(above - 1, 0)
    return labels, codes, f"{path}: {rows:,} labels; {heading}; {skipped:,} line{'s' * (skipped != 1)} skipped"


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
    table: TextTable, top: list[Record], texts: list[str], counts: np.ndarray, header: Header
) -> bool:
    """Whether the first line is a header although the count leaves no room for one, so that a label is missing."""
    if header.forced is not None or header.present is False:
        return bool(header.forced)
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


def _are_headings(top: list[Record], above: int, texts: list[str], counts: np.ndarray, header: Header) -> bool:
    """Whether the lines that the count leaves over are a title and a header, and not surplus labels."""
    if header.present and above == 1:
        return True
    lines, rest = [record.cells[0] for record in top[:above]], texts[above:]
    if lines != texts[:above] or counts[:above].max() > 1:
        return False
    if lines == ["0"] and not any(map(is_number, rest)):  # pandas' name for a Series that has none
        return header.forced is not False
    if any(is_number(line) or is_missing(line) for line in lines):
        return False
    has_spaces = any(" " in text for text in rest)
    is_title = [
        line.startswith("#") or (" " in line and not has_spaces) or below.line > record.last_line + 1
        for line, record, below in zip(lines, top, top[1:], strict=False)
    ]
    if header.forced is False:
        return all(is_title)
    if header.present or _may_be_heading(lines[-1]) or _are_numbers(rest) or all(is_title):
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
