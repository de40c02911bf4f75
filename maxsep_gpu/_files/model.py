"""Fitted estimators as versioned .npz files without pickle. docs/model-format.md describes the format."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import _estimators
from .._core.arrays import Namespace, on_device, to_numpy
from .._estimators.state import StoredState
from .._scoring.matrix import prototypes
from .binary import npz_names, read_npz
from .safety import decoding, replacing

FORMAT = "maxsep_gpu"
KINDS = {  # the module of each estimator, which is imported only when a file needs it
    **{name: f"{_estimators.__name__}.{module}" for name, module in _estimators.MODULES.items()},
    "TextClassifier": "maxsep_gpu.text",
}


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a fitted estimator to `path`, whole or not at all. Every estimator but `OneShot` can be saved.

    The file keeps what the model knows of its rows, so `partial_fit`, `merge` and `relabel` can go on after `load`.
    A splitter or a list of splits in `cv`, and a generator in `random_state`, are dropped.

    Examples:
        >>> import pathlib, tempfile
        >>> from maxsep_gpu import NearestMean, save
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "model.npz")
        ...     save(NearestMean().fit([[1, 0], [0, 1]], ["east", "north"]), path)
        ...     path.exists()
        True
    """
    require_savable(model)
    state = model.export_state()
    arrays: dict[str, Any] = {name: to_numpy(array) for name, array in state.arrays.items() if array is not None}
    header = {"format": FORMAT, "kind": type(model).__name__, "arrays": sorted(arrays)}
    text = json.dumps(header | state.facts, default=_to_json)
    with replacing(Path(path)) as file:
        np.savez(file, header=np.array(text), **arrays)


def load(path: str | os.PathLike, *, xp: Namespace | None = None, device: Any = None) -> Any:
    """The estimator that `save` wrote, with its arrays in the library `xp` (NumPy if None) and on `device`.

    Examples:
        >>> import tempfile
        >>> from maxsep_gpu import NearestMean, load, save
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(NearestMean().fit([[1, 0], [0, 1]], ["east", "north"]), f"{folder}/model.npz")
        ...     load(f"{folder}/model.npz").predict([[3, 1]]).tolist()
        ['east']
    """
    path, like = Path(path), prototypes(1, xp=xp, device=device)
    header = _read_header(path)
    with decoding(path, "a maxsep_gpu model"):
        names = list(header["arrays"])
    arrays = {name: read_npz(path, name) for name in names}
    with decoding(path, "a maxsep_gpu model"), on_device(like):
        if (kind := savable_class(header["kind"])) is None:
            raise ValueError(f"this version of maxsep-gpu cannot load a {header['kind']}")
        return kind.from_state(StoredState(header, arrays, like))


def require_savable(model: Any) -> None:
    """Refuse anything but a fitted estimator of this package whose state is plain arrays."""
    if savable_class(type(model).__name__) is not type(model):
        raise TypeError(
            f"model must be one of {', '.join(filter(savable_class, KINDS))}, "
            f"got {type(model).__name__}; a OneShot or a pipeline holds arbitrary objects, which only pickle can store"
        )
    check_is_fitted(model)


def savable_class(name: str) -> Any:
    """The estimator of this name, if it can be saved."""
    if name not in KINDS:
        return None
    kind = getattr(import_module(KINDS[name]), name)
    return kind if kind.savable else None


def _to_json(value: Any) -> Any:
    return {"bytes": value.hex()} if isinstance(value, bytes) else to_numpy(value).tolist()


def _from_json(members: dict[str, Any]) -> Any:
    return bytes.fromhex(members["bytes"]) if members.keys() == {"bytes"} else members


def _read_header(path: Path) -> dict[str, Any]:
    foreign = ValueError(f"{path} is not a maxsep_gpu model: it lacks the header that save and 'maxsep fit' write")
    if "header" not in npz_names(path):
        raise foreign
    text = read_npz(path, "header")
    with decoding(path, "a maxsep_gpu model"):
        header = json.loads(text.item(), object_hook=_from_json)
        ours = header.get("format") == FORMAT
        kind = savable_class(header["kind"]) if ours else None
        known = 1 if kind is None else kind.format_version
        newer = ours and header["version"] > known
    if not ours:
        raise foreign
    if newer:
        raise ValueError(
            f"{path} has model format version {header['version']}, newer than this package's {known}; "
            "upgrade maxsep-gpu"
        )
    return header
