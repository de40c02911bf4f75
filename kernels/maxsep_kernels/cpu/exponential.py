"""Vector exp and log. The scalar exp of libm alone costs six times a copy of the input."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from ..contract import LOWEST_EXPONENT
from .sizes import LANES
from .vector import FLAGS, constant

FORMATS = {32: (23, 127), 64: (52, 1023)}  # For each float width, the mantissa's bits and the exponent's bias.
EXP_TERMS, LOG_TERMS = {32: 7, 64: 13}, {32: 5, 64: 10}  # Series terms that reach rounding error.
CUTOFF = {
    "float32": -64.0,
    "float64": -600.0,
}  # Below this exp returns 0, so that no later product is a slow subnormal.
LN2_HIGH = 0.693359375  # The leading bits of ln(2): few enough that the product with n is exact.
LN2_LOW = -2.1219444005469058277e-4


def _fma(builder: Any, *operands: Any) -> Any:
    """a * b + c, where b and c may be plain numbers."""
    a, b, c = (constant(operands[0].type.element, v) if isinstance(v, float) else v for v in operands)
    return builder.fadd(builder.fmul(a, b, flags=FLAGS), c, flags=FLAGS)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    total = constant(x.type.element, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fma(builder, total, x, coefficient)
    return total


def _exponential(cutoffs: dict[str, float]) -> Any:
    """Build exp(x) for x <= 0, as 2^n exp(r) with x = n ln(2) + r. It is 0 below the cutoff, and NaN stays NaN."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = signature.return_type.dtype
        x, real, integer = args[0], args[0].type.element, ir.IntType(dtype.bitwidth)
        mantissa, bias = FORMATS[dtype.bitwidth]
        magic = 1.5 * 2**mantissa + bias  # Adding this rounds, and leaves n + bias in the lowest bits.
        rounded = _fma(builder, x, 1 / math.log(2), magic)
        n = builder.fsub(rounded, constant(real, magic))
        r = _fma(builder, n, -LN2_LOW, _fma(builder, n, -LN2_HIGH, x))
        series = _polynomial(builder, r, [1 / math.factorial(i) for i in range(EXP_TERMS[dtype.bitwidth])])
        power = builder.shl(builder.bitcast(rounded, ir.VectorType(integer, LANES)), constant(integer, mantissa))
        result = builder.fmul(series, builder.bitcast(power, x.type))
        below = builder.fcmp_ordered("<", x, constant(real, cutoffs[dtype.name]))
        return builder.select(below, constant(real, 0.0), result)

    return intrinsic(lambda _, value: (value(value), codegen))


exp, normal_exp = _exponential(CUTOFF), _exponential(LOWEST_EXPONENT)


@intrinsic
def log(_: Any, value: Any) -> Any:
    """log(x) for a sum of exps: 0, NaN, or at least 1. With x = 2^n f, log(f) = 2 atanh((f - 1) / (f + 1))."""
    width = value.dtype.bitwidth
    mantissa, bias = FORMATS[width]

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, real, integer = args[0], args[0].type.element, ir.IntType(width)
        words, shift = ir.VectorType(integer, LANES), constant(integer, mantissa)
        exponent = builder.lshr(builder.bitcast(builder.fmul(x, constant(real, math.sqrt(2))), words), shift)
        n = builder.sub(exponent, constant(integer, bias))
        f = builder.bitcast(builder.sub(builder.bitcast(x, words), builder.shl(n, shift)), x.type)
        s = builder.fdiv(builder.fsub(f, constant(real, 1.0)), builder.fadd(f, constant(real, 1.0)))
        series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * i + 1) for i in range(LOG_TERMS[width])])
        result = _fma(builder, builder.sitofp(n, x.type), math.log(2), builder.fmul(s, series))
        positive = builder.fcmp_ordered(">", x, constant(real, 0.0))
        return builder.select(positive, result, builder.fsub(x, constant(real, math.inf)))

    return value(value), codegen
