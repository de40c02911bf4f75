"""The columns by which a person knows a row: its ids and its texts. A sheet shows them, and is joined on them."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

from .rows import ArrayRows, Origin, Rows, TableRows
from .tables.cells import Kind, folded, is_data, names_ids, names_labels
from .tables.table import Table

SHEET_HEADINGS = ("row", "label", "drawn", "suggested", "margin")  # a sheet's own
RANDOM, PICKED, BOTH = "random", "picked", "both"  # what its column `drawn` says
RANDOM_MARKS = (RANDOM, BOTH)
MARKS = (*RANDOM_MARKS, PICKED, "search")


class IdentityColumn(NamedTuple):
    heading: str  # in a sheet
    values: Callable[[], Iterator[Any]]  # a pass over its cells
    is_id: bool
    is_named: bool  # the user chose it, in this command or in `embed`
    variety: int = 0  # the length of its distinct cells in a sample: the greater, the better it tells rows apart
    position: int = 0  # in its table

    def at(self, rows: Collection[int]) -> dict[int, Any]:
        return {row: value for row, value in enumerate(self.values()) if row in rows}


def identity_columns(rows: Rows) -> list[IdentityColumn]:
    """The ids and then the texts: the columns that the user named, or else all that look like such."""
    if isinstance(rows, ArrayRows):
        return [IdentityColumn(rows.id_name, rows.ids, is_id=True, is_named=True)] if rows.id_name else []
    assert isinstance(rows, TableRows)
    table, taken = rows.table, {*rows.features.positions, rows.label_column}
    free = {i: table.columns[i] for i in table.plain_columns() if i not in taken}
    named_id = rows.id_column
    if named_id is None:
        named_id = next((i for i, column in free.items() if column.name == Origin.of(table).id), None)

    ids = [i for i, column in free.items() if names_ids(column.name) or (column.is_index and column.name != "index")]
    ids = [i for i in ids if i != rows.text] if named_id is None else [named_id]
    texts = [i for i, column in free.items() if column.kind is Kind.TEXT and not names_labels(column.name)]
    texts = [i for i in (texts if rows.text is None else [rows.text]) if i not in ids]
    return [
        IdentityColumn(
            _heading(table, i),
            partial(values_of, table, i),
            is_id=i in ids,
            is_named=i in (named_id, rows.text),
            variety=sum(map(len, set(table.columns[i].sample))),
            position=i,
        )
        for i in (*ids, *texts)
    ]


def find_heading(table: Table, heading: str) -> int | None:
    names = [folded(column.name) for column in table.columns] if table.has_header else []
    return names.index(folded(heading)) if folded(heading) in names else None


def values_of(table: Table, column: int) -> Iterator[Any]:
    for batch in table.batches([], [column]):
        yield from batch.column(0).to_pylist()


def _heading(table: Table, position: int) -> str:
    name = table.columns[position].name
    return name if name and not is_data(name) and folded(name) not in SHEET_HEADINGS else f"column {position + 1}"
