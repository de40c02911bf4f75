"""Everything in the CUDA kernels that is written in LLVM IR or PTX rather than in Python."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..scalars import computed
from .sizes import ITEMS

I16, I32, I64, F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
SHARED = 3  # LLVM's address space for shared memory


def _ptx(builder: Any, text: str, constraints: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(ir.InlineAsm(kind, text, constraints, side_effect=result == ir.VoidType()), args)


@intrinsic
def registers(_: Any, like: Any) -> Any:
    """Room for a lane's ITEMS numbers. It stays in registers as long as every loop over it has constant bounds."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(context.get_data_type(like), ITEMS))
        return builder.gep(room, [I32(0), I32(0)])

    return types.CPointer(like)(like), codegen


@intrinsic(prefer_literal=True)
def shared(_: Any, like: Any, size: Any) -> Any:
    """A block's shared memory for `size` numbers of the type of `like`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.ArrayType(context.get_data_type(like), size.literal_value)
        array = ir.GlobalVariable(builder.module, kind, builder.module.get_unique_name("maxsep_shared"), SHARED)
        array.initializer, array.linkage, array.align = ir.Constant(kind, ir.Undefined), "internal", 16
        return builder.addrspacecast(builder.gep(array, [I32(0), I32(0)]), kind.element.as_pointer())

    return (types.CPointer(like)(like, size), codegen) if isinstance(size, types.IntegerLiteral) else None


@intrinsic
def widen(_: Any, value: Any) -> Any:
    """A stored element in its compute type."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if value == types.uint16:
            return _ptx(builder, "cvt.f32.f16 $0, $1;", "=f,h", F32, *args)
        if value == types.int16:
            return builder.bitcast(builder.shl(builder.zext(args[0], I32), I32(16)), F32)
        return args[0]

    return computed(types.CPointer(value))(value), codegen


@intrinsic
def narrow(_: Any, pointer: Any, value: Any) -> Any:
    """A computed number as an element for `pointer`, rounded to nearest even."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if pointer.dtype == types.uint16:
            return _ptx(builder, "cvt.rn.f16.f32 $0, $1;", "=h,f", I16, args[1])
        if pointer.dtype == types.int16:  # by integers, since cvt.rn.bf16.f32 needs sm_80
            word = builder.bitcast(args[1], I32)
            odd = builder.and_(builder.lshr(word, I32(16)), I32(1))
            rounded = builder.trunc(builder.lshr(builder.add(builder.add(word, I32(0x7FFF)), odd), I32(16)), I16)
            return builder.select(builder.fcmp_unordered("uno", args[1], args[1]), I16(0x7FFF), rounded)
        return args[1]

    return pointer.dtype(pointer, computed(pointer)), codegen


@intrinsic
def rsqrt(_: Any, value: Any) -> Any:
    """1 / sqrt(x) to two units in the last place, for a normal x."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x = args[0]
        if value == types.float32:
            return _ptx(builder, "rsqrt.approx.ftz.f32 $0, $1;", "=f,f", F32, x)
        y = _ptx(builder, "rsqrt.approx.ftz.f64 $0, $1;", "=d,d", x.type, x)  # 20 bits, which Halley's step triples
        error = builder.fsub(x.type(1.0), builder.fmul(builder.fmul(x, y), y))
        slope = builder.fadd(builder.fmul(error, x.type(0.375)), x.type(0.5))
        return builder.fadd(builder.fmul(builder.fmul(y, error), slope), y)

    return value(value), codegen


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """For x <= 0. In float32 the error grows with |x|, where the result no longer counts."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x = args[0]
        if value == types.float32:
            return _ptx(builder, "ex2.approx.ftz.f32 $0, $1;", "=f,f", F32, builder.fmul(x, F32(1.4426950408889634)))
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "__nv_exp"), [x])

    return value(value), codegen


@intrinsic
def atomic_add(_: Any, pointer: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        text, register = f"red.add.f{pointer.dtype.bitwidth} [$0], $1;", "f" if pointer.dtype == types.float32 else "d"
        _ptx(builder, text, f"l,{register}", ir.VoidType(), builder.ptrtoint(args[0], I64), args[1])

    return types.void(pointer, pointer.dtype), codegen


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        _ptx(builder, "prefetch.L2 [$0];", "l", ir.VoidType(), builder.ptrtoint(args[0], I64))

    return types.void(pointer), codegen
