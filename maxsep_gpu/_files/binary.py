"""Arrays from NumPy, safetensors and torch files. No code in a file is ever run."""

import math
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .._core.checks import require_memory
from .formats import TORCH, Source
from .safety import UnsupportedError, decoding

REMEDY = "save it as .npy, which is read in chunks"
SAFETENSORS_TYPES = {
    "BOOL",
    "BF16",
    "F16",
    "F32",
    "F64",
    *(f"{sign}{bits}" for sign in "IU" for bits in (8, 16, 32, 64)),
}


def read_array(source: Source) -> np.ndarray:
    """The array that `source` names. An .npy file is mapped, not read."""
    path, key = source
    match path.suffix.lower():
        case ".npz":
            if {"format", "indices", "indptr"} <= set(npz_names(path)) and key is None:
                raise UnsupportedError(f"{path} holds a sparse matrix; save matrix.toarray() as .npy")
            return read_npz(path, key)
        case ".safetensors":
            return _read_safetensors(path, key)
        case suffix if suffix in TORCH:
            return _read_torch(path, key)
    if key is not None:
        raise ValueError(f"{path} holds one array; leave out ':{key}'")
    return _read_npy(path)


def _choose(path: Path, key: str | None, names: list[str]) -> str:
    """The key that was asked for, or the only one."""
    if key in names or (key is None and len(names) == 1):
        return names[0] if key is None else key
    problem = f"has no array {key!r}" if key else f"has {len(names)} arrays that could be meant"
    raise ValueError(f"{path} {problem}; name one as {path.name}:NAME, of: {', '.join(names[:20]) or 'none'}")


def _check_header(path: Path, file: Any, size: int) -> tuple[tuple[int, ...], np.dtype]:
    """Compare what an .npy header claims with the bytes that follow it, before anything is allocated."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise UnsupportedError(
            f"{path} holds pickled objects, which are never loaded; save numbers, or text with astype(str)"
        )
    if (claimed := math.prod(shape) * dtype.itemsize) != (held := size - file.tell()):
        raise ValueError(f"its header claims shape {shape}, which is {claimed:,} bytes, but it holds {held:,}")
    return shape, dtype


def _read_npy(path: Path) -> np.ndarray:
    with decoding(path, "an .npy file"), path.open("rb") as file:
        _check_header(path, file, path.stat().st_size)
        return np.load(path, mmap_mode="r", allow_pickle=False)


def npz_names(path: Path) -> list[str]:
    with decoding(path, "an .npz file"), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read_npz(path: Path, key: str | None) -> np.ndarray:
    name = _choose(path, key, npz_names(path)) + ".npy"
    with decoding(path, "an .npz file"), zipfile.ZipFile(path) as archive, archive.open(name) as file:
        shape, dtype = _check_header(path, file, archive.getinfo(name).file_size)
        require_memory(shape, dtype.itemsize, np.empty(0), REMEDY)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _read_safetensors(path: Path, key: str | None) -> np.ndarray:
    import safetensors

    with decoding(path, "a safetensors file"):
        file = safetensors.safe_open(path, framework="numpy")
    name = _choose(path, key, list(file.keys()))
    with decoding(path, "a safetensors file"), file:
        require_memory((path.stat().st_size,), 1, np.empty(0), REMEDY)
        if (dtype := file.get_slice(name).get_dtype()) not in SAFETENSORS_TYPES:
            raise _unsupported_type(path, f"float8 ({dtype})" if dtype.startswith("F8") else dtype)
        if dtype != "BF16":
            return file.get_tensor(name)
        tensor = dict(safetensors.deserialize(path.read_bytes()))[name]  # NumPy lacks bfloat16: a float32's top half
        return np.left_shift(np.frombuffer(tensor["data"], "<u2"), 16, dtype="u4").view("f4").reshape(tensor["shape"])


def _read_torch(path: Path, key: str | None) -> np.ndarray:
    """A tensor, or an entry of a dict. A list of tensors is stacked, and a list of text or numbers may be labels."""
    try:
        import torch
    except ImportError:
        raise ImportError(f"{path} needs torch: pip install 'maxsep-gpu[torch]', or save it as .npy") from None

    with decoding(path, "a torch file"):
        require_memory((path.stat().st_size,), 1, np.empty(0), REMEDY)
        try:
            value = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            if "GLOBAL" not in str(error):
                raise ValueError("its index of tensors is malformed") from error
            raise UnsupportedError(
                f"{path} holds pickled objects, which are never loaded; save a tensor or a dict of tensors"
            ) from None
    if isinstance(value, Mapping):
        entries = {name: entry for name, entry in _flattened(value) if isinstance(entry, (torch.Tensor, list, tuple))}
        value = entries[_choose(path, key, list(entries))]
    elif key is not None:
        raise ValueError(f"{path} holds one array; leave out ':{key}'")
    if isinstance(value, (list, tuple)):
        if not any(isinstance(item, torch.Tensor) for item in value):
            return np.array(value, dtype=object)
        if len({getattr(item, "shape", None) for item in value}) == 1:
            value = torch.stack(list(value))
    if not isinstance(value, torch.Tensor):
        raise UnsupportedError(f"{path} holds a {type(value).__name__}; save a tensor or a dict of tensors")
    if value.layout != torch.strided:
        raise UnsupportedError(f"{path} holds a sparse tensor; save tensor.to_dense()")
    try:
        return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    except TypeError:
        raise _unsupported_type(path, str(value.dtype)) from None


def _flattened(entries: Mapping, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of nested dicts, under names joined by points."""
    for name, entry in entries.items():
        yield from _flattened(entry, f"{prefix}{name}.") if isinstance(entry, Mapping) else [(f"{prefix}{name}", entry)]


def _unsupported_type(path: Path, dtype: str) -> UnsupportedError:
    return UnsupportedError(f"{path} holds {dtype} values, a type that is not read; convert them to float16 or float32")
