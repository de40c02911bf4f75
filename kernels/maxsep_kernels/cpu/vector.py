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
FLAGS = ("contract", "nsz")  # fused multiply-adds, but none of the fast-math that assumes finite values

Lanes: TypeAlias = Any  # a Vector's value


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
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def shuffle(builder: Any, value: Any, lanes: Iterable[int], other: Any = None) -> Any:
    """Lane numbers from LANES up pick from `other`, or zeros."""
    other = ir.Constant(value.type, None) if other is None else other
    return builder.shuffle_vector(value, other, ir.Constant(ir.VectorType(I32, LANES), list(lanes)))


def spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A Vector as it is; a number in every lane."""
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), I32(0))
    return shuffle(builder, first, [0] * LANES)


def first_lanes(context: Any, builder: Any, count: Any, kind: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(I32, LANES), list(range(LANES)))
    return builder.icmp_signed("<", lanes, spread(context, builder, count, kind, Vector(types.int32)))


def _binary(function: Callable[..., Any], emit: Callable[..., Any], result: Vector | None = None) -> None:
    def operand(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    @type_callable(function)
    def typer(_: Any) -> Any:
        return lambda a, b: operand(a, b) and (result or operand(a, b))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = operand(*signature.args)
        return emit(
            builder, *(spread(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True))
        )

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """a where it is larger, else b: a NaN in a is dropped."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """a where it is smaller, else b: a NaN in b is kept."""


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
    """A number in every lane, in its own type."""
    return Vector(value)(value), lambda context, builder, sig, args: spread(
        context, builder, args[0], value, sig.return_type
    )


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, ... in the type of a Vector."""
    return like(like), lambda context, builder, sig, args: ir.Constant(args[0].type, list(range(LANES)))


@intrinsic
def below(_: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    return MASK(count), lambda context, builder, sig, args: first_lanes(context, builder, args[0], count)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    vector = a if isinstance(a, Vector) else b

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(
            args[0], spread(context, builder, args[1], a, vector), spread(context, builder, args[2], b, vector)
        )

    return vector(mask, a, b), codegen


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 lowest."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), codegen


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    return value(value), lambda context, builder, sig, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def doubles(_: Any, value: Any) -> Any:
    wide = ir.VectorType(ir.DoubleType(), LANES)

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return args[0] if args[0].type == wide else builder.fpext(args[0], wide)

    return Vector(types.float64)(value), codegen


@intrinsic
def like(_: Any, model: Any, value: Any) -> Any:
    """A Vector of float64, rounded to the type of another."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return args[1] if model == value else builder.fptrunc(args[1], args[0].type)

    return model(model, value), codegen


@intrinsic
def integers(_: Any, value: Any) -> Any:
    """Small whole numbers as int64, by way of int32, which every CPU converts to."""
    words, longs = ir.VectorType(I32, LANES), ir.VectorType(ir.IntType(64), LANES)
    return Vector(types.int64)(value), lambda context, b, sig, args: b.sext(b.fptosi(args[0], words), longs)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    name = f"llvm.sqrt.v{LANES}f{value.dtype.bitwidth}"
    return value(value), lambda context, builder, sig, args: call(builder, name, args[0].type, *args)


def _running_sum(mirrored: bool) -> Any:
    """Shifts within fours, which are cheap everywhere, then each half's last lane onto the half after it."""
    steps = [[i - d if i % 4 >= d else LANES for i in range(LANES)] for d in (1, 2)]
    steps += [[i // d * d - 1 if i & d else LANES for i in range(LANES)] for d in (4, 8) if d < LANES]
    if mirrored:
        steps = [[LANES - 1 - i if i < LANES else i for i in reversed(step)] for step in steps]

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        total = args[0]
        for step in steps:
            total = builder.fadd(total, shuffle(builder, total, step), flags=FLAGS)
        return total

    return intrinsic(lambda _, value: (value(value), codegen))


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


prefix_sum, suffix_sum = _running_sum(mirrored=False), _running_sum(mirrored=True)  # both include the lane itself
lane_sum, lane_max = _reduction(ir.IRBuilder.fadd), _reduction(_larger)
first_lane, last_lane = _lane(0), _lane(LANES - 1)


@intrinsic
def shift_up(_: Any, value: Any, fill: Any) -> Any:
    """Each lane moves up by one, and `fill` enters lane 0."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return shuffle(builder, args[0], [LANES, *range(LANES - 1)], spread(context, builder, args[1], fill, value))

    return value(value, fill), codegen
