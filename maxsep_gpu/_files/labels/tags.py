"""Cells that hold several labels, such as ["billing", "urgent"], and how they differ from a class such as [0, 18]."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from ..tables.cells import is_number

_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*""")


def as_lists(cells: Sequence[str], are_lists: bool = False, classes: Collection[str] = ()) -> list[list[str]]:
    """The labels in each of a column's distinct cells. A cell that is no list, or one of `classes`, is one label.

    Unless the format says that they `are_lists`, cells in brackets are lists only if their lengths vary, or an item
    recurs, or each holds one quoted label or number. Lists of 0 and 1 mark the numbers of the labels.
    """
    split = [None if cell in classes else _split(cell) for cell in cells]
    lists = {cell: items for cell, items in zip(cells, split, strict=True) if items is not None}
    lengths = set(map(len, lists.values()))
    are_marks = None not in split and len(lengths) == 1 and min(lengths) > 1
    if are_marks and all(set(items) <= {"0", "1"} for items in lists.values()):
        return [[str(i) for i, item in enumerate(lists[cell]) if item == "1"] for cell in cells]

    each = [list(dict.fromkeys(lists.get(cell, [cell]))) for cell in cells]
    recurs = any(count > 1 for count in Counter(item for items in each for item in items).values())
    are_single = lengths == {1} and all(re.match(r"""\[\s*["'0-9-]""", cell) for cell in lists)
    if are_lists or len(lengths) > 1 or lengths == {0} or recurs or are_single:
        return each
    return [[cell] for cell in cells]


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
