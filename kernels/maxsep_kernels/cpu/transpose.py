"""Turning rows into lanes and back, four columns at a time, with shuffles that never cross 128 bits."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .sizes import LANES
from .vector import I32, shuffle

I64 = ir.IntType(64)


def _transposed(builder: Any, quads: list[Any]) -> list[Any]:
    """Four vectors, with each of their 4 x 4 squares of neighbouring lanes transposed."""

    def mix(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
        return shuffle(builder, a, (i // 4 * 4 + pattern[i % 4] for i in range(LANES)), b)

    pairs = [mix(quads[q], quads[q + 1], (i, LANES + i, i + 1, LANES + i + 1)) for i in (0, 2) for q in (0, 2)]
    return [mix(pairs[p], pairs[p + 1], (i, i + 1, LANES + i, LANES + i + 1)) for p in (0, 2) for i in (0, 2)]


def _picked(builder: Any, a: Any, b: Any, lanes: range) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def _at(builder: Any, pointer: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())


@intrinsic
def rows_to_lanes(_: Any, rows: Any, stride: Any, columns: Any) -> Any:
    """Four neighbouring entries of each of LANES rows become four vectors at `columns`, a row in each lane."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        quad, quads = ir.VectorType(context.get_data_type(rows.dtype), 4), []
        for first in range(4):
            offsets = (builder.mul(args[1], I64(row)) for row in range(first, LANES, 4))
            parts = [builder.load(_at(builder, args[0], offset, quad), align=4, typ=quad) for offset in offsets]
            while len(parts) > 1:
                parts = [
                    _picked(builder, a, b, range(2 * a.type.count))
                    for a, b in zip(parts[::2], parts[1::2], strict=True)
                ]
            quads += parts
        for column, vector in enumerate(_transposed(builder, quads)):
            builder.store(vector, _at(builder, args[2], I64(column * LANES), vector.type), align=4)

    return types.void(rows, types.int64, columns), codegen


@intrinsic
def lanes_to_rows(_: Any, columns: Any, rows: Any, stride: Any) -> Any:
    """The inverse of `rows_to_lanes`. The rows are written in order, so they may overlap."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        kind = ir.VectorType(context.get_data_type(rows.dtype), LANES)
        vectors = [builder.load(_at(builder, args[0], I64(c * LANES), kind), align=4, typ=kind) for c in range(4)]
        quads = _transposed(builder, vectors)
        for row in range(LANES):
            quad = _picked(builder, quads[row % 4], quads[row % 4], range(row // 4 * 4, row // 4 * 4 + 4))
            builder.store(quad, _at(builder, args[1], builder.mul(args[2], I64(row)), quad.type), align=4)

    return types.void(columns, rows, types.int64), codegen
