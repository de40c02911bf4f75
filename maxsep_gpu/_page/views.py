"""The labelling as the page shows it, ready for JSON."""

from typing import Any

from .exchange import NUMBER_KEYS
from .labelling import NONE_OF_THESE, Labelling, Step

View = dict[str, Any]

MOST_CHARACTERS = 20_000  # of one text: a browser takes too long to lay out more between two keys
LONG_TEXT = 400  # characters; where most texts are longer, the page gives them more room
EXCERPT = 200
MOST_RECENT = 30
MOST_FOUND = 200
MOST_CONFUSIONS = 8


def state(labelling: Labelling) -> View:
    """All that one answer can change."""
    row, keeper, pool = labelling.current(), labelling.keeper, labelling.pool
    return {
        "card": None if row is None else card(labelling, row),
        "classes": [{"name": name, "count": count} for name, count in labelling.counts().items()],
        "recent": [_excerpt(labelling, row) for row in labelling.recent()[:MOST_RECENT]],
        "none": labelling.spelling(NONE_OF_THESE),
        "exact_labels": keeper.exact_labels,
        "sheet": keeper.path.name,
        "rows": pool.total,
        "labelled": len(keeper.labels),
        "random": sum(map(keeper.is_random, keeper.labels)),
        "skipped": len(keeper.rows) - len(keeper.labels) if row is None else 0,
        "can_undo": bool(labelling.steps),
        "has_long_texts": pool.usual_length > LONG_TEXT,
    }


def card(labelling: Labelling, row: int) -> View:
    """One row to label. A random row has no suggestions, which leaves its keys in the classes' fixed order."""
    text, label, counts = labelling.pool.texts[row], labelling.keeper.labels.get(row), labelling.counts()
    is_random = labelling.turns.is_random(row)
    likeliest = [labelling.suspects().get(row), label] if label else labelling.adviser.advice.likeliest_classes(row)
    suggested = [] if is_random else [name for name in likeliest if name in counts]
    none = labelling.spelling(NONE_OF_THESE)  # it has a key of its own
    return {
        "row": row,
        "name": labelling.keeper.id_of(row) or f"row {row}",
        "text": text[:MOST_CHARACTERS],
        "cut": max(len(text) - MOST_CHARACTERS, 0),
        "label": label,
        "is_random": is_random,
        "suggests": bool(suggested),
        "keys": list(dict.fromkeys([*suggested, *(name for name in counts if name != none)]))[:NUMBER_KEYS],
    }


def undone(step: Step) -> View:
    return {"row": step.row, "message": f"The {step.action} was undone."}


def found(labelling: Labelling, words: str) -> View:
    """The rows that hold some words, those without a label first."""
    rows = sorted(labelling.pool.search(words), key=lambda row: row in labelling.keeper.labels)
    shown = [_excerpt(labelling, row) for row in rows[:MOST_FOUND]]
    return {"rows": shown, "count": len(rows), "among": len(labelling.pool.texts)}


def measures(labelling: Labelling) -> View:
    """What the latest fit found."""
    adviser, latest = labelling.adviser, labelling.adviser.measures
    report = latest.report or {"classes": {}, "confusions": {}}
    return {
        "picked_from": adviser.advice.labels,
        "fitted_to": latest.labels,
        "accuracy": latest.report and report["accuracy"] | {"rows": report["rows"]},
        "curve": latest.curve,
        "shares": _records(report["classes"]),
        "confusions": _records(report["confusions"])[:MOST_CONFUSIONS],
        "failure": adviser.fitting_failure or adviser.picking_failure,
    }


def _records(columns: dict[str, list[Any]]) -> list[View]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _excerpt(labelling: Labelling, row: int) -> View:
    return {"row": row, "excerpt": labelling.pool.texts[row][:EXCERPT], "label": labelling.keeper.labels.get(row)}
