"""The one check of labels. A slip in a sheet becomes a class of its own, so each kind of slip is named."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import combinations, takewhile
from typing import Any

import numpy as np

from ..tables.cells import SPREADSHEET_ERROR, is_missing
from .classes import LONGEST_LABEL, Labels
from .spelling import spelling_key, whole_number

MOST_NAMED = 10  # labels in one message
MOST_COMPARED = 20_000  # with more classes than this, their spellings are not compared
MOST_HEADER_ROWS = 3
_GAP = re.compile(r"[-\u2010-\u2015\u2026_?./\\*\s]+|tbd|todo|skip|skipped|unsure|idk|#?n\.?/?a\.?", re.IGNORECASE)
_LOST_LETTERS = re.compile(r"\?\?|\?[^\W\d_]|\ufffd")
_MAY_HAVE_LOST_ONE = re.compile(r"[^\W\d_]+\?")  # at the end of one word; a longer label may well be a question
_JOINER = re.compile(r"\s*[;,|#/+&\n]\s*|\s+(?:and|or)\s+")
_VARIANT = re.compile(r"\d+|(?<![^\W_])[^\W_]{1,2}(?![^\W_])")  # as in "level 2" and "type b"

Counts = dict[str, int]  # the number of lines of each class


def check_labels(
    labels: Labels, locate: Callable[[int], str], known: Sequence[Any], exact: bool, in_sheet: bool
) -> None:
    """Refuse labels that have lost their letters, and warn of those that look like slips. Known classes are trusted.

    Args:
        labels: those of a source's lines, in the order of its lines.
        locate: where a line stands.
        known: the classes of the model, or those that have names or signatures.
        exact: whether the user said that labels are meant as they are spelt.
        in_sheet: whether the lines name their rows. Then their order says nothing.
    """
    if labels.classes.dtype.kind != "U":
        return
    counts, trusted = _count_lines(labels), set(map(str, known))
    new, classes = [label for label in counts if label not in trusted], counts.keys() | trusted
    named = partial(_name_with_place, labels, locate)

    gaps = [label for label in new if _looks_like_a_gap(label)]
    if not exact and (damaged := [label for label in new if _LOST_LETTERS.search(label)]):
        raise ValueError(
            f"{named(list(dict.fromkeys(damaged + gaps)))}. Question marks are what is left of letters that the file's "
            "encoding lacks: type such labels again, and save as 'CSV UTF-8' or .xlsx. If they mean no label, empty "
            "those cells or pass --gap; if they are classes, pass --exact-labels"
        )
    if gaps:
        _warn(f"{named(gaps)}: taken for a class, not a gap; if no label is meant, empty the cell or pass --gap")
    elif words := [word for word in _words_among_numbers(counts) if word not in trusted]:
        _warn(f"{named(words)} among numbers: taken for a class apart; if a number is meant, write it plainly")
    if joined := [label for label in new if _joins_classes(label, classes, counts)]:
        _warn(
            f"{named(joined)}: taken for one class, though it seems to join several; keep one, or for several labels "
            'a row write a list such as ["a", "b"]'
        )

    if queried := [label for label in new if not exact and _MAY_HAVE_LOST_ONE.fullmatch(label)]:
        _warn(
            f"{named(queried)}: taken for a class, but its question mark may be a letter that the file's encoding "
            "lacks; if so, type it again, and save as 'CSV UTF-8' or .xlsx"
        )

    warned = {*gaps, *joined, *queried}
    if misses := _near_misses({label: count for label, count in counts.items() if label not in warned}, trusted):
        pairs = ", ".join(f"{rare!r} is close to {usual!r}" for rare, usual in list(misses.items())[:MOST_NAMED])
        _warn(f"{named(list(misses))}: taken for a class apart, but {pairs}; if one class is meant, spell it alike")
    if in_sheet:
        lone = [label for label in new if counts[label] == 1 and label not in warned and label not in misses]
        if lone and 4 * len(lone) <= len(counts) and np.median(list(counts.values())) > 3:
            labels.notes.append(f"{named(lone)}, in one row only; check that it is no slip")
    elif headings := [label for label in _headings(labels, counts) if label not in trusted]:
        _warn(
            f"{named(headings)}: taken for a class of one row, at the top of the file; if that line is a header and "
            "not a row, remove it"
        )


def label_problem(label: str, classes: Collection[str] = ()) -> str | None:
    """Why a new label that a person types would not come back from a sheet as a class of that name, if it would not."""
    label = label.strip()
    if not label or whole_number(label) == -1 or _looks_like_a_gap(label) or SPREADSHEET_ERROR.fullmatch(label):
        return f"{label!r} would be taken for a row without a label"
    if len(label) > LONGEST_LABEL:
        return f"a label may have at most {LONGEST_LABEL:,} characters"
    if _LOST_LETTERS.search(label):
        return f"{label!r} would be taken for letters that were lost in saving"
    if label.startswith("[") and label.endswith("]"):
        return f"{label!r} would be taken for a list of tags"
    if _joins_classes(label, classes, {}):
        return f"{label!r} joins several classes, but a row has only one"
    return None


def _count_lines(labels: Labels) -> Counts:
    codes = labels.codes[labels.is_labelled]
    if labels.tag_sets is None:
        sizes = np.bincount(codes, minlength=labels.classes.size)
    else:
        sizes = labels.tag_sets.T @ np.bincount(codes, minlength=labels.tag_sets.shape[0])
    return dict(zip(labels.classes.tolist(), sizes.tolist(), strict=True))


def _name_with_place(labels: Labels, locate: Callable[[int], str], doubtful: Sequence[str]) -> str:
    """The start of a message about some labels: "line 9 of y.csv has the label 'n/a'"."""
    listed = ", ".join(repr(label[:80]) for label in doubtful[:MOST_NAMED])
    if len(doubtful) > MOST_NAMED:
        listed += f" and {len(doubtful) - MOST_NAMED:,} more"
    if labels.tag_sets is not None:
        return f"{labels.name} has the tag {listed}"
    place = locate(int(np.argmax(labels.codes == np.searchsorted(labels.classes, doubtful[0]))))
    if len(doubtful) == 1:
        return f"{place} has the label {listed}"
    return f"{labels.name} has the labels {listed} (the first in {place})"


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _looks_like_a_gap(label: str) -> bool:
    """'none' is a usual name for a class."""
    return bool(_GAP.fullmatch(label)) or (is_missing(label) and label not in ("none", "None"))


def _words_among_numbers(counts: Counts) -> list[str]:
    words = [label for label in counts if not re.fullmatch(r"[-+]?[0-9]+(\.0+)?", label)]
    numbers = len(counts) - len(words)
    if numbers == 1:  # one number beside one word is a slip only if the word holds a number too
        are_few = len(words) == 1 and bool(re.search(r"\d", words[0]))
    else:
        are_few = numbers > 1 and len(words) <= max(numbers, 3)
    return words if are_few else []


def _joins_classes(label: str, classes: Collection[str], counts: Counts) -> bool:
    """Whether a label is made of other classes, or is a rare one that adds something to a class after ; or |."""
    parts = [part for part in _JOINER.split(label) if part]
    if parts == [label]:
        parts = label.split() if counts.get(label) == 1 else []
    if not parts or parts == [label]:
        return False
    if all(part in classes for part in parts):
        return True
    return counts.get(label) == 1 and bool(re.search("[;|#]", label)) and any(part in classes for part in parts)


def _near_misses(counts: Counts, trusted: set[str]) -> dict[str, str]:
    """The rare labels that are one slip of the keys away from a commoner or a known class, with that class."""
    sizes = {**counts, **dict.fromkeys(trusted, np.inf)}
    misses = {}
    for pair in _close_pairs(list(sizes) if len(sizes) <= MOST_COMPARED else []):
        rare, usual = sorted(pair, key=sizes.__getitem__)
        if rare not in trusted and sizes[rare] <= max(2, sizes[usual] / 5):
            misses[rare] = usual
    return misses


def _close_pairs(labels: list[str]) -> Iterator[tuple[str, str]]:
    """Two words are one slip apart if they are the same once each has lost at most one letter."""
    by_remainder = defaultdict(list)
    for label in labels:
        word = re.sub(r"[\s_-]+", "", spelling_key(label))
        slips = [i for i, letter in enumerate(word) if not letter.isdigit()] if 4 <= len(word) <= 100 else []
        for remainder in {word, *(word[:i] + word[i + 1 :] for i in slips)}:
            by_remainder[remainder].append(label)
    for group in by_remainder.values():
        for first, second in combinations(group[:MOST_NAMED], 2):
            if _VARIANT.sub("", first).casefold() != _VARIANT.sub("", second).casefold():
                yield first, second


def _headings(labels: Labels, counts: Counts) -> list[str]:
    """The classes whose only row stands at the top, where hardly any other class has only one."""
    if labels.tag_sets is not None:
        return []
    top = labels.classes[labels.codes[labels.is_labelled][: MOST_HEADER_ROWS + 1]].tolist()
    headings = list(takewhile(lambda label: counts[label] == 1, top))
    others = [count for label, count in counts.items() if label not in headings]
    are_exceptions = len(headings) <= MOST_HEADER_ROWS and len(others) > 1 and 2 * others.count(1) < len(others)
    return headings if are_exceptions else []
