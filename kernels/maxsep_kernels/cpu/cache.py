"""Numba's disk cache, made safe against edited helpers, damaged files and read-only installations."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache

from ..sources import fingerprint


def compile_cached(function: Callable[..., None], signature: Any, name: str) -> Any:
    """Compile `function` as a C function, or load it from the cache entry `name` if that is intact.

    Numba raises on a truncated cache file, and would run whatever machine code a damaged one holds. A checksum is
    therefore stored beside an entry's files, and an entry that does not match it is deleted and compiled again.
    """
    # Numba names cache files after the function and misses edits to its helpers, so the name carries a fingerprint.
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = name = f"{name}_{fingerprint('cpu')}"
    try:
        folder = Path(FunctionCache(renamed).cache_path)
        checksum_file = folder / f"{name}.sha256"
        if not checksum_file.exists() or checksum_file.read_bytes() != _checksum(folder, name):
            for file in _entry_files(folder, name):
                file.unlink(missing_ok=True)
        compiled = numba.cfunc(signature, error_model="numpy", cache=True)(renamed)
        if not compiled.cache_hits:
            checksum_file.write_bytes(_checksum(folder, name))
    except (RuntimeError, OSError):  # No folder can be written, or another process is replacing the entry.
        compiled = numba.cfunc(signature, error_model="numpy")(renamed)
    return compiled


def _entry_files(folder: Path, name: str) -> list[Path]:
    """List Numba's index (.nbi) and data (.nbc) files for a function."""
    return sorted(folder.glob(f"*.{name}-*.nb[ic]"))


def _checksum(folder: Path, name: str) -> bytes:
    return hashlib.sha256(b"".join(file.read_bytes() for file in _entry_files(folder, name))).digest()
