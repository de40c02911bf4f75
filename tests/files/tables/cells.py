"""A table's cells, as its reader gives them."""

from pathlib import Path

from maxsep_gpu._files.tables.shards import open_table
from maxsep_gpu._files.tables.table import Hints


def opened(name, **hints):
    return open_table(Path(name), Hints(**hints))


def cells(name, **hints):
    """The names of the columns, and then each row."""
    table = opened(name, **hints)
    batches = table.batches([], range(len(table.columns)))
    rows = [list(row.values()) for batch in batches for row in batch.to_pylist()]
    return [[column.name for column in table.columns], *rows]


def texts(name, **hints):
    return cells(name, holds_prose=True, names=["body"], **hints)
