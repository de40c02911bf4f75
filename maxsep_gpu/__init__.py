"""Classifiers for embeddings, in closed form.

Start with `SimplexClassifier`, which learns from class names, unlabelled rows and a few labels, and `representatives`,
which picks the rows to label. `TextClassifier` does both for strings. `prototypes` makes maximum-separation prototypes,
and `ESZSL` learns from attributes.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._estimators import MODULES as _ESTIMATORS
from ._scoring.functions import TopK, backproject, cross_entropy, logsumexp, predict, project, topk
from ._scoring.matrix import create_prototypes, prototypes

if TYPE_CHECKING:
    from . import datasets, metrics, nn, text  # noqa: F401 (a star import must not need torch)
    from ._estimators.eszsl import ESZSL
    from ._estimators.kernel import KernelESZSL
    from ._estimators.nearest_mean import NearestMean
    from ._estimators.one_shot import OneShot
    from ._estimators.search import ESZSLCV
    from ._estimators.simplex import Report, SimplexClassifier, representatives
    from ._files.model import load, save
    from ._serving.export import export_onnx
    from ._solves.eszsl import factor_weights, solve_eszsl
    from .text import TextClassifier, TextEncoder

__all__ = [
    "ESZSL",
    "ESZSLCV",
    "KernelESZSL",
    "NearestMean",
    "OneShot",
    "Report",
    "SimplexClassifier",
    "TextClassifier",
    "TextEncoder",
    "TopK",
    "backproject",
    "create_prototypes",
    "cross_entropy",
    "datasets",
    "export_onnx",
    "factor_weights",
    "load",
    "logsumexp",
    "metrics",
    "predict",
    "project",
    "prototypes",
    "representatives",
    "save",
    "solve_eszsl",
    "topk",
]

# These need SciPy, scikit-learn or torch, which take seconds to import, so they load on first use.
_SUBMODULES = ("datasets", "metrics", "nn", "text")
_HOMES = {
    **{name: f"._estimators.{module}" for name, module in _ESTIMATORS.items()},
    "Report": "._estimators.simplex",
    "TextClassifier": ".text",
    "TextEncoder": ".text",
    "export_onnx": "._serving.export",
    "factor_weights": "._solves.eszsl",
    "load": "._files.model",
    "representatives": "._estimators.simplex",
    "save": "._files.model",
    "solve_eszsl": "._solves.eszsl",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
