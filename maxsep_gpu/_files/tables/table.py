"""What every format of table provides: its columns, a sample of their cells, and its rows in batches."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

from .cells import Kind, folded, is_number, kind_of

BATCH_BYTES = 2**22
SAMPLE_BYTES = 2**20
SAMPLE_ROWS = 1000


class Hints(NamedTuple):
    """What the user said about a table, and what it is read for."""

    header: bool | None = None
    separator: str | None = None
    binding: bool = False  # otherwise `header`, `separator` and `quoting` only settle what is in doubt
    names: Collection[str] = ()  # of columns that it should have
    holds_prose: bool = False  # it is read for its texts, so spaces separate nothing and a row may be empty
    is_sheet: bool = False  # a person filled it, and may have typed anywhere
    quoting: bool | None = None  # whether quotes enclose cells, or are part of their text
    encoding: str | None = None  # UTF-8 unless it is given
    encoding_flag: str = "--encoding"  # the option that names this file's encoding, for messages
    worksheet: str | None = None  # the one to read, in a workbook that has several

    @property
    def forced_header(self) -> bool | None:
        return self.header if self.binding else None

    def wanted_names(self) -> set[str]:
        """The folded names by which the header can be known. A number may be a column's position, so it is not one."""
        names = {folded(name) for name in self.names if not is_number(name)}
        return names | {"label"} if self.is_sheet else names


NO_HINTS = Hints()


class Aside(NamedTuple):
    """Something that a person may have typed into a file, and that none of its table's cells holds."""

    place: str
    text: str
    kind: Literal["title", "comment", "formula", "worksheet"]
    worksheet: str | None = None


class Column(NamedTuple):
    name: str  # its number from 1, in a table without a header
    kind: Kind
    sample: Sequence[str] = ()  # some of its first cells, as text; none are needed of plain floats
    is_index: bool = False  # pandas stored it as the index of a frame
    is_nested: bool = False  # a field within another column, such as meta.topic: it has a role only if it is named
    class_names: Sequence[str] = ()  # what its numbers stand for, if Hugging Face stored it as a ClassLabel


class Table(ABC):
    path: Path
    columns: list[Column]
    has_header = True
    total: int | None = None  # the number of rows, if the format states it
    is_text = False  # a text file cannot say whether 3 is a number or a name
    separator: str | None = None  # of the cells of a text file
    metadata: Mapping[bytes, bytes] = {}
    skips_empty_rows = False  # safe where rows are matched by name or counted, not matched by position
    verbatim: Collection[int] = ()  # the columns whose cells keep the spaces around them

    @abstractmethod
    def batches(self, numbers: Sequence[int], others: Sequence[int]) -> Iterator[pa.Table]:
        """Batches of about BATCH_BYTES that hold the columns at these positions: first `numbers`, then `others`.

        Arrow has a cost for each column, so the `numbers` may come together, as one column of lists.
        """

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where a row that was read stands, in words that let the user find it: 'line 12 of t.csv'."""

    def count_rows(self) -> int:
        return sum(batch.num_rows for batch in self.batches([], [0])) if self.total is None else self.total

    def notes(self) -> list[str]:
        """What the report says about the layout, once the rows have been read."""
        return []

    def asides(self) -> list[Aside]:
        """What the file holds besides the table, and would lose if only the table were written again."""
        return []

    def plain_columns(self) -> list[int]:
        """The columns that could hold names, labels or ids, without the user's saying so."""
        kinds = (Kind.NUMBER, Kind.TEXT, Kind.OTHER)
        return [i for i, column in enumerate(self.columns) if column.kind in kinds and not column.is_nested]

    def find(self, name: str) -> int:
        """The position of the column that the user named, exactly or else in any case, or numbered from 1."""
        names = [column.name for column in self.columns]
        found = [i for i, known in enumerate(names) if known == name]
        found = found or [i for i, known in enumerate(names) if folded(known) == folded(name)]
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}; rename all but one")
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(names) and not any(map(str.isdecimal, names)):
            return int(name) - 1
        if self.has_header:
            raise ValueError(f"{self.path} has no column {name!r}; name one of: {self.listed(range(len(names)), 20)}")
        raise ValueError(
            f"{self.path} has no column {name!r}: it was read without a header, so give a number from 1 to "
            f"{len(names)}, or pass --header"
        )

    def describe(self, position: int) -> str:
        name = self.columns[position].name
        return f"column {name!r}" if self.has_header and name else f"column {position + 1}"

    def listed(self, positions: Sequence[int], most: int = 5) -> str:
        """Some columns' names, for a message. Of a long list, the first and the last are shown."""
        names = [self.columns[i].name or str(i + 1) for i in positions]
        return ", ".join(names if len(names) <= most else [*names[: most - 2], "...", names[-1]])


def kind_of_strings(cells: Sequence[str]) -> Kind:
    """The kind of a column that its format declares to be text. Vectors and decimals in quotes are still features."""
    kind = kind_of(cells)
    return Kind.TEXT if kind is Kind.NUMBER and not any("." in cell for cell in cells) else kind
