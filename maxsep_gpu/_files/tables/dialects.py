"""The dialect of a text table, from its first lines: which character separates its cells, and what a quote means."""

import re
import warnings
from collections import Counter
from itertools import islice, permutations
from pathlib import Path

from . import limits, table
from .blocks import read_blocks
from .cells import folded, is_figures, is_heading, is_number
from .records import INSIDE_QUOTES, NO_SEPARATOR, Dialect, Record, records
from .table import Hints

SEPARATORS = "\t;,|"  # in order of preference: a table with semicolons may hold decimal commas
LEAST_SAMPLE_LINES = 12
TOP_LINES = 12  # among which a header is looked for by its names
FIRST_CELLS = 1000  # of a line, which show as much as all of them
FASTTEXT_LABEL = "__label__"
_QUOTED_CELL = re.compile(rf'"(?<![^\s;,|]")({INSIDE_QUOTES})"(?![^\s;,|])')
_WORD2VEC_FIRST_LINE = re.compile(r"[0-9]+[ \t][0-9]+ ?[\r\n]")


def read_head(path: Path, hints: Hints, otherwise: str) -> tuple[list[Record], Dialect]:
    """The first records of a file, and its dialect. `otherwise` separates the cells if nothing else does."""
    text = ""
    for block in read_blocks(path, table.SAMPLE_BYTES, hints, quoting=hints.quoting is not False):
        text += block.text(path, hints)
        lines = block.first_line + block.lines - 1
        if lines >= LEAST_SAMPLE_LINES or (lines > 1 and len(text) > limits.LONGEST_LINE // 2):
            break
    separator = (hints.binding and hints.separator) or _find_separator(path, text, hints) or otherwise
    top = _first_lines(text)
    _refuse_fasttext(path, top, separator)
    refuse_lines_in_one_cell(path, top, hints)
    dialect = Dialect(separator, _has_quoting(text, separator, hints), hints.quoting, _has_quoted_cells(text))
    return list(islice(records(text, dialect, 1, str(path)), table.SAMPLE_ROWS)), dialect


def refuse_lines_in_one_cell(path: Path, lines: list[str], hints: Hints) -> None:
    """A spreadsheet that expects another separator puts each line into one cell, and adds its own to what it saves.

    The header then reads `row,id,label;` or `"row,id,label"`.
    """
    if len(lines) < 2:
        return
    wanted, (first, *below) = hints.wanted_names(), lines
    for outer, inner in permutations(SEPARATORS, 2):
        if first.startswith('"'):
            header = first[1:].partition('"')[0]
        elif outer in first and f"{outer} " not in first and _most_hold(below, outer):
            header = first.partition(outer)[0]
        elif first.endswith(f"{inner}label") and _has_late_cells(below, inner, outer):
            header = first  # the spreadsheet added its separator only before the labels
        else:
            continue
        names = [name for name in header.split(inner, FIRST_CELLS)[:FIRST_CELLS] if not name.startswith(" ")]
        known = sum(is_heading(name) or folded(name) in {"row", *wanted} for name in names)
        if known > 1 and _most_hold(below, inner) and folded(header) not in wanted:
            raise ValueError(
                f"line 1 of {path} has {header[:60]!r} in one cell, since a spreadsheet took each line for one cell; "
                f"there, split the first column at {inner!r} (Text to Columns), and save it again"
            )


def _has_late_cells(lines: list[str], inner: str, outer: str) -> bool:
    """Whether most last cells that are filled start with the spreadsheet's separator. A tab there is only a space."""
    filled = [cell for line in lines if (cell := line.rpartition(inner)[2].strip())]
    return outer != "\t" and 2 * sum(bool(re.match(rf"{re.escape(outer)}\w", cell)) for cell in filled) > len(filled)


def _first_lines(text: str) -> list[str]:
    return [line[0] for line in islice(re.finditer(r"[^\r\n]+", text), 400) if line[0].strip()]


def _most_hold(lines: list[str], mark: str) -> bool:
    return 2 * sum(mark in line for line in lines) > len(lines)


def _find_separator(path: Path, text: str, hints: Hints) -> str | None:
    """The mark that cuts the wanted names out of a header; else the one that most lines hold equally often."""
    top, wanted = _first_lines(text)[:TOP_LINES], hints.wanted_names()
    if hints.holds_prose and top and folded(top[0].strip('"')) in wanted:
        return None  # the header of a single column
    lines = _first_lines(_QUOTED_CELL.sub('""', text))[:200]
    merits = {}
    for mark in SEPARATORS:
        is_in_header = any(mark in line and wanted & _names_in(line, mark) for line in top)
        counts = Counter(line.count(mark) for line in lines if mark in line)
        if _most_hold(lines[-20:], mark) or (is_in_header and counts):
            figures = sum(
                len(cell) for cell in lines[-1].split(mark, FIRST_CELLS)[:FIRST_CELLS] if is_figures(cell.strip())
            )
            is_expected = mark == hints.separator or (mark == "\t" and ".tsv" in path.suffixes)
            merits[mark] = (is_in_header, max(counts.values()), figures, is_expected)
    best = [mark for mark, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1:
        doubt = f"{best[0]!r} and {best[1]!r} could both separate the cells of {path}"
        warnings.warn(f"{doubt}: the first is taken, unless you pass --separator", stacklevel=2)
    return best[0] if best else None


def _names_in(line: str, mark: str) -> set[str]:
    return {folded(cell).strip('"') for cell in line.split(mark, FIRST_CELLS)[:FIRST_CELLS]}


def _has_quoting(text: str, separator: str, hints: Hints) -> bool:
    """Whether quotes enclose cells. In a file of word vectors they are part of the words."""
    if hints.binding and hints.quoting is not None:
        return hints.quoting
    if separator in " \t" and _WORD2VEC_FIRST_LINE.match(text):
        return False
    if separator != " " or '"' not in text:
        return True
    pairs = [re.search(r'(?:^| )"([^"]*)"(?: |$)', line) for line in _first_lines(text)]
    needs_them = any(pair and (" " in pair[1] or not pair[1]) for pair in pairs)
    return needs_them or 2 * pairs.count(None) < len(pairs)


def _has_quoted_cells(text: str) -> bool:
    """Whether a cell within one line is in quotes that it needs, for holding a separator or a quote."""
    cells = (found[1] for found in _QUOTED_CELL.finditer(text) if text[found.start() - 1 : found.start()] != " ")
    return any(re.search('[\t;,"]', cell) and not re.search("[\r\n]", cell) for cell in cells)


def _refuse_fasttext(path: Path, lines: list[str], separator: str) -> None:
    """fastText's label stands among the words of its text, so it would be encoded with them."""
    mark = NO_SEPARATOR if separator == " " else separator
    mixed = [line for line in lines if FASTTEXT_LABEL in line and any(map(_mixes_label_and_text, line.split(mark)))]
    if 2 * len(mixed) > len(lines):
        raise ValueError(
            f"{path} holds fastText lines, such as {mixed[0][:50]!r}, whose labels stand among the words of their "
            "texts; save the labels and the texts as two columns, for instance with a tab between them"
        )


def _mixes_label_and_text(cell: str) -> bool:
    words = [word for word in cell.replace('"', " ").split() if not is_number(word)]
    return {word.startswith(FASTTEXT_LABEL) for word in words} == {True, False}
