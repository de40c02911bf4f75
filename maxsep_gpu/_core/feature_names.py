"""The names of a table's columns: reading them, and finding a model's columns among them."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array
from .rows import as_matrix


class Columns(NamedTuple):
    """What a model remembers of the columns that it was fitted to."""

    width: int
    names: np.ndarray | None = None


def column_names(X: Any) -> list[str] | None:
    """The names of a pandas, Polars or Arrow table's columns. An array has none, nor has a frame that numbers them."""
    if not hasattr(X, "columns"):
        return None
    names = list(X.column_names if hasattr(type(X), "column_names") else X.columns)
    is_text = [isinstance(name, str) for name in names]
    if any(is_text) and not all(is_text):
        raise TypeError(
            f"the column names of X mix text with other types, as in {names[is_text.index(True)]!r} and "
            f"{names[is_text.index(False)]!r}; make them all strings with X.columns = X.columns.astype(str)"
        )
    return names if any(is_text) else None


def as_table(X: Any) -> tuple[Array, Columns]:
    """The X of a fit as a matrix, and its columns. A column of whole vectors does not name their entries."""
    names, matrix = column_names(X), as_matrix(X)
    width = matrix.shape[1]
    return matrix, Columns(width, np.array(names, object) if names and len(names) == width else None)


def match_columns(fitted: Any, names: Sequence[str] | None, source: str = "X") -> np.ndarray | None:
    """The positions among `names` of a model's `fitted` columns, or None if the columns are taken in their order."""
    if fitted is None or names is None or list(fitted) == list(names):
        return None
    counts = Counter(names)
    missing = [name for name in fitted if name not in counts]
    if len(missing) == len(fitted) == len(names):
        warnings.warn(
            f"{source} shares no column name with the model, so its columns are taken by position: "
            f"{_listed(names)} for {_listed(fitted)}",
            stacklevel=5,
        )
        return None
    if missing:
        raise ValueError(
            f"{source} lacks {len(missing)} of the model's {len(fitted)} columns: {_listed(missing)}; "
            "add or rename them, since columns are taken by their feature names"
        )
    if repeated := [name for name, times in Counter(fitted).items() if times > 1 or counts[name] > 1]:
        raise ValueError(
            f"more than one column is named {_listed(repeated)}, so {source} cannot be matched to the model by name; "
            "pass the columns of the fit in their order"
        )
    position = {name: i for i, name in enumerate(names)}
    return np.array([position[name] for name in fitted])


def as_matrix_by_name(X: Any, fitted: np.ndarray | None) -> Array:
    """X as a matrix of the columns named `fitted`, in that order. Other columns are not read, so they may hold text."""
    if fitted is None or (names := column_names(X)) is None:
        return as_matrix(X)
    if len(names) == 1 and names[0] not in fitted and (vectors := as_matrix(X)).shape[1] > 1:
        return vectors
    if match_columns(fitted, names) is not None:
        X = X.select(fitted.tolist()) if hasattr(type(X), "select") else X[fitted.tolist()]
    return as_matrix(X)


def _listed(names: Any) -> str:
    return ", ".join(repr(str(name)) for name in names[:5]) + (", ..." if len(names) > 5 else "")
