"""Readers for published zero-shot benchmarks. Nothing is downloaded."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._files.matlab import read_matlab

__all__ = ["load_xlsa17"]

OPTIONAL = ("train_loc", "val_loc", "allclasses_names")  # some releases lack these


class _Benchmark(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    signatures: np.ndarray
    class_names: np.ndarray | None
    trainval: np.ndarray
    test_seen: np.ndarray
    test_unseen: np.ndarray
    train: np.ndarray | None
    val: np.ndarray | None


def load_xlsa17(folder: str | os.PathLike) -> _Benchmark:
    """A data set in the layout of Xian, Lampert, Schiele and Akata (TPAMI 2018): res101.mat and att_splits.mat.

    Returns:
        `.X` (n, d); `.y` (n,), from 0; `.signatures` (classes, attributes); `.class_names`; and the row numbers, from
        0, `.trainval`, `.test_seen`, `.test_unseen`, `.train` and `.val`. The names and the last two are None where
        the release lacks them. Those two keep only rows of `.trainval`, since some releases mix test rows into them.

    Examples:
        A data set of three images, two of a seen class and one of an unseen one:

        >>> import tempfile
        >>> import numpy as np
        >>> from scipy.io import savemat
        >>> from maxsep_gpu.datasets import load_xlsa17
        >>> splits = {"trainval_loc": [1], "test_seen_loc": [2], "test_unseen_loc": [3]}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     savemat(f"{folder}/res101.mat", {"features": np.ones((2048, 3)), "labels": [1, 1, 2]})
        ...     savemat(f"{folder}/att_splits.mat", {"att": np.ones((85, 2)), **splits})
        ...     data = load_xlsa17(folder)
        >>> data.X.shape, data.signatures.shape, data.y[data.test_unseen].tolist()
        ((3, 2048), (2, 85), [1])
    """
    splits_path, images_path = Path(folder, "att_splits.mat"), Path(folder, "res101.mat")
    splits = _read(splits_path, ("att", "trainval_loc", "test_seen_loc", "test_unseen_loc"), OPTIONAL)
    images = _read(images_path, ("features", "labels"))
    X, signatures = images["features"].T, splits["att"].T
    y = _from_zero(images["labels"], signatures.shape[0], f"labels in {images_path}")
    if y.size != X.shape[0]:
        raise ValueError(f"{images_path} has {y.size} labels but features of shape {X.T.shape}; it needs a column each")

    def rows(name: str) -> Any:
        key = f"{name}_loc"
        return _from_zero(splits[key], y.size, f"{key} in {splits_path}") if key in splits else None

    trainval, names = rows("trainval"), splits.get("allclasses_names")
    train, val = (part if part is None else part[np.isin(part, trainval)] for part in (rows("train"), rows("val")))
    return _Benchmark(X, y, signatures, names, trainval, rows("test_seen"), rows("test_unseen"), train, val)


def _read(path: Path, needed: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    contents = read_matlab(path, needed + optional)
    for name in needed:
        if not isinstance(array := contents.get(name), np.ndarray) or array.ndim != 2 or array.dtype.kind not in "iuf":
            raise ValueError(f"{path} lacks the numeric matrix {name!r} that the xlsa17 layout has")
    return contents


def _from_zero(values: np.ndarray, count: int, name: str) -> np.ndarray:
    """MATLAB counts from 1, often in a type too small to compute in."""
    if (odd := values[~np.isin(values, np.arange(1, count + 1))]).size:
        raise ValueError(f"{name} must be between 1 and {count}, got {odd[0]}; are both files of one data set?")
    return values.ravel().astype(np.int64) - 1
