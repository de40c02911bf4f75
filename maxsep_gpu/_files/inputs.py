"""The inputs of one command: rows with their labels and ids, and classes, from `FILE` or `FILE:KEY`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._core.arrays import Array
from .._core.encoders import EncoderRecord
from .._core.labels import as_labels, require_distinct
from .._core.rows import as_matrix, require_finite, to_device_of
from .binary import read_array
from .class_tables import read_class_table
from .formats import ARCHIVES, Source, suffix_of
from .identity import find_heading
from .labels.classes import Rules
from .labels.reading import Reading, find_label_column, read_labels
from .labels.spelling import as_text
from .names import Names, read_names
from .rows import ArrayRows, Origin, Rows, TableRows
from .spreadsheet import Unguarded
from .tables.cells import Kind
from .tables.roles import FEW_FEATURES, find_features
from .tables.shards import open_table
from .tables.table import NO_HINTS, Hints, Table
from .texts import EMBEDDING, Encoder, TextRows, require_plain_layout, scan_texts

IF_NO_FEATURE = "pass --id '{0}' or --label '{0}', and if they are, name the features with --features"


class ClassVectors(NamedTuple):
    vectors: Any  # a mapping if the file names its rows, and otherwise an array
    columns: list[str] | None  # the names of the vectors' entries
    encoder: EncoderRecord | None = None


class Texts(NamedTuple):
    """A column of texts, and what encodes them."""

    column: str | None  # None stands for the one that `embed` recorded
    encoder: Encoder
    is_fallback: bool = False  # encode them only if the table has no vectors


class Inputs:
    """Opens a command's files, and reports on the tables among them once they have been read.

    Args:
        hints: what the user said of text tables. Their header, separator and quoting bind the first of `sources` that
            is one. For the others they only settle what would be refused, since a command's files often differ.
        sources: the command's files, in the order features, labels, classes.
        label_encoding: the encoding of the file of labels, if it differs from that in `hints`.
    """

    def __init__(
        self, hints: Hints = NO_HINTS, sources: Sequence[str | None] = (), label_encoding: str | None = None
    ) -> None:
        texts = [source.path for source in map(Source.parse, filter(None, sources)) if source.is_text()]
        self._hints = lambda path: hints._replace(binding=path in texts[:1])
        self._label_encoding = label_encoding or hints.encoding
        self._reports: list[Callable[[], str]] = []

    def reports(self) -> list[str]:
        return list(dict.fromkeys(report() for report in self._reports))

    def label_hints(self, path: Path) -> Hints:
        flag = "--label-encoding (or --encoding, for every file)"
        return self._hints(path)._replace(encoding=self._label_encoding, encoding_flag=flag)

    def open_rows(
        self,
        features: str,
        labels: Source | None = None,
        *,
        id_column: str | None = None,
        columns: Sequence[str] = (),
        texts: Texts | None = None,
        expected: Sequence[str] | None = None,
    ) -> Rows:
        """The rows of `features`, not yet read.

        Args:
            features: the file of features.
            labels: where their labels are. If that is a column of the same table, it is no feature.
            id_column: the column of the first file that holds ids.
            columns: the columns that the user named as features: names, numbers or patterns, perhaps with commas.
            texts: the column to encode, in place of features.
            expected: the names of the columns to take as features, where a table has names.
        """
        source = Source.parse(features)
        if source.key is not None and (columns or (texts and not texts.is_fallback)):
            raise ValueError(f"{source} names the features already; leave out {'--features' if columns else '--text'}")
        own_labels = labels if labels is not None and labels.path.samefile(source.path) else None
        if source.is_table():
            named = [*columns] if source.key is None else [source.key]
            return self._table_rows(source.path, named, own_labels, id_column, texts, expected)

        asks_for_columns = id_column is not None or (own_labels is not None and own_labels.key is not None)
        if texts and texts.column is None:
            raise ValueError(
                f"a trained encoder needs texts, but {source} is an array; pass a table with --text COLUMN"
            )
        if texts or (asks_for_columns and suffix_of(source.path) not in ARCHIVES):
            flags = "--text" if texts else "--label or --id"
            raise ValueError(f"{source.path} is one array, so it has no column for {flags}; use a table")
        X = as_matrix(read_array(source._replace(key=",".join(columns)) if columns else source), features)
        ids = None if id_column is None else _read_ids(Source(source.path, id_column), len(X))
        return ArrayRows(features, X, ids, id_column)

    def read_labels(self, source: Source, rows: Rows, rules: Rules) -> Reading:
        reading = read_labels(source, rows, self.label_hints(source.path), rules)
        if reading.report is not None:
            self._reports.append(partial(str, reading.report))
        return reading

    def read_classes(self, name: str, like: Array, expected: Sequence[str] | None = None) -> ClassVectors:
        """Class vectors on the device of `like`. In a table, KEY names the column of vectors or that of class names."""
        source, labels, columns, encoder = Source.parse(name), None, None, None
        if source.is_table():
            table = open_table(source.path, self._hints(source.path)._replace(names=[source.key] if source.key else []))
            labels, vectors, rows = read_class_table(table, source.key, expected)
            columns, encoder = rows.names, Origin.of(table).record
            self._reports.append(partial(rows.report, "class names"))
        else:
            vectors = as_matrix(read_array(source), name)
            require_finite(vectors, name)
        vectors = to_device_of(np.array(vectors, dtype=np.float64), like)
        if labels is None:
            return ClassVectors(vectors, columns, encoder)
        require_distinct(labels, name)
        return ClassVectors(dict(zip(labels.tolist(), vectors, strict=True)), columns, encoder)

    def read_names(self, path: Path) -> Names:
        if not Source(path).is_table():
            raise ValueError(f"{path} is an array, but --names takes text; for vectors, pass --signatures")
        names = read_names(path, self._hints(path))
        self._reports.append(lambda: names.report)
        return names

    def _table_rows(
        self,
        path: Path,
        named: list[str],
        label: Source | None,
        id_name: str | None,
        texts: Texts | None,
        expected: Sequence[str] | None,
    ) -> TableRows:
        parts = [part.strip() for text in named for part in text.split(",")]
        asked = [*named, *parts, label and label.key, id_name, texts and texts.column, *(expected or ())]
        hints = self._hints(path)._replace(names=[name for name in asked if isinstance(name, str) and name])
        table = open_table(path, hints._replace(holds_prose=texts is not None))
        table = Unguarded(table) if _is_sheet(table) else table
        origin, names = Origin.of(table), {column.name for column in table.columns}
        label_column = None if label is None else find_label_column(table, label.key)
        id_column = None if id_name is None else table.find(id_name)
        text = None if texts is None else table.find(texts.column or _recorded_texts(table))
        rows: TableRows
        if texts and text is not None and not (texts.is_fallback and (named or _has_vectors(table, text))):
            require_plain_layout(table, hints)
            rows = TextRows(table, text, texts.encoder, label_column, id_column)
        else:
            named = named if set(named) <= names else parts
            named = named or [EMBEDDING] * (origin.encoder is not None and EMBEDDING in names)
            taken = [column for column in (label_column, id_column, text) if column is not None]
            rows = TableRows(
                table, find_features(table, named, taken, expected, IF_NO_FEATURE), label_column, id_column
            )
            rows.refuse_total()
            rows.text = table.find(origin.text) if text is None and origin.text in names else text
            rows.encoder = origin.record if table.columns[rows.features.positions[0]].name == EMBEDDING else None
            if rows.encoder is not None and origin.text in names:
                rows.total, rows.empty = scan_texts(table, table.find(origin.text), to_encode=False)
        self._reports.append(rows.report)
        return rows


def _recorded_texts(table: Table) -> str:
    name = Origin.of(table).text
    if name is None or find_heading(table, name) is None:
        raise ValueError(
            f"a trained encoder needs texts, but {table.path} records no column of them; pass --text COLUMN"
        )
    return name


def _is_sheet(table: Table) -> bool:
    """Whether `pick`, `suspects` or `score` wrote this table, so that its cells have guarding apostrophes."""
    has_headings = all(find_heading(table, heading) is not None for heading in ("row", "label"))
    return has_headings and Origin.of(table).encoder is None


def _has_vectors(table: Table, text: int) -> bool:
    """Whether a table has embeddings beside its texts: a column of vectors, or many columns of numbers."""
    kinds = [column.kind for i, column in enumerate(table.columns) if i != text and not column.is_nested]
    return Kind.VECTOR in kinds or kinds.count(Kind.NUMBER) >= FEW_FEATURES


def _read_ids(source: Source, rows: int) -> pa.Array:
    ids = as_text(as_labels(read_array(source), str(source)))
    if ids.size != rows:
        raise ValueError(f"{source} has {ids.size:,} ids, but the features have {rows:,} rows; give one id a row")
    return pa.array(ids)
