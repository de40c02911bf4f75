"""What a cell of text holds, and what a column's name says about its role."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum

MISSING = {"-", "?", "na", "n/a", "n.a.", "nan", "<na>", "none", "null", "\\n"}  # in lower case
ANSWERS = {"yes", "no", "true", "false"}
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)|Err:[0-9]+")
WHOLE = re.compile(r"0|-?[1-9][0-9]*")  # "007" is text

# A number with thousands marks, a currency, a per cent sign or a separator that was not split at.
_MISSPELT = re.compile(r"[-+\u2212(<>$€£]*[0-9][-0-9.,;|'\seE%)$€£]*")
_WITH_UNIT = re.compile(r"-?[0-9]+([.,][0-9]+ ?| )[^\W\d]{1,3}")
_DATE = re.compile(r"[0-9]+([-/])[0-9]+\1[0-9]+")
_OPENING = r"((array|tensor)\()?[\[{(]\s*(np\.\w+\()?"
_FIGURE = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+|nan|inf)(e[-+]?[0-9]+)?"
_DECIMAL = r"-?[0-9]+\.[0-9]+(e[-+]?[0-9]+)?"
_VECTOR = re.compile(
    rf"{_OPENING}{_FIGURE}\)?[,;\s]+(np\.\w+\()?{_FIGURE}|\[\s*{_FIGURE}\s*\]$|{_DECIMAL}[,\s]+{_DECIMAL}([,\s]|$)",
    re.IGNORECASE,
)
_NESTED = re.compile(rf"\[\s*\[\s*{_FIGURE}")

_LABEL_NAMES = {"class", "classes", "category", "label", "labels", "name", "target", "targets", "ground truth"}
_ID_WORDS = {"id", "ids", "idx", "uid", "uuid", "pk", "rowid", "imageid", "docid", "itemid", "sampleid", "classid"}
_COUNTER = re.compile(r"(row|sample|record|line|item)? ?(index|no|nr|num|number)?|key|unnamed.*|(index )?level [0-9]+")


class Kind(Enum):
    """What a column holds."""

    NUMBER = "numbers"
    VECTOR = "vectors"
    TEXT = "text"
    EMPTY = "nothing"
    NESTED = "nested lists"
    OTHER = "values of another type"


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or bool(SPREADSHEET_ERROR.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether the cell stands for a number, even a misspelt or a missing one, as opposed to a word."""
    return is_number(cell) or is_missing(cell) or bool(_MISSPELT.fullmatch(cell) and not _DATE.match(cell))


def is_vector(cell: str) -> bool:
    return bool(_VECTOR.match(cell))


def is_data(cell: str) -> bool:
    """Whether the cell belongs among features, even if it cannot be read as one. Such a cell is never dropped."""
    return is_value(cell) or cell.lower() in ANSWERS or is_vector(cell) or bool(_WITH_UNIT.fullmatch(cell))


def kind_of(cells: Sequence[str], first: bool = False) -> Kind:
    """The kind of a column of text, from some of its cells. The first column of a table may hold any names."""
    if not (filled := [cell for cell in cells if cell]):
        return Kind.EMPTY
    if all(map(is_number, filled)):
        return Kind.NUMBER
    if 2 * sum(map(is_vector, filled)) >= len(filled):
        return Kind.VECTOR
    if _NESTED.match(filled[0]):
        return Kind.NESTED
    if first:
        return Kind.NUMBER if 2 * sum(map(is_value, filled)) >= len(filled) else Kind.TEXT
    decimals = sum("." in cell and is_number(cell) for cell in filled)
    return Kind.NUMBER if 2 * sum(map(is_data, filled)) >= len(filled) or 10 * decimals >= len(filled) else Kind.TEXT


def counts_up(cells: Sequence[str]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(cells) >= 3 and any(all(cell == str(i) for i, cell in enumerate(cells, first)) for first in (0, 1))


def folded(name: str) -> str:
    """A name without the differences that people do not mean: case, outer spaces and the encoding of accents."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def words(name: str) -> list[str]:
    """'imageID', 'image_id' and 'Image ID' all give ['image', 'id']."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_labels(name: str) -> bool:
    """Whether a column of this name holds labels: 'label', 'true_label', 'Class Name'."""
    match words(name):
        case [*_, "label" | "labels"] | ["class" | "label" | "category" | "target", "name" | "text"]:
            return True
        case parts:
            return " ".join(parts) in _LABEL_NAMES


def names_ids(name: str) -> bool:
    """Whether a column of this name holds ids: 'id', 'image_id', 'Class ID'."""
    match words(name):
        case ["class" | "label", "index" | "no" | "number"]:
            return True
        case ["id", second, *_] if not second.isdigit():
            return True
        case parts:
            return bool(parts) and parts[-1] in _ID_WORDS


def names_counter(name: str) -> bool:
    """Whether a column of this name numbers the rows, provided that its values differ: '', 'index', 'Unnamed: 0'."""
    return bool(_COUNTER.fullmatch(" ".join(words(name))))


def is_heading(name: str) -> bool:
    """Whether a cell is far more likely a column's name than a class. 'no' and 'key' may be either."""
    return names_labels(name) or names_ids(name) or words(name)[:1] in (["index"], ["unnamed"])


def names_role(name: str) -> bool:
    return names_labels(name) or names_ids(name) or names_counter(name)
