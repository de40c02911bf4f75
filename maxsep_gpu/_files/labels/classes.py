"""What the cells of a column of labels mean: a class, some tags, or no label."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.labels import as_labels
from ..._core.partial_labels import settle_markers
from ..tables.cells import SPREADSHEET_ERROR, is_missing, is_number
from .cells import Cells
from .spelling import NOT_FOUND, as_text, find_labels, plain_value, spelling_key, usual_spellings, whole_number
from .tags import as_lists

NO_LABEL = -1  # the code of a row that has none
LONGEST_LABEL = 10_000  # characters

Contents = list[list[Any] | None]  # the labels in each distinct cell, or None for a cell that gives no label


class Rules(NamedTuple):
    """What a command knows about the labels before it reads them."""

    known: Sequence[Any] = ()  # the classes of its model, or those that have names or signatures
    gaps: Sequence[Any] | None = None  # the values that mean "no label". None follows the classifier's rule for -1
    exact: bool = False  # whether spellings that differ only in case or spaces are different classes
    tags: bool | None = None  # whether a cell holds tags. None decides by the cells


@dataclass(frozen=True)
class Labels:
    name: str  # of their source, for messages
    classes: np.ndarray  # the sorted classes or tags
    codes: np.ndarray  # of each row: the position of its class, or its row of `tag_sets`; or NO_LABEL
    tag_sets: Any = None  # for tags, a sparse 0/1 matrix with a column a tag
    list_example: str | None = None  # a list of several labels that was taken for one class, if there is one
    notes: list[str] = field(default_factory=list)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.codes != NO_LABEL

    def positions_among(self, known: np.ndarray) -> np.ndarray:
        """Where each class stands among those that were known when the labels were read, or NOT_FOUND."""
        return find_labels(self.classes.tolist(), as_text(known).tolist(), exact=True)

    def require_among(self, known: np.ndarray, problem: str) -> np.ndarray:
        """As `positions_among`, refusing a class that is not known. `problem` ends that message."""
        positions = self.positions_among(known)
        if (unknown := self.classes[positions == NOT_FOUND]).size:
            raise ValueError(f"the label {unknown[0].item()!r} in {self.name} {problem}")
        return positions

    def numbers_among(self, known: np.ndarray) -> np.ndarray:
        """As `positions_among`, but the classes that are not known are numbered on from the last known one."""
        numbers = self.positions_among(known).astype(np.int32)
        is_unknown = numbers == NOT_FOUND
        numbers[is_unknown] = known.size + np.arange(np.count_nonzero(is_unknown))
        return numbers

    def tag_sets_among(self, known: np.ndarray) -> Any:
        """`tag_sets`, with a column for each of the known tags, and then for each other one."""
        columns = self.numbers_among(known)
        width = max(known.size, columns.max(initial=0) + 1)
        return _tag_matrix([columns[tags].tolist() for tags in self.tag_sets.tolil().rows], width)

    def without(self, rows: np.ndarray) -> "Labels":
        """With no label for these rows, and without the classes that only they had."""
        codes = self.codes.copy()
        codes[rows] = NO_LABEL
        if self.tag_sets is not None:
            return replace(self, codes=codes)
        used = np.unique(codes[codes != NO_LABEL])
        renumbered = np.where(codes == NO_LABEL, NO_LABEL, np.searchsorted(used, codes)).astype(np.int32)
        return replace(self, classes=self.classes[used], codes=renumbered)

    def values(self) -> list[Any]:
        """The label, or the list of tags, that each code stands for."""
        if self.tag_sets is None:
            return self.classes.tolist()
        return [self.classes[tags].tolist() for tags in self.tag_sets.tolil().rows]


def interpret(cells: Cells, rules: Rules) -> Labels:
    """The labels of the cells' lines."""
    counts = np.bincount(cells.codes, minlength=len(cells.values))
    values = [value if counts[i] and not _is_blank(value, cells) else None for i, value in enumerate(cells.values)]
    contents, are_tags, list_example = _split_lists(values, cells, rules)
    _require_short_labels(contents, cells)
    contents = _with_class_names(contents, cells, rules.known)
    if not are_tags:
        contents = _without_gaps(contents, rules)
        _require_whole_numbers(contents, cells)

    label_counts = Counter[Any]()
    for labels, count in zip(contents, counts.tolist(), strict=True):
        label_counts.update(dict.fromkeys(labels or (), count))
    spellings = _spellings(label_counts, rules)
    are_whole_cells = all(labels == [values[i]] for i, labels in enumerate(contents) if labels)
    spelt = _as_array(list(spellings.values()), cells.dtype if are_whole_cells else None, rules.known, cells.name)
    classes, positions = np.unique(spelt, return_inverse=True)
    position_of = dict(zip(spellings, positions.tolist(), strict=True))

    if are_tags:
        tag_sets = _tag_matrix([[position_of[tag] for tag in tags or ()] for tags in contents], classes.size)
        codes = [NO_LABEL if tags is None else code for code, tags in enumerate(contents)]
    else:
        tag_sets = None
        codes = [position_of[labels[0]] if labels else NO_LABEL for labels in contents]
    notes = _merging_notes(spellings, cells.name)
    return Labels(cells.name, classes, np.array(codes, np.int32)[cells.codes], tag_sets, list_example, notes)


def label_too_long(place: str, length: int) -> ValueError:
    return ValueError(f"{place} has a label of {length:,} characters, and the limit is {LONGEST_LABEL:,}; shorten it")


def _is_blank(value: Any, cells: Cells) -> bool:
    if not isinstance(value, str):
        return value is None
    return not value.strip() or (cells.dtype is None and bool(SPREADSHEET_ERROR.fullmatch(value)))


def _split_lists(values: list[Any], cells: Cells, rules: Rules) -> tuple[Contents, bool, str | None]:
    """The labels in each cell; whether those are tags; and if not, a list that was taken for one class."""
    whole: Contents = [None if value is None else [value] for value in values]
    texts = [value.strip() for value in values if isinstance(value, str)]
    if not any(text.startswith("[") for text in texts):
        return whole, bool(rules.tags), None
    split = as_lists(texts, cells.are_lists or bool(rules.tags), set(map(str, rules.known)))
    lists = dict(zip(texts, split, strict=True))
    contents = [lists[value.strip()] if isinstance(value, str) else whole[i] for i, value in enumerate(values)]

    several = [text for text in texts if len(lists[text]) > 1]
    has_bare_labels = any(labels == [text] for text, labels in lists.items())
    has_untagged_rows = [] in split and not has_bare_labels
    if rules.tags or (rules.tags is None and (several or has_untagged_rows)):
        return contents, True, None
    contents = [whole[i] if labels and len(labels) > 1 else labels or None for i, labels in enumerate(contents)]
    return contents, False, next(iter(several), None)


def _require_short_labels(contents: Contents, cells: Cells) -> None:
    for code, labels in enumerate(contents):
        if (length := max((len(str(label)) for label in labels or ()), default=0)) > LONGEST_LABEL:
            raise label_too_long(cells.place_of(code), length)


def _with_class_names(contents: Contents, cells: Cells, known: Sequence[Any]) -> Contents:
    """Two files may number a ClassLabel's classes differently, so the names count, except for a model of numbers."""
    if not (names := list(cells.class_names)):
        return contents
    meanings: dict[str, Any] = {str(number): number for number in range(len(names))}
    if names != list(meanings) and (not known or isinstance(known[0], str)):
        meanings = dict(zip(meanings, names, strict=True))
        warnings.warn(
            f"the labels of {cells.name} are its ClassLabel names, such as {names[0]!r} for 0, since files may number "
            "them differently",
            stacklevel=2,
        )
    named: Contents = []
    for code, labels in enumerate(contents):
        numbers = [str(label) for label in labels or () if str(label) != "-1"]
        if odd := [number for number in numbers if number not in meanings]:
            raise ValueError(f"{cells.place_of(code)} has the label {odd[0]}, for which its ClassLabel has no name")
        named.append([meanings[number] for number in numbers] if numbers or labels == [] else None)
    return named


def _without_gaps(contents: Contents, rules: Rules) -> Contents:
    """A known class is never a gap."""
    labels, gaps = [labels[0] for labels in contents if labels], rules.gaps
    if gaps is None:
        values = [plain_value(label.strip() if isinstance(label, str) else label) for label in labels]
        gaps = (-1,) if -1 in values and -1 in (settle_markers("auto", values, rules.known) or ()) else ()
    is_gap = np.zeros(len(labels), bool)
    for gap in gaps:
        is_gap |= find_labels([str(label).strip() for label in labels], [gap], rules.exact) != NOT_FOUND
    candidates = [label for label, matches in zip(labels, is_gap, strict=True) if matches]
    places = find_labels(candidates, rules.known, exact=True)
    dropped = {label for label, place in zip(candidates, places, strict=True) if place == NOT_FOUND}
    return [None if labels and labels[0] in dropped else labels for labels in contents]


def _require_whole_numbers(contents: Contents, cells: Cells) -> None:
    """Among numbers, 0.37 is a measurement and 'NA' a gap. Among names, 'NA' may be Namibia."""
    labels = {code: labels[0] for code, labels in enumerate(contents) if labels}
    numbers = {code: str(label) for code, label in labels.items() if isinstance(label, float)}
    if cells.dtype is None:
        missing = [code for code, text in labels.items() if is_missing(text)]
        numbers = {code: text.replace(",", ".") for code, text in labels.items() if code not in missing}
        if not numbers or not all(is_number(text) and not re.match("0[0-9]", text) for text in numbers.values()):
            return
        if missing:
            gap = labels[missing[0]]
            raise ValueError(
                f"{cells.place_of(missing[0])} has no label but {gap!r}, among numbers; fill it, leave it empty, or "
                f"pass --gap '{gap}'"
            )
    for code, text in numbers.items():
        if not float(text).is_integer() or ("." in text and abs(float(text)) > 2**53):
            raise ValueError(
                f"{cells.place_of(code)} has the label {labels[code]}, but labels must be classes, not continuous "
                "values; use whole numbers, written in full, or text"
            )


def _spellings(counts: Counter[Any], rules: Rules) -> dict[Any, Any]:
    """Each label as the known class that it is, or else in its usual spelling."""
    spellings = {label: label for label in counts}
    if not rules.exact:
        spellings |= usual_spellings({label: count for label, count in counts.items() if isinstance(label, str)})
    places = find_labels(list(counts), rules.known, rules.exact)
    return spellings | {label: rules.known[i] for label, i in zip(counts, places, strict=True) if i != NOT_FOUND}


def _as_array(labels: list[Any], dtype: np.dtype | None, known: Sequence[Any], name: str) -> np.ndarray:
    """Labels in one type: that of the known classes if all can have it, and otherwise that of their source."""
    if known and isinstance(known[0], str):
        return np.array(list(map(str, labels)), str)
    if dtype is None or known:
        numbers = [whole_number(label) if isinstance(label, str) else label for label in labels]
        return np.array(list(map(str, labels)), str) if None in numbers else as_labels(numbers, name)
    return as_labels(np.array(labels, dtype) if dtype.kind in "biuf" else labels, name)


def _tag_matrix(positions: list[list[int]], tags: int) -> Any:
    from scipy.sparse import csr_array

    columns = [sorted(set(each)) for each in positions]
    starts = np.cumsum([0, *map(len, columns)])
    flat = np.array([column for each in columns for column in each], np.int64)
    return csr_array((np.ones(flat.size, np.int8), flat, starts), shape=(len(columns), tags))


def _merging_notes(spellings: dict[Any, Any], name: str) -> list[str]:
    merged = [
        f"{label!r} as {usual!r}"
        for label, usual in spellings.items()
        if isinstance(usual, str) and str(label) != usual and spelling_key(label) == spelling_key(usual)
    ]
    if not merged:
        return []
    more = f" and {len(merged) - 10:,} more" if len(merged) > 10 else ""
    return [f"in {name}, read {', '.join(merged[:10])}{more}; --exact-labels keeps such spellings apart"]
