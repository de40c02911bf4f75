"""The Gaussian kernels of both targets, between guard zones, against an exponential in extended precision."""

import numpy as np
import pytest

from maxsep_gpu._backends.kernels import Kernels
from maxsep_kernels.cpu import processor

from ..rig.host import GuardedMemory, stand_in

ULPS = 4


def problem(rows, columns, dtype):
    """Exponents from above 0 to below the last normal result, some near each limit, and some that are not finite."""
    rng, last = np.random.default_rng(columns), np.log(np.finfo(dtype).tiny)
    row_terms, column_terms = rng.uniform(0, 3, rows), rng.uniform(0, 3, columns)
    exponents = rng.uniform(-0.1, 1.1, (rows, columns)) ** 3 * last
    special = [0, last + 1, last - 0.01, last - 5, -1e24, 1e24, -np.inf, np.inf, np.nan][: exponents.size // 2]
    exponents.flat[rng.choice(exponents.size, len(special), replace=False)] = special
    products = exponents + row_terms[:, None] + column_terms
    return products.astype(dtype), row_terms.astype(dtype), column_terms.astype(dtype)


def assert_gaussian(values, products, row_terms, column_terms):
    info = np.finfo(products.dtype)
    exact = np.exp(np.minimum(products - row_terms[:, None] - column_terms, 0).astype(np.longdouble))
    assert values.dtype == products.dtype
    assert not values[exact < info.tiny].any()
    rest = ~(exact < 2 * info.tiny)
    np.testing.assert_allclose(values[rest], exact[rest], rtol=ULPS * info.eps)


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
# Rows that are shorter than a vector, as long as a CUDA block is wide, and longer than all that a block takes.
@pytest.mark.parametrize("shape", [(1, 1), (700, 3), (5, 16), (33, 129), (9, 256), (8, 257), (3, 2500)], ids=str)
def test_values(target, dtype, shape, monkeypatch):
    monkeypatch.setattr(processor, "MIN_TASK_ELEMENTS", 100)
    kernels = Kernels(GuardedMemory(), processor.Cpu(lambda: 2)) if target == "cpu" else stand_in()
    arrays = problem(*shape, dtype)
    assert_gaussian(kernels.gaussian(*arrays), *arrays)
    kernels.memory.check()
