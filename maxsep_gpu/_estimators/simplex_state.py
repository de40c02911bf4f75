"""The arrays that a `SimplexClassifier` stores in a model file or a pickle. docs/model-format.md lists them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import Array, cast, join
from .._core.checks import positive, real
from .._core.labels import among, positions
from .._core.rows import take_rows
from .._solves.kernel.data import OneHot
from .._solves.kernel.kernels import Gaussian, Points
from .._solves.kernel.leave_one_out import LeftOut, Link, Ranks
from .._solves.kernel.model import Evidence, Model
from .simplex_examples import Examples, find_classes
from .simplex_fit import Fit, Settings
from .state import State, StoredState

MEASURES = ("best", "nearness")  # those of familiarity


def export_fit(state: State, fit: Fit) -> None:
    examples, arrays = fit.examples, state.arrays
    state.facts.update(settings=list(fit.settings), tag_type=examples.tag_type)
    arrays.update(descriptions=examples.signatures, description_columns=examples.described, rows=examples.X)
    arrays.update(row_weights=examples.weights, transduction=fit.transduction, fingerprint=fit.fingerprint)
    if examples.X is not None:
        arrays.update(_sparse_arrays("row_tags", examples.y) if examples.tag_type else {"row_columns": examples.y})
    if (model := fit.model) is None:
        return
    state.facts.update(gamma=model.kernel.gamma, ridge=model.ridge, link=list(model.link), softening=model.softening)
    # The points that come from rows in the file are left out, since they would double its size.
    points = model.points.vectors[: len(model.points) if examples.X is None else examples.described.size, :]
    arrays.update(centre=model.kernel.centre, points=points, coefficients=model.coefficients, curve=model.curve)
    arrays.update(sources=model.sources, is_distinct=model.is_distinct.astype(np.int8))
    for name, ranks in [("own", model.own_probabilities), *zip(MEASURES, model.familiarity, strict=False)]:
        if ranks is not None:
            arrays.update({f"{name}_values": ranks.values, f"{name}_shares": ranks.shares})
    for name, evidence in (("labelled", model.labelled), ("pooled", model.pooled)):
        if evidence is not None:
            arrays[f"{name}_sizes"] = evidence.sizes
        if evidence is not None and (left_out := evidence.left_out) is not None:
            arrays.update({f"{name}_{key}": getattr(left_out, key) for key in ("scores", "weights", "nearness")})
            arrays.update(_sparse_arrays(f"{name}_targets", left_out.targets))


def restore_fit(stored: StoredState) -> Fit:
    stored = _from_version_1(stored) if stored.facts["version"] == 1 else stored
    tag_type = stored.facts["tag_type"] and np.dtype(stored.facts["tag_type"]).name
    classes = stored.labels("classes", "c") if tag_type else stored.sorted_labels("classes", "c")
    X, y, weights = None, None, stored.optional("row_weights", "n")
    if "rows" in stored:
        X = stored.array("rows", "nd", keep_dtype=True)
        y = _sparse(stored, "row_tags", "n") if tag_type else stored.indices("row_columns", "n", -1, classes.size)
    described = stored.indices("description_columns", "g", 0, classes.size)
    examples = Examples(classes, X, y, weights, stored.array("descriptions", "gd"), described, tag_type)
    settings = Settings(*stored.facts["settings"])
    return Fit(
        examples,
        settings,
        seen=among(classes, stored.labels("seen", "s")),
        model=_restore_model(stored, X, settings.balanced) if "coefficients" in stored else None,
        transduction=stored.indices("transduction", "n", 0, classes.size) if "transduction" in stored else None,
        fingerprint=stored.optional("fingerprint", "fe"),
    )


def _restore_model(stored: StoredState, X: Array | None, balanced: bool) -> Model:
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

    def evidence(name: str) -> Evidence:
        sizes, rows = stored.host(f"{name}_sizes", "c"), f"{name} rows"
        if f"{name}_scores" not in stored:
            return Evidence(sizes, None)
        scores, targets = stored.host(f"{name}_scores", [rows, "c"]), _sparse(stored, f"{name}_targets", rows)
        weights, nearness = stored.host(f"{name}_weights", [rows]), stored.optional(f"{name}_nearness", [rows])
        return Evidence(sizes, LeftOut(scores, targets, weights, nearness))

    stored.sizes["2"] = 2
    return Model(
        kernel,
        Points.of(vectors),
        coefficients,
        sources,
        is_distinct=stored.indices("is_distinct", "m", 0, 2).astype(bool),
        ridge=positive(stored.facts["ridge"], "ridge"),
        balanced=balanced,
        labelled=evidence("labelled"),
        pooled=evidence("pooled") if "pooled_sizes" in stored else None,
        curve=stored.optional("curve", "2c"),
        link=Link(*(real(slope, "link") for slope in stored.facts["link"])),
        softening=positive(stored.facts["softening"], "softening"),
        own_probabilities=ranks("own") if "own_values" in stored else None,
        familiarity=tuple(ranks(name) for name in MEASURES if f"{name}_values" in stored),
    )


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
