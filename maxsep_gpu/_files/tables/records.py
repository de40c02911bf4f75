"""Cutting the text of a table into cells: which character separates them, and what a quote means."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from . import table
from .blocks import read_blocks
from .cells import folded, is_figures
from .table import Hints

SEPARATORS = "\t;,|"  # in order of preference: a table with semicolons may hold decimal commas
NO_SEPARATOR = "\x1f"
LEAST_SAMPLE_LINES = 12
STRAY_QUOTE = r'(?m)^"[^"\n]*[0-9]\.[0-9]+ ?\r?$'  # a line such as "we,0.5,1.5
_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_QUOTED = re.compile(rf'"(?<![^\s;,|]"){_INSIDE_QUOTES}"(?![^\s;,|])')
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")


class Dialect(NamedTuple):
    separator: str
    quoting: bool = True


class Record(NamedTuple):
    """A line that is not blank, or several lines that a quoted cell spans."""

    line: int
    last_line: int
    cells: list[str]  # without the spaces around them
    verbatim: list[str]


def records(text: str, dialect: Dialect, line: int = 1) -> Iterator[Record]:
    """The cells of each line that is not blank. A quote that does not enclose a whole cell is part of its text."""
    separator, at = dialect.separator, 0
    while at < len(text) and (first := _LINE.match(text, at)):
        cells = [cell for cell in first[1].split(separator) if cell or separator != " "]
        end, lines = first.end(), [first[1]]
        if dialect.quoting and '"' in first[1]:
            cells, end = _unquoted(text, at, separator)
            lines = re.split(r"\r\n?|\n", text[at:end].rstrip("\r\n"))
            if lines[1:] and _are_rows(lines, len(cells), separator):
                if separator == "\t" and not re.match(STRAY_QUOTE, lines[0]):
                    doubt = f"lines {line} to {line + len(lines) - 1} of a table with tabs are taken for rows"
                    warnings.warn(f"{doubt}; if their quotes enclose one cell, save it with commas", stacklevel=2)
                cells, end, lines = _unquoted(first[1], 0, separator)[0], first.end(), lines[:1]
        if first[1].strip() or cells[1:]:
            yield Record(line, line + len(lines) - 1, [cell.strip() for cell in cells], cells)
        at, line = end, line + len(lines)


def _unquoted(text: str, at: int, separator: str) -> tuple[list[str], int]:
    """The cells of the record that starts at `at`, and where it ends. Spaces in a row are one separator."""
    cells, mark = [], re.escape(separator)
    for found in re.compile(rf'(?: *"({_INSIDE_QUOTES})" *?|([^{mark}\r\n]*))({mark}|\r\n?|\n|\Z)').finditer(text, at):
        if separator != " " or found[2] != "":
            cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
        if found[3] != separator:
            break
    return cells, found.end()


def _are_rows(lines: list[str], width: int, separator: str) -> bool:
    """Whether the lines that two quotes enclose are whole rows, as among word vectors, whose words are not quoted."""
    counts = {line.count(separator) for line in lines}
    are_whole = len(counts) == 1 and min(counts) >= max(width - 1, 1)
    return are_whole and (separator in " \t" or bool(re.match(STRAY_QUOTE, lines[0])))


def read_head(path: Path, hints: Hints, otherwise: str) -> tuple[list[Record], Dialect]:
    """The first records of a file, and its dialect. `otherwise` separates the cells if nothing else does."""
    text = ""
    for block in read_blocks(path, table.SAMPLE_BYTES, quoting=True):
        text += block.text(path)
        if block.first_line + block.lines > LEAST_SAMPLE_LINES:
            break
    separator = (hints.binding and hints.separator) or _find_separator(path, text, hints) or otherwise
    quoting = not (separator in " \t" and re.match(r"[0-9]+[ \t][0-9]+ ?[\r\n]", text))  # word2vec's first line
    if quoting and separator == " ":  # a quote is a letter, unless a pair holds a space or nothing, or most lines do
        pairs = [re.search(r'(?:^| )"([^"]*)"(?: |$)', line) for line in text.splitlines()[:200] if line.strip()]
        quoting = any(pair and (" " in pair[1] or not pair[1]) for pair in pairs) or 2 * pairs.count(None) < len(pairs)
    dialect = Dialect(separator, quoting)
    return list(islice(records(text, dialect), table.SAMPLE_ROWS)), dialect


def _find_separator(path: Path, text: str, hints: Hints) -> str | None:
    """The mark that the most lines hold equally often outside quotes, and then the one that cuts out most figures."""
    lines = [line for line in re.split("[\r\n]", _QUOTED.sub('""', text)) if line.strip()][:200]
    if hints.holds_prose and lines and folded(lines[0]) in map(folded, hints.names):
        return None  # the header of a single column
    merits = {
        mark: (
            max(Counter(line.count(mark) for line in lines if mark in line).values()),
            sum(len(cell) for cell in lines[-1].split(mark) if is_figures(cell.strip())),
            mark == hints.separator or (mark == "\t" and ".tsv" in path.suffixes),
        )
        for mark in SEPARATORS
        if 2 * sum(mark in line for line in lines[-20:]) > len(lines[-20:])
    }
    best = [mark for mark, merit in merits.items() if merit == max(merits.values())]
    if best[1:]:
        doubt = f"{best[0]!r} and {best[1]!r} could both separate the cells of {path}"
        warnings.warn(f"{doubt}: the first is taken, unless you pass --separator", stacklevel=2)
    return best[0] if best else None
