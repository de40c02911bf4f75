"""The one rule by which a table of labels finds its rows.

Lines are joined by id if both tables have one; else by their column `row`; else by position. The text in a line then
confirms its row. Without ids, a line whose text has moved follows it. A label that finds no row is refused.
"""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..identity import IdentityColumn, find_heading, identity_columns, values_of
from ..rows import Rows
from ..spreadsheet import as_cell, shortened
from ..tables.cells import WHOLE, Kind, counts_up, names_counter, names_ids
from ..tables.table import SAMPLE_ROWS, Table

NO_ROW = -1
LEAST_IDS = 8  # fewer values may all differ by chance
LEAST_LIKENESS = 0.75  # of a text that was corrected to what it was before


class Join(NamedTuple):
    rows: np.ndarray  # of each line; NO_ROW for a line without a label that names none
    key: int | None  # the column that named the rows, or None for their position
    moved: int = 0  # the lines that followed their texts


class _Shared(NamedTuple):
    """A column that both tables have."""

    position: int  # in the table of labels
    own: IdentityColumn


def join(sheet: Table, label: int, is_labelled: np.ndarray, rows: Rows) -> Join:
    """The row of each line of `sheet`, whose column `label` has labels in the lines that `is_labelled` marks."""
    return _Joiner(sheet, label, is_labelled, rows).join()


def wrong_count(source: object, labels: int, rows: int, may_have_header: bool = False) -> ValueError:
    remedy = "give one label a row, or a column to join on: 'row', or the one that --id names"
    remedy = "pass --header if its first line is a header" if may_have_header else remedy
    return ValueError(f"{source} has {labels:,} labels, but the features have {rows:,} rows; {remedy}")


class _Joiner:
    def __init__(self, sheet: Table, label: int, is_labelled: np.ndarray, rows: Rows) -> None:
        self.sheet, self.label, self.is_labelled, self.rows = sheet, label, is_labelled, rows
        self.identity = identity_columns(rows)

    def join(self) -> Join:
        headed = [(find_heading(self.sheet, column.heading), column) for column in self.identity]
        shared = [_Shared(position, own) for position, own in headed if position is not None and position != self.label]
        ids = [column for column in shared if column.own.is_id]
        texts = [column for column in shared if not column.own.is_id]
        text = max(texts, key=lambda column: column.own.variety, default=None)
        numbers = find_heading(self.sheet, "row")
        numbers = None if numbers == self.label else numbers

        if numbers is None and text is None:
            ids = ids or self._ids_under_another_heading()
        # A column such as user_id, whose values repeat, is the key only if the user says so or there is no other.
        keys = [column for column in ids if self.rows.id_name or _all_differ(column.own.values())]
        if keys or (ids and numbers is None and text is None):
            return self._by_id((keys or ids)[0], text)
        witness = text or next(iter(ids), None)
        return self._by_position(witness) if numbers is None else self._by_number(numbers, witness)

    def _ids_under_another_heading(self) -> list[_Shared]:
        """The column that is headed as ids are, or that holds the rows' ids, whatever its heading."""
        for own in (column for column in self.identity if column.is_id):
            for position in sorted(set(self.sheet.plain_columns()) - {self.label}):
                name, kind, sample, *_ = self.sheet.columns[position]
                holds_ids = kind is Kind.TEXT and not set(map(_id_key, sample)).isdisjoint(map(_id_key, own.values()))
                if holds_ids or (names_ids(name) and len(set(sample)) == len(sample)):
                    return [_Shared(position, own)]
        return []

    def _by_id(self, key: _Shared, text: _Shared | None) -> Join:
        ids = self._cells(key.position, _id_key)
        places = _rows_by_value(map(_id_key, key.own.values()), set(ids) - {""})
        found = np.array([places[each][0] if len(places[each]) == 1 else NO_ROW for each in ids], np.int64)
        if (line := self._first_labelled(found == NO_ROW)) is not None:
            if len(sharing := places[ids[line]]) > 1:
                raise ValueError(
                    f"{self._cell(line, key.position, ids[line])}, which rows {sharing[0]} and {sharing[1]} of "
                    f"{self.rows.name} share; give each row an id of its own, or pass --id another column"
                )
            raise self._no_such_row(line, key.position, ids[line], f"the id of no row of {self.rows.name}")
        if text is not None:
            self._require_same_texts(found, key, text)
        return Join(found, key.position)

    def _require_same_texts(self, found: np.ndarray, key: _Shared, text: _Shared) -> None:
        """A text may be corrected under its id. But ids that were dealt out again name other texts."""
        texts = self._cells(text.position, _text_key)
        own, places = _look_up(text.own, found, texts)
        lines = [line for line, row in enumerate(found.tolist()) if row != NO_ROW and texts[line]]
        if not (changed := [line for line in lines if own[found[line]] and not _agree(texts[line], own[found[line]])]):
            return
        elsewhere = [line for line in changed if places[texts[line]]]
        replaced = [line for line in changed if not _are_alike(texts[line], own[found[line]])]
        are_lasting = key.own.is_named or not _count_up(key.own.values())
        trusts_ids = are_lasting and 2 * len(replaced) <= len(lines)
        if wrong := elsewhere or ([] if trusts_ids else replaced):
            heading = self.sheet.columns[key.position].name
            trust = "" if are_lasting or elsewhere else f"; if only the text was edited, pass --id '{heading}'"
            raise ValueError(
                f"{self._cell(wrong[0], text.position, texts[wrong[0]])}, but its id has another text in "
                f"{self.rows.name}, so the sheet was made for another table; pass that table, or delete the sheet's "
                f"column {heading!r} to join on the texts{trust}"
            )
        warnings.warn(
            f"{self.sheet.describe(text.position)} differs from {self.rows.name} in {len(changed):,} of {len(lines):,} "
            f"lines, first in {self.sheet.locate(changed[0])}; their labels follow their ids",
            stacklevel=2,
        )

    def _by_number(self, key: int, witness: _Shared | None) -> Join:
        cells, n = self._cells(key, _id_key), self.rows.count()
        numbers = np.array([int(cell) if re.fullmatch("[0-9]{1,18}", cell) else NO_ROW for cell in cells], np.int64)
        if numbers.size == n and np.array_equal(np.sort(numbers), np.arange(1, n + 1)):
            numbers -= 1  # each row has its line, and they count from 1
        is_garbled = (numbers == NO_ROW) & np.array([bool(cell) for cell in cells], bool)
        found, moved = (numbers, 0) if witness is None else self._confirmed(numbers, witness)
        found = np.where((found < n) & ~is_garbled, found, NO_ROW)
        if (line := self._first_labelled(found == NO_ROW)) is not None:
            problem = f"none of the {n:,} rows of {self.rows.name} (they count from 0)"
            raise self._no_such_row(line, key, cells[line], problem)
        return Join(found, key, moved)

    def _by_position(self, witness: _Shared | None) -> Join:
        lines, n = self.is_labelled.size, self.rows.count()
        if witness is None:
            if lines != n:
                may_have_header = self.sheet.is_text and not self.sheet.has_header and lines == n + 1
                raise wrong_count(self.sheet.path, lines, n, may_have_header)
            self._refuse_other_key()
            return Join(np.arange(n), None)
        found, moved = self._confirmed(np.arange(n) if lines == n else np.full(lines, NO_ROW), witness)
        if (line := self._first_labelled(found == NO_ROW)) is not None:
            raise self._no_such_row(line, witness.position, "", "")
        return Join(found, None if lines == n and not moved else witness.position, moved)

    def _refuse_other_key(self) -> None:
        """Beside rows that have ids, a column whose values all differ may hold those ids in another spelling."""
        if (own := next((column for column in self.identity if column.is_id), None)) is None:
            return
        for position in sorted(set(self.sheet.plain_columns()) - {self.label}):
            name, kind, sample, is_index, *_ = self.sheet.columns[position]
            is_counter = is_index or counts_up(sample) or (self.sheet.has_header and names_counter(name))
            are_whole = all(map(WHOLE.fullmatch, sample))
            may_be_ids = are_whole or (kind is Kind.TEXT and own.is_named and not any(" " in cell for cell in sample))
            if may_be_ids and len(set(sample)) == len(sample) >= LEAST_IDS and not is_counter:
                raise ValueError(
                    f"{self.sheet.describe(position)} of {self.sheet.path} looks like ids ({', '.join(sample[:3])}, "
                    f"...), but {self.rows.name} has its ids in {own.heading!r}; head and spell them alike, or delete "
                    "that column if the labels are in the rows' order"
                )

    def _confirmed(self, claimed: np.ndarray, witness: _Shared) -> tuple[np.ndarray, int]:
        """The rows that the lines claim if their texts are there, and else the rows that have those texts now."""
        texts, found = self._cells(witness.position, _text_key), claimed.copy()
        own, places = _look_up(witness.own, claimed, texts)
        astray = [
            line
            for line, (row, text) in enumerate(zip(claimed.tolist(), texts, strict=True))
            if text and text != own.get(row) and (places[text] or not _agree(text, own.get(row, "")))
        ]
        found[astray] = NO_ROW
        taken = set(found.tolist())
        for line in astray:
            # Copies of the text that was embedded are interchangeable. Rows that share another column are not.
            copies = places[texts[line]]
            if len(copies) == 1 or (copies and witness.own.is_named and not witness.own.is_id):
                found[line] = next((row for row in copies if row not in taken), copies[0])
                taken.add(int(found[line]))
            elif self.is_labelled[line]:
                problem = (
                    f"several other rows of {self.rows.name} have" if copies else f"no row of {self.rows.name} has"
                )
                raise ValueError(
                    f"{self._cell(line, witness.position, texts[line])}, which {problem}, so the text or the table has "
                    "changed; restore the text, remove the line, or pass the table that the sheet was made for"
                )

        has_changed = (claimed[astray] != NO_ROW).any()
        unconfirmed = np.array([row in own and bool(own[row]) and not texts[i] for i, row in enumerate(claimed)], bool)
        if has_changed and (line := self._first_labelled(unconfirmed)) is not None:  # type: ignore[assignment]
            raise ValueError(
                f"{self.sheet.locate(line)} has nothing in {self.sheet.describe(witness.position)}, and the rows of "
                f"{self.rows.name} have moved, so its label cannot follow; fill in its text, or remove the line"
            )
        if has_changed:
            found[unconfirmed] = NO_ROW
        return found, int(np.count_nonzero((found != claimed) & (found != NO_ROW) & (claimed != NO_ROW)))

    def _cells(self, position: int, key: Callable[[Any], str]) -> list[str]:
        return list(map(key, values_of(self.sheet, position)))

    def _first_labelled(self, among: np.ndarray) -> int | None:
        lines = np.flatnonzero(among & self.is_labelled)
        return int(lines[0]) if lines.size else None

    def _cell(self, line: int, position: int, text: str) -> str:
        return f"{self.sheet.locate(line)} has {text[:60]!r} in {self.sheet.describe(position)}"

    def _no_such_row(self, line: int, position: int, cell: str, problem: str) -> ValueError:
        if not cell:
            return ValueError(
                f"{self.sheet.locate(line)} has a label but nothing in {self.sheet.describe(position)}; fill it"
            )
        return ValueError(
            f"{self._cell(line, position, cell)}, which is {problem}; mend or remove the line, or pass the table that "
            "the sheet was made for"
        )


def _rows_by_value(values: Iterable[str], wanted: set[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for row, value in enumerate(values):
        if value in wanted:
            places[value].append(row)
    return places


def _look_up(column: IdentityColumn, rows: np.ndarray, texts: list[str]) -> tuple[dict[int, str], dict[str, list[int]]]:
    """In one pass over a column: the text of each of these rows, and the rows that have each of these texts."""
    wanted_rows, wanted_texts = set(rows.tolist()), set(texts)
    own, places = {}, defaultdict(list)
    for row, text in enumerate(map(_text_key, column.values())):
        if row in wanted_rows:
            own[row] = text
        if text in wanted_texts:
            places[text].append(row)
    return own, places


def _all_differ(values: Iterable[Any]) -> bool:
    """Whether every row has a value of its own. Hashes take 8 bytes a row, however long the values are."""
    hashes = np.fromiter((hash(key) if (key := _id_key(value)) else 0 for value in values), np.int64)
    return bool(hashes.all()) and np.unique(hashes).size == hashes.size


def _count_up(ids: Iterable[Any]) -> bool:
    """Whether the ids number the rows, as T0, T1, T2 do, so that an export may have dealt them out again."""
    numbers = [re.sub("[^0-9]", "", _id_key(each))[-18:] for each in islice(ids, SAMPLE_ROWS)]
    return all(numbers) and all(int(second) == int(first) + 1 for first, second in pairwise(numbers))


def _id_key(value: Any) -> str:
    """An id as it compares. pandas writes 12 as 12.0 in a column that once had a gap."""
    text = as_cell(value).strip().lstrip("'")
    return text[:-2] if text.endswith(".0") and WHOLE.fullmatch(text[:-2]) else text


def _text_key(value: Any) -> str:
    """A text without what saving a file may change: line ends, spaces, and the encoding of accents."""
    text = unicodedata.normalize("NFC", shortened(as_cell(value).strip()))
    return re.sub(r"[\s\x00-\x1f]+", " ", text).lstrip("' ").rstrip()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def _agree(first: str, second: str) -> bool:
    """Whether two texts differ at most in what a spreadsheet corrects by itself: capitals, quotes and dashes."""
    return first == second or _letters(first) == _letters(second) != ""


def _are_alike(first: str, second: str) -> bool:
    return SequenceMatcher(None, first[-500:], second[-500:], autojunk=False).ratio() >= LEAST_LIKENESS
