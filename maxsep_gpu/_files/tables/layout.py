"""Where the table lies among the cells of a text file or a worksheet, judged from its first records."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .cells import folded, is_number
from .dialects import TOP_LINES
from .headers import Top
from .records import Dialect, Record
from .table import SAMPLE_ROWS, Hints

_DECIMAL_COMMA = re.compile(r"\b0,|,(?![0-9]{3}\b)")  # a comma that cannot be grouping thousands


class Layout(NamedTuple):
    dialect: Dialect
    first_line: int  # where the rows start
    margin: int  # empty columns to the left of the table
    width: int
    sample: list[Record]  # the first rows, margins included
    names: list[str] | None = None
    header_line: int | None = None
    titles: tuple[Record, ...] = ()  # what stands above the header, or above the rows if there is none
    decimal_comma: bool = False
    promised_rows: int | None = None  # from the first line of a word2vec file
    is_ragged: bool = False  # a row may end early


def find_layout(path: Path, head: list[Record], dialect: Dialect, hints: Hints) -> Layout:
    """The layout that the first records show."""
    if promised := _word2vec_count(head, dialect):
        return Layout(dialect, head[1].line, 0, len(head[1].cells), head[1:SAMPLE_ROWS], promised_rows=promised)
    filled = [record for record in head if any(record.cells)]
    if not filled:
        raise ValueError(f"{path} is empty")
    margin, width = _margin_and_width(filled)
    top = Top(path, [record._replace(cells=record.cells[margin:]) for record in filled], width, dialect, hints)

    if (titles := top.find_header()) is not None:
        header = filled[titles]
        first_line, names, header_line = header.last_line + 1, top.names(titles), header.line
    else:
        titles, names, header_line = top.count_titles(), None, None
        if titles == len(filled):
            raise ValueError(f"{path} holds no numbers; its last line starts with {filled[-1].cells[margin][:40]!r}")
        first_line = filled[titles].line if titles or margin else 1  # empty lines at the top may be empty rows
    sample = [record for record in filled if record.line >= first_line][:SAMPLE_ROWS]
    comma = _has_decimal_commas([record.cells[margin:] for record in sample], top.numeric)
    return Layout(dialect, first_line, margin, width, sample, names, header_line, tuple(filled[:titles]), comma)


def find_sheet_layout(head: list[Record], whole: Iterable[Record], dialect: Dialect, hints: Hints) -> Layout | None:
    """The layout of a sheet: the header is known by its names, and every filled cell below it is part of the table.

    `whole` are all records of the file. None is returned if no line at the top has one of the names.
    """
    filled, wanted = [record for record in head if any(record.cells)], hints.wanted_names()
    matches = [len(wanted.intersection(map(folded, record.cells))) for record in filled[:TOP_LINES]]
    if not any(matches) or hints.forced_header is False:
        return None
    position = matches.index(max(matches))
    header = filled[position]
    width = max(_filled_width(record.cells) for record in whole if record.line >= header.line)
    names, titles = header.padded(width).cells[:width], tuple(filled[:position])
    sample = filled[position + 1 :]
    return Layout(dialect, header.last_line + 1, 0, width, sample, names, header.line, titles, is_ragged=True)


def _filled_width(cells: list[str]) -> int:
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell), 0)


def _margin_and_width(filled: list[Record]) -> tuple[int, int]:
    """The table is as wide as the filled part of those records that have the usual number of cells."""
    margin = min(next(i for i, cell in enumerate(record.cells) if cell) for record in filled)
    lengths = Counter(len(record.cells) for record in filled[-20:])
    usual = max(lengths, key=lambda length: (lengths[length], length))
    return margin, max(_filled_width(record.cells) for record in filled if len(record.cells) == usual) - margin


def _word2vec_count(head: list[Record], dialect: Dialect) -> int | None:
    """The number of words, if the first line reads 'count width' and a word and so many numbers follow."""
    if len(head) < 2 or dialect.separator not in " \t":
        return None
    first = " ".join(head[0].cells).split()
    if len(first) != 2 or not all(map(str.isdecimal, first)):
        return None
    count, width = map(int, first)
    word, *numbers = head[1].cells
    return count if len(numbers) == width and (width > 1 or not is_number(word)) else None


def _has_decimal_commas(rows: list[list[str]], numeric: list[int]) -> bool:
    """Commas are decimal ones if some cell shows that they cannot group thousands, and none has a point."""
    text = " ".join(cells[i] for cells in rows for i in numeric if i < len(cells) and cells[i][:1] not in "[({")
    return "," in text and "." not in text and bool(_DECIMAL_COMMA.search(text))
