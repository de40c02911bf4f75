"""Arrays from NumPy, safetensors and Parquet files. Nothing is unpickled."""

import itertools
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .._core.checks import require_memory
from .safety import decoding

REMEDY = "save it as .npy, which is read in chunks"


def choose(path: Path, key: str | None, names: list[str], what: str) -> str:
    """The key that was asked for, or the only one."""
    if key in names or (key is None and len(names) == 1):
        return names[0] if key is None else key
    problem = f"has no {what} {key!r}" if key else f"has {len(names)} {what}s that could be meant"
    raise ValueError(f"{path} {problem}; name one as {path.name}:NAME, of: {', '.join(names[:20]) or 'none'}")


def _check_header(file: Any, size: int) -> tuple[tuple[int, ...], np.dtype]:
    """Compare what an .npy header claims with the bytes that follow it, before anything is allocated."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded; save numbers, or text with astype(str)")
    if (claimed := math.prod(shape) * dtype.itemsize) != (held := size - file.tell()):
        raise ValueError(f"its header claims shape {shape}, which is {claimed:,} bytes, but it holds {held:,}")
    return shape, dtype


def read_npy(path: Path) -> np.ndarray:
    with decoding(path, "an .npy file"), path.open("rb") as file:
        _check_header(file, path.stat().st_size)
        return np.load(path, mmap_mode="r", allow_pickle=False)


def npz_names(path: Path) -> list[str]:
    with decoding(path, "an .npz file"), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read_npz(path: Path, key: str | None) -> np.ndarray:
    name = choose(path, key, npz_names(path), "array") + ".npy"
    with decoding(path, "an .npz file"), zipfile.ZipFile(path) as archive, archive.open(name) as file:
        shape, dtype = _check_header(file, archive.getinfo(name).file_size)
        require_memory(shape, dtype.itemsize, np.empty(0), REMEDY)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def read_safetensors(path: Path, key: str | None) -> np.ndarray:
    import safetensors

    with decoding(path, "a safetensors file"):
        file = safetensors.safe_open(path, framework="numpy")
    name = choose(path, key, list(file.keys()), "array")
    with decoding(path, "a safetensors file"), file:
        require_memory((path.stat().st_size,), 1, np.empty(0), REMEDY)
        if file.get_slice(name).get_dtype() != "BF16":
            return file.get_tensor(name)
        tensor = dict(safetensors.deserialize(path.read_bytes()))[name]  # NumPy lacks bfloat16: a float32's top half
        return np.left_shift(np.frombuffer(tensor["data"], "<u2"), 16, dtype="u4").view("f4").reshape(tensor["shape"])


def parquet_columns(path: Path) -> tuple[list[str], list[str]]:
    """The names of the list columns, and of the plain ones without the row numbers that pandas adds."""
    import pyarrow.parquet

    with decoding(path, "a Parquet file"):
        fields = [field for field in pyarrow.parquet.read_schema(path) if not field.name.startswith("__index_level")]
        lists = [field.name for field in fields if "list<" in str(field.type)]
        return lists, [field.name for field in fields if field.name not in lists]


def read_parquet(path: Path, name: str) -> np.ndarray:
    """A plain column as a vector, a list column as a matrix."""
    import pyarrow.compute
    import pyarrow.parquet

    with decoding(path, "a Parquet file"), pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
        # The first row stands for all: pyarrow aborts the process when asked for a damaged column's own metadata.
        for first in itertools.islice(file.iter_batches(1, columns=[name]), 1):
            require_memory((file.metadata.num_rows, np.size(first[name][0].as_py())), 8, np.empty(0), REMEDY)
        column = file.read([name])[name]
        missing = np.flatnonzero(column.is_null().to_numpy())
        if "list<" in str(column.type):
            lengths = pyarrow.compute.list_value_length(column).to_numpy()
            values = pyarrow.compute.list_flatten(column).to_numpy()
        else:
            lengths, values = None, column.to_numpy()
    if missing.size:
        raise ValueError(f"row {missing[0]} of {path} has no {name}; fill or remove it")
    if lengths is None or not lengths.size:
        return values
    if (odd := np.flatnonzero(lengths != lengths[0])).size:
        raise ValueError(f"row {odd[0]} of {path} has {lengths[odd[0]]} values in {name}, but row 0 has {lengths[0]}")
    return values.reshape(lengths.size, lengths[0])
