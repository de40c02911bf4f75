"""Which row comes next. Every fourth is random. The others are the sheet's blank lines, and after those the picks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._files.sheets import PICKED, RANDOM
from .keeper import Keeper

RANDOM_EVERY = 4
MOST_RANDOM = 200
# Picks that stay while newer ones are made. Those newer ones know of them, and so keep away from their neighbours.
PLANNED_PICKS = 3


class Turn(NamedTuple):
    row: int
    mark: str | None = None  # what the row's line gains when it is answered or skipped


class Turns:
    """The order of the rows. `picks` gives the latest picks, best first.

    The draw and the picks know nothing of each other. If one of them reaches a row that the other has dealt with,
    the row gains the second mark, and the person is not asked again.
    """

    def __init__(self, keeper: Keeper, picks: Callable[[], Sequence[int]]) -> None:
        self._sample, self._keeper, self._picks = keeper.pool.draw, keeper, picks
        self._blank = [row for row in keeper.rows if row not in keeper.labels]  # until they have had a turn
        self._waiting: list[Turn] = []  # the current turn, and those that an undoing has put it before
        self._planned: list[int] = []
        self._taken = len(keeper.labels)

    def current(self) -> Turn | None:
        """The turn to show, which stays the same until it is taken. None once no row is left."""
        if not self._waiting:
            marks: dict[int, str] = {}
            turn = self._choose(marks)
            if marks:
                self._keeper.write({}, marks)
            if turn is not None:
                self._waiting = [turn]
                self._blank = [row for row in self._blank if row != turn.row]
        return self._waiting[0] if self._waiting else None

    def turn_of(self, row: int) -> Turn | None:
        return next((turn for turn in self._waiting if turn.row == row), None)

    def take(self, turn: Turn) -> None:
        self._waiting.remove(turn)
        self._taken += 1

    def give_back(self, turn: Turn) -> None:
        self._waiting.insert(0, turn)
        self._taken -= 1

    def is_random(self, row: int) -> bool:
        return self._keeper.is_random(row) or Turn(row, RANDOM) in self._waiting

    def known_to_picking(self) -> list[int]:
        """The rows that are not only random, with the picks that are about to be shown."""
        coming = [turn.row for turn in self._waiting if turn.mark == PICKED] + self._planned
        return list(dict.fromkeys([*filter(self._was_picked, self._keeper.rows), *coming]))

    def _choose(self, marks: dict[int, str]) -> Turn | None:
        blank = [row for row in self._blank if row not in self._keeper.labels]
        if self._taken % RANDOM_EVERY == RANDOM_EVERY - 1:
            blank_random = list(filter(self._keeper.is_random, blank))
            if turn := Turn(blank_random[0]) if blank_random else self._draw(marks):
                return turn
        return Turn(blank[0]) if blank else self._pick(marks) or self._draw(marks)

    def _was_picked(self, row: int) -> bool:
        return row in self._keeper.rows and self._keeper.marks.get(row) != RANDOM

    def _draw(self, marks: dict[int, str]) -> Turn | None:
        """The next random row that needs a label. The labelled rows that the draw passes are added to `marks`."""
        keeper = self._keeper
        count = sum(keeper.is_random(row) or marks.get(row) == RANDOM for row in keeper.labels)
        for row in self._sample:
            if count >= MOST_RANDOM:
                break
            if keeper.is_random(row) or row in marks:
                continue
            if row not in keeper.labels:
                return Turn(row, RANDOM)
            marks[row] = RANDOM
            count += 1
        return None

    def _pick(self, marks: dict[int, str]) -> Turn | None:
        """The next pick that has no line yet. The random rows that picking passes are added to `marks`."""
        for row in self._coming_picks():
            if row not in self._keeper.rows:
                return Turn(row, PICKED)
            if not self._was_picked(row):
                marks[row] = PICKED
        # Picking has fallen behind, or only copies are left. This end of the sample is the furthest from the draw.
        return next((Turn(row, PICKED) for row in reversed(self._sample) if row not in self._keeper.rows), None)

    def _coming_picks(self) -> Iterator[int]:
        rows = [*self._planned, *(row for row in self._picks() if row not in self._planned)]
        rows = [row for row in rows if not self._was_picked(row)]
        for place, row in enumerate(rows, 1):
            self._planned = rows[place : place + PLANNED_PICKS]
            yield row
