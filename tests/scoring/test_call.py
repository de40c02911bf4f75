"""Rows that are not finite."""

import numpy as np
import pytest

import maxsep_gpu as ms

from ..libraries import without_jax


@without_jax
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("prototypes", [None, np.eye(4).tolist()])
@pytest.mark.parametrize("normalize", [False, True])
def test_the_first_bad_row_is_named(lib, poison, prototypes, normalize):
    x, options = np.ones((7, 4)), {"prototypes": prototypes, "normalize": normalize}
    x[[3, 5], 2] = poison
    for select in (ms.predict, lambda x, **options: ms.topk(x, 2, **options).indices):
        with pytest.raises(ValueError, match="row 3 of x holds a NaN or an infinity"):
            select(lib.array(x), **options)
        assert set(lib.numpy(select(lib.array(x), check_finite=False, **options)).flat) <= set(range(5))
    finite = np.isfinite(lib.numpy(ms.project(lib.array(x), **options))).all(axis=1)
    assert np.flatnonzero(~finite).tolist() == [3, 5]


def test_a_bad_row_is_named_on_a_device_that_is_not_current(two_gpus):
    with two_gpus.cuda.Device(1):
        x, prototypes = two_gpus.asarray([[1, 0], [0, 1], [np.nan, 0]]), two_gpus.eye(2)
    for given_prototypes in (None, prototypes):
        with pytest.raises(ValueError, match="row 2 of x holds a NaN"):
            ms.topk(x, 2, given_prototypes, bias=None if given_prototypes is None else [0, 1])
