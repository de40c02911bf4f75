"""`maxsep score`."""

from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace, to_numpy
from .._estimators.scorer import Scorer
from .._files.inputs import read_classes, read_matrix, spelt_like
from .._files.results import write_ranked
from .._solves.signatures import Signatures, as_signatures
from ._devices import stream


def run(
    features: str,
    output: Path,
    model_file: Path | None,
    prototypes: str | None,
    top: int,
    classes: list[str] | None,
    like: Array,
) -> None:
    X = read_matrix(features)
    if model_file:
        model = load_model(model_file, X, features, like)
        scorer = model.build_scorer(_named(classes, model.classes_))
    else:
        candidates = Signatures(np.arange(X.shape[1] + 1))
        if prototypes:
            candidates = as_signatures(read_classes(prototypes, like), like)
            _require_width(X, features, candidates.width, prototypes)
        scorer = Scorer(*candidates.chosen(_named(classes, candidates.labels), like))
    if top > scorer.labels.size:
        raise ValueError(f"--top must be at most the number of candidate classes, {scorer.labels.size}, got {top}")

    def best(chunk: Array, _: slice) -> Any:
        return tuple(map(to_numpy, scorer.best(chunk, top)))

    labels = scorer.labels.astype(str) if scorer.labels.dtype.kind == "S" else scorer.labels
    write_ranked(output, stream(best, X, features, like, top), labels, (X.shape[0], top))


def load_model(path: Path, X: np.ndarray, name: str, like: Array) -> Any:
    """A saved model on the device of `like`, if it fits X."""
    from .._files.model import load  # scikit-learn takes a second to import, and only models need it

    model = load(path, xp=namespace(like))
    _require_width(X, name, model.n_features_in_, str(path))
    return model


def _require_width(X: np.ndarray, name: str, width: int, other: str) -> None:
    if X.shape[1] != width:
        raise ValueError(f"{name} has {X.shape[1]} features a row, but {other} expects a width of {width}")


def _named(classes: list[str] | None, known: np.ndarray) -> np.ndarray | None:
    """The labels in each --classes. One that is itself a label is not split at its commas."""
    if not classes:
        return None
    whole = set(known.tolist()) if known.dtype.kind == "U" else set()
    names = [name.strip() for text in classes for name in ([text] if text in whole else text.split(","))]
    labels = spelt_like(np.array(names), known)
    if labels.dtype.kind == "U" and not whole:
        raise ValueError(f"--classes must be numbers such as {known[0]}, as the classes are, got {','.join(names)}")
    return labels
