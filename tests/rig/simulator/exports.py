"""Makes the C functions that CuPy calls jump to Python functions of the same name.

The wheel links cudart statically, so those functions are overwritten where they lie. The driver, cuBLAS and cuSOLVER
are shared libraries, for which empty ones of the same name are loaded first and overwritten in the same way.
"""

import atexit
import ctypes
import hashlib
import importlib.util
import inspect
import mmap
import re
import struct
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from cuda import pathfinder

from .. import CACHE
from .machine import INVALID_VALUE, CudaError, machine

# Annotations for the parameters of an exported function. One without is a pointer, a handle or a size.
Int = ctypes.c_int
IntOut = ctypes.POINTER(ctypes.c_int)
Out = ctypes.POINTER(ctypes.c_uint64)

SITE = Path(importlib.util.find_spec("cupy").origin).parents[1]
UNKNOWN_ERROR = 999

callbacks = {}


def export(*names):
    """Export a function under its own name, or under `names`. It may leave out the last parameters, if unused."""

    def register(function):
        def call(*arguments):
            try:
                with machine.lock:
                    return function(*arguments) or 0
            except CudaError as error:
                if str(error):
                    print(f"simulated GPU: {error}", file=sys.stderr)
                return error.status
            except BaseException:  # an exception cannot pass through the C caller
                traceback.print_exc()
                return UNKNOWN_ERROR

        kinds = [
            ctypes.c_uint64 if parameter.annotation is parameter.empty else parameter.annotation
            for parameter in inspect.signature(function).parameters.values()
        ]
        callback = ctypes.CFUNCTYPE(ctypes.c_uint64, *kinds)(call)
        callbacks.update(dict.fromkeys(names or [function.__name__], callback))
        return function

    return register


def address_of(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def build(command, source, suffix=".so"):
    """The file that a compiler makes of `source`, from the cache if it is there."""
    path = CACHE / (hashlib.sha256(repr((command, source)).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            Path(folder, "source").write_text(source)
            subprocess.run([*command, "source", "-o", "output"], cwd=folder, check=True)
            Path(folder, "output").replace(path)
    return path


def link():
    """Redirect every function of the four libraries. One that is not exported says so, and returns an error."""
    loaded = {"cuda": _load_empty_library("libcuda.so.1", [name for name in callbacks if re.match("cu[A-Z]", name)])}
    for prefix, soname in [("cublas", "libcublas.so.13"), ("cusolver", "libcusolver.so.12")]:
        users = [*SITE.glob(f"cupy_backends/cuda/libs/{prefix}.*.so"), *SITE.glob("cupyx/_cusolver.*.so")]
        names = set(re.findall(rf" U ({prefix}\w+)", _symbols("--dynamic", *users)))
        loaded[prefix] = _load_empty_library(soname, sorted(names))
    search = pathfinder.load_nvidia_dynamic_lib
    pathfinder.load_nvidia_dynamic_lib = lambda name: loaded.get(name) or search(name)

    (path,) = SITE.glob("cupy_backends/cuda/api/runtime.*.so")
    offsets = {name: int(offset, 16) for offset, name in re.findall(r"(?m)^(\w+) [tT] (\w+)$", _symbols(path))}
    base = address_of(ctypes.CDLL(str(path)).PyInit_runtime) - offsets["PyInit_runtime"]
    for name, offset in offsets.items():
        if re.match("cuda[A-Z]", name):
            _redirect(base + offset, name)


def _symbols(*arguments):
    return subprocess.check_output(["nm", *arguments], text=True)


def _load_empty_library(soname, names):
    functions = "".join(f".globl {name}\n.type {name}, @function\n{name}: .zero 16\n" for name in names)
    flags = f"-Wl,-soname,{soname},--default-symver,-z,noexecstack"  # NVIDIA's symbols are versioned by the soname
    library = ctypes.CDLL(str(build(["gcc", "-shared", flags, "-xassembler"], functions)), ctypes.RTLD_GLOBAL)
    for name in names:
        _redirect(address_of(library[name]), name)
    return pathfinder.LoadedDL(library._name, False, library._handle, "the simulator")


def _redirect(address, name):
    def missing():
        raise CudaError(INVALID_VALUE, f"{name} is not simulated; add it under tests/rig/simulator")

    if name not in callbacks:
        export(name)(missing)
    page, everything = address & -mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    jump = b"\x48\xb8" + struct.pack("Q", address_of(callbacks[name])) + b"\xff\xe0"  # mov rax, target; jmp rax
    ctypes.pythonapi.mprotect(ctypes.c_void_p(page), ctypes.c_size_t(address + len(jump) - page), everything)
    ctypes.memmove(address, jump, len(jump))
    # CuPy still frees memory while the interpreter is torn down, when no Python function can run.
    atexit.register(ctypes.memmove, address, b"\x31\xc0\xc3", 3)  # xor eax, eax; ret
