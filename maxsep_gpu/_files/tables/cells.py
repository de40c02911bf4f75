"""What a cell of text holds, and what a column's name says about its role."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum

MISSING = {"-", "?", "na", "n/a", "n.a.", "nan", "<na>", "none", "null", "\\n"}  # in lower case
ANSWERS = {"yes", "no", "true", "false"}
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)|Err:[0-9]+")
WHOLE = re.compile(r"0|-?[1-9][0-9]*")  # "007" is text

# Digits and punctuation: a number as people write it, but also a version or a telephone number.
_DIGITS = re.compile(r"(?![0-9]+([-/])[0-9]+\1[0-9])[-+\u2212(<>$€£]*[0-9][-0-9.,;|'\seE%)$€£]*")
# One number, with thousands marks, a decimal comma, a currency or a per cent sign; or two that were not split apart.
_AMOUNT = re.compile(
    r"[-+\u2212(<>$€£]*([0-9]{1,3}([,.'\s][0-9]{3})+|[0-9]+)([.,][0-9]+)?([eE][-+]?[0-9]+)?\s?[%)$€£]*"
    r"|-?[0-9.]+[\s;|]+-?[0-9.]+"
)
_WITH_UNIT = re.compile(r"-?[0-9]+([.,][0-9]+ ?| )[^\W\d]{1,3}")
_OPENING = r"((array|tensor)\()?[\[{(]\s*(np\.\w+\()?"
_FIGURE = r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]+|nan|inf)(e[-+]?[0-9]+)?"
_DECIMAL = r"-?[0-9]++\.[0-9]++(e[-+]?[0-9]+)?"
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


def is_data(cell: str) -> bool:
    """Whether the cell is a value of some kind, even a misspelt or a missing one, so that its line is no title."""
    is_spelt_as_one = any(pattern.fullmatch(cell) for pattern in (_DIGITS, _WITH_UNIT)) or _VECTOR.match(cell)
    return is_number(cell) or is_missing(cell) or cell.lower() in ANSWERS or bool(is_spelt_as_one)


def is_figures(cell: str) -> bool:
    """Whether the cell can be read as features: a number, perhaps with a decimal comma, or a vector."""
    is_bare = all(map(is_number, cell.replace(",", " ").split()))
    return is_number(cell.replace(",", ".")) or bool(_VECTOR.match(cell) and (is_bare or cell[-1] in "])}"))


def kind_of(cells: Sequence[str], first: bool = False) -> Kind:
    """The kind of a column of text, from some of its cells. A table's first column may hold names such as '12 A'."""
    if cells and all(map(is_number, cells)):
        return Kind.NUMBER
    filled = [cell for cell in cells if cell and (cell.lower() not in MISSING or is_number(cell))]
    if not (rest := [cell for cell in filled if not is_number(cell)]):
        return Kind.NUMBER if filled else Kind.EMPTY
    if 2 * sum(bool(_VECTOR.match(cell)) for cell in rest) >= len(filled):
        return Kind.VECTOR
    if _NESTED.match(filled[0]):
        return Kind.NESTED
    patterns = [_AMOUNT, SPREADSHEET_ERROR] if first else [_AMOUNT, SPREADSHEET_ERROR, _WITH_UNIT]
    others = sum(not any(pattern.fullmatch(cell) for pattern in patterns) for cell in rest)
    return Kind.NUMBER if 2 * others <= len(filled) else Kind.TEXT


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
