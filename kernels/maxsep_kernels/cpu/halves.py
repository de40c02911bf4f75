"""LLVM code that converts vectors between float32 and the bits of float16 or bfloat16, rounding to nearest even."""

from typing import Any

from llvmlite import ir
from numba import types

from .sizes import LANES
from .vector import I32, constant

F32 = ir.FloatType()
FLOATS, WORDS, HALVES, SHORTS = (ir.VectorType(t, LANES) for t in (F32, I32, ir.HalfType(), ir.IntType(16)))


def _word(value: int) -> Any:
    return constant(I32, value)


def _has_float16(context: Any) -> bool:
    """Whether the CPU converts float16 itself. If not, LLVM would call a runtime library that Numba does not link."""
    triple, _, features = context.codegen().magic_tuple()
    return triple.startswith(("aarch64", "arm64")) or {"+f16c", "+avx"} <= set(features.split(","))


def widen(context: Any, b: Any, value: Any, stored: Any) -> Any:
    """Convert from the stored type to the compute type. bfloat16 is stored as int16, and float16 as uint16."""
    if stored == types.int16:
        return b.bitcast(b.shl(b.zext(value, WORDS), _word(16)), FLOATS)
    if stored != types.uint16:
        return value
    if _has_float16(context):
        return b.fpext(b.bitcast(value, HALVES), FLOATS)
    word = b.zext(value, WORDS)
    magnitude = b.and_(word, _word(0x7FFF))
    subnormal = b.bitcast(b.fmul(b.sitofp(magnitude, FLOATS), constant(F32, 2.0**-24)), WORDS)
    rebias = b.select(b.icmp_signed("<", magnitude, _word(0x7C00)), _word(112 << 23), _word(224 << 23))
    result = b.select(
        b.icmp_signed("<", magnitude, _word(0x400)), subnormal, b.add(b.shl(magnitude, _word(13)), rebias)
    )
    return b.bitcast(b.or_(result, b.shl(b.xor(word, magnitude), _word(16))), FLOATS)


def narrow(context: Any, b: Any, value: Any, stored: Any) -> Any:
    """Convert from the compute type to the stored type."""
    if stored not in (types.int16, types.uint16):
        return value
    if stored == types.uint16 and _has_float16(context):
        return b.bitcast(b.fptrunc(value, HALVES), SHORTS)
    word = b.bitcast(value, WORDS)
    if stored == types.int16:
        result = _round_off(b, word, 16)
    else:
        magnitude = b.and_(word, _word(0x7FFFFFFF))
        # Near 0.5, float32 has the spacing of float16's subnormals, so the addition does their rounding.
        subnormal = b.sub(b.bitcast(b.fadd(b.bitcast(magnitude, FLOATS), constant(F32, 0.5)), WORDS), _word(126 << 23))
        result = _round_off(b, b.sub(magnitude, _word(112 << 23)), 13)
        result = b.select(b.icmp_signed("<", magnitude, _word(113 << 23)), subnormal, result)
        result = b.select(b.icmp_signed("<", magnitude, _word(143 << 23)), result, _word(0x7C00))
        result = b.or_(result, b.lshr(b.xor(word, magnitude), _word(16)))
    return b.trunc(b.select(b.fcmp_unordered("uno", value, value), _word(0x7FFF), result), SHORTS)


def _round_off(b: Any, word: Any, dropped: int) -> Any:
    """Drop the lowest bits of an integer, rounding to nearest even."""
    odd = b.and_(b.lshr(word, _word(dropped)), _word(1))
    return b.lshr(b.add(b.add(word, _word(2 ** (dropped - 1) - 1)), odd), _word(dropped))
