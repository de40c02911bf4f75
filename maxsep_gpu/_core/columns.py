"""Reading data frames, and the arrays of Python objects that their columns become."""

import numbers
import sys
from typing import Any

import numpy as np


def is_nullable_frame(value: Any) -> bool:
    """Whether this is a pandas frame of numbers with a nullable column, which NumPy would read as objects."""
    if "pandas" not in sys.modules or not isinstance(value, sys.modules["pandas"].DataFrame):
        return False
    dtypes = set(value.dtypes)
    return all(dtype.kind in "biuf" for dtype in dtypes) and not all(isinstance(dtype, np.dtype) for dtype in dtypes)


def from_nullable_frame(frame: Any) -> np.ndarray:
    """The frame's values as floats, with NaN for the missing ones."""
    single = all(getattr(dtype, "numpy_dtype", dtype) == np.float32 for dtype in set(frame.dtypes))
    return frame.to_numpy(dtype=np.float32 if single else np.float64, na_value=np.nan)


def is_vector(cell: Any) -> bool:
    return isinstance(cell, (list, tuple)) or getattr(cell, "ndim", 0) > 0


def vectors_of(objects: np.ndarray, name: str) -> list[Any]:
    """The cells of a single column of vectors, once they are known to have one length."""
    if objects.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} has vectors in a table of shape {objects.shape}; pass the column of vectors alone")
    vectors = objects.ravel().tolist()
    for row, vector in enumerate(vectors):
        if not is_vector(vector):
            raise ValueError(f"row {row} of {name} holds {vector!r} in place of a vector; remove or replace it")
        if len(vector) != len(vectors[0]):
            raise ValueError(
                f"{name} must be rectangular, but row {row} has {len(vector)} entries and row 0 has {len(vectors[0])}"
            )
    return vectors


def numbers_of(objects: np.ndarray, types: set[type]) -> np.ndarray:
    """Objects of these types as numbers, with NaN for None and pandas' NA. Anything else, such as text, stays."""
    missing = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    if not all(issubclass(kind, (numbers.Real, np.bool_)) for kind in types - missing):
        return objects
    return np.array([np.nan if type(cell) in missing else cell for cell in objects.flat]).reshape(objects.shape)
