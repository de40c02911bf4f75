"""Which columns of a table are features: from options and names, never from a silent guess."""

import re
import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..._core.feature_names import match_columns
from ..safety import UnsupportedError
from .cells import WHOLE, Kind, counts_up, folded, is_number, names_counter, names_ids, names_labels, words
from .table import Column, Table

# The first column of a text table is not a feature under these names, whatever it holds.
FIRST_COLUMN_NAME = re.compile("(class(es|_name|_id)?|category|id|index|labels?|name)?", re.IGNORECASE)
FEW_FEATURES = 16  # so few numbers are no embedding, so another column may hold one
_BASE64 = re.compile("(?![0-9a-f]*$|[0-9A-F]*$)[-A-Za-z0-9+/_]{24,}=*")  # hashes are hexadecimal


class Features(NamedTuple):
    """One column of vectors, or one column a feature."""

    positions: list[int]
    is_vector: bool


def find_features(
    table: Table, named: Sequence[str], taken: Sequence[int], expected: Sequence[str] | None, remedy: str
) -> Features:
    """The columns that the user `named`, or that a model `expected`, or else those that hold vectors or numbers.

    `taken` are those of labels and ids. `remedy` tells how to say that column `{}` is no feature, and that it is one.
    """
    columns = table.columns
    unused = [i for i, column in enumerate(columns) if i not in taken and not column.is_index]
    chosen = list(dict.fromkeys(i for name in named for i in _named_by_user(table, name, unused, taken)))
    free = chosen or [i for i in unused if not columns[i].is_nested or columns[i].name in (expected or ())]
    vectors = [i for i in free if columns[i].kind is Kind.VECTOR]
    if expected is not None and (by_name := _expected_by_model(table, free, expected, bool(vectors))):
        return Features(by_name, is_vector=False)
    vectors = [i for i in vectors if not columns[i].sample] or vectors  # lists come before text that spells them
    if len(vectors) > 1 or (vectors and len(chosen) > 1):
        raise ValueError(
            f"{table.path} has {len(chosen or vectors)} columns of vectors; name one as {table.path.name}:NAME, of: "
            f"{table.listed(vectors, 20)}"
        )
    if vectors or chosen:
        return Features(vectors or chosen, is_vector=bool(vectors))

    numbers = _columns_of_numbers(table, free, unused)
    _refuse_unnamed_ids(table, numbers, remedy)
    if expected is not None and len(numbers) == len(expected):  # this warns that no name is shared
        match_columns(expected, feature_names(table, numbers), str(table.path))
    return Features(numbers, is_vector=False)


def feature_names(table: Table, positions: Sequence[int]) -> list[str] | None:
    """The names by which these columns can be found in another table, if they have such names."""
    names = [table.columns[i].name for i in positions]
    return names if table.has_header and all(names) and len(set(names)) == len(names) else None


def _named_by_user(table: Table, name: str, unused: list[int], taken: Sequence[int]) -> list[int]:
    is_pattern = bool(re.search(r"[*?[]", name)) and all(column.name != name for column in table.columns)
    found = [i for i in unused if is_pattern and fnmatchcase(folded(table.columns[i].name), folded(name))]
    for i in (found := found or [table.find(name)]):
        if i in taken:
            raise ValueError(f"{table.describe(i)} of {table.path} cannot be both the features and the labels or ids")
        if table.columns[i].kind not in (Kind.VECTOR, Kind.NUMBER, Kind.EMPTY):
            raise _not_features(table, i)
    return found


def _expected_by_model(table: Table, free: list[int], expected: Sequence[str], has_vectors: bool) -> list[int]:
    """The model's columns in its order, or none if the table does not go by their names. Having some is refused."""
    wanted, names = set(expected), [table.columns[i].name for i in free]
    absent = {folded(name): name for name in wanted - set(names)}  # a name may differ in case or spaces
    names = [name if name in wanted else absent.get(folded(name), name) for name in names]
    shared = wanted.intersection(names)
    if not table.has_header or not shared or (has_vectors and shared != wanted):
        return []
    found = match_columns(expected, names, str(table.path))
    return free if found is None else [free[i] for i in found]


def _columns_of_numbers(table: Table, free: list[int], unused: list[int]) -> list[int]:
    """The `free` columns that hold numbers. They are refused if the true features seem to be in another column."""
    columns = table.columns
    numbers = [i for i in free if _is_feature(table, i)]
    unreadable = [i for i in free if columns[i].kind is Kind.NESTED]
    if len(numbers) < FEW_FEATURES:
        unreadable += [i for i in unused if _may_hide_vectors(columns[i])]
    if not numbers:
        unreadable += [i for i in free if columns[i].kind is Kind.OTHER]
    if unreadable:
        raise _not_features(table, unreadable[0])
    if not numbers:
        problem = f"holds no numbers that could be features, only {table.listed(free or unused)}; to use texts, pass"
        raise ValueError(f"{table.path} {problem} --text" if table.count_rows() else f"{table.path} has no rows")
    return numbers


def _may_hide_vectors(column: Column) -> bool:
    """Whether a column may hold an embedding in a form that is not read: within a struct, as bytes or as base64."""
    if column.kind not in (Kind.TEXT, Kind.OTHER):
        return column.kind is Kind.VECTOR
    is_encoded = len(set(map(len, column.sample))) == 1 and all(map(_BASE64.fullmatch, column.sample))
    is_named = bool(re.fullmatch("emb(eddings?)?|vec(tors?)?", "".join(words(column.name)[-1:])))
    return is_named or (is_encoded and not names_ids(column.name))


def _is_feature(table: Table, position: int) -> bool:
    """Whether a column holds numbers, and its name does not say that they are labels or ids."""
    name, kind, sample, *_ = table.columns[position]
    if kind is not Kind.NUMBER or not table.has_header or len(table.columns) == 1:
        return kind is Kind.NUMBER
    if position == 0 and table.is_text and FIRST_COLUMN_NAME.fullmatch(name):
        return False
    is_y = name == "y" and all(column.name != "x" for column in table.columns)
    counts_rows = names_counter(name) and len(set(sample)) == len(sample)
    if is_y or counts_rows or names_labels(name) or names_ids(name):
        return any(is_number(cell) and float(cell) % 1 > 0 for cell in sample)  # ids and labels have no fractions
    return True


def _refuse_unnamed_ids(table: Table, numbers: list[int], remedy: str) -> None:
    """A column of whole numbers that all differ, with no name to say so, may be ids as well as a feature."""
    whole = [i for i in numbers if table.columns[i].sample and all(map(WHOLE.fullmatch, table.columns[i].sample))]
    counts_rows = numbers[0] == 0 and counts_up(table.columns[0].sample)
    if len(numbers) < 2 or not (counts_rows or len(whole) == 1):
        return
    name, _, sample, *_ = table.columns[whole[0]]
    values, n = set(map(int, sample)), len(sample)
    is_run = counts_rows or (max(values) - min(values) == n - 1 and n >= (8 if whole[0] else 4))
    if len(values) == n and (is_run or n >= 8):
        message = (
            f"{table.describe(whole[0])} of {table.path} holds whole numbers that all differ ({', '.join(sample[:3])}, "
            f"...), which may be ids, labels or values; if they are not a feature, {remedy.format(name)}"
        )
        if is_run or n >= 50 or not table.has_header:
            raise ValueError(message)
        warnings.warn(message, stacklevel=2)


def _not_features(table: Table, position: int) -> UnsupportedError:
    name, kind, *_ = table.columns[position]
    place, remedy = table.describe(position), "choose other columns with --features"
    if kind is Kind.VECTOR:  # within a struct, where it may as well be the values of a sparse vector
        place, kind, remedy = f"column {name.partition('.')[0]!r}", Kind.OTHER, f"pass --features {name} if it is one"
    return UnsupportedError(
        f"{place} of {table.path} holds {kind.value}, which cannot be features; save one column a feature or one flat "
        f"list of numbers a row, or {remedy}"
    )
