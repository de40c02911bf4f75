"""What counts as an array here, where it lives, and which type it is computed in."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

Array: TypeAlias = Any
DType: TypeAlias = Any
Namespace: TypeAlias = Any

FLOAT_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
_ANYWHERE = nullcontext()


def is_torch(x: object) -> bool:
    # compat's own test goes through an lru_cache, about which torch.compile warns.
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def is_cupy(x: object) -> bool:
    return "cupy" in sys.modules and isinstance(x, sys.modules["cupy"].ndarray)


def is_dask(x: object) -> bool:
    return "dask.array" in sys.modules and isinstance(x, sys.modules["dask.array"].Array)


def namespace(x: Array) -> Namespace:
    """The array-API namespace of x."""
    if is_torch(x):
        import array_api_compat.torch as xp

        return xp
    return compat.array_namespace(x)


def device(x: Array) -> Any:
    """The device of x; None while JAX traces it."""
    return x.device if isinstance(x, np.ndarray) or is_torch(x) else compat.device(x)


def on_device(x: Array) -> AbstractContextManager[Any]:
    """Enter the device of x: CuPy allocates on the current one, whatever `device=` says."""
    return x.device if is_cupy(x) else _ANYWHERE


def on_gpu(x: Array) -> bool:
    """Whether reading a value of x would make the host wait for a GPU."""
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
            torch.compiler.is_compiling()
            or torch._C._are_functorch_transforms_active()
            or isinstance(x, torch._subclasses.FakeTensor)
            or x.is_meta
        )
    return "jax" in sys.modules and isinstance(x, sys.modules["jax"].core.Tracer)


def is_array(value: object) -> bool:
    return is_torch(value) or (compat.is_array_api_obj(value) and not isinstance(value, np.generic))


def as_array(value: Any, name: str) -> Array:
    """An array of any library as it is; anything else (lists, data frames) as a NumPy array."""
    if type(value) is np.ndarray:
        return value
    if is_torch(value):
        if value.layout != sys.modules["torch"].strided:
            raise TypeError(f"{name} is a sparse tensor; pass {name}.to_dense()")
        return value
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored; pass {name}.filled(...)")
    if is_array(value) and not isinstance(value, np.ndarray):
        return value
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length: {error}") from None


def library(x: Array) -> str:
    """The name of the library that x belongs to."""
    return namespace(x).__name__.removeprefix("array_api_compat.").partition(".")[0]


def require_same_device(value: Any, name: str, x: Array, x_name: str = "x") -> Array:
    """`value` in the library and on the device of x. A list moves there; an array must be there already."""
    if not is_array(value):
        host = as_array(value, name)
        if host.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, got {host.dtype}")
        with on_device(x):
            return namespace(x).asarray(host, device=device(x), copy=True)
    value = as_array(value, name)
    if type(value) is not type(x) and library(value) != library(x):
        raise TypeError(f"{x_name} is a {library(x)} array but {name} is a {library(value)} array; convert one of them")
    here, there = device(x), device(value)
    if here != there and here is not None and there is not None and not hasattr(x, "sharding"):
        raise ValueError(f"{x_name} is on {here} but {name} is on {there}; move one to the other's device")
    return value


def to_numpy(x: Array) -> np.ndarray:
    """The values of x on the host, for labels, messages and files. bfloat16 widens to float32."""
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
    return xp.asarray(0.0).dtype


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
    return x if x.dtype == dtype else namespace(x).astype(x, dtype)


def floating(x: Array, name: str) -> Array:
    """x itself if it is a float array; integers and booleans in the library's default float type."""
    if dtype_name(x.dtype) in FLOAT_BYTES:
        return x
    xp = namespace(x)
    if not (x.dtype.kind in "biu" if isinstance(x.dtype, np.dtype) else xp.isdtype(x.dtype, ("integral", "bool"))):
        raise TypeError(f"{name} must hold real numbers of at most 64 bits, got {x.dtype}; convert it to float32")
    return xp.astype(x, default_float(xp))
