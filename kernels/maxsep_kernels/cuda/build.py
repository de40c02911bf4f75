"""From Python to a cubin, with no need for a driver or a GPU: Numba compiles, and nvJitLink specialises.

The linker gets NVVM's IR and not PTX. That lets it fold a variant's constants into the kernel. It would also treat PTX
as relocatable code: before sm_90, each shuffle and warp barrier then becomes a call, around which registers spill.
"""

import functools
import hashlib
import importlib
import importlib.metadata
import logging
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import contract
from ..sources import fingerprint
from .sizes import CONSTANT, OLDEST, PROBE, Layout, Variant, register_limit

_compiling = threading.Lock()


@contextmanager
def _replaced(module: Any, name: str, value: Any) -> Iterator[None]:
    before = vars(module).get(name)
    setattr(module, name, value)
    try:
        yield
    finally:
        delattr(module, name) if before is None else setattr(module, name, before)


def _compile(function: Any, signature: Any, **options: Any) -> bytes:
    """NVVM's link-time form of a function, which serves every card from the oldest on."""
    from numba import cuda

    # numba-cuda 0.30 asks the driver for a card's capability to compile a helper, which opens a context on device 0.
    card = SimpleNamespace(compute_capability=OLDEST)
    with _compiling, _replaced(cuda.dispatcher, "get_current_device", lambda: card):
        with _replaced(np, "row_stack", np.vstack):  # it names this function, which NumPy 2.5 removed
            importlib.import_module("numba.cuda.np.arrayobj")
        return cuda.compile(function, signature, output="ltoir", cc=OLDEST, **options)[0]


def _do_nothing() -> None:
    pass


@functools.cache
def lto_ir(kernel: str, dtype: str) -> bytes:
    """What all variants of a kernel are linked from."""
    from numba import types

    from . import gaussian, losses, merges, scan, selection

    if kernel == PROBE[0]:
        return _compile(_do_nothing, (), device=False, abi="numba")
    modules = (scan, selection, losses, merges, gaussian)
    function = next(getattr(module, kernel) for module in modules if hasattr(module, kernel))
    layout = types.NamedUniTuple(types.int64, len(Layout._fields), Layout)
    signature = (*contract.signature(kernel, dtype, types), layout)
    return _compile(function, signature, device=False, abi="numba")


def encode(variant: Variant, capability: tuple[int, int]) -> int:
    """The number that the functions of `variant.py` unpack."""
    return variant.items << 5 | variant.level << 2 | variant.long << 1 | (capability >= (8, 0))


@functools.cache
def _constant(number: int) -> bytes:
    from numba import types

    return _compile(lambda: number, types.int32(), device=True, abi="c", abi_info={"abi_name": CONSTANT})


def link(kernel: str, dtype: str, variant: Variant, capability: tuple[int, int], *options: str) -> tuple[bytes, str]:
    """The cubin of a variant (with '-ptx', the PTX behind it), and the linker's log."""
    from cuda.bindings import nvjitlink

    def fetch(what: str) -> bytes:
        buffer = bytearray(getattr(nvjitlink, f"get_{what}_size")(linker))
        if buffer:
            getattr(nvjitlink, f"get_{what}")(linker, buffer)
        return bytes(buffer)

    flags = ["-arch=sm_{}{}".format(*capability), "-lto", *options]
    flags.append(f"-maxrregcount={register_limit(kernel, dtype, variant)}")
    linker = nvjitlink.create(len(flags), flags)
    try:
        for name, part in (("kernel", lto_ir(kernel, dtype)), ("constant", _constant(encode(variant, capability)))):
            nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, part, len(part), name)
        nvjitlink.complete(linker)
        return fetch("linked_ptx" if "-ptx" in options else "linked_cubin"), fetch("info_log").decode()
    finally:
        nvjitlink.destroy(linker)


def entry(image: bytes) -> bytes:
    """The mangled name of a cubin's kernel, from that of the section which holds its arguments."""
    return re.findall(rb"\.nv\.constant0\.(\w+)", image)[0]


def cubin(kernel: str, dtype: str, variant: Variant, capability: tuple[int, int]) -> bytes:
    """From the disk cache if it is there and whole, which spares a process the import of Numba."""
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    key = hashlib.sha256(repr((variant, capability, toolchain(), fingerprint("cuda"))).encode()).hexdigest()[:24]
    path = Path(home, "maxsep_gpu", f"{kernel}-{dtype}-{key}.cubin")
    with suppress(OSError):
        stored = path.read_bytes()
        if stored == _with_checksum(image := stored[: -hashlib.sha256().digest_size]):
            return image
    _announce(path.parent)
    image = link(kernel, dtype, variant, capability)[0]
    with suppress(OSError):  # without a place to write, every process compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, path.name).write_bytes(_with_checksum(image))
            Path(folder, path.name).replace(path)
    return image


@functools.cache
def _announce(folder: Path) -> None:
    """Say once why a call is slow. A program that has not configured logging prints this on stderr."""
    logging.getLogger("maxsep_gpu").warning(
        "maxsep_gpu is compiling CUDA kernels, which takes some seconds each. This happens once: they are kept in %s",
        folder,
    )


def _with_checksum(image: bytes) -> bytes:
    return image + hashlib.sha256(image).digest()


@functools.cache
def toolchain() -> tuple[str, ...]:
    """Names everything that makes a kernel. It raises if a part is missing, so a warm cache cannot hide that.

    NVVM and nvJitLink report no patch release, so their files' sizes stand in for it.
    """
    from cuda.bindings import nvjitlink, nvvm
    from cuda.pathfinder import load_nvidia_dynamic_lib

    packages = [importlib.metadata.version(name) for name in ("numba", "numba-cuda", "numpy", "cuda-bindings")]
    sizes = [os.path.getsize(load_nvidia_dynamic_lib(name).abs_path) for name in ("nvvm", "nvJitLink")]
    return (*packages, *map(str, (nvvm.version(), nvjitlink.version(), *sizes)))
