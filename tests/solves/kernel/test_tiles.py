"""Work that is done a tile at a time gives the result of the whole."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from maxsep_gpu._solves.kernel.kernels import Gaussian
from maxsep_gpu._solves.kernel.nystroem import _scaled_block

from ...libraries import without_jax

RNG = np.random.default_rng(0)
X, Z, COEFFICIENTS = RNG.normal(size=(9, 3)), RNG.normal(size=(13, 3)), RNG.normal(size=(13, 2))
BLOCK = np.exp(-0.3 * cdist(X, Z, "sqeuclidean"))


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    for name in ("_core.rows.CHUNK", "_core.rows.GPU_CHUNK", "_solves.kernel.kernels.CHUNK"):
        monkeypatch.setattr(f"maxsep_gpu.{name}", 20)
    for name in ("kernels.MATMUL_ROWS", "nystroem.TILE_ROWS"):
        monkeypatch.setattr(f"maxsep_gpu._solves.kernel.{name}", 4)


@without_jax
@pytest.mark.parametrize("rows", [0, 1, 4, 9])
def test_a_product_in_uneven_tiles(lib, rows):
    kernel = Gaussian(lib.array(np.zeros(3)), 0.3)
    product = kernel.matmul(kernel.prepare(lib.array(X[:rows])), kernel.prepare(lib.array(Z)), lib.array(COEFFICIENTS))
    np.testing.assert_allclose(lib.numpy(product), BLOCK[:rows] @ COEFFICIENTS, atol=1e-12)


@pytest.mark.parametrize("height", [0, 8, 9, 10])
def test_scaled_rows_reuse_an_array_that_is_tall_enough(height):
    kernel, scales, spare = Gaussian(np.zeros(3), 0.3), np.arange(9.0), np.full((height, 13), np.nan)
    scaled = _scaled_block(kernel, X, kernel.prepare(Z), scales, spare)
    np.testing.assert_allclose(scaled, BLOCK * scales[:, None], atol=1e-12)
    assert np.shares_memory(scaled, spare) == (height >= 9)
