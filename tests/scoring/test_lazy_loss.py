"""The cross-entropy of Dask arrays."""

import numpy as np
import pytest
from scipy import special

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import to_numpy

from ..libraries import need

rng = np.random.default_rng(0)
X, W, LABELS = rng.standard_normal((9, 3)), rng.standard_normal((4, 3)), np.array([0, 1, 2, 3, -100, 1, 1, 0, 2])
CASES = {
    "margins": (LABELS, {"prototypes": W.tolist(), "margin": [0.1, 0.2, 0.3, 0.4], "weight": [1, 2, 3, 4]}),
    "probabilities": (special.softmax(X @ W.T, axis=1), {"weight": [1, 2, 3, 4]}),
}


@pytest.mark.parametrize(("labels", "options"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_blocks_give_the_loss_of_the_whole(labels, options, reduction):
    da = need("dask.array")
    for given in (labels, da.from_array(labels, chunks=2)):
        lazy = ms.cross_entropy(da.from_array(X, chunks=(4, 2)), given, reduction=reduction, **options)
        np.testing.assert_allclose(lazy.compute(), ms.cross_entropy(X, labels, reduction=reduction, **options))


def test_labels_follow_blocks_to_a_device_that_is_not_current(two_gpus):
    def to_second_gpu(block):
        with two_gpus.cuda.Device(1):
            return two_gpus.asarray(block)

    labels, options = CASES["margins"]
    x = need("dask.array").from_array(X, chunks=(9, 3)).map_blocks(to_second_gpu)
    losses = ms.cross_entropy(x, labels, reduction="none", **options).to_delayed()[0].compute(scheduler="synchronous")
    assert losses.device.id == 1
    np.testing.assert_allclose(to_numpy(losses), ms.cross_entropy(X, labels, reduction="none", **options))
