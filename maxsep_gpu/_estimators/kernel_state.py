"""The arrays that a kernel classifier stores in a model file. docs/model-format.md lists them."""

import numpy as np

from .._core.arrays import Array, cast, namespace
from .._core.checks import positive
from .._core.labels import positions
from .._solves.kernel.confidence import Confidence, LeftOut
from .._solves.kernel.data import LabelledRows
from .._solves.kernel.examples import Examples
from .._solves.kernel.gaussian import Gaussian
from .._solves.kernel.model import KernelModel
from .state import State, StoredState


def export_examples(state: State, examples: Examples) -> None:
    state.arrays.update(descriptions=examples.signatures.rows, description_labels=examples.signatures.labels)
    if isinstance(data := examples.data, LabelledRows):
        state.arrays.update(rows=data.rows, row_labels=data.labels, row_weights=data.weights)


def restore_examples(stored: StoredState, classes: np.ndarray) -> Examples:
    labels = stored.labels("description_labels", "g")
    signatures, data = LabelledRows(stored.array("descriptions", "gd"), labels, np.ones(labels.size)), None
    positions(labels, classes)
    if "rows" in stored:
        rows = stored.array("rows", "nd", keep_dtype=True)
        data = LabelledRows.of(rows, stored.labels("row_labels", "n"), stored.host("row_weights", "n"))
        positions(data.labels, classes)
    return Examples(data, signatures, classes)


def export_model(state: State, model: KernelModel, examples: Examples) -> None:
    """The kernel's points that come from rows in the file are left out, since they would double its size."""
    kernel, confidence = model.kernel, model.confidence
    state.facts.update(gamma=kernel.gamma, sharpness=confidence.sharpness)
    state.arrays.update(
        fitted=model.classes,
        sizes=model.sizes,
        centre=kernel.centre,
        points=kernel.points[: kernel.size if examples.data is None else examples.signatures.size, :],
        coefficients=model.coefficients,
        best_scores=confidence.best_scores,
        shares=confidence.shares[1:],
    )
    state.facts["least_share"] = float(confidence.shares[0])
    if left_out := model.left_out:
        state.arrays.update(
            left_out_scores=left_out.scores, left_out_classes=left_out.classes, left_out_weights=left_out.weights
        )


def restore_model(stored: StoredState, examples: Examples, balanced: bool) -> KernelModel:
    centre, gamma = stored.array("centre", "d", keep_dtype=True), positive(stored.facts["gamma"], "gamma")
    points, left_out = _in_type_of(centre, stored, "points", "pd"), None
    if isinstance(examples.data, LabelledRows):
        points = namespace(points).concat(
            [points, Gaussian.against(examples.data.weighted().rows, centre, gamma).points]
        )
    else:
        scores, columns = stored.host("left_out_scores", "lz"), stored.host("left_out_classes", "l", kind="i")
        left_out = LeftOut(scores, columns, stored.host("left_out_weights", "l"))
    stored.sizes["m"] = points.shape[0]
    classes = stored.sorted_labels("fitted", "z")
    positions(classes, examples.classes)
    shares = np.append(positive(stored.facts["least_share"], "least_share"), stored.host("shares", "l"))
    return KernelModel(
        classes=classes,
        sizes=stored.host("sizes", "z"),
        balanced=balanced,
        kernel=Gaussian.of_points(points, centre, gamma),
        coefficients=_in_type_of(centre, stored, "coefficients", "zm"),
        confidence=Confidence(
            positive(stored.facts["sharpness"], "sharpness"), stored.host("best_scores", "l"), shares
        ),
        left_out=left_out,
    )


def _in_type_of(centre: Array, stored: StoredState, name: str, axes: str) -> Array:
    return cast(stored.array(name, axes, keep_dtype=True), centre.dtype)
