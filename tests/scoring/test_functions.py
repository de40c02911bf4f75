"""The results of the public scoring functions, on every array library."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import dtype_name

from .. import reference
from ..libraries import GPU_BACKENDS, ON_GPU, Library, without_jax
from ..reference import assert_best, assert_close, magnitude
from ..strategies import exact, problems


@pytest.mark.parametrize("explicit", [False, True])
@given(data=st.data())
def test_every_operation_equals_the_dense_product(lib, explicit, data):
    x, options, given_x, given_options, dtype = data.draw(problems(lib, explicit))
    (z, scale), wide = exact(x, options), "float64" if dtype == "float64" else "float32"
    n = 3 if lib.name == "jax" else data.draw(st.integers(1, z.shape[-1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "maxsep_gpu._scoring.explicit.TILE", 18 if lib.name == "jax" else data.draw(st.sampled_from([40, 2**20]))
        )
        logits, classes = (
            lib.numpy(ms.project(given_x, **given_options)),
            lib.numpy(ms.predict(given_x, **given_options)),
        )
        values, indices = map(lib.numpy, ms.topk(given_x, n, **given_options))
        sums = lib.numpy(ms.logsumexp(given_x, **given_options))

    assert [a.dtype for a in (logits, classes, values, indices, sums)] == [dtype, "int64", wide, "int64", wide]
    assert_close(logits, z, dtype, scale, stored=True)
    assert_best(None, classes[..., None], z, dtype, scale)
    assert_best(values, indices, z, dtype, scale)
    expected = special.logsumexp(z, axis=-1, keepdims=True) if z.size else z[..., :1]
    assert_close(sums[..., None], expected, dtype, scale + np.abs(expected))
    np.testing.assert_array_equal(lib.numpy(given_x), x)


@given(data=st.data())
def test_backproject_is_the_adjoint_and_logits_sum_to_zero(lib, data):
    x = data.draw(problems(lib))[0].astype(np.float64)
    k, radius = x.shape[-1], 0.3
    w = np.random.default_rng(k).standard_normal((*x.shape[:-1], k + 1))
    z, g = lib.numpy(ms.project(lib.array(x), radius=radius)), lib.numpy(ms.backproject(lib.array(w), radius=radius))
    tolerance = 1e-12 * k * (1 + np.abs(x).max(initial=0))
    np.testing.assert_allclose((z * w).sum(-1), (x * g).sum(-1), atol=tolerance)
    np.testing.assert_allclose(z.sum(-1), 0, atol=tolerance)
    np.testing.assert_allclose(lib.numpy(ms.backproject(lib.array(z))), radius * (k + 1) / k * x, atol=tolerance)


@given(data=st.data(), smoothing=st.sampled_from([0.0, 0.2]), weighted=st.booleans())
def test_cross_entropy(lib, data, smoothing, weighted):
    x, options, given_x, given_options, dtype = data.draw(problems(lib))
    (z, scale), rng = exact(x, options), np.random.default_rng(0)
    classes = z.shape[-1]
    labels = np.where(rng.random(z.shape[:-1]) < 0.2, -100, rng.integers(classes, size=z.shape[:-1]))
    weight = rng.uniform(0.5, 1, classes).astype("f4") if weighted else None
    options = {"label_smoothing": smoothing, "weight": lib.array(weight) if weighted else None, **given_options}
    each, total, mean = (
        lib.numpy(ms.cross_entropy(given_x, lib.array(labels), reduction=reduction, **options))
        for reduction in ("none", "sum", "mean")
    )
    flat = labels.reshape(-1)
    expected = (
        reference.losses(z.reshape(-1, classes), flat, weight, smoothing).reshape(scale.shape) if z.size else scale
    )
    assert_close(each[..., None], expected, dtype, scale + magnitude(expected) + 1)
    with np.errstate(invalid="ignore"):
        shares = reference.targets(classes, flat, weight, 0.0).sum()
        np.testing.assert_allclose([total, mean], [each.sum(), each.sum() / shares], rtol=1e-5)


def test_equal_logits_go_to_the_lowest_class(lib):
    zeros, bias = lib.array(np.zeros((2, 600), "f4")), np.zeros(601, "f4")
    bias[[0, 2]] = -1
    assert lib.numpy(ms.predict(zeros, bias=lib.array(bias))).tolist() == [1, 1]
    assert lib.numpy(ms.topk(zeros, 4, bias=lib.array(bias)).indices).tolist() == [[1, 3, 4, 5]] * 2


def test_long_lists_and_inactive_classes(lib):
    x, bias = np.random.default_rng(0).standard_normal((2, 4999), "f4"), np.zeros(5000, "f4")
    bias[::2] = -np.inf
    values, indices = map(lib.numpy, ms.topk(lib.array(x), 3000, bias=lib.array(bias)))
    assert_best(values, indices, np.array([reference.long_logits(row) for row in x]) + bias, "float32")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lib", "dtype"),
    # torch runs NumPy's kernels and JAX the portable code, and a simulated GPU would take minutes.
    [*itertools.product(["numpy", "strict", *GPU_BACKENDS * ON_GPU], ["float32", "float64"]), ("jax", "float32")],
    indirect=["lib"],
)
@pytest.mark.parametrize("kind", ["equal terms", "ones"])
def test_accuracy_at_ten_million_classes(lib, dtype, kind):
    k = 10**7
    x = (0.1 / reference.coefficients(k)[1] if kind == "equal terms" else np.ones(k)).astype(dtype)
    z, w = reference.long_logits(x), np.full(k + 1, 0.1, dtype)
    assert_close(lib.numpy(ms.project(lib.array(x))), z, dtype)
    if kind == "ones":
        x = w[1:]
        assert_close(lib.numpy(ms.project(lib.array(x), normalize=True)), z / np.sqrt(k), dtype)
        assert_close(lib.numpy(ms.backproject(lib.array(w))), reference.long_backproject(w), dtype, 0.1)


@without_jax
@pytest.mark.parametrize("k", [31, 63, 127, 255])
def test_accuracy_of_equal_terms_within_one_block(lib, k):
    x = (np.linspace(0.1, 0.2, 500)[:, None] / reference.coefficients(k)[1]).astype("f4")
    assert_close(lib.numpy(ms.project(lib.array(x))), reference.logits(x), "float32")


def test_half_precision_accumulates_in_float32(lib):
    if lib.name != "strict":
        assert lib.numpy(ms.project(lib.array(np.ones(65_535, "f2"))))[-1] == pytest.approx(-11.11, abs=0.01)
    x = lib.array([[300, 400], [0, 0]], "float32" if lib.name == "strict" else "float16")
    np.testing.assert_allclose(lib.numpy(ms.project(x, normalize=True)), [[0.6, 0.3928, -0.9928], [0, 0, 0]], atol=5e-4)


@pytest.mark.parametrize("name", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_bfloat16(name):
    lib = Library.load(name)
    x = lib.array(np.random.default_rng(0).standard_normal((3, 100)), "bfloat16")
    z = ms.project(x)
    assert (dtype_name(z.dtype), dtype_name(ms.logsumexp(x).dtype)) == ("bfloat16", "float32")
    assert_close(lib.numpy(z), reference.logits(lib.numpy(x)), "bfloat16", stored=True)


@without_jax
@pytest.mark.parametrize(("dtype", "exponent"), [("float32", 15), ("float64", 150)])
@pytest.mark.parametrize("k", [5, 500])
def test_normalize_over_its_stated_range(lib, dtype, exponent, k):
    row = np.random.default_rng(0).uniform(-1, 1, k)
    x = (np.array([[10.0**-exponent], [10.0**exponent]]) * row / np.abs(row).max()).astype(dtype)
    assert_close(lib.numpy(ms.project(lib.array(x), normalize=True)), reference.logits(x, normalize=True), dtype)
