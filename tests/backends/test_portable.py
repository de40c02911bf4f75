"""The portable code under JAX's transforms. tests/scoring checks its results on every library."""

import numpy as np
import pytest
from scipy import special

import maxsep_gpu as ms

from .. import reference
from ..libraries import Library, need
from ..reference import assert_best


@pytest.mark.slow
def test_jax_jit_grad_and_vmap():
    lib, jax = Library.load("jax"), need("jax")
    x, labels = np.random.default_rng(0).standard_normal((4, 40)), np.arange(4)
    x[1] = 0
    z, options = reference.logits(x, normalize=True), {"normalize": True}
    assert_best(*map(np.asarray, jax.jit(lambda x: ms.topk(x, 3, **options))(x)), z, "float64")
    np.testing.assert_array_equal(jax.jit(jax.vmap(ms.predict))(x), z.argmax(axis=1))
    gradient = jax.jit(jax.grad(lambda x, y: ms.cross_entropy(x, y, reduction="sum", **options)))(lib.array(x), labels)
    w = special.softmax(z, axis=1) - reference.targets(41, labels, None, 0.0)
    np.testing.assert_allclose(gradient, reference.gradients(x, w, 1.0, True)[0], atol=1e-12)
    assert np.isnan(jax.jit(ms.cross_entropy)(x, labels + 38))


@pytest.mark.parametrize("function", [ms.project, ms.logsumexp, lambda x, w: ms.cross_entropy(x, [0, 1], prototypes=w)])
def test_jax_multiplies_at_full_precision_unless_told_otherwise(function):
    """On a GPU its default is TF32. The precision is part of the traced program, so a CPU can show it."""
    jax, x = need("jax"), np.ones((2, 2), "f4")
    program = str(jax.make_jaxpr(jax.grad(lambda x, w: function(x, w).sum(), (0, 1)))(x, x))
    assert program.count("dot_general") == program.count("precision=(Precision.HIGHEST") == 3
    with jax.default_matmul_precision("bfloat16"):
        assert "HIGHEST" not in str(jax.make_jaxpr(lambda x, w: function(x, w))(x, x))
