import numpy as np
import pytest

from maxsep_kernels.cpu.class_sums import add_rows


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("count", "width"), [(0, 3), (1, 1), (50, 15), (50, 16), (50, 100)])
def test_rows_are_added_as_numpy_adds_them(count, width, order, dtype):
    rng = np.random.default_rng(width)
    sums, rows = (np.array(rng.standard_normal((n, width)), dtype, order=order) for n in (7, count))
    index, expected = rng.integers(7, size=count, dtype=np.int8), sums.copy()
    np.add.at(expected, index, rows)
    np.testing.assert_array_equal(add_rows(sums, rows, index), expected)


def test_nothing_is_written_outside_the_sums():
    for index in (-1, 2):
        with pytest.raises(IndexError, match="between 0 and 1"):
            add_rows(np.zeros((2, 3)), np.ones((1, 3)), np.array([index]))
    with pytest.raises(ValueError, match=r"shape \(1, 3\)"):
        add_rows(np.zeros((2, 3)), np.ones((1, 4)), np.array([0]))
