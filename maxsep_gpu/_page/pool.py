"""The rows that the page works on: all of a table, or a sample of a large one."""

from collections.abc import Collection

import numpy as np

from .._files.identity import identity_columns
from .._files.rows import Rows
from .._files.sheets import random_order
from .._files.spreadsheet import as_cell
from .._files.tables.cells import folded

MOST_ROWS = 16_384  # past this, the library no longer shares one kernel matrix between its picks and fits


class Pool:
    """The rows that a sheet has, and a random sample of the table that fills the rest of the room.

    Attributes:
        texts: the text of each of these rows, by its number in the table, ascending.
        draw: the sample, in the order in which it was drawn. Any start of it is a fair sample of the whole table.
        total: how many rows of the table have a text.
    """

    def __init__(self, rows: Rows, in_sheet: Collection[int]) -> None:
        order = random_order(rows)
        if not order.size:
            raise ValueError(f"{rows.name} has no row with a text; pass a table that has some")
        is_new = ~np.isin(order, list(in_sheet))
        if (room := MOST_ROWS - np.count_nonzero(~is_new)) < 0:
            raise ValueError(
                f"the sheet has {len(in_sheet):,} rows, but the page works on at most {MOST_ROWS:,}; add rows to it "
                "with 'maxsep pick --labelled'"
            )
        draw = order[: np.searchsorted(np.cumsum(is_new), room, side="right")]
        numbers = np.union1d(draw, order[~is_new])
        self.texts = _texts_of(rows, set(numbers.tolist()))
        self.draw: list[int] = draw.tolist()
        self.total = order.size
        self.usual_length = float(np.median([len(text) for text in self.texts.values()]))
        self._folded = {row: folded(text) for row, text in self.texts.items()}

    def __contains__(self, row: int) -> bool:
        return row in self.texts

    def search(self, words: str) -> list[int]:
        """The rows whose texts hold all of these words, or parts of words, in any case."""
        wanted = set(folded(words).split())
        rows = list(self._folded) if wanted else []
        for word in wanted:
            rows = [row for row in rows if word in self._folded[row]]
        return rows


def _texts_of(rows: Rows, numbers: set[int]) -> dict[int, str]:
    """What a sheet would show of each row: the column of texts that was named, or else every one."""
    columns = [column.at(numbers) for column in identity_columns(rows) if not column.is_id]
    if not columns:
        raise ValueError(f"{rows.name} has no texts to show; pass a table that has a column of them, and --text COLUMN")
    return {row: "\n".join(as_cell(column[row]) for column in columns) for row in columns[0]}
