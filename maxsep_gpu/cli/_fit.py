"""`maxsep fit`."""

from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace
from .._core.labels import distinct
from .._core.rows import naming_rows
from .._estimators.eszsl import ESZSL
from .._estimators.search import ESZSLCV
from .._files.inputs import read_classes, read_labels, read_matrix, spelt_like
from .._files.model import save
from .._solves.eszsl import require_two_classes
from .._solves.signatures import Signatures, as_signatures
from .._solves.training import require_rows
from ._devices import stream


def run(
    features: str,
    labels: str,
    signatures: str | None,
    output: Path,
    ridges: dict[str, Any],
    prior: str | None,
    objective: str | None,
    like: Array,
) -> None:
    """Fit with the ridges that were given; with an objective, search for the others."""
    X = read_matrix(features)
    y = read_labels(labels, X.shape[0])
    require_rows(X, y)
    vectors = None if signatures is None else read_classes(signatures, like)
    described = Signatures(distinct(y)) if vectors is None else as_signatures(vectors, like)
    y = spelt_like(y, described.labels)
    described.find(distinct(y))  # before the long read
    require_two_classes(described)

    model: Any
    if objective:
        grids: dict[str, Any] = {f"{name}s": [value] for name, value in ridges.items()}
        folds = int(np.clip(distinct(y).size, 2, 5))
        with naming_rows(X, features):
            model = ESZSLCV(vectors, prior=prior, objective=objective, cv=folds, **grids)
            model.fit(namespace(like).asarray(X), y)
        print(
            f"feature ridge {model.feature_ridge_:.4g}, attribute ridge {model.attribute_ridge_:.4g}, seen penalty "
            f"{model.seen_penalty_:.4g}: {objective} score {100 * model.cv_scores_.max():.2f}% on held-out classes"
        )
    else:
        model = ESZSL(vectors, prior=prior, **ridges)
        for _ in stream(lambda chunk, rows: model.partial_fit(chunk, y[rows]), X, features, like):
            pass
    save(model, output)
    seen, unseen = model.seen_classes_.size, model.classes_.size - model.seen_classes_.size
    print(f"{output}: {X.shape[0]:,} rows of {X.shape[1]:,} features, {seen:,} seen and {unseen:,} unseen classes")
