"""From Python to a cubin, with no need for a driver or a GPU: Numba emits PTX, and nvJitLink fits it to a card."""

import functools
import importlib
import importlib.metadata
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from types import FunctionType, SimpleNamespace
from unittest import mock

import numpy as np

from .. import contract
from ..sources import fingerprint
from .sizes import OLDEST, WARP, resident_warps, warps

ENTRY = "kernel"

_patching = threading.Lock()


def compile_ptx(function: FunctionType, signature: tuple[object, ...], bounds: tuple[int, int]) -> str:
    """numba-cuda, around two faults of its 0.30 releases."""
    from numba import cuda

    # It asks the driver for a card's capability to compile a helper, which also opens a context on device 0.
    card = SimpleNamespace(compute_capability=OLDEST)
    with _patching, mock.patch.object(cuda.dispatcher, "get_current_device", return_value=card):
        with mock.patch.object(np, "row_stack", np.vstack, create=True):  # it names this, which NumPy 2.5 removed
            importlib.import_module("numba.cuda.np.arrayobj")
        ptx: str = cuda.compile_ptx(function, signature, cc=OLDEST, launch_bounds=bounds)[0]
    return ptx.replace(ptx.partition(".entry ")[2].partition("(")[0], ENTRY)


def ptx(kernel: str, dtype: str) -> str:
    from numba import types

    from . import losses, scan, selection

    function = next(getattr(module, kernel) for module in (scan, selection, losses) if hasattr(module, kernel))
    bounds = warps(kernel) * WARP, resident_warps(kernel, dtype) // warps(kernel)
    return compile_ptx(function, (*contract.signature(kernel, dtype, types), types.int64), bounds)


def link(source: str, architecture: str, *options: str) -> tuple[bytes, str]:
    """The cubin for an architecture such as 'sm_90', and the linker's log."""
    from cuda.bindings import nvjitlink

    flags = [f"-arch={architecture}", *options]
    linker, data = nvjitlink.create(len(flags), flags), source.encode()
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, data, len(data), ENTRY)
        nvjitlink.complete(linker)
        image, log = bytearray(nvjitlink.get_linked_cubin_size(linker)), bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_linked_cubin(linker, image)
        if log:
            nvjitlink.get_info_log(linker, log)
        return bytes(image), log.decode()
    finally:
        nvjitlink.destroy(linker)


def cubin(kernel: str, dtype: str, architecture: str) -> bytes:
    """From the disk cache if it is there, which spares a process the import of Numba."""
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    name = f"{kernel}-{dtype}-{architecture}-{_toolkit()}-{fingerprint('cuda')}.cubin"
    path = Path(home, "maxsep_gpu", name)
    with suppress(OSError):
        return path.read_bytes()
    image = link(ptx(kernel, dtype), architecture)[0]
    with suppress(OSError):  # without a place to write, every process compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, name).write_bytes(image)
            Path(folder, name).replace(path)
    return image


@functools.cache
def _toolkit() -> str:
    return "-".join(importlib.metadata.version(package) for package in ("numba-cuda", "cuda-bindings"))
