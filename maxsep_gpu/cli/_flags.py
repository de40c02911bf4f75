"""The arguments and flags that several commands share."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from .._core.encoders import DEFAULT_ENCODER
from ._options import RowOptions

SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": "\x1f"}


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Layers(StrEnum):
    all = "all"
    last = "last"


class Command(TyperCommand):
    """A command that refuses a second column or file for one option. The first would be ignored in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and option.metavar in ("COLUMN", "FILE"):
                kind = option.metavar.lower()
                raise ValueError(f"{option.opts[0]} is given {count} times, but takes one {kind}; pass it once")
        return super().parse_args(ctx, args)


def file_option(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def output_option(suffixes: str) -> Any:
    return Option("--output", "-o", metavar="FILE", help=f"The {suffixes} file to write.")


def text_option(text: str) -> Any:
    return Option("--text", metavar="COLUMN", help=text)


def _as_separator(text: str | None) -> str | None:
    separator = text and SEPARATORS.get(text.lower(), text)
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise ValueError(f"--separator must be one ASCII character, or tab, space or none, got {text!r}")
    return separator


def _flag(kind: Any, text: str, *names: str, **settings: Any) -> Any:
    return Annotated[kind, Option(*names, help=text, show_default=False, **settings)]


Features = Annotated[str, Argument(metavar="X", help="The embeddings, one a row, or with --text a table of texts.")]
LabelFile = Annotated[
    str | None,
    Argument(metavar="[Y]", help="A sheet of labels, or a label for each row, unless --label names a column."),
]
ShownText = Annotated[
    str | None, text_option("X's column of texts, to show. They are embedded if X has no embeddings.")
]
EncoderName = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="NAME|FOLDER",
        help="A sentence-transformers model; where a file records one, a copy of it. "
        f"Default: the recorded one, or {DEFAULT_ENCODER}, which is for English.",
    ),
]

# Each is a field of RowOptions, which holds its default.
SHARED = {
    "label_column": _flag(
        str | None, "X's column of labels: a name, such as meta.topic, or a number from 1.", "--label", metavar="COLUMN"
    ),
    "text": Annotated[str | None, text_option("X's column of texts, to embed in place of reading features.")],
    "id_column": _flag(
        str | None, "X's column of ids, which is not a feature. Labels are joined on it.", "--id", metavar="COLUMN"
    ),
    "columns": _flag(
        list[str], "X's columns of features: names, or a pattern such as 'e*'.", "--features", metavar="A,B,..."
    ),
    "encoder": EncoderName,
    "layers": _flag(
        Layers | None,
        "The encoder's layers that give the features. all sees tone and form too; last is the usual embedding, which "
        "is smaller. Default: the recorded ones, or all.",
    ),
    "gap": _flag(
        str | None,
        "The value that marks a row without a label, as an empty cell does; none makes -1 a class. Default: -1.",
        metavar="VALUE",
    ),
    "exact_labels": _flag(bool, "Keep labels apart that differ only in case or surrounding spaces.", "--exact-labels"),
    "label_encoding": _flag(str | None, "The encoding of the labels' file alone. Default: --encoding.", metavar="NAME"),
    "encoding": _flag(str | None, "The encoding of text files, such as cp1252. Default: UTF-8.", metavar="NAME"),
    "header": _flag(
        bool | None, "Whether a text table names its columns. Default: as its cells show.", "--header/--no-header"
    ),
    "separator": _flag(
        str | None,
        "What separates a text table's cells: a character, tab, space or none. Default: as its lines show.",
        metavar="CHARACTER",
        callback=_as_separator,
    ),
    "quotes": _flag(
        bool | None, "Whether quotes enclose a text table's cells. Default: as its lines show.", "--quotes/--no-quotes"
    ),
    "worksheet": _flag(str | None, "The worksheet to read, in a workbook that has several.", metavar="NAME"),
    "device": _flag(Device, "Where to compute. Default: auto, which takes a GPU if there is one with room."),
}
OF_TEXTS = ("id_column", "encoder", "layers", "encoding", "header", "separator", "quotes", "worksheet", "device")
OF_ROWS = ("text", "columns", *OF_TEXTS)
OF_LABELS = ("gap", "exact_labels", "label_encoding")


def with_row_options(
    *names: str, prefers_vectors: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these SHARED flags. It gets them as `rows`, along with its own arguments that RowOptions has."""
    defaults = {field.name: field.default for field in fields(RowOptions)}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = {name: each for name, each in inspect.signature(command).parameters.items() if name != "rows"}
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation)
            for name, annotation in SHARED.items()
            if name in names and name not in own
        ]

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: arguments[name] for name in defaults if arguments.get(name) is not None}
            given = {name: value.value if isinstance(value, StrEnum) else value for name, value in given.items()}
            command(RowOptions(**given, prefers_vectors=prefers_vectors), **{name: arguments[name] for name in own})

        parameters = [*own.values(), *shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
