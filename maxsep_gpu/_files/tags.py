"""Cells that hold several labels, such as ["billing", "urgent"], and how they differ from a class such as [0, 18]."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from .tables.cells import is_number

_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*""")


def as_lists(cells: Sequence[str], are_lists: bool = False, classes: Collection[str] = ()) -> list[list[str]] | None:
    """The labels in each of a column's distinct cells, or None if the cells are classes.

    Unless the format says that they `are_lists`, their lengths must vary, or an item must recur, or each must be one
    quoted label or number. A cell among `classes` is that class. Lists of 0 and 1 mark the numbers of the labels.
    """
    split = [None if cell in classes else _split(cell) for cell in cells]
    lists = [items for items in split if items is not None]
    if not (lists or are_lists):
        return None
    lengths, are_all = set(map(len, lists)), len(lists) == len(cells)
    if are_all and len(lengths) == 1 and min(lengths) > 1 and all(set(items) <= {"0", "1"} for items in lists):
        return [[str(i) for i, item in enumerate(items) if item == "1"] for items in lists]
    each = [[cell] if items is None else list(dict.fromkeys(items)) for cell, items in zip(cells, split, strict=True)]
    recurs = any(count > 1 for count in Counter(item for items in each for item in items).values())
    are_single = are_all and lengths == {1} and all(re.match(r"""\[\s*["'0-9-]""", cell) for cell in cells)
    return each if are_lists or len(lengths) > 1 or recurs or are_single else None


def _split(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python, NumPy or a person writes it."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    if all(map(is_number, numbers := cell[1:-1].replace(",", " ").split())):
        return [re.sub(r"\.0*$", "", number) for number in numbers]
    return [_unquoted(item.strip()) for item in _ITEM.findall(re.sub(r"np\.\w+\((.*?)\)(?=,|$)", r"\1", cell[1:-1]))]


def _unquoted(item: str) -> str:
    if item[0] in "\"'":
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            # JSON may escape a slash, and an emoji as two halves.
            text = str(ast.literal_eval(item.replace("\\/", "/")))
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
    return item
