"""The coefficients 1 / sqrt(m (m+1)) for small m, stored in the compiled code. One table serves every k."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .sizes import LANES

TABLE_SIZE = 16384  # 64 kB of float32, which stays in the second-level cache. Reading it is faster than computing it.


@intrinsic
def coefficient_table(_: Any, like: Any) -> Any:
    """Return a pointer, typed as `like`, to the values for m = TABLE_SIZE, ..., 1, followed by LANES zeros."""
    m = np.arange(TABLE_SIZE, 0, -1.0)
    values = np.append(1 / np.sqrt(m * (m + 1)), np.zeros(LANES)).astype(str(like.dtype))

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"maxsep_table_{like.dtype}"
        if name not in builder.module.globals:
            kind = ir.ArrayType(ir.IntType(8), values.nbytes)
            array = ir.GlobalVariable(builder.module, kind, name)
            array.initializer = ir.Constant(kind, bytearray(values.tobytes()))
            array.linkage, array.global_constant, array.align = "linkonce_odr", True, 64
        return builder.bitcast(builder.module.globals[name], args[0].type)

    return like(like), codegen
