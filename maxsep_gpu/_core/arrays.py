"""What counts as an array here, where it lives, and which type it is computed in."""

import re
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

from . import capture, columns, torch_private

Array: TypeAlias = Any
DType: TypeAlias = Any
Namespace: TypeAlias = Any

FLOAT_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
_NO_CONTEXT = nullcontext()
_NAMESPACES: dict[type, Namespace] = {}  # NumPy's and CuPy's, since looking them up takes much of a one-row call


def is_torch(x: object) -> bool:
    # array-api-compat's own test goes through an lru_cache, about which torch.compile warns.
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def is_cupy(x: object) -> bool:
    return "cupy" in sys.modules and isinstance(x, sys.modules["cupy"].ndarray)


def is_jax(x: object) -> bool:
    return "jax" in sys.modules and isinstance(x, sys.modules["jax"].Array)


def is_dask(x: object) -> bool:
    return "dask.array" in sys.modules and isinstance(x, sys.modules["dask.array"].Array)


def namespace(x: Array) -> Namespace:
    """The array-API namespace of x."""
    if is_torch(x):
        import array_api_compat.torch as xp

        return xp
    if type(x) not in (np.ndarray, getattr(sys.modules.get("cupy"), "ndarray", None)):
        return compat.array_namespace(x)
    if type(x) not in _NAMESPACES:
        _NAMESPACES[type(x)] = compat.array_namespace(x)
    return _NAMESPACES[type(x)]


def device(x: Array) -> Any:
    """The device of x; None while JAX traces it."""
    return x.device if isinstance(x, np.ndarray) or is_torch(x) else compat.device(x)


def on_device(x: Array) -> AbstractContextManager[Any]:
    """The context in which to compute with x.

    CuPy allocates and launches on the current device, whatever `device=` says, so this enters that of x. JAX multiplies
    float32 with ten bits of mantissa on a GPU, so this asks for all of them, unless the user has chosen a precision.
    """
    if type(x) is np.ndarray or is_torch(x):
        return _NO_CONTEXT
    if is_cupy(x):
        return x.device
    if is_jax(x) and sys.modules["jax"].config.jax_default_matmul_precision is None:
        return sys.modules["jax"].default_matmul_precision("highest")
    return _NO_CONTEXT


def on_gpu(x: Array) -> bool:
    """Whether reading a value of x would make the host wait for a GPU."""
    if type(x) is np.ndarray:
        return False
    if is_torch(x):
        return not x.is_cpu
    return is_cupy(x) or getattr(device(x), "platform", "cpu") != "cpu"


def is_traced(x: Array) -> bool:
    """Whether x stands for values that do not exist yet, under jit, compile or vmap."""
    if x is None or type(x) is np.ndarray:
        return False
    if is_torch(x):
        torch = sys.modules["torch"]
        return (
            torch.compiler.is_compiling() or torch_private.in_func_transform() or torch_private.is_fake(x) or x.is_meta
        )
    return "jax" in sys.modules and isinstance(x, sys.modules["jax"].core.Tracer)


def is_array(value: object) -> bool:
    if type(value) is np.ndarray or is_torch(value) or is_cupy(value):
        return True
    return compat.is_array_api_obj(value) and not isinstance(value, np.generic)


def as_array(value: Any, name: str) -> Array:
    """An array of any library as it is; anything else (lists, data frames, columns of vectors) as a NumPy array.

    A list of rows that NumPy cannot hold, because they are on a GPU or need a gradient, is stacked in their library.
    """
    if type(value) is np.ndarray:
        return _from_objects(value, name) if value.dtype.kind == "O" else value
    if is_torch(value):
        if value.layout != sys.modules["torch"].strided:
            raise TypeError(f"{name} is a sparse tensor; pass {name}.to_dense()")
        return value
    if is_cupy(value):
        return value
    if isinstance(value, (list, tuple)) and value and is_array(value[0]) and not isinstance(value[0], np.ndarray):
        return _from_rows(value, name)
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored; pass {name}.filled(...)")
    if is_array(value) and not isinstance(value, np.ndarray):
        return value
    if columns.is_nullable_frame(value):
        return columns.from_nullable_frame(value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length: {error}") from None
    return as_array(array, name)


def _from_objects(objects: np.ndarray, name: str) -> Array:
    samples = {type(cell): cell for cell in objects.flat}
    if objects.ndim and any(map(columns.is_vector, samples.values())):
        return as_array(columns.vectors_of(objects, name), name)
    return columns.numbers_of(objects, set(samples))


def _from_rows(rows: Any, name: str) -> Array:
    if all(map(_numpy_can_hold, rows)):
        return as_array([to_numpy(row) for row in rows], name)
    first = rows[0]
    rows = [require_same_device(row, f"row {i} of {name}", first, f"row 0 of {name}") for i, row in enumerate(rows)]
    if len(shapes := {tuple(row.shape) for row in rows}) > 1:
        raise ValueError(f"{name} must be rectangular, with rows of one length, got shapes {sorted(shapes)}")
    with on_device(first):
        return namespace(first).stack(rows)


def _numpy_can_hold(row: Any) -> bool:
    if is_torch(row):
        return row.is_cpu and not row.requires_grad and not is_traced(row)
    return not is_traced(row) if is_jax(row) else isinstance(row, np.ndarray) or is_dask(row) or not is_array(row)


def example_array(xp: Namespace, dtype: DType | None = None, device: Any = None) -> Array:
    """A scalar array with the library, float type and device that a user's `xp`, `dtype` and `device` ask for."""
    if not hasattr(xp, "asarray"):
        raise TypeError(f"xp must be an array module such as numpy, cupy, torch or jax.numpy, got {xp!r}")
    if xp.__name__.endswith("cupy"):
        with _cupy_device(device):
            example = xp.zeros((), dtype=dtype or xp.float64)
    else:
        try:
            example = xp.zeros((), dtype=dtype, device=device)
        except (TypeError, AttributeError):
            raise TypeError(f"{xp.__name__} has no dtype {dtype!r} on device {device!r}; pass its own") from None
    if dtype_name(example.dtype) not in FLOAT_BYTES:
        raise TypeError(f"dtype must be a float type of at most 64 bits, got {dtype!r}")
    return example


def _cupy_device(device: Any) -> Any:
    """A CuPy device from one of its own, a number, or torch's name for it. None and "cuda" are the current one."""
    cuda = sys.modules["cupy"].cuda
    if device is None or str(device) == "cuda":
        return cuda.Device()
    count, spelt = cuda.runtime.getDeviceCount(), re.fullmatch(r"(?:cuda:)?(\d+)", str(getattr(device, "id", device)))
    if not spelt or int(spelt[1]) >= count:
        raise ValueError(f"device must be one of CuPy's {count} GPU(s), such as 0 or 'cuda:0', got {device!r}")
    return cuda.Device(int(spelt[1]))


def is_capturing(x: Array) -> bool:
    """Whether work on x is being recorded in a CUDA graph instead of run."""
    if is_torch(x):
        return x.is_cuda and not is_traced(x) and sys.modules["torch"].cuda.is_current_stream_capturing()
    return is_cupy(x) and capture.cupy_is_capturing()


def library(x: Array) -> str:
    """The name of the library that x belongs to."""
    return namespace(x).__name__.removeprefix("array_api_compat.").partition(".")[0]


def require_same_device(value: Any, name: str, x: Array, x_name: str = "x") -> Array:
    """`value` in the library and on the device of x. A list is copied there; an array must be there already."""
    if type(value) is type(x) is np.ndarray and value.dtype.kind != "O":
        return value
    was_array, value = is_array(value), as_array(value, name)
    if not was_array and isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, got {value.dtype}")
        with on_device(x):
            if is_capturing(x):
                raise RuntimeError(f"a CUDA graph cannot capture a copy from the host; pass {name} as a device array")
            native = value.astype(value.dtype.newbyteorder("="), copy=False)
            return namespace(x).asarray(native, device=device(x), copy=True)
    if type(value) is not type(x) and library(value) != library(x):
        raise TypeError(f"{x_name} is a {library(x)} array but {name} is a {library(value)} array; convert one of them")
    here, there = device(x), device(value)
    if here != there and here is not None and there is not None and not hasattr(x, "sharding"):
        raise ValueError(f"{x_name} is on {here} but {name} is on {there}; move one to the other's device")
    return value


def to_numpy(x: Array) -> np.ndarray:
    """The values of x on the host, for labels, messages and files. bfloat16 widens to float32."""
    if type(x) is np.ndarray:
        return x
    if is_torch(x):
        return (x.float() if dtype_name(x.dtype) == "bfloat16" else x).numpy(force=True)
    if is_cupy(x):
        return x.get()
    if is_array(x) and library(x) == "array_api_strict":
        x = x.to_device(namespace(x).Device("CPU_DEVICE"))
    return np.asarray(x)


def dtype_name(dtype: DType) -> str:
    """'float32' for the float32 of any library."""
    return dtype.type.__name__ if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]


def default_float(xp: Namespace) -> DType:
    return xp.zeros(()).dtype


def widest_float(xp: Namespace, where: Any) -> DType:
    """float64 where the device has it, else float32."""
    if xp.__name__.endswith("torch"):
        return xp.float32 if str(where).startswith("mps") else xp.float64
    if xp.__name__.startswith("jax"):
        return default_float(xp)
    return xp.float64


def compute_dtype(x: Array) -> DType:
    """The type in which sums over x accumulate: half types widen to float32."""
    xp = namespace(x)
    return xp.float64 if dtype_name(x.dtype) == "float64" else xp.float32


def cast(x: Array, dtype: DType) -> Array:
    """x in this type, on its own device; x itself if it has the type."""
    if x.dtype == dtype:
        return x
    if is_cupy(x):
        with x.device:
            return x.astype(dtype)
    return namespace(x).astype(x, dtype)


def clip(x: Array, lowest: float | None, highest: float | None) -> Array:
    """The standard's `clip` for a float array. On CuPy, that of array-api-compat would wait for the GPU."""
    return x.clip(lowest, highest) if is_cupy(x) else namespace(x).clip(x, lowest, highest)


def join(parts: Sequence[Array], axis: int = 0) -> Array:
    """The concatenation of some arrays, without a copy if there is only one."""
    return namespace(parts[0]).concat(parts, axis=axis) if len(parts) > 1 else parts[0]


def floating(x: Array, name: str) -> Array:
    """x itself if it is a float array; integers and booleans in the library's default float type."""
    if dtype_name(x.dtype) in FLOAT_BYTES:
        return x
    xp = namespace(x)
    if not (x.dtype.kind in "biu" if isinstance(x.dtype, np.dtype) else xp.isdtype(x.dtype, ("integral", "bool"))):
        raise TypeError(f"{name} must hold real numbers of at most 64 bits, got {x.dtype}; convert it to float32")
    return cast(x, default_float(xp))
