"""Lists of arrays, and work on a GPU that is not the current one."""

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import as_array, cast, floating, to_numpy

from ..libraries import need

ROWS = np.array([[1.0, 0], [-1, -1]])


def test_a_list_of_rows_is_read_and_stays_off_the_host_if_it_was(lib):
    rows = [lib.array(row) for row in ROWS]
    stacked = as_array(rows, "x")
    assert isinstance(stacked, np.ndarray) == (lib.name in ("numpy", "torch", "jax"))
    np.testing.assert_array_equal(to_numpy(stacked), ROWS)
    np.testing.assert_array_equal(lib.numpy(ms.project(lib.array(ROWS), rows)), ROWS @ ROWS.T)
    with pytest.raises(ValueError, match="x must be rectangular"):
        as_array([*rows, lib.array([1.0])], "x")


def test_a_list_of_tensors_keeps_its_gradient_and_may_be_bfloat16():
    torch = need("torch")
    rows = [torch.tensor(row, requires_grad=True) for row in ROWS]
    ms.project(torch.ones(2, dtype=torch.float64), rows).sum().backward()
    assert [row.grad.tolist() for row in rows] == [[1, 1], [1, 1]]
    assert ms.predict(rows).tolist() == ms.predict([row.detach().bfloat16() for row in rows]).tolist() == [0, 2]
    with pytest.raises(TypeError, match="row 0 of x is a torch array but row 1 of x is a numpy array"):
        ms.predict([rows[0], ROWS[1]])


def test_work_stays_on_a_device_that_is_not_current(two_gpus):
    with two_gpus.cuda.Device(1):
        x, labels = two_gpus.asarray(ROWS, "i4"), two_gpus.asarray([0, 2], "u8")
    loss = ms.cross_entropy(x, labels, margin=0.5, weight=[1, 2, 3])
    for result in (cast(x, np.float32), floating(x, "x"), as_array([x[0], x[1]], "x"), ms.project(x, x), loss):
        assert result.device.id == 1
    np.testing.assert_allclose(to_numpy(loss), ms.cross_entropy(ROWS, [0, 2], margin=0.5, weight=[1, 2, 3]))
    with pytest.raises(ValueError, match=r"row 0 of x is on .*1.* but row 1 of x is on .*0"):
        as_array([x[0], two_gpus.zeros(2)], "x")
