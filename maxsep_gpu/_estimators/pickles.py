"""Pickles of the kernel estimators. They hold the exported state, and name no class but the estimator's.

Those of release 56dcd3d hold private objects. `Record` and `Fields` stand in for their classes while one is loaded.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from .._core.arrays import namespace, on_device, to_numpy
from .base import Classifier
from .state import State, StoredState


class Record:
    """A dataclass."""


class Fields(tuple):
    """A named tuple."""

    def __new__(cls, *fields: Any) -> "Fields":
        return super().__new__(cls, fields)


RELEASED_CLASSES: dict[str, dict[str, type]] = {
    "_estimators.kernel_scorer": {"KernelScorer": Record},
    "_solves.kernel.confidence": {"Confidence": Record, "LeftOut": Record},
    "_solves.kernel.data": {"LabelledRows": Record},
    "_solves.kernel.examples": {"Examples": Record},
    "_solves.kernel.fit": {"Fit": Fields},
    "_solves.kernel.gaussian": {"Gaussian": Record},
    "_solves.kernel.model": {"KernelModel": Record},
    "_solves.kernel.problem": {"Settings": Fields},
    "_solves.kernel.regression": {"Polynomial": Record},
}


def _offer_released_classes() -> None:
    """A pickle names its estimator first, so this has run before it asks for any of these."""
    for name, classes in RELEASED_CLASSES.items():
        path = f"maxsep_gpu.{name}"
        try:
            module = import_module(path)
        except ModuleNotFoundError:
            module = sys.modules[path] = ModuleType(path)
        vars(module).update(classes)


_offer_released_classes()


class PickledAsState(Classifier):
    """An estimator whose pickle holds its arguments, any attributes that a user has set, and its exported state."""

    fitted_attributes: ClassVar[tuple[str, ...]]  # those that the state replaces

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name not in self.fitted_attributes}
        if self.__sklearn_is_fitted__():
            (facts, arrays), like = self._fitted_state(), self._reference_array()
            with on_device(like):
                attributes["_state"] = facts, _on_host(arrays), namespace(like).asarray(like[:0, :0], copy=True)
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        attributes = self._upgraded(dict(attributes))
        state = attributes.pop("_state", None)
        self.__dict__.update(attributes)
        if state is not None:
            with on_device(state[2]):
                self._restore(StoredState(*state))

    def _upgraded(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """The attributes in a pickle of any release, as `__getstate__` gives them now."""
        return attributes


def upgraded_simplex(attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a `SimplexClassifier` of release 56dcd3d, with the state that its model file would hold."""
    if "_fit" not in attributes:
        return attributes
    examples, settings, seen, model = attributes["_fit"]
    signatures, data = examples.signatures, examples.data
    state = State({"version": 1, "features": attributes["n_features_in_"], "settings": list(settings)}, {})
    arrays = state.arrays
    arrays.update(
        classes=examples.classes, seen=seen, descriptions=signatures.rows, description_labels=signatures.labels
    )
    arrays["feature_names"] = attributes["feature_names_in_"].astype(str) if "feature_names_in_" in attributes else None
    if data is not None:
        arrays.update(rows=data.rows, row_labels=data.labels, row_weights=data.weights)
    if model is not None:
        kernel, confidence = model.kernel, model.confidence
        state.facts.update(gamma=kernel.gamma, sharpness=confidence.sharpness, least_share=float(confidence.shares[0]))
        points = kernel.points if data is None else kernel.points[: signatures.labels.size, :]
        arrays.update(fitted=model.classes, sizes=model.sizes, centre=kernel.centre, points=points)
        arrays.update(coefficients=model.coefficients, best_scores=confidence.best_scores, shares=confidence.shares[1:])
        arrays.update({f"left_out_{name}": value for name, value in vars(model.left_out or Record()).items()})
    private = ("_fit", "_given", "_scorer", "_candidates", "seen_classes_")
    kept = {name: value for name, value in attributes.items() if name not in private}
    return kept | {"_state": (state.facts, _on_host(arrays), signatures.rows)}


def _on_host(arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: to_numpy(array) for name, array in arrays.items() if array is not None}
