"""Pointers in CPU kernels: vector loads and stores that convert half types, stack scratch and prefetching."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..scalars import computed
from .halves import narrow, widen
from .sizes import CACHE_LINE, LANES, MAX_SHORT_ROW
from .vector import I32, Vector, call, fence, first_lanes

# Enough for one vector per class of a short row, with a margin; or for a tile followed by its coefficients.
SCRATCH_SIZE = LANES * (MAX_SHORT_ROW + 4)


def _address(context: Any, builder: Any, pointer: Any, args: Any) -> tuple[Any, Any, int]:
    """Return the address of element args[1], the LLVM type of the vector there, and its alignment."""
    vector = ir.VectorType(context.get_data_type(pointer.dtype), LANES)
    return builder.bitcast(builder.gep(args[0], [args[1]]), vector.as_pointer()), vector, pointer.dtype.bitwidth // 8


def _masked(operation: str, pointer: Any) -> str:
    kind = "f" if pointer.dtype in types.real_domain else "i"
    return f"llvm.masked.{operation}.v{LANES}{kind}{pointer.dtype.bitwidth}.p0"


@intrinsic
def load(_: Any, pointer: Any, at: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address, vector, align = _address(context, builder, pointer, args)
        return widen(context, builder, builder.load(address, align=align, typ=vector), pointer.dtype)

    return Vector(computed(pointer))(pointer, types.int64), codegen


@intrinsic
def load_masked(_: Any, pointer: Any, at: Any, count: Any) -> Any:
    """Load `count` elements and fill the other lanes with zeros, without touching the memory behind them."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address, vector, align = _address(context, builder, pointer, args)
        mask = first_lanes(context, builder, args[2], count)
        value = call(builder, _masked("load", pointer), vector, address, I32(align), mask, ir.Constant(vector, None))
        return widen(context, builder, value, pointer.dtype)

    return Vector(computed(pointer))(pointer, types.int64, count), codegen


@intrinsic
def store(_: Any, pointer: Any, at: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        address, _vector, align = _address(context, builder, pointer, args)
        value = args[2]
        if pointer.dtype in types.real_domain:
            # Without the fence, LLVM turns a load, select and store into a slow masked store.
            value = fence(builder, value, pointer.dtype)
        builder.store(narrow(context, builder, value, pointer.dtype), address, align=align)

    return types.void(pointer, types.int64, Vector(computed(pointer))), codegen


@intrinsic
def store_masked(_: Any, pointer: Any, at: Any, value: Any, count: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        address, _vector, align = _address(context, builder, pointer, args)
        mask, stored = first_lanes(context, builder, args[3], count), narrow(context, builder, args[2], pointer.dtype)
        call(builder, _masked("store", pointer), ir.VoidType(), stored, address, I32(align), mask)

    return types.void(pointer, types.int64, Vector(computed(pointer)), count), codegen


@intrinsic
def prefetch(_: Any, pointer: Any, at: Any) -> Any:
    """Start bringing a vector into the cache. Any address is safe, even one outside the array."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        start = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        for offset in range(0, LANES * pointer.dtype.bitwidth // 8, CACHE_LINE):
            call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(start, [I32(offset)]), I32(0), I32(3), I32(1))

    return types.void(pointer, types.int64), codegen


@intrinsic
def scratch(_: Any, like: Any) -> Any:
    """Allocate SCRATCH_SIZE numbers of the type of `like` on the stack."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        buffer = cgutils.alloca_once(builder, context.get_data_type(like), size=SCRATCH_SIZE)
        buffer.align = CACHE_LINE
        return buffer

    return types.CPointer(like)(like), codegen


@intrinsic
def absent(_: Any, like: Any) -> Any:
    """Return a null pointer of the type of `like`."""
    return like(like), lambda context, builder, sig, args: ir.Constant(args[0].type, None)


@intrinsic
def reinterpret(_: Any, like: Any, pointer: Any) -> Any:
    """Return the address of `pointer`, with the element type of `like`."""
    return like(like, pointer), lambda context, builder, sig, args: builder.bitcast(args[1], args[0].type)


@intrinsic
def is_float32(_: Any, pointer: Any) -> Any:
    """Whether the pointer's elements are float32. It is a constant."""
    return types.boolean(pointer), lambda context, builder, sig, args: cgutils.bool_t(pointer.dtype == types.float32)
