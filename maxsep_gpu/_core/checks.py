"""Checks of scalar arguments and of sizes, with errors that name the argument, what came and the remedy."""

import functools
import math
import numbers
import operator
import os
import reprlib
import sys
from typing import Any

from .arrays import Array, cast, dtype_name, is_capturing, is_cupy, is_jax, is_torch, is_traced, namespace, on_device
from .errors import Message

NEVER_ALL = "predict, topk and logsumexp never hold all the scores"


class TooLargeError(ValueError, MemoryError):
    """A dense result would not fit in memory."""


def integer(value: Any, name: str, least: int | None = None) -> int:
    """`value` as an int, if it is an integer of any library and no less than `least`."""
    try:
        value = operator.index(None if isinstance(value, bool) else value)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {reprlib.repr(value)}") from None
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return value


def real(value: Any, name: str) -> float:
    """`value` as a float, if it is a plain number."""
    if isinstance(value, bool) or not isinstance(value, (float, numbers.Real)):
        raise TypeError(f"{name} must be a plain number, got {type(value).__name__} {value!r}; pass a float")
    return float(value)


def positive(value: Any, name: str) -> float:
    """`value` as a float, if it is a positive and finite number."""
    value = value if type(value) is float else real(value, name)
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")
    return value


def positive_or_auto(value: Any, name: str) -> float | None:
    """A positive number, or None for "auto"."""
    if not isinstance(value, str):
        return positive(value, name)
    if value != "auto":
        raise ValueError(f"{name} must be 'auto' or a positive number, got {value!r}")
    return None


def integer_array(values: Array, name: str) -> Array:
    """`values` in their library's index type."""
    xp = namespace(values)
    index = xp.__array_namespace_info__().default_dtypes()["indexing"] if is_jax(values) else xp.int64
    if values.dtype == index:
        return values
    if 0 not in values.shape and not xp.isdtype(values.dtype, "integral"):
        raise TypeError(f"{name} must hold class numbers as integers, got {values.dtype}")
    converted = cast(values, index)
    if dtype_name(values.dtype) == "uint64":  # a value that wraps around must stay out of range, not become negative
        with on_device(values):
            return xp.where(converted < 0, xp.full_like(converted, xp.iinfo(index).max), converted)
    return converted


def memory_bytes(like: Array) -> float:
    """The size of the memory that `like` lives in; infinite where the allocator is left to refuse."""
    if is_cupy(like):
        return _cupy_memory_bytes(like.device.id)
    if is_torch(like) and like.is_cuda:
        return sys.modules["torch"].cuda.get_device_properties(like.device).total_memory
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


@functools.cache
def _cupy_memory_bytes(number: int) -> int:
    return sys.modules["cupy"].cuda.Device(number).mem_info[1]


def refuse_cupy_capture(x: Array, step: str) -> None:
    """Refuse a step that CuPy cannot record in a CUDA graph, before it can invalidate the capture."""
    if is_cupy(x) and is_capturing(x):
        raise RuntimeError(f"CuPy cannot capture {step} in a CUDA graph; make this call outside it, or use torch")


def require_memory(shape: tuple[int, ...], itemsize: int, like: Array, remedy: str) -> None:
    """Refuse a dense array that is larger than the whole memory of the device of `like`."""
    if is_traced(like):
        return
    size = math.prod(shape) * itemsize
    if size > 2**28 and size > (memory := memory_bytes(like)):  # a small result always fits
        problem = f"a dense result of shape {shape} needs {size / 1e9:,.1f} GB"
        raise TooLargeError(Message(f"{problem}, but there are {memory / 1e9:,.1f} GB of memory; ", remedy))
