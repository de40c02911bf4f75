import numpy as np
import pytest
from scipy.sparse import csr_array

from maxsep_kernels.cpu.votes import sparse_times


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 15, 16, 17, 77])  # on both sides of a vector's 16 lanes
def test_it_equals_the_dense_product(dtype, width):
    rng = np.random.default_rng(0)
    links, values = rng.random((30, 20)) * (rng.random((30, 20)) < 0.1), rng.normal(size=(width, 20)).astype(dtype).T
    assert not links.any(axis=1).all()
    np.testing.assert_allclose(sparse_times(csr_array(links), values), dtype(links) @ values, atol=1e-6, strict=True)
