"""Tables with a row for each class: its vector, and perhaps its name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.checks import require_memory
from .._core.labels import as_labels
from .labels.cells import Cells, cells_of_column
from .labels.spelling import as_written
from .rows import Origin, TableRows
from .tables.cells import Kind, names_counter, names_labels
from .tables.roles import Features, find_features
from .tables.table import Table
from .texts import EMBEDDING


class ClassTable(NamedTuple):
    labels: np.ndarray | None
    vectors: np.ndarray
    rows: TableRows


def read_class_table(table: Table, key: str | None, expected: Sequence[str] | None) -> ClassTable:
    """`key` names the column of vectors or that of class names."""
    names = None
    if key is not None and table.columns[table.find(key)].kind is not Kind.VECTOR:
        names, key = table.find(key), None
    key = key or (EMBEDDING if Origin.of(table).encoder else None)
    remedy = f"head them 'label' or write {table.path.name}:{{}}, and if they are, write them with decimal points"
    features = find_features(table, [key] if key else [], [] if names is None else [names], expected, remedy)
    names = _find_names(table, features) if names is None else names
    table.skips_empty_rows = names is not None
    rows = TableRows(table, features, names)
    rows.refuse_total()
    require_memory((rows.total or 0, rows.width), 8, np.empty(0), "class vectors are held whole, so use fewer")
    vectors = np.concat([chunk.X for chunk in rows.chunks()])
    return ClassTable(None if names is None else _class_names(cells_of_column(table, names)), vectors, rows)


def _find_names(table: Table, features: Features) -> int | None:
    candidates = {i: table.columns[i] for i in sorted(set(table.plain_columns()) - set(features.positions))}
    counters = [i for i, c in candidates.items() if c.kind is Kind.NUMBER and (c.is_index or names_counter(c.name))]
    if len(counters) < len(candidates):  # row numbers give way to any other column
        candidates = {i: column for i, column in candidates.items() if i not in counters}
    elif len(counters) == 1 and not table.is_text and _counts_from_zero(table, counters[0]):
        return None
    by_name = [i for i, column in candidates.items() if names_labels(column.name)]
    by_index = [i for i, column in candidates.items() if column.is_index]
    for chosen in (list(candidates), by_name, by_index):
        if len(chosen) == 1:
            return chosen[0]
    if candidates:
        raise ValueError(
            f"{table.path} has several columns that could name the classes, {table.listed(list(candidates))}; "
            f"name one as {table.path.name}:NAME"
        )
    return None


def _counts_from_zero(table: Table, position: int) -> bool:
    numbers = np.concat([batch.column(0).to_numpy() for batch in table.batches([], [position])])
    return np.array_equal(numbers, np.arange(numbers.size))


def _class_names(cells: Cells) -> np.ndarray:
    """Each row's name as it is written. Among the words of a vocabulary, 'nan' and '-1' are words too."""
    for code, value in enumerate(cells.values):
        if value in (None, ""):
            raise ValueError(f"{cells.place_of(code)} has no label; fill it, or remove its row")
    if cells.class_names:
        return as_written(cells.class_names)[np.array(cells.values)][cells.codes]
    names = as_written(cells.values) if cells.dtype is None else as_labels(cells.values, cells.name)
    return names[cells.codes]
