"""Margins and class probabilities on the simplex, on every array library."""

import numpy as np
import pytest
from scipy import special

import maxsep_gpu as ms

from .. import reference

rng = np.random.default_rng(0)
X, LABELS, PER_CLASS = rng.standard_normal((5, 3)), np.array([0, 3, -100, 2, 2]), rng.uniform(0.1, 1, 4)


@pytest.mark.parametrize("margin", [0.35, -1, np.float32(0.5), PER_CLASS.tolist()])
def test_a_margin_comes_off_before_the_radius(lib, margin):
    options = {"radius": 3.0, "normalize": True, "bias": PER_CLASS.tolist()}
    z = reference.logits(X, **options) - 3 * np.asarray(margin) * (LABELS[:, None] == np.arange(4))
    options |= {"margin": margin, "weight": lib.array(PER_CLASS), "label_smoothing": 0.1, "reduction": "none"}
    losses = ms.cross_entropy(lib.array(X), lib.array(LABELS), **options)
    np.testing.assert_allclose(lib.numpy(losses), reference.losses(z, LABELS, PER_CLASS, 0.1), atol=1e-12)


def test_a_large_margin_on_a_row_whose_plain_loss_rounds_to_zero(lib):
    x, options = lib.array([[1, 0]], "float32"), {"radius": 64, "normalize": True}
    assert lib.numpy(ms.cross_entropy(x, [0], **options)) == 0
    assert lib.numpy(ms.cross_entropy(x, [0], margin=1.5, **options)) == pytest.approx(np.log(3), rel=1e-4)


def test_probabilities_with_weights_and_smoothing(lib):
    soft, z = special.softmax(X @ X[:4].T, axis=1), reference.logits(X, radius=2, bias=PER_CLASS)
    options = {"radius": 2, "bias": lib.array(PER_CLASS), "weight": lib.array(PER_CLASS), "label_smoothing": 0.2}
    expected = -((0.8 * soft + 0.05) * PER_CLASS * special.log_softmax(z, axis=1)).sum(axis=1).mean()
    np.testing.assert_allclose(lib.numpy(ms.cross_entropy(lib.array(X), lib.array(soft), **options)), expected)


def test_one_hot_probabilities_equal_class_numbers_also_with_an_inactive_class(lib):
    x, labels, options = lib.array(X[:3]), [0, 1, 2], {"bias": [0, 0, -np.inf, 1], "reduction": "none"}
    soft, hard = (lib.numpy(ms.cross_entropy(x, given, **options)) for given in (lib.array(np.eye(4)[labels]), labels))
    np.testing.assert_allclose(soft, hard)
    assert np.isfinite(soft).tolist() == [True, True, False]
