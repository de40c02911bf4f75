"""Pointers in CPU kernels: vector loads and stores that convert half types, stack scratch and prefetching."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..scalars import computed
from .halves import narrow, widen
from .sizes import LANES, SHORT
from .vector import I32, Vector, call, first_lanes

ROOM = LANES * (SHORT + 4)  # a vector for each class of short rows, with a margin; or a tile and its coefficients


def _address(context: Any, builder: Any, pointer: Any, args: Any) -> tuple[Any, Any, int]:
    """The address of element args[1], the LLVM type of the vector there, and its alignment."""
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
def load_first(_: Any, pointer: Any, at: Any, count: Any) -> Any:
    """Zeros from lane `count` on, where no memory is touched."""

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
        if pointer.dtype in types.real_domain:  # or LLVM turns a load, select and store into a slow masked store
            value = call(builder, f"llvm.arithmetic.fence.v{LANES}f{pointer.dtype.bitwidth}", value.type, value)
        builder.store(narrow(context, builder, value, pointer.dtype), address, align=align)

    return types.void(pointer, types.int64, Vector(computed(pointer))), codegen


@intrinsic
def store_first(_: Any, pointer: Any, at: Any, value: Any, count: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        address, _vector, align = _address(context, builder, pointer, args)
        mask, stored = first_lanes(context, builder, args[3], count), narrow(context, builder, args[2], pointer.dtype)
        call(builder, _masked("store", pointer), ir.VoidType(), stored, address, I32(align), mask)

    return types.void(pointer, types.int64, Vector(computed(pointer)), count), codegen


@intrinsic
def prefetch(_: Any, pointer: Any, at: Any) -> Any:
    """A hint, harmless at any address."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(pointer, types.int64), codegen


@intrinsic
def scratch(_: Any, like: Any) -> Any:
    """Room on the stack for ROOM numbers of the type of `like`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, context.get_data_type(like), size=ROOM)
        room.align = 64
        return room

    return types.CPointer(like)(like), codegen
