"""Folds that hold out whole classes: rows of a class that was trained on say nothing about unseen ones."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import as_array, to_numpy
from .._core.checks import integer
from .._core.errors import Argument, InPython, Message
from .._core.labels import distinct

HELD_OUT = 5  # for the generalized objective, one row in this many of each training class validates


class Fold(NamedTuple):
    """Row numbers."""

    train: np.ndarray
    unseen: np.ndarray  # of classes that are not in `train`
    seen: np.ndarray  # held out from the classes that are; empty for the zero-shot objective


def make_folds(cv: Any, X: Any, y: np.ndarray, generalized: bool, random: np.random.RandomState) -> list[Fold]:
    if isinstance(cv, Integral):
        splits: Iterable = _by_class(y, integer(cv, "cv", least=2), 1 if generalized else 2, random)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        splits = cv.split(np.broadcast_to(0.0, X.shape), y, groups=y)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = cv
    else:
        raise TypeError(f"cv must be a number of folds, a splitter or a list of (train, validation) rows, got {cv!r}")
    folds = [_checked(split, y) for split in splits]
    if not folds:
        raise ValueError("cv gave no splits; pass at least one (train, validation) pair")
    if generalized:
        return [_holding_out_seen(fold, y, random) for fold in folds]
    if all(distinct(y[fold.unseen]).size < 2 for fold in folds):
        problem = " validates on one class, which every ridge gets right; "
        remedy = InPython("hold out two or more", "give it more classes, or leave it out")
        raise ValueError(Message("each fold of ", Argument("cv"), problem, remedy))
    return folds


def _by_class(y: np.ndarray, folds: int, least: int, random: np.random.RandomState) -> Iterator[tuple]:
    """Shuffled classes in equal shares. A share of fewer than `least` classes borrows from the next."""
    classes = random.permutation(distinct(y))
    if classes.size < max(folds, least + 1):
        raise ValueError(
            Message(
                InPython(f"cv={folds}", "tuning"),
                f" holds out whole classes and needs at least {max(folds, least + 1)}, but ",
                Argument("y"),
                f" holds {classes.size} class(es); ",
                InPython("lower cv, or fit ESZSL with fixed ridges", "fit with fixed ridges"),
            )
        )
    for share in np.array_split(np.arange(classes.size), folds):
        held = np.isin(y, classes.take(share[0] + np.arange(max(share.size, least)), mode="wrap"))
        yield ~held, held


def _checked(split: Any, y: np.ndarray) -> Fold:
    try:
        train, unseen = (np.arange(y.size)[to_numpy(as_array(rows, "cv"))] for rows in split)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"each split of cv must be (train, validation) row numbers below {y.size}: {error}") from None
    if train.ndim != 1 or unseen.ndim != 1 or not train.size or not unseen.size:
        raise ValueError("each split of cv must be (train, validation): two vectors of row numbers, neither empty")
    if (both := np.intersect1d(y[train], y[unseen])).size:
        raise ValueError(
            f"class {both[0].item()!r} is in both halves of a fold, which would tune for seen classes; "
            "cv must hold out whole classes, as a number of folds or GroupKFold does"
        )
    return Fold(train, unseen, train[:0])


def _holding_out_seen(fold: Fold, y: np.ndarray, random: np.random.RandomState) -> Fold:
    """Every fifth row of each shuffled class, from its second on, so that each class keeps a row to train on."""
    rows = random.permutation(fold.train)
    rows = rows[np.argsort(y[rows], kind="stable")]
    held = (np.arange(rows.size) - np.searchsorted(y[rows], y[rows])) % HELD_OUT == 1
    if not held.any():
        problem = " holds out rows of seen classes, but each has only one; use "
        raise ValueError(Message(Argument("objective", "gzsl"), problem, Argument("objective", "zsl")))
    return Fold(np.sort(rows[~held]), fold.unseen, np.sort(rows[held]))
