"""The `out=` of `project` and `backproject`: checking the caller's array, and writing a result into it."""

import sys
import weakref
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._backends import dispatch
from .._backends.kernels import Kernels
from .._core.arrays import Array, dtype_name, is_capturing, is_cupy, is_torch, is_traced, library, require_same_device

OVERLAP_WORK = 10**4  # candidates that NumPy's exact test may try before it assumes an overlap


def as_out(out: Any, shape: tuple[int, ...], dtype: Any, inputs: Mapping[str, Array | None]) -> Array:
    """`out`, once it is known to suit a result of this shape and type. The first of the `inputs` is the one scored."""
    x_name, x = next(iter(inputs.items()))
    if not (isinstance(out, np.ndarray) or is_cupy(out) or is_torch(out)):
        raise TypeError(f"out must be a {library(x)} array, as {x_name} is, got {type(out).__name__}")
    out = require_same_device(out, "out", x, x_name)
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have the result's shape, {shape}, got {tuple(out.shape)}")
    if dtype_name(out.dtype) != dtype_name(dtype):
        raise TypeError(f"out must have the result's type, {dtype_name(dtype)}, got {dtype_name(out.dtype)}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only; pass an array that can be written")
    for name, array in {**inputs, "out": out}.items():
        if getattr(array, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
            raise ValueError(f"{name} requires a gradient, which out= cannot give; drop out=, or use torch.no_grad()")
    for name, array in inputs.items():
        if array is not None and _overlap(out, array):
            raise ValueError(f"out overlaps {name}, which would be overwritten while it is read; pass another array")
    return out


def require_writable_library(x: Array, name: str) -> None:
    if not (isinstance(x, np.ndarray) or is_cupy(x) or is_torch(x)):
        raise TypeError(f"out= needs NumPy, CuPy or torch arrays, but {name} is a {library(x)} array; leave it out")


def write(out: Array, backend: object, compute: Callable[..., Array]) -> None:
    """Fill `out` with the rows that `compute`, a method of `backend`, gives. Only our kernels spare the copy."""
    if isinstance(backend, Kernels) and isinstance(dispatch.backend(out), Kernels) and backend.memory.is_packed(out):
        compute(out=out.reshape(-1, out.shape[-1]))
        if is_torch(out):  # a backward pass that saved the old values must notice
            sys.modules["torch"].autograd.graph.increment_version(out)
    else:
        out[...] = compute().reshape(out.shape)
    if is_cupy(out) and is_capturing(out):
        # Any array of a captured call keeps all its scratch memory alive. Tie one to `out`, which replaces the result.
        weakref.finalize(out if out.base is None else out.base, id, sys.modules["cupy"].empty(1))


def _overlap(a: Array, b: Array) -> bool:
    """Whether two arrays on one device share an element. Traced ones are safe, as their result is made first."""
    if is_traced(a) or is_traced(b) or 0 in a.shape or 0 in b.shape:
        return False
    return np.may_share_memory(_addresses(a), _addresses(b), max_work=OVERLAP_WORK)  # type: ignore[arg-type]


def _addresses(x: Array) -> np.ndarray:
    """A NumPy array that lies where x does. It is never read, so x may be on a GPU."""
    if isinstance(x, np.ndarray):
        return x
    pointer, strides = (x.data.ptr, x.strides) if is_cupy(x) else (x.data_ptr(), [s * x.itemsize for s in x.stride()])
    layout = {"data": (pointer, True), "shape": tuple(x.shape), "strides": tuple(strides), "typestr": f"|V{x.itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__={**layout, "version": 3}))
