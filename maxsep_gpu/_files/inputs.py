"""The inputs of one command: rows with their labels and ids, and class vectors, from `FILE` or `FILE:KEY`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._core.arrays import Array
from .._core.checks import require_memory
from .._core.labels import as_labels, require_distinct
from .._core.rows import as_matrix, require_finite, to_device_of
from .binary import read_array
from .formats import ARCHIVES, Source, suffix_of
from .label_files import read_label_table, wrong_count
from .labels import Labels, as_text, as_written
from .rows import ArrayRows, Rows, TableRows
from .tables.cells import Kind, folded, is_number
from .tables.layout import Header
from .tables.roles import find_class_names, find_features, find_labels
from .tables.shards import open_table
from .tables.table import Table
from .tables.text import TextTable


class ClassVectors(NamedTuple):
    vectors: Any  # a mapping if the file names its rows, and otherwise an array
    columns: list[str] | None  # the names of the vectors' entries


class Inputs:
    """Opens a command's files, and reports on the tables among them once they have been read.

    Args:
        header: whether text tables have a header, if the user said. It binds the first of `sources` that is one. For
            the others it only settles what would be refused, since a command's files often differ in this.
        sources: the command's files, in the order features, labels, classes.
    """

    def __init__(self, header: bool | None = None, sources: Sequence[str | None] = ()) -> None:
        texts = [source.path for source in map(Source.parse, filter(None, sources)) if source.is_text()]
        self._header = lambda source: Header(header, binding=source.path in texts[:1])
        self._reports: list[Callable[[], str]] = []

    def reports(self) -> list[str]:
        return [report() for report in self._reports]

    def open_rows(
        self,
        features: str,
        labels: str | None = None,
        *,
        label: str | None = None,
        id_column: str | None = None,
        expected: Sequence[str] | None = None,
    ) -> Rows:
        """The rows of `features`, not yet read.

        Args:
            features: the file of features.
            labels: the file of their labels, which may be the same one.
            label: the column of the first file that holds the labels, in place of `labels`.
            id_column: the column of the first file that holds ids.
            expected: the names of the columns to take as features, where a table has names.
        """
        source = Source.parse(features)
        label_source = Source.parse(labels) if labels else None if label is None else Source(source.path, label)
        rows: Rows
        if source.is_table():
            in_same_file = label_source is not None and label_source.path.samefile(source.path)
            rows = self._table_rows(source, label_source if in_same_file else None, id_column, expected)
        else:
            if (label, id_column) != (None, None) and suffix_of(source.path) not in ARCHIVES:
                raise ValueError(f"{source.path} is one array, so it has no column for --label or --id; use a table")
            X = as_matrix(read_array(source), features)
            rows = ArrayRows(
                features, X, None if id_column is None else _read_ids(Source(source.path, id_column), len(X))
            )
        if label_source is not None and rows.labels is None:
            rows.set_labels(*self._read_labels(label_source, rows.count()))
        return rows

    def read_classes(self, name: str, like: Array, expected: Sequence[str] | None = None) -> ClassVectors:
        """Class vectors on the device of `like`. In a table, KEY names the column of vectors or that of class names."""
        source, labels, columns = Source.parse(name), None, None
        if source.is_table():
            labels, vectors, columns = self._read_class_table(source, expected)
        else:
            vectors = as_matrix(read_array(source), name)
            require_finite(vectors, name)
        vectors = to_device_of(np.array(vectors, dtype=np.float64), like)
        if labels is None:
            return ClassVectors(vectors, columns)
        require_distinct(labels, name)
        return ClassVectors(dict(zip(labels.tolist(), vectors, strict=True)), columns)

    def _table_rows(
        self, source: Source, label: Source | None, id_name: str | None, expected: Sequence[str] | None
    ) -> TableRows:
        asked = [name for name in (source.key, label and label.key, id_name, *(expected or ())) if name]
        table = open_table(source.path, self._header(source), asked)
        label_column = None if label is None else find_labels(table, label.key)
        id_column = None if id_name is None else table.find(id_name)
        taken = [column for column in (label_column, id_column) if column is not None]
        features = find_features(table, source.key, taken, expected, "pass --id '{0}' or --label '{0}'")
        _refuse_total(table, features.positions)
        rows = TableRows(table, features, label_column, id_column)
        self._reports.append(rows.report)
        return rows

    def _read_labels(self, source: Source, rows: int) -> tuple[Labels, np.ndarray]:
        if source.is_table():
            labels, codes, report = read_label_table(source, rows, self._header(source))
            self._reports.append(lambda: report)
            return labels, codes
        labels, codes = Labels.of_array(read_array(source), str(source))
        if codes.size != rows:
            raise wrong_count(source, codes.size, rows)
        return labels, codes

    def _read_class_table(
        self, source: Source, expected: Sequence[str] | None
    ) -> tuple[np.ndarray | None, np.ndarray, list[str] | None]:
        path, key = source
        table, names = open_table(path, self._header(source), [key] if key else []), None
        if key is not None and table.columns[table.find(key)].kind is not Kind.VECTOR:
            names, key = table.find(key), None
        remedy = f"head them 'label' or write {path.name}:{{}}"
        features = find_features(table, key, [] if names is None else [names], expected, remedy)
        names = find_class_names(table, features) if names is None else names
        if isinstance(table, TextTable):
            table.skips_empty_rows = names is not None
        _refuse_total(table, features.positions)
        rows = TableRows(table, features, names)
        require_memory((rows.total or 0, rows.width), 8, np.empty(0), "class vectors are held whole, so use fewer")
        chunks = list(rows.chunks())
        self._reports.append(partial(rows.report, "class names"))
        vectors = np.concat([chunk.X for chunk in chunks])
        if rows.labels is None:
            return None, vectors, rows.names
        labels = as_written(list(rows.labels.codes)) if _has_words(rows.labels) else rows.labels.values()
        return labels[np.concat([chunk.codes for chunk in chunks])], vectors, rows.names


def _has_words(labels: Labels) -> bool:
    """Among the words of a vocabulary, 'nan' and 'null' are words too."""
    return labels.is_text and 2 * sum(map(is_number, labels.codes)) < len(labels.codes)


def _read_ids(source: Source, rows: int) -> pa.Array:
    ids = as_text(as_labels(read_array(source), str(source)))
    if ids.size != rows:
        raise ValueError(f"{source} has {ids.size:,} ids, but the features have {rows:,} rows; give one id a row")
    return pa.array(ids)


def _refuse_total(table: Table, features: list[int]) -> None:
    """A spreadsheet may end with a row of sums. Only a table that its sample covers can show that."""
    if not isinstance(table, TextTable) or not table.layout.sample:
        return
    if not any(
        folded(column.sample[-1]).rstrip(":") in ("total", "totals", "grand total", "sum") for column in table.columns
    ):
        return
    cells = [[cell.replace(",", ".") for cell in table.columns[i].sample] for i in features]
    if all(is_number(cell) for column in cells for cell in column):
        values = np.array(cells, np.float64)
        if np.allclose(values[:, -1], values[:, :-1].sum(axis=1), rtol=1e-3):
            line = table.layout.sample[-1].line
            raise ValueError(f"line {line} of {table.path} is the total of the others, not a row; remove it")
