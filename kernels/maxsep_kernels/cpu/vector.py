"""A SIMD type for Numba, with arithmetic, comparisons and moves between lanes.

Everything is generic LLVM vector code, which LLVM fits to the registers at hand: AVX-512, AVX2, SSE or NEON. A plain
number beside a Vector is repeated in every lane, in the Vector's type.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .sizes import LANES

I32 = ir.IntType(32)
FLAGS = ("contract", "nsz")  # These allow fused multiply-adds, but do not assume finite values as fast-math would.

Lanes: TypeAlias = Any  # The annotation for a value of type Vector.


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


MASK = Vector(types.boolean)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def constant(element: Any, value: float) -> Any:
    return ir.Constant(ir.VectorType(element, LANES), [value] * LANES)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call one of LLVM's intrinsic functions."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def fence(builder: Any, value: Any, dtype: Any) -> Any:
    """Return a float vector unchanged, but stop LLVM from merging the code that makes it with the code that uses it."""
    return call(builder, f"llvm.arithmetic.fence.v{LANES}f{dtype.bitwidth}", value.type, value)


def shuffle(builder: Any, value: Any, lanes: Iterable[int], other: Any = None) -> Any:
    """Rearrange the lanes of `value`. Lane numbers from LANES up select from `other`, which defaults to zeros."""
    other = ir.Constant(value.type, None) if other is None else other
    return builder.shuffle_vector(value, other, ir.Constant(ir.VectorType(I32, LANES), list(lanes)))


def broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """Repeat a number in every lane. A Vector is returned unchanged."""
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), I32(0))
    return shuffle(builder, first, [0] * LANES)


def first_lanes(context: Any, builder: Any, count: Any, kind: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(I32, LANES), list(range(LANES)))
    return builder.icmp_signed("<", lanes, broadcast(context, builder, count, kind, Vector(types.int32)))


def _binary(function: Callable[..., Any], emit: Callable[..., Any], result: Vector | None = None) -> None:
    """Teach Numba a function of two Vectors, or of a Vector and a number."""

    def operand(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    @type_callable(function)
    def typer(_: Any) -> Any:
        return lambda a, b: operand(a, b) and (result or operand(a, b))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = operand(*signature.args)
        return emit(
            builder, *(broadcast(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True))
        )

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """Return a where it is larger, else b. A NaN in a is therefore dropped."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """Return a where it is smaller, else b. A NaN in b is therefore kept."""


for _name in ("add", "sub", "mul", "truediv"):
    _instruction = getattr(ir.IRBuilder, "f" + _name.removeprefix("true"))
    for _function in (getattr(operator, _name), getattr(operator, "i" + _name)):
        _binary(_function, lambda builder, a, b, emit=_instruction: emit(builder, a, b, flags=FLAGS))
for _function, _symbol in ((operator.lt, "<"), (operator.le, "<="), (operator.eq, "==")):
    _binary(_function, lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b), MASK)
_binary(maximum, _larger)
_binary(minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return a Vector of the type of `value`, with that value in every lane."""
    return Vector(value)(value), lambda context, builder, sig, args: broadcast(
        context, builder, args[0], value, sig.return_type
    )


@intrinsic
def fits_one_register(_: Any, value: Any) -> Any:
    """Whether this Vector is a single register of the processor that the code is compiled for. It is a constant."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        return cgutils.bool_t("+avx512f" in features and LANES * value.dtype.bitwidth <= 512)

    return types.boolean(value), codegen


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """Return 0, 1, 2, ... as a Vector of the type of `like`."""
    return like(like), lambda context, builder, sig, args: ir.Constant(args[0].type, list(range(LANES)))


@intrinsic
def lanes_below(_: Any, count: Any) -> Any:
    """Return the mask that selects the first `count` lanes."""
    return MASK(count), lambda context, builder, sig, args: first_lanes(context, builder, args[0], count)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    vector = a if isinstance(a, Vector) else b

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(
            args[0], broadcast(context, builder, args[1], a, vector), broadcast(context, builder, args[2], b, vector)
        )

    return vector(mask, a, b), codegen


@intrinsic
def mask_bits(_: Any, mask: Any) -> Any:
    """Return a mask as an integer whose lowest bit is lane 0."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), codegen


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    return value(value), lambda context, builder, sig, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def to_float64(_: Any, value: Any) -> Any:
    wide = ir.VectorType(ir.DoubleType(), LANES)

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return args[0] if args[0].type == wide else builder.fpext(args[0], wide)

    return Vector(types.float64)(value), codegen


@intrinsic
def round_like(_: Any, model: Any, value: Any) -> Any:
    """Round a Vector of float64 to the type of `model`."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return args[1] if model == value else builder.fptrunc(args[1], args[0].type)

    return model(model, value), codegen


@intrinsic
def to_int64(_: Any, value: Any) -> Any:
    """Convert small whole numbers to int64. They pass through int32, for which every CPU has an instruction."""
    words, longs = ir.VectorType(I32, LANES), ir.VectorType(ir.IntType(64), LANES)
    return Vector(types.int64)(value), lambda context, b, sig, args: b.sext(b.fptosi(args[0], words), longs)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    name = f"llvm.sqrt.v{LANES}f{value.dtype.bitwidth}"
    return value(value), lambda context, builder, sig, args: call(builder, name, args[0].type, *args)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c. Written with operators, LLVM would be free to fuse a product in c instead."""
    name = f"llvm.fmuladd.v{LANES}f{a.dtype.bitwidth}"
    return a(a, a, a), lambda context, builder, sig, args: call(builder, name, args[0].type, *args)


def _reduction(combine: Callable[..., Any]) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value, half = args[0], LANES
        while half := half // 2:
            value = combine(builder, value, shuffle(builder, value, (i ^ half for i in range(LANES))))
        return builder.extract_element(value, I32(0))

    return intrinsic(lambda _, value: (value.dtype(value), codegen))


def _lane(number: int) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.extract_element(args[0], I32(number))

    return intrinsic(lambda _, value: (value.dtype(value), codegen))


lane_sum, lane_max = _reduction(ir.IRBuilder.fadd), _reduction(_larger)
first_lane, last_lane = _lane(0), _lane(LANES - 1)


def shift(distance: int) -> Any:
    """Build a function that moves each lane up by `distance`, or down if that is negative.

    Its second argument fills the lanes that fall free. That is a number, or the neighbouring Vector on their side.
    """
    lanes = [(i - distance) % (2 * LANES) for i in range(LANES)]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, fill = signature.args
        return shuffle(builder, args[0], lanes, broadcast(context, builder, args[1], fill, vector))

    return intrinsic(lambda _, value, fill: (value(value, fill), codegen))


shift_up, shift_down = shift(1), shift(-1)


@intrinsic
def do_not_unroll(_: Any) -> Any:
    """Keep the enclosing loop as it is written. This emits no instruction.

    Numba optimises a helper again in each caller, so a loop can end up unrolled 32 times. For a loop of a few
    iterations, choosing among the unrolled copies then costs more than the work. LLVM does not unroll a loop of unknown
    length around a convergent call.
    """

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=("convergent", "nounwind"))

    return types.void(), codegen
