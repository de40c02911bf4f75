"""Messages that carry what they refer to, so that a caller can word them for its own users.

`ValueError(Message("the matrix is too large; lower ", Argument("landmarks")))` reads as plain text in Python. The
command line finds the `Argument` among the message's parts, and shows its flag instead. Warnings work the same way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Argument:
    """An argument of a function or an estimator, alone or with a value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Estimator:
    """One of the package's estimators, by the name of its class."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Row:
    """A row of X, counted from 0."""

    number: int

    def __str__(self) -> str:
        return f"row {self.number} of X"


@dataclass(frozen=True)
class Columns:
    """Some columns of X, counted from 0."""

    numbers: Sequence[int]

    def __str__(self) -> str:
        noun = "column" if len(self.numbers) == 1 else "columns"
        return f"{noun} {', '.join(map(str, self.numbers))} of X"


@dataclass(frozen=True)
class InPython:
    """Advice that only a Python program can follow. Other callers leave it out, or say `otherwise`."""

    text: str
    otherwise: str = ""

    def __str__(self) -> str:
        return self.text


Reference = Argument | Estimator | Row | Columns | InPython


class Message(str):
    """The text of an error or a warning, joined from plain text, references and other messages."""

    parts: tuple[str | Reference, ...]

    def __new__(cls, *parts: str | Reference) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


class TrainingRowsError(ValueError):
    """A method needs the rows and labels that the model was fitted to, and has neither been given nor kept them."""


def reworded(message: object, word: Callable[[Reference], str]) -> str:
    """The text of a message, an error or a warning, with each reference as `word` gives it."""
    if isinstance(message, BaseException) and len(message.args) == 1:
        message = message.args[0]
    if not isinstance(message, Message):
        return str(message)
    return "".join(reworded(part, word) if isinstance(part, str) else word(part) for part in message.parts)
