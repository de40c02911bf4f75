"""The classes of `--names`: one a line, or a table of `label` and `description`."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.labels import require_distinct
from .formats import TEXT, WORKBOOK, suffix_of
from .identity import find_heading, values_of
from .labels.classes import LONGEST_LABEL, label_too_long
from .labels.reading import find_label_column
from .labels.spelling import as_written
from .spreadsheet import as_cell
from .tables.cells import folded, names_labels
from .tables.records import NO_SEPARATOR
from .tables.shards import open_table, read_records
from .tables.table import Hints


class Names(NamedTuple):
    labels: np.ndarray
    texts: list[str]  # what to encode for each
    report: str


def read_names(path: Path, hints: Hints) -> Names:
    is_text = path.is_file() and suffix_of(path) in (*TEXT, *WORKBOOK)
    lines = _lines(path, hints) if is_text else []
    if not is_text or any(map(_is_header, lines[:4])):
        labels, descriptions, how = _read_table(path, hints)
    else:
        labels, how = _read_list(path, lines, hints)
        descriptions = labels
    if (length := max(map(len, labels), default=0)) > LONGEST_LABEL:
        raise label_too_long(str(path), length)
    require_distinct(written := as_written(labels), str(path))
    texts = [(text or label).replace("_", " ") for label, text in zip(labels, descriptions, strict=True)]
    return Names(written, texts, f"{path}: {len(labels):,} classes; {how}")


def _lines(path: Path, hints: Hints) -> list[str]:
    """Each line as one cell, without the empty cells that a spreadsheet leaves beside it."""
    records = read_records(path, hints._replace(separator=NO_SEPARATOR, binding=True))
    lines = ("\t".join(record.cells).rstrip("\t;, ") for record in records)
    return [re.sub(r'^"([^"]*)"$', r"\1", line) for line in lines if line]


def _is_header(line: str) -> bool:
    cells = [folded(cell).strip('"') for cell in re.split(r"[\t;,|]", line)]
    return len(cells) > 1 and bool({"label", "description"} & set(cells))


def _read_list(path: Path, lines: list[str], hints: Hints) -> tuple[list[str], str]:
    marks = "\t" if suffix_of(path) == ".txt" else "\t;,"
    if len(lines) > 1 and any(all(mark in line for line in lines) for mark in marks):
        raise ValueError(f"{path} seems to have several columns; head them 'label' and 'description'")
    is_heading = bool(lines) and names_labels(lines[0]) and (suffix_of(path) != ".txt" or folded(lines[0]) == "label")
    if is_heading if hints.forced_header is None else hints.forced_header:
        return lines[1:], f"header {lines[0]!r}" if lines else "empty"
    return lines, "one a line"


def _read_table(path: Path, hints: Hints) -> tuple[list[str], list[str], str]:
    table = open_table(path, hints._replace(names=["label", "description"], holds_prose=True))
    table.skips_empty_rows = True
    described = find_heading(table, "description")
    label = find_label_column(table, None, ["description"])
    if described is None and len(table.plain_columns()) > 1:
        raise ValueError(f"{path} has no column 'description'; head the descriptions so, or keep the labels alone")
    columns = (label, label if described is None else described)
    labels, texts = ([as_cell(value).strip() for value in values_of(table, i)] for i in columns)
    if "" in labels:
        raise ValueError(f"{table.locate(labels.index(''))} has no label; fill it, or remove its row")
    return labels, texts, f"labels from {table.describe(label)}" + "; with descriptions" * (described is not None)
