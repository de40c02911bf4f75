"""The loss against explicit prototypes, in bands, on every array library."""

import numpy as np
import pytest
from scipy import special

import maxsep_gpu as ms

from .. import reference
from ..helpers import peak_bytes
from ..libraries import Library, need

rng = np.random.default_rng(0)
X, W, LABELS = rng.standard_normal((10, 3)), rng.standard_normal((7, 3)), np.array([0, 1, 2, 3, -100, 5, 6, 6, 1, 0])


@pytest.fixture(autouse=True)
def bands_of_four_rows(monkeypatch):
    for name in ("BAND", "GPU_BAND"):
        monkeypatch.setattr(f"maxsep_gpu._backends.bands.{name}", 4 * 7)


@pytest.mark.parametrize("normalize", [False, True])
def test_bands_give_the_loss_of_all_logits(lib, normalize):
    x, w, labels = lib.array(X.reshape(2, 5, 3)), lib.array(W), lib.array(LABELS.reshape(2, 5))
    z, options = reference.logits(X, W, radius=2, normalize=normalize), {"radius": 2, "normalize": normalize}
    expected = reference.losses(z - 2 * 0.3 * (LABELS[:, None] == np.arange(7)), LABELS)
    for reduction, wanted in {
        "none": expected.reshape(2, 5),
        "sum": expected.sum(),
        "mean": expected.sum() / 9,
    }.items():
        loss = ms.cross_entropy(x, labels, prototypes=w, margin=0.3, reduction=reduction, **options)
        np.testing.assert_allclose(lib.numpy(loss), wanted, atol=1e-12)
    soft = special.softmax(z[::-1], axis=1)
    loss = ms.cross_entropy(x, lib.array(soft.reshape(2, 5, 7)), prototypes=w, **options)
    np.testing.assert_allclose(lib.numpy(loss), -(soft * special.log_softmax(z, axis=1)).sum() / 10)
    assert lib.numpy(ms.cross_entropy(x[:0, ...], labels[:0, ...], prototypes=w, reduction="sum")) == 0


def test_numpy_never_holds_the_logits():
    x, w, labels = np.ones((500, 16)), np.ones((2000, 16)), np.arange(500)
    ms.cross_entropy(x, labels, prototypes=w)  # loads the kernel
    assert peak_bytes(lambda: ms.cross_entropy(x, labels, prototypes=w, margin=0.1)) < 500 * 2000 * 8 / 5


def test_no_band_waits_for_a_gpu(simulator, cupy):
    x, w, labels, soft = (cupy.asarray(array) for array in (X, W, LABELS, np.full((10, 7), 1 / 7)))
    simulator.waits = 0
    ms.cross_entropy(x, labels, prototypes=w, margin=0.3)
    ms.cross_entropy(x, soft, prototypes=w)
    assert simulator.waits == 0


@pytest.mark.slow
def test_jax_differentiates_the_bands_without_keeping_them():
    lib, jax = Library.load("jax"), need("jax")
    gradients = jax.jit(jax.grad(lambda x, w, y: ms.cross_entropy(x, y, prototypes=w, reduction="sum"), (0, 1)))
    dz = special.softmax(X @ W.T, axis=1) * (LABELS != -100)[:, None] - reference.targets(7, LABELS, None, 0.0)
    for ours, expected in zip(gradients(lib.array(X), lib.array(W), LABELS), (dz @ W, dz.T @ X), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-12)
    program = gradients.lower(np.ones((1024, 16)), np.ones((2000, 16)), np.arange(1024)).compile()
    assert program.memory_analysis().temp_size_in_bytes < 1024 * 2000 * 8 / 5
