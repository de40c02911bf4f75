"""Where a model with signatures departs from what scikit-learn's scorers and calibration expect of a classifier."""

import traceback
import warnings

import numpy as np

from .._solves.signatures import Signatures

TOOLS = ("sklearn.utils._response", "sklearn.calibration")


def wants_one_column(candidates: Signatures, seen: np.ndarray) -> bool:
    """Whether `decision_function` should give the lead of the second of two classes.

    With signatures it gives a column for every candidate, even for two, and programs rely on that. scikit-learn's tools
    need one column for two classes, and none for a class that y lacks. They say neither in the call, and then fail with
    a bare shape error, so the only way to serve both is to see who is calling.
    """
    n = candidates.labels.size
    if not candidates.described or (n != 2 and n == seen.size) or not _called_by_a_tool():
        return n == 2 and not candidates.described
    if n != 2:
        warnings.warn(
            f"decision_function has a column for each of the {n} classes that have a signature, but only {seen.size} "
            "have rows, and scikit-learn's scorers and calibration expect the classes of y; pass the signatures of "
            "those classes only, or score with decision_function(X, classes=...) yourself",
            stacklevel=4,
        )
    return n == 2


def _called_by_a_tool() -> bool:
    return any(frame.f_globals.get("__name__") in TOOLS for frame, _ in traceback.walk_stack(None))
