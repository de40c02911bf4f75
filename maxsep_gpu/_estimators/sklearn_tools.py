"""Where a model with signatures departs from what scikit-learn's scorers and calibration expect of a classifier."""

import traceback
import warnings

import numpy as np

from .._core.labels import among
from .._solves.signatures import Signatures

TOOLS = ("sklearn.utils._response", "sklearn.calibration")
RENUMBERING_TOOLS = {
    "sklearn.ensemble._bagging": "BaggingClassifier",
    "sklearn.multiclass": "a wrapper of sklearn.multiclass",
    "sklearn.model_selection._validation": "cross_val_predict",
}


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


def refuse_renumbered_labels(described: np.ndarray) -> None:
    """Refuse signatures of classes that a calling tool does not know. It silently numbers those of y from 0."""
    for frame, _ in traceback.walk_stack(None):
        tool = RENUMBERING_TOOLS.get(frame.f_globals.get("__name__", ""))
        if tool is None or "y" not in (names := frame.f_locals):
            continue
        if tool != "cross_val_predict" or names.get("method", "predict") != "predict":
            if not among(described, np.unique(names["y"])).all():
                raise ValueError(
                    f"{tool} renumbers the labels from 0 and knows only the classes of y, so they no longer match the "
                    "signatures; pass those as an array with one row for each class of y, in sorted order. One against "
                    "the rest cannot use signatures, and SimplexClassifier takes many classes or tags by itself"
                )
            return


def _called_by_a_tool() -> bool:
    return any(frame.f_globals.get("__name__") in TOOLS for frame, _ in traceback.walk_stack(None))
