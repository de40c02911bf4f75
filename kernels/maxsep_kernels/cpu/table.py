"""The coefficients 1 / sqrt(m (m+1)) and m times those, for small m, stored in the compiled code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .sizes import LANES, MAX_SHORT_ROW

TABLE_SIZE = 16384  # 64 kB of float32, which stays in the second-level cache. Reading it is faster than computing it.


def _table(name: str, size: int, formula: Callable[[np.ndarray], np.ndarray]) -> Any:
    """Build a function that points, in the type of `like`, to the values for m = size, ..., 1, then LANES zeros."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = str(signature.return_type.dtype)
        symbol = f"maxsep_{name}_{dtype}"
        if symbol not in builder.module.globals:
            values = np.append(formula(np.arange(size, 0, -1.0)), np.zeros(LANES)).astype(dtype)
            kind = ir.ArrayType(ir.IntType(8), values.nbytes)
            array = ir.GlobalVariable(builder.module, kind, symbol)
            array.initializer = ir.Constant(kind, bytearray(values.tobytes()))
            array.linkage, array.global_constant, array.align = "linkonce_odr", True, 64
        return builder.bitcast(builder.module.globals[symbol], args[0].type)

    return intrinsic(lambda _, like: (like(like), codegen))


def _coefficients(m: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(m * (m + 1))


coefficient_table = _table("coefficients", TABLE_SIZE, _coefficients)
diagonal_table = _table("diagonal", MAX_SHORT_ROW, lambda m: m * _coefficients(m))
