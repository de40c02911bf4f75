"""A person's work on a sheet: answers, skips and renamings, each on disk before it counts, and their undoing."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._files.labels.doubts import label_problem
from .._files.labels.spelling import spelling_key
from .adviser import Adviser
from .exchange import Answers
from .keeper import Keeper
from .refusal import Refusal
from .turns import Turn, Turns

NONE_OF_THESE = "none of these"
LONGEST_NAME = 200


class Named(NamedTuple):
    """A class of --names, which is offered even while it has no label."""

    signature: np.ndarray | None  # None if the pool's encoder is not known


Classes = dict[str, Named | None]  # in their fixed order


class Step(NamedTuple):
    """What it takes to undo one action."""

    action: str
    labels: dict[int, str | None]  # as they were before
    classes: Classes  # likewise
    row: int | None = None  # that was answered or skipped
    turn: Turn | None = None
    added_line: bool = False


class Labelling:
    """The state behind the page. It is not thread-safe."""

    def __init__(self, keeper: Keeper, adviser: Adviser, names: dict[str, Named]) -> None:
        self.pool, self.keeper, self.adviser = keeper.pool, keeper, adviser
        self._key: Callable[[str], str] = str if keeper.exact_labels else spelling_key  # the same for one class
        self._classes: Classes = dict(names)
        self._start()

    def resume(self) -> None:
        """Take the sheet, and start again from it if it has changed."""
        self.keeper.claim()
        if self.keeper.refresh():
            self._start()

    def current(self) -> int | None:
        """The row to label next. This also tells the adviser how things stand."""
        turn = self.turns.current()
        self.adviser.update(self.answers())
        return None if turn is None else turn.row

    def answers(self) -> Answers:
        keeper = self.keeper
        signatures = {
            name: named.signature for name, named in self._classes.items() if named and named.signature is not None
        }
        random_rows = list(filter(keeper.is_random, keeper.rows))
        return Answers(keeper.labels, random_rows, self.turns.known_to_picking(), signatures)

    def counts(self) -> dict[str, int]:
        """The number of labels of each class, in the classes' fixed order: those of --names, then by first use."""
        counts = Counter(self.keeper.labels.values())
        return {name: counts[name] for name, named in self._classes.items() if counts[name] or named}

    def recent(self) -> list[int]:
        """The labelled rows, the latest answer first."""
        answered = [step.row for step in self.steps if step.row is not None]
        rows = dict.fromkeys(reversed([*self.keeper.labels, *answered]))
        return [row for row in rows if row in self.keeper.labels]

    def suspects(self) -> dict[int, str]:
        """The suggested class of each suspect, worst first. A label that was given twice is no longer in doubt."""
        reviewed = {step.row for step in self.steps if step.row is not None and step.labels[step.row] is not None}
        return {
            row: suggested
            for row, label, suggested in self.adviser.measures.suspects
            if self.keeper.labels.get(row) == label and row not in reviewed and not self.turns.is_random(row)
        }

    def spelling(self, typed: str) -> str:
        """The class that differs from a name only in case or spaces, or else the name."""
        counts = self.counts()
        if typed in counts:
            return typed
        return next((name for name in counts if self._key(name) == self._key(typed)), typed.strip())

    def answer(self, row: int, typed: str) -> None:
        self._record("answer", row, self._checked(self.spelling(typed)))

    def skip(self, row: int) -> None:
        if self.turns.turn_of(row) is None:
            raise Refusal("That row is not waiting for a label, so it cannot be skipped.")
        self._record("skip", row, None)

    def rename(self, old: str, typed: str) -> None:
        """Give a class a new name. If another class has that name, the two are merged."""
        counts = self.counts()
        if old not in counts:
            raise Refusal(f"There is no class “{old}”.")
        new = self.spelling(typed)
        new = self._checked(typed.strip() if new == old else new)
        rows = [row for row, label in self.keeper.labels.items() if label == old]
        self.keeper.write(dict.fromkeys(rows, new), {})
        self.steps.append(Step("renaming", dict.fromkeys(rows, old), self._classes))
        if new != old and new in counts:
            self._classes = {name: named for name, named in self._classes.items() if name != old}
        else:
            kept = {name: named for name, named in self._classes.items() if name in counts}
            self._classes = {new if name == old else name: named for name, named in kept.items()}

    def undo(self) -> Step:
        if not self.steps:
            raise Refusal("There is nothing to undo. To change an earlier answer, choose it among the recent ones.")
        step = self.steps[-1]
        self.keeper.write(step.labels, {}, removed=step.row if step.added_line else None)
        self._classes = step.classes
        if step.turn is not None:
            self.turns.give_back(step.turn)
        return self.steps.pop()

    def _start(self) -> None:
        self.steps: list[Step] = []
        self.turns = Turns(self.keeper, lambda: self.adviser.advice.picks)
        # A class of --names takes the spelling that the sheet has for it.
        in_sheet = {self._key(label): label for label in self.keeper.labels.values()}
        given = {in_sheet.get(self._key(name), name): named for name, named in self._classes.items() if named}
        self._classes = given | {label: None for label in self.keeper.labels.values() if label not in given}
        self.adviser.update(self.answers())

    def _record(self, action: str, row: int, label: str | None) -> None:
        keeper, turn = self.keeper, self.turns.turn_of(row)
        step = Step(action, {row: keeper.labels.get(row)}, self._classes, row, turn, row not in keeper.rows)
        keeper.write({row: label}, {row: turn.mark} if turn and turn.mark else {})
        self.steps.append(step)
        if turn is not None:
            self.turns.take(turn)
        if label is not None and label not in self._classes:
            self._classes = self._classes | {label: None}

    def _checked(self, name: str) -> str:
        """A class's name. A new one is refused if the sheet would not give it back as that one class."""
        if name in self.counts():
            return name
        if not 0 < len(name) <= LONGEST_NAME:
            raise Refusal(f"The name of a class must have 1 to {LONGEST_NAME} characters.")
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            raise Refusal("The name of a class cannot hold control characters.")
        if problem := label_problem(name, self.counts()):
            raise Refusal(f"Choose another name: in the sheet, {problem}.")
        return name
