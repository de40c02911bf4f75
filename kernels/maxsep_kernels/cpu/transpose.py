"""Transposes between rows in memory and vectors that hold one row in each lane.

They move four columns at a time, so that no shuffle crosses 128 bits: such shuffles are cheap on every processor.
Half types are converted on the way.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..scalars import computed
from .halves import narrow, widen
from .sizes import LANES
from .vector import I32, Vector, fence, shuffle

I64 = ir.IntType(64)


def _transpose_squares(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose each 4 x 4 square of neighbouring lanes in four vectors."""

    def mix(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
        return shuffle(builder, a, (i // 4 * 4 + pattern[i % 4] for i in range(LANES)), b)

    pairs = [mix(vectors[v], vectors[v + 1], (i, LANES + i, i + 1, LANES + i + 1)) for i in (0, 2) for v in (0, 2)]
    return [mix(pairs[p], pairs[p + 1], (i, i + 1, LANES + i, LANES + i + 1)) for p in (0, 2) for i in (0, 2)]


def _select_lanes(builder: Any, a: Any, b: Any, lanes: range) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def _row_starts(builder: Any, first: Any, stride: Any) -> list[Any]:
    """Return the addresses of LANES rows, as four base addresses with small multiples of the stride.

    The bases pass through an empty assembly statement, which hides their origin. LLVM would otherwise prepare a pointer
    for each row before the loop, and keep most of them on the stack for lack of registers.
    """

    def opaque(value: Any) -> Any:
        return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=False)

    starts = [opaque(first)]
    while len(starts) < LANES // 4:
        starts.append(opaque(builder.gep(starts[-1], [builder.mul(stride, I64(4))])))
    return [builder.gep(start, [builder.mul(stride, I64(row))]) for start in starts for row in range(4)]


@intrinsic
def rows_to_lanes(_: Any, rows: Any, stride: Any) -> Any:
    """Read four neighbouring entries of each of LANES rows, as a tuple of four vectors."""
    align, columns = rows.dtype.bitwidth // 8, types.UniTuple(Vector(computed(rows)), 4)

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        quad, vectors = ir.VectorType(context.get_data_type(rows.dtype), 4), []
        starts = [builder.bitcast(start, quad.as_pointer()) for start in _row_starts(builder, args[0], args[1])]
        for first in range(4):
            parts = [builder.load(start, align=align, typ=quad) for start in starts[first::4]]
            while len(parts) > 1:
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [_select_lanes(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
            vectors.append(widen(context, builder, parts[0], rows.dtype))
        return context.make_tuple(builder, columns, _transpose_squares(builder, vectors))

    return columns(rows, types.int64), codegen


@intrinsic
def lanes_to_rows(_: Any, columns: Any, rows: Any, stride: Any) -> Any:
    """The inverse of `rows_to_lanes`. The rows are written in order, so a stride below four works too."""
    align = rows.dtype.bitwidth // 8

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        vectors = cgutils.unpack_tuple(builder, args[0])
        # Without the fence, LLVM repeats the last shuffles on each 128-bit part.
        vectors = [fence(builder, vector, computed(rows)) for vector in _transpose_squares(builder, vectors)]
        vectors = [narrow(context, builder, vector, rows.dtype) for vector in vectors]
        for row, start in enumerate(_row_starts(builder, args[1], args[2])):
            quad = _select_lanes(builder, vectors[row % 4], vectors[row % 4], range(row // 4 * 4, row // 4 * 4 + 4))
            builder.store(quad, builder.bitcast(start, quad.type.as_pointer()), align=align)

    return types.void(columns, rows, types.int64), codegen
