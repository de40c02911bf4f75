"""Which columns of a table are features, labels and ids: from options and names, never from a silent guess."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.feature_names import match_columns
from ..safety import UnsupportedError
from .cells import WHOLE, Kind, counts_up, folded, is_number, names_counter, names_ids, names_labels, names_role
from .table import Column, Table

# The first column of a text table is not a feature under these names, whatever it holds.
FIRST_COLUMN_NAMES = {
    "",
    "class",
    "classes",
    "class_name",
    "class_id",
    "category",
    "id",
    "index",
    "label",
    "labels",
    "name",
}


class Features(NamedTuple):
    """One column of vectors, or one column a feature."""

    positions: list[int]
    is_vector: bool


def find_features(
    table: Table, key: str | None, taken: Sequence[int], expected: Sequence[str] | None, remedy: str
) -> Features:
    """The features of a table.

    Args:
        table: the table.
        key: the column that the user named, if any.
        taken: the columns that hold labels or ids.
        expected: the names of the columns that a model was fitted to, if it knows them.
        remedy: how to say that column `{}` is not a feature.
    """
    if key is not None:
        return _named_by_user(table, table.find(key), taken)
    free = [i for i, column in enumerate(table.columns) if i not in taken and not column.is_index]
    vectors = [i for i in free if table.columns[i].kind is Kind.VECTOR]
    if expected is not None and table.has_header:
        names = _spelt_as([table.columns[i].name for i in free], expected)
        if set(expected) <= set(names) or (len(vectors) == 0 and set(expected) & set(names)):
            found = match_columns(expected, names, str(table.path))
            return Features(free if found is None else [free[i] for i in found], is_vector=False)
    vectors = [i for i in vectors if not table.columns[i].sample] or vectors  # lists come before text that spells them
    if len(vectors) > 1:
        raise ValueError(
            f"{table.path} has {len(vectors)} columns of vectors; name one as {table.path.name}:NAME, of: "
            f"{table.listed(vectors, 20)}"
        )
    if vectors:
        return Features(vectors, is_vector=True)
    for i in free:
        if table.columns[i].kind is Kind.NESTED:
            raise _not_features(table, i)
    numbers = [i for i in free if _is_feature(table, i)]
    if not numbers:
        other = [i for i in free if table.columns[i].kind is Kind.OTHER]
        raise _not_features(table, other[0]) if other else _no_features(table)
    _refuse_unnamed_ids(table, numbers, remedy)
    if expected is not None and len(numbers) == len(expected):  # this warns that no name is shared
        match_columns(expected, feature_names(table, numbers), str(table.path))
    return Features(numbers, is_vector=False)


def feature_names(table: Table, positions: Sequence[int]) -> list[str] | None:
    """The names by which these columns can be found in another table, if they have such names."""
    names = [table.columns[i].name for i in positions]
    return names if table.has_header and all(names) and len(set(names)) == len(names) else None


def find_labels(table: Table, key: str | None) -> int:
    """The column of labels that the user named; else the only plain column, or the only one with a label's name."""
    if key is not None:
        return table.find(key)
    plain = [i for i, column in enumerate(table.columns) if _is_plain(column)]
    plain = [i for i in plain if not table.columns[i].is_index] or plain
    for candidates in (plain, [i for i in plain if names_labels(table.columns[i].name)]):
        if len(candidates) == 1:
            return candidates[0]
    raise ValueError(
        f"{table.path} has {len(plain)} columns that could hold the labels; name one as {table.path.name}:NAME, of: "
        f"{table.listed(plain, 20) or 'none'}"
    )


def find_class_names(table: Table, features: Features) -> int | None:
    """The column that names the rows of a table of classes, if it has one."""
    used = set(features.positions)
    candidates = {i: c for i, c in enumerate(table.columns) if i not in used and _is_plain(c)}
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


def _is_plain(column: Column) -> bool:
    return column.kind in (Kind.NUMBER, Kind.TEXT, Kind.OTHER)


def _named_by_user(table: Table, position: int, taken: Sequence[int]) -> Features:
    kind = table.columns[position].kind
    if position in taken:
        raise ValueError(
            f"{table.describe(position)} of {table.path} cannot be both the features and the labels or ids"
        )
    if kind not in (Kind.VECTOR, Kind.NUMBER):
        raise _not_features(table, position)
    return Features([position], kind is Kind.VECTOR)


def _spelt_as(names: list[str], expected: Sequence[str]) -> list[str]:
    """The names, with those that differ from an expected one only in case or spaces spelt as that one."""
    absent = {folded(name): name for name in set(expected) - set(names)}
    exact = set(expected)
    return [name if name in exact else absent.get(folded(name), name) for name in names]


def _is_feature(table: Table, position: int) -> bool:
    """Whether a column holds numbers, and its name does not say that they are labels or ids."""
    name, kind, sample, _ = table.columns[position]
    if kind is Kind.EMPTY:  # a column of missing values must be refused, a spacer need not be
        return not table.has_header or not names_role(name)
    if kind is not Kind.NUMBER or not table.has_header or len(table.columns) == 1:
        return kind is Kind.NUMBER
    if position == 0 and table.is_text and name.lower() in FIRST_COLUMN_NAMES:
        return False
    is_y = name == "y" and all(column.name != "x" for column in table.columns)
    if not (is_y or names_role(name)) or any(is_number(cell) and float(cell) % 1 > 0 for cell in sample):
        return True
    return not (is_y or names_labels(name) or names_ids(name) or len(set(sample)) == len(sample))


def _refuse_unnamed_ids(table: Table, numbers: list[int], remedy: str) -> None:
    """A column of whole numbers that all differ, with no name to say so, may be ids as well as a feature."""
    if len(numbers) < 2:
        return
    whole = [i for i in numbers if table.columns[i].sample and all(map(WHOLE.fullmatch, table.columns[i].sample))]
    if numbers[0] == 0 and counts_up(table.columns[0].sample):
        position, is_certain = 0, True
    elif len(whole) == 1 and len(set(sample := table.columns[whole[0]].sample)) == len(sample):
        position, values = whole[0], [int(cell) for cell in sample]
        has_no_gaps = max(values) - min(values) == len(values) - 1 and len(values) >= (4 if position == 0 else 8)
        if len(values) < 8 and not has_no_gaps:
            return
        is_certain = has_no_gaps or len(values) >= 50 or not table.has_header
    else:
        return
    column = table.columns[position]
    message = (
        f"{table.describe(position)} of {table.path} holds whole numbers that all differ "
        f"({', '.join(column.sample[:3])}, ...), which may be ids, labels or values; if they are not a feature, "
        f"{remedy.format(column.name)}, and if they are, write them with decimal points"
    )
    if is_certain:
        raise ValueError(message)
    warnings.warn(message, stacklevel=2)


def _not_features(table: Table, position: int) -> UnsupportedError:
    return UnsupportedError(
        f"{table.describe(position)} of {table.path} holds {table.columns[position].kind.value}, which cannot be "
        "features; save one flat list of numbers a row, or one column a feature"
    )


def _no_features(table: Table) -> ValueError:
    if not any(column.sample for column in table.columns):
        return ValueError(f"{table.path} has no rows")
    columns = table.listed(range(len(table.columns)))
    return ValueError(f"{table.path} holds no numbers that could be features; its columns are: {columns}")
