import numpy as np
import pytest

from maxsep_kernels.cpu.cover import gains


@pytest.mark.parametrize("width", [1, 15, 16, 17, 1000, 40_001])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_gains_equal_the_formula(width, count):
    rng = np.random.default_rng(width)
    similarities, cover = rng.random((9, width), np.float32), rng.random(width, np.float32)
    rows = rng.integers(9, size=count)
    expected = np.maximum(similarities[rows].astype(float) - cover, 0).sum(axis=1)
    np.testing.assert_allclose(gains(similarities, rows, cover), expected, rtol=1e-5)
