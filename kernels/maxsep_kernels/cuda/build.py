"""From Python to a cubin, with no need for a driver or a GPU: Numba compiles, and nvJitLink fits the card.

The linker gets NVVM's IR and not PTX, which it would treat as relocatable code: before sm_90, each shuffle and warp
barrier then becomes a call, around which registers spill.
"""

import functools
import importlib
import importlib.metadata
import os
import re
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from .. import contract
from ..sources import fingerprint
from .sizes import OLDEST, WARP, resident_warps, warps

_patching = threading.Lock()


def lto_ir(kernel: str, dtype: str) -> bytes:
    """A kernel in NVVM's link-time form, which serves every card from the oldest on."""
    from numba import cuda, types

    from . import losses, scan, selection

    function = next(getattr(module, kernel) for module in (scan, selection, losses) if hasattr(module, kernel))
    signature = (*contract.signature(kernel, dtype, types), types.int64)
    bounds = warps(kernel) * WARP, resident_warps(kernel, dtype) // warps(kernel)
    # numba-cuda 0.30 asks the driver for a card's capability to compile a helper, which opens a context on device 0.
    card = SimpleNamespace(compute_capability=OLDEST)
    with _patching, mock.patch.object(cuda.dispatcher, "get_current_device", return_value=card):
        with mock.patch.object(np, "row_stack", np.vstack, create=True):  # it names this, which NumPy 2.5 removed
            importlib.import_module("numba.cuda.np.arrayobj")
        options = {"device": False, "abi": "numba", "cc": OLDEST, "launch_bounds": bounds}
        return cuda.compile(function, signature, output="ltoir", **options)[0]


def link(code: bytes, architecture: str, *options: str) -> tuple[bytes, str]:
    """The cubin for an architecture such as 'sm_90' (with '-ptx', the PTX behind it), and the linker's log."""
    from cuda.bindings import nvjitlink

    def fetch(what: str) -> bytes:
        buffer = bytearray(getattr(nvjitlink, f"get_{what}_size")(linker))
        if buffer:
            getattr(nvjitlink, f"get_{what}")(linker, buffer)
        return bytes(buffer)

    flags = [f"-arch={architecture}", "-lto", *options]
    linker = nvjitlink.create(len(flags), flags)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "kernel")
        nvjitlink.complete(linker)
        return fetch("linked_ptx" if "-ptx" in options else "linked_cubin"), fetch("info_log").decode()
    finally:
        nvjitlink.destroy(linker)


def entry(image: bytes) -> bytes:
    """The mangled name of a cubin's kernel, from that of the section which holds its arguments."""
    return re.findall(rb"\.nv\.constant0\.(\w+)", image)[0]


def cubin(kernel: str, dtype: str, architecture: str) -> bytes:
    """From the disk cache if it is there, which spares a process the import of Numba."""
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    name = f"{kernel}-{dtype}-{architecture}-{_toolkit()}-{fingerprint('cuda')}.cubin"
    path = Path(home, "maxsep_gpu", name)
    with suppress(OSError):
        return path.read_bytes()
    image = link(lto_ir(kernel, dtype), architecture)[0]
    with suppress(OSError):  # without a place to write, every process compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, name).write_bytes(image)
            Path(folder, name).replace(path)
    return image


@functools.cache
def _toolkit() -> str:
    return "-".join(importlib.metadata.version(package) for package in ("numba-cuda", "cuda-bindings"))
