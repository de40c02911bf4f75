"""Fitted estimators as versioned .npz files without pickle. docs/model-format.md describes the format."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, Namespace, on_device, to_numpy
from .._core.labels import as_labels
from .._core.rows import to_device_of
from .._estimators.eszsl import ESZSL, LinearESZSL, Solution
from .._estimators.kernel import Kernel, KernelESZSL
from .._estimators.nearest_mean import NearestMean
from .._estimators.search import ESZSLCV
from .._scoring.matrix import prototypes
from .._solves.eszsl import Settings
from .._solves.signatures import Signatures
from .._solves.statistics import Sample, Statistics
from .binary import npz_names, read_npz
from .safety import decoding, replacing

FORMAT, VERSION = "maxsep_gpu", 1
KINDS = {kind.__name__: kind for kind in (ESZSL, ESZSLCV, KernelESZSL, NearestMean)}
SEARCH = ("cv_scores", "feature_ridges", "attribute_ridges")

# The axes of each array. Features, attributes, candidates, classes with statistics, seen classes, rows, the grid.
AXES = {
    **{"classes": "c", "seen": "s", "signatures": "ca", "coef": "da", "feature_names": "d"},
    **{"labels": "z", "counts": "z", "sums": "zd", "gram": "dd", "rows": "nd", "row_scales": "n", "row_labels": "n"},
    **{"dual_coef": "na", "cv_scores": "fg", "feature_ridges": "f", "attribute_ridges": "g"},
}
LABELS = ("classes", "seen", "labels", "row_labels", "feature_names")


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a fitted `ESZSL`, `ESZSLCV`, `KernelESZSL` or `NearestMean` to `path`, whole or not at all.

    The file keeps the statistics, so `partial_fit` and `merge` can go on after `load`. A splitter or a list of splits
    in `cv`, and a generator in `random_state`, are dropped.
    """
    if type(model) not in KINDS.values():
        raise TypeError(
            f"model must be one of {', '.join(KINDS)}, got {type(model).__name__}; "
            "a OneShot or a pipeline holds arbitrary objects, which only pickle can store"
        )
    check_is_fitted(model)
    facts, arrays = _contents(model)
    arrays = {name: to_numpy(array) for name, array in arrays.items() if array is not None}
    header = {"format": FORMAT, "version": VERSION, "kind": type(model).__name__, "arrays": sorted(arrays), **facts}
    text = json.dumps(header, default=lambda value: to_numpy(value).tolist())
    with replacing(Path(path)) as file:
        np.savez(file, header=np.array(text), **arrays)


def load(path: str | os.PathLike, *, xp: Namespace | None = None, device: Any = None) -> Any:
    """The estimator that `save` wrote, with its arrays in the library `xp` (NumPy if None) and on `device`."""
    path, like = Path(path), prototypes(1, xp=xp, device=device)
    header = _read_header(path)
    with decoding(path, "a maxsep_gpu model"):
        names = list(header["arrays"])
    arrays = {name: read_npz(path, name) for name in names}
    with decoding(path, "a maxsep_gpu model"), on_device(like):
        _check(arrays, header["features"])
        return _restore(header, arrays, like)


def _contents(model: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    parameters = model.get_params(deep=False)
    parameters.pop("signatures", None)
    if isinstance(parameters.get("class_weight"), Mapping):
        parameters["class_weight"] = list(parameters["class_weight"].items())  # JSON would make the keys text
    for name in ("cv", "random_state"):
        if not isinstance(parameters.get(name), (int, np.integer, type(None))):
            del parameters[name]
    candidates, names = model._candidates, getattr(model, "feature_names_in_", None)
    facts = {"parameters": parameters, "features": model.n_features_in_, "numbered": candidates.numbered}
    arrays = {
        "classes": candidates.labels,
        "seen": model.seen_classes_,
        "signatures": candidates.vectors if candidates.described else None,
        "feature_names": None if names is None else names.astype(str),
    }
    if isinstance(model, KernelESZSL):
        return facts | {"kernel": model._kernel}, arrays | {"dual_coef": model.dual_coef_, "rows": model._rows}
    statistics = model._statistics
    arrays |= {name: getattr(statistics, name) for name in ("labels", "counts", "sums", "gram")}
    arrays |= zip(("rows", "row_scales", "row_labels"), statistics.sample or (), strict=False)
    if isinstance(model, LinearESZSL):
        facts["settings"] = model._solution.settings
        arrays["coef"] = model.coef_ if candidates.width and statistics.seen.size else None  # else not solvable yet
    if isinstance(model, ESZSLCV):
        facts["seen_penalty"] = model.seen_penalty_
        arrays |= {name: getattr(model, f"{name}_") for name in SEARCH}
    return facts, arrays


def _read_header(path: Path) -> dict[str, Any]:
    foreign = ValueError(f"{path} is not a maxsep_gpu model: it lacks the header that save and 'maxsep fit' write")
    if "header" not in npz_names(path):
        raise foreign
    text = read_npz(path, "header")
    with decoding(path, "a maxsep_gpu model"):
        header = json.loads(text.item())
        ours = header.get("format") == FORMAT
        newer = ours and header["version"] > VERSION
    if not ours:
        raise foreign
    if newer:
        raise ValueError(
            f"{path} has model format version {header['version']}, newer than this package's {VERSION}; "
            "upgrade maxsep-gpu"
        )
    return header


def _check(arrays: dict[str, np.ndarray], features: int) -> None:
    """The archive's checksums catch damage; this catches a file that was edited or put together wrongly."""
    sizes = {"d": features}
    for name, array in arrays.items():
        if array.shape != tuple(sizes.setdefault(axis, n) for axis, n in zip(AXES[name], array.shape, strict=True)):
            raise ValueError(f"{name} has shape {array.shape}, which does not fit the other arrays")
        if name in ("classes", "seen", "labels") and not np.array_equal(as_labels(array, name), np.unique(array)):
            raise ValueError(f"{name} is not sorted and distinct")
        if name not in LABELS and not (array.dtype.kind == "f" and np.isfinite(array).all()):
            raise ValueError(f"{name} must hold finite floats")
    if "signatures" not in arrays and sizes.get("a", sizes["c"] - 1) != sizes["c"] - 1:
        raise ValueError("the signatures are missing")


def _restore(header: dict[str, Any], arrays: dict[str, np.ndarray], like: Array) -> Any:
    def placed(name: str, needed: bool = True) -> Array:
        return to_device_of(arrays[name], like) if needed or name in arrays else None

    kind, parameters = KINDS[header["kind"]], header["parameters"]
    candidates = Signatures(arrays["classes"], vectors := placed("signatures", False), header["numbered"])
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    if kind is not NearestMean:
        named = vectors is not None and not candidates.numbered
        labels = candidates.labels.tolist()
        parameters["signatures"] = {label: vectors[i, :] for i, label in enumerate(labels)} if named else vectors
    model = kind(**parameters)
    model.n_features_in_ = header["features"]
    if "feature_names" in arrays:
        model.feature_names_in_ = arrays["feature_names"].astype(object)

    if kind is KernelESZSL:
        model._kernel, model.dual_coef_ = Kernel(*header["kernel"]), placed("dual_coef")
        model._rows = placed("rows", model._kernel.name != "precomputed")
        model._candidates, model.seen_classes_ = candidates, arrays["seen"]
        return model
    sample = Sample(placed("rows"), arrays["row_scales"], arrays["row_labels"]) if "rows" in arrays else None
    gram = placed("gram", kind is not NearestMean and sample is None)
    statistics = Statistics(arrays["labels"], arrays["counts"], placed("sums"), gram, sample)
    if kind is NearestMean:
        model._adopt(statistics)
        return model
    solution = Solution(statistics, candidates, Settings.checked(*header["settings"]))
    if "coef" in arrays:
        solution.coef = placed("coef")
    model._become(solution)
    if kind is ESZSLCV:
        model.feature_ridge_, model.attribute_ridge_, _ = solution.settings
        model.seen_penalty_ = float(header["seen_penalty"])
        for name in SEARCH:
            setattr(model, f"{name}_", arrays[name])
    return model
