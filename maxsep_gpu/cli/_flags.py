"""The arguments and flags that several commands share."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from ._options import DEFAULT_ENCODER

SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": "\x1f"}


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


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


Features = Annotated[str, Argument(metavar="X", help="The embeddings, one a row, or with --text a table of texts.")]
OnDevice = Annotated[Device, Option(help="Where to compute. auto takes a GPU if there is one with room.")]
LabelFile = Annotated[
    str | None,
    Argument(metavar="[Y]", help="A sheet of labels, or a label for each row, unless --label names a column."),
]
LabelColumn = Annotated[
    str | None,
    Option("--label", metavar="COLUMN", help="X's column of labels: a name, such as meta.topic, or a number from 1."),
]
IdColumn = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="X's column of ids, which is not a feature. Y is joined on it.")
]
FeatureColumns = Annotated[
    list[str] | None,
    Option("--features", metavar="A,B,...", help="X's columns of features: names, or a pattern such as 'e*'."),
]
TextColumn = Annotated[str | None, text_option("X's column of texts, to embed in place of reading features.")]
ShownText = Annotated[
    str | None, text_option("X's column of texts, to show. They are embedded if X has no embeddings.")
]
EncoderName = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="NAME|FOLDER",
        help="A sentence-transformers model; where a file records one, a folder with a copy of it. "
        f"Default: the recorded one, or {DEFAULT_ENCODER}.",
    ),
]
HasHeader = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether a text table names its columns. Default: as its cells show.",
        show_default=False,
    ),
]
Separator = Annotated[
    str | None,
    Option(
        metavar="CHARACTER",
        callback=_as_separator,
        help="What separates a text table's cells: a character, tab, space or none. Default: as its lines show.",
    ),
]
