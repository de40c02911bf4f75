"""Features, labels and class vectors from `FILE` or `FILE:KEY`, in whichever format the name ends with."""

from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.labels import as_labels, require_distinct
from .._core.rows import as_matrix, require_finite, to_device_of
from . import binary, tables

TABLES = (".csv", ".tsv", ".txt")
FORMATS = (".npy", ".npz", ".safetensors", ".parquet", *TABLES)


def split(source: str) -> tuple[Path, str | None]:
    """The file and the key. A colon may also be part of the path."""
    name, _, key = source.rpartition(":")
    if Path(name).suffix.lower() in FORMATS and not Path(source).exists():
        return Path(name), key
    return Path(source), None


def read_matrix(source: str) -> np.ndarray:
    """One vector a row; an .npy file is mapped, not read."""
    return _named_rows(source, names=False)[1]


def read_classes(source: str, like: Array) -> Any:
    """Class vectors beside `like`: a mapping if the file names its rows, else an array."""
    names, vectors = _named_rows(source, names=True)
    require_finite(vectors, source)
    vectors = to_device_of(np.array(vectors, dtype=np.float64), like)
    if names is None:
        return vectors
    require_distinct(names, source)
    return dict(zip(names.tolist(), vectors, strict=True))


def read_labels(source: str, rows: int) -> np.ndarray:
    path, key = split(source)
    if path.suffix.lower() in TABLES:
        labels = tables.read_column(path, key, rows)
    elif path.suffix.lower() == ".parquet":
        labels = binary.read_parquet(path, binary.choose(path, key, binary.parquet_columns(path)[1], "plain column"))
    else:
        labels = _read_array(path, key)
    labels = as_labels(labels, source)
    if labels.size != rows:
        raise ValueError(f"{source} has {labels.size:,} labels, but the features have {rows:,} rows")
    return np.strings.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels


def spelt_like(labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether 3 is a number or a name depends on the other labels in its file, so follow the known ones."""
    if known.dtype.kind == "U":
        return labels.astype(str)
    return tables.as_written(labels.tolist()) if labels.dtype.kind == "U" else labels


def _named_rows(source: str, names: bool) -> tuple[np.ndarray | None, np.ndarray]:
    path, key = split(source)
    labels = None
    if path.suffix.lower() in TABLES and key is None:
        labels, matrix = tables.read_numbers(path)
    elif path.suffix.lower() == ".parquet":
        lists, plain = binary.parquet_columns(path)
        matrix = binary.read_parquet(path, binary.choose(path, key, lists, "list column"))
        if names and len(plain) > 1:
            raise ValueError(f"{path} has several columns that could name the classes, {', '.join(plain)}; keep one")
        if names and plain:
            labels = as_labels(binary.read_parquet(path, plain[0]), source)
    else:
        matrix = _read_array(path, key)
    return labels, as_matrix(matrix, source)


def _read_array(path: Path, key: str | None) -> np.ndarray:
    match path.suffix.lower():
        case ".npz":
            return binary.read_npz(path, key)
        case ".safetensors":
            return binary.read_safetensors(path, key)
        case ".npy" if key is None:
            return binary.read_npy(path)
        case suffix if suffix in FORMATS:
            raise ValueError(f"{path} holds one array; leave out ':{key}'")
    raise ValueError(f"{path} has no known format: its name must end with {', '.join(FORMATS)}")
