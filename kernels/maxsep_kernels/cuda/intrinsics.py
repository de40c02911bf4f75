"""Everything in the CUDA kernels that is written in LLVM IR or PTX rather than in Python."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..scalars import computed
from .sizes import CONSTANT, VECTOR

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, VOID, BYTES = ir.FloatType(), ir.VoidType(), types.CPointer(types.uint8)
GLOBAL, SHARED = 1, 3  # LLVM's address spaces


def _ptx(builder: Any, text: str, constraints: str, result: Any, *args: Any) -> Any:
    kind, effect = ir.FunctionType(result, [arg.type for arg in args]), result == VOID
    return builder.call(ir.InlineAsm(kind, text, constraints, effect), args, attrs=() if effect else ("readnone",))


def _shared_address(builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(builder.addrspacecast(pointer, I8.as_pointer(SHARED)), I64)


@intrinsic
def linked_constant(_: Any) -> Any:
    """A number that `build.link` supplies. Numba compiles a kernel once; the linker folds this into each variant."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(I32, []), CONSTANT)
        function.attributes.add("readnone")
        return builder.call(function, [])

    return types.int32(), codegen


@intrinsic(prefer_literal=True)
def registers(_: Any, like: Any, size: Any) -> Any:
    """Room for `size` numbers, which stay in registers as long as every loop over them has constant bounds.

    The room lasts only until the calling function returns, so never return it.
    """

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(context.get_data_type(like), size.literal_value))
        return builder.gep(room, [I32(0), I32(0)])

    return (types.CPointer(like)(like, size), codegen) if isinstance(size, types.IntegerLiteral) else None


@intrinsic
def shared(_: Any, like: Any, offset: Any) -> Any:
    """The block's shared memory from byte `offset` on, as numbers of the type of `like`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = builder.module.globals.get("maxsep_shared")
        if memory is None:
            memory = ir.GlobalVariable(builder.module, ir.ArrayType(I8, 0), "maxsep_shared", SHARED)
            memory.linkage, memory.align = "external", VECTOR
        first = builder.addrspacecast(builder.gep(memory, [I32(0), I32(0)]), I8.as_pointer())
        return builder.bitcast(builder.gep(first, [args[1]]), context.get_data_type(like).as_pointer())

    return types.CPointer(like)(like, types.int32), codegen


@intrinsic
def as_bytes(_: Any, pointer: Any) -> Any:
    return BYTES(pointer), lambda context, builder, sig, args: builder.bitcast(args[0], I8.as_pointer())


@intrinsic
def null(_: Any, like: Any) -> Any:
    """An absent array, of the type of the pointer `like`."""
    return like(like), lambda context, builder, sig, args: args[0].type(None)


@intrinsic
def itemsize(_: Any, pointer: Any) -> Any:
    return types.int32(pointer), lambda context, builder, sig, args: I32(pointer.dtype.bitwidth // 8)


@intrinsic
def skew(_: Any, pointer: Any) -> Any:
    """The bytes from the last aligned vector to the pointer."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.and_(builder.ptrtoint(args[0], I32), I32(VECTOR - 1))

    return types.int32(pointer), codegen


@intrinsic
def align_down(_: Any, pointer: Any) -> Any:
    """The aligned vector that holds the pointer's first byte."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.and_(builder.ptrtoint(args[0], I64), I64(-VECTOR))
        return builder.addrspacecast(builder.inttoptr(address, I8.as_pointer(GLOBAL)), I8.as_pointer())

    return BYTES(pointer), codegen


@intrinsic
def select_by_bit(_: Any, mask: Any, bit: Any, value: Any, other: Any) -> Any:
    """`value if mask & bit else other`. In this form the assembler unpacks seven bits of a mask in one instruction."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        test, register = "and.b32 t, $1, $2; setp.ne.b32 p, t, 0;", "f" if value == types.float32 else "d"
        text = f"{{ .reg .pred p; .reg .b32 t; {test} selp.f{value.bitwidth} $0, $3, $4, p; }}"
        kind = ir.FunctionType(args[2].type, [arg.type for arg in args])
        return builder.asm(kind, text, f"={register},r,r,{register},{register}", args, side_effect=True)

    return value(types.int32, types.int32, value, value), codegen


@intrinsic
def copy_vector(_: Any, to: Any, source: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        to, source = (builder.bitcast(arg, ir.VectorType(I32, VECTOR // 4).as_pointer()) for arg in args)
        builder.store(builder.load(source, align=VECTOR), to, align=VECTOR)

    return types.void(BYTES, BYTES), codegen


@intrinsic
def copy_async(_: Any, to: Any, source: Any, size: Any, wanted: Any) -> Any:
    """If `wanted`, start to copy the first `size` bytes of a vector from global to shared memory.

    A branch around the copy would make the compiler compute its addresses anew. This and the next two need sm_80.
    """

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        text = "{ .reg .pred p; setp.ne.b32 p, $3, 0; @p cp.async.cg.shared.global [$0], [$1], 16, $2; }"
        addresses = _shared_address(builder, args[0]), builder.ptrtoint(args[1], I64)
        _ptx(builder, text, "l,l,r,r,~{memory}", VOID, *addresses, args[2], builder.zext(args[3], I32))

    return types.void(BYTES, BYTES, types.int32, types.boolean), codegen


@intrinsic
def commit_copies(_: Any) -> Any:
    """Make a group of the copies that this thread has started since its last group."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        _ptx(builder, "cp.async.commit_group ;", "~{memory}", VOID)

    return types.void(), codegen


@intrinsic(prefer_literal=True)
def await_copies(_: Any, pending: Any) -> Any:
    """Wait for all of this thread's groups but the latest `pending`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        _ptx(builder, "cp.async.wait_group $0;", "n,~{memory}", VOID, I32(pending.literal_value))

    return (types.void(pending), codegen) if isinstance(pending, types.IntegerLiteral) else None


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
def narrow(_: Any, pointer: Any, value: Any, ampere: Any) -> Any:
    """A computed number as an element for `pointer`, rounded to nearest even. Before sm_80, bfloat16 takes integers."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if pointer.dtype == types.uint16:
            return _ptx(builder, "cvt.rn.f16.f32 $0, $1;", "=h,f", I16, args[1])
        if pointer.dtype == types.int16:
            word = builder.bitcast(args[1], I32)
            odd = builder.and_(builder.lshr(word, I32(16)), I32(1))
            rounded = builder.trunc(builder.lshr(builder.add(builder.add(word, I32(0x7FFF)), odd), I32(16)), I16)
            rounded = builder.select(builder.fcmp_unordered("uno", args[1], args[1]), I16(0x7FFF), rounded)
            return builder.select(args[2], _ptx(builder, "cvt.rn.bf16.f32 $0, $1;", "=h,f", I16, args[1]), rounded)
        return args[1]

    return pointer.dtype(pointer, computed(pointer), types.boolean), codegen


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
    """Add to global memory without waiting for an answer, which a generic address would need."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        text = f"red.global.add.f{pointer.dtype.bitwidth} [$0], $1;"
        register = "f" if pointer.dtype == types.float32 else "d"
        _ptx(builder, text, f"l,{register}", VOID, builder.ptrtoint(args[0], I64), args[1])

    return types.void(pointer, pointer.dtype), codegen


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        _ptx(builder, "prefetch.global.L2 [$0];", "l", VOID, builder.ptrtoint(args[0], I64))

    return types.void(pointer), codegen
