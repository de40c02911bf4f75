"""The arrays that a `SimplexClassifier` stores in a model file or a pickle. docs/model-format.md lists them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ..._core.arrays import Array, cast, join, to_numpy
from ..._core.checks import integer, positive, real
from ..._core.labels import among, positions
from ..._core.rows import take_rows
from ..._solves.kernel.data import OneHot
from ..._solves.kernel.kernels import Gaussian, Points
from ..._solves.kernel.leave_one_out import LeftOut, Link, Ranks
from ..state import State, StoredState
from .balance import Balanced
from .classes import Classes
from .examples import Examples, Mark, TaggedExamples, column_type, find_classes
from .fingerprints import Fingerprints
from .fit import Fit, Settings
from .model import Draw, Evidence, Model
from .tags import Tags

MEASURES = ("best", "nearness")  # those of familiarity


def export_fit(state: State, fit: Fit) -> None:
    examples, arrays = fit.examples, state.arrays
    state.facts.update(settings=list(fit.settings), tag_type=examples.head.tag_type, markers=fit.markers)
    arrays.update(descriptions=examples.signatures, description_columns=examples.described, rows=examples.X)
    arrays.update(row_weights=examples.weights, row_marks=examples.marks, transduction=fit.transduction)
    if fit.fingerprints is not None:
        arrays.update(fingerprint=fit.fingerprints.entries, bearings=fit.fingerprints.bearings)
    if examples.X is not None:
        arrays.update(_sparse_arrays("row_tags", examples.y) if issparse(examples.y) else {"row_columns": examples.y})
    if (model := fit.model) is None:
        return
    state.facts.update(gamma=model.kernel.gamma, ridge=model.ridge, link=list(model.link), softening=model.softening)
    # The points that come from rows in the file are left out, since they would double its size.
    points = model.points.vectors[: len(model.points) if examples.X is None else examples.described.size, :]
    arrays.update(centre=model.kernel.centre, points=points, coefficients=model.coefficients, curve=model.curve)
    arrays.update(sources=model.sources, is_distinct=model.is_neighbour.astype(np.int8))
    for name, ranks in [("own", model.own_probabilities), *zip(MEASURES, model.familiarity, strict=False)]:
        if ranks is not None:
            arrays.update({f"{name}_values": ranks.values, f"{name}_shares": ranks.shares})
    for name, evidence in (("labelled", model.labelled), ("pooled", model.pooled)):
        if evidence is not None:
            arrays[f"{name}_sizes"] = evidence.sizes
            arrays.update(_left_out_arrays(name, evidence.left_out))
    arrays.update(_left_out_arrays("judged", model.judged))
    if model.draw is not None:
        state.facts["blank_rows"] = model.draw.blank
        arrays["class_shares"] = model.draw.shares


def restore_fit(stored: StoredState) -> Fit:
    stored = _from_version_1(stored) if stored.facts["version"] == 1 else stored
    examples, settings = _restore_examples(stored), Settings(*stored.facts["settings"])
    markers, seen = stored.facts.get("markers"), among(examples.classes, stored.labels("seen", "s"))
    fit = Fit(
        examples,
        settings,
        seen,
        model=_restore_model(stored, examples.X, seen, settings.balanced) if "coefficients" in stored else None,
        markers=markers and tuple(markers),
    )
    if "fingerprint" in stored:
        fit = replace(
            fit, fingerprints=Fingerprints(stored.host("fingerprint", "fe"), stored.optional("bearings", "ub"))
        )
    if "transduction" in stored:
        fit = replace(fit, transduction=_restore_transduction(stored, fit))
    return fit


def _restore_examples(stored: StoredState) -> Examples:
    X = stored.array("rows", "nd", keep_dtype=True) if "rows" in stored else None
    weights = stored.optional("row_weights", "n")
    marks = stored.indices("row_marks", "n", 0, len(Mark)) if "row_marks" in stored else None
    signatures = stored.array("descriptions", "gd")
    if tag_type := stored.facts["tag_type"]:
        tags, y = stored.labels("classes", "c"), None if X is None else _sparse(stored, "row_tags", "n")
        return TaggedExamples(
            Tags(np.dtype(tag_type).name), tags, X, y, weights, marks, signatures, np.empty(0, np.intp)
        )
    classes = stored.sorted_labels("classes", "c")
    y = None if X is None else stored.indices("row_columns", "n", -1, classes.size).astype(column_type(classes.size))
    described = stored.indices("description_columns", "g", 0, classes.size)
    return Examples(Classes(), classes, X, y, weights, marks, signatures, described)


def _restore_transduction(stored: StoredState, fit: Fit) -> np.ndarray | None:
    """Version 2 could hold these columns in a type too narrow for the classes, so that the larger ones wrapped around.

    The rows give them again. Without the rows, they can be told only while the classes fit the unsigned type.
    """
    columns, classes = stored.host("transduction", "n", kind="i"), fit.examples.classes.size
    if classes - 1 <= np.iinfo(columns.dtype).max:
        return stored.indices("transduction", "n", 0, classes)
    period = 2 ** (8 * columns.itemsize)
    columns = columns.astype(np.intp) % period
    if classes <= period:
        return columns.clip(max=classes - 1).astype(column_type(classes))
    if fit.examples.X is None:
        return None
    scores = to_numpy(fit.scorer.scores(fit.examples.X))
    likeliest = np.where(np.arange(classes) % period == columns[:, None], scores, -np.inf).argmax(axis=1)
    return np.where(fit.examples.is_labelled, fit.examples.y, likeliest).astype(column_type(classes))


def _restore_model(stored: StoredState, X: Array | None, seen: np.ndarray, balanced: Balanced) -> Model:
    kernel = Gaussian(stored.array("centre", "d", keep_dtype=True), positive(stored.facts["gamma"], "gamma"))
    vectors, coefficients = (
        cast(stored.array(name, axes, keep_dtype=True), kernel.centre.dtype)
        for name, axes in (("points", "md" if X is None else "gd"), ("coefficients", "cm"))
    )
    sources = None
    if X is not None or "sources" in stored:
        sources = stored.indices("sources", "m", -1, 2**62 if X is None else X.shape[0])
    if X is not None and sources is not None:
        vectors = join([vectors, kernel.prepare(take_rows(X, sources[stored.sizes["g"] :])).vectors])

    def ranks(name: str) -> Ranks:
        values = stored.host(f"{name}_values", [f"{name} rows"])
        stored.sizes[f"{name} steps"] = values.size + 1
        return Ranks(values, stored.host(f"{name}_shares", [f"{name} steps"]))

    def left_out(name: str) -> LeftOut | None:
        if f"{name}_scores" not in stored:
            return None
        rows = f"{name} rows"
        scores, targets = stored.host(f"{name}_scores", [rows, "c"]), _sparse(stored, f"{name}_targets", rows)
        weights, nearness = stored.host(f"{name}_weights", [rows]), stored.optional(f"{name}_nearness", [rows])
        return LeftOut(scores, targets, weights, nearness)

    def evidence(name: str) -> Evidence:
        sizes = stored.host(f"{name}_sizes", "c")
        return Evidence(sizes, sizes > 0 if name == "pooled" else seen, left_out(name))

    draw = None
    if "blank_rows" in stored.facts and "judged_scores" in stored:
        draw = Draw(integer(stored.facts["blank_rows"], "blank_rows", least=0), stored.optional("class_shares", "c"))
    stored.sizes["2"] = 2
    return Model(
        kernel,
        Points.of(vectors),
        coefficients,
        sources,
        is_neighbour=stored.indices("is_distinct", "m", 0, 2).astype(bool),
        ridge=positive(stored.facts["ridge"], "ridge"),
        balanced=balanced,
        labelled=evidence("labelled"),
        pooled=evidence("pooled") if "pooled_sizes" in stored else None,
        judged=left_out("judged"),
        draw=draw,
        curve=stored.optional("curve", "2c"),
        link=Link(*(real(slope, "link") for slope in stored.facts["link"])),
        softening=positive(stored.facts["softening"], "softening"),
        own_probabilities=ranks("own") if "own_values" in stored else None,
        familiarity=tuple(ranks(name) for name in MEASURES if f"{name}_values" in stored),
    )


def _left_out_arrays(name: str, left_out: LeftOut | None) -> dict[str, np.ndarray]:
    if left_out is None:
        return {}
    arrays = {f"{name}_{key}": getattr(left_out, key) for key in ("scores", "weights", "nearness")}
    return arrays | _sparse_arrays(f"{name}_targets", left_out.targets)


def _sparse_arrays(name: str, matrix: csr_array) -> dict[str, np.ndarray]:
    counts, columns = (
        part.astype(np.min_scalar_type(-1 - matrix.shape[1])) for part in (np.diff(matrix.indptr), matrix.indices)
    )
    return {f"{name}_counts": counts, f"{name}_columns": columns, f"{name}_values": matrix.data}


def _sparse(stored: StoredState, name: str, rows: str) -> csr_array:
    width = stored.sizes["c"]
    starts = np.cumsum(np.append(0, stored.indices(f"{name}_counts", [rows], 0, width + 1)))
    stored.sizes[name] = int(starts[-1])
    columns = stored.indices(f"{name}_columns", [name], 0, width)
    values = stored.host(f"{name}_values", [name], kind="i" if name == "row_tags" else "f")
    return csr_array((values, columns, starts), (starts.size - 1, width))


def _from_version_1(old: StoredState) -> StoredState:
    """Version 1 holds labels in place of columns, only the fitted classes, one temperature and one measure."""
    classes = old.sorted_labels("classes", "c")
    facts: dict[str, Any] = old.facts | {"tag_type": None, "softening": 1.0}
    arrays = dict(old.arrays)
    arrays["description_columns"] = described = positions(old.labels("description_labels", "g"), classes)
    if "rows" in old:
        arrays["row_columns"] = positions(old.labels("row_labels", "n"), classes)
        arrays["sources"] = np.append(np.full(described.size, -1), np.flatnonzero(old.host("row_weights", "n")))
    if "coefficients" in old:
        columns = find_classes(old.labels("fitted", "z"), classes, "fitted")
        spread = OneHot(columns, classes.size)[:]
        facts.update(ridge=facts["settings"][1], link=[positive(facts["sharpness"], "sharpness"), 0.0])
        coefficients = old.host("coefficients", "zm")
        arrays["coefficients"] = (spread.T @ coefficients).astype(coefficients.dtype)
        arrays["is_distinct"] = np.ones(coefficients.shape[1], np.int8)
        arrays["labelled_sizes"] = old.host("sizes", "z") @ spread
        if (best := old.host("best_scores", "l")).size:
            least = positive(facts["least_share"], "least_share")
            arrays.update(best_values=best, best_shares=np.append(least, old.host("shares", "l")))
        if "rows" not in old:
            own = OneHot(columns[old.indices("left_out_classes", "l", 0, columns.size)], classes.size)[:]
            left_out = LeftOut.of(old.host("left_out_scores", "lz") @ spread, own, old.host("left_out_weights", "l"))
            arrays.update(labelled_scores=left_out.scores, labelled_weights=left_out.weights)
            arrays.update(_sparse_arrays("labelled_targets", own))
    return replace(old, facts=facts, arrays=arrays)
