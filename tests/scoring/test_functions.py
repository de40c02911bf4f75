"""The public scoring functions, on every array library."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

import maxsep_gpu as ms
from maxsep_gpu._backends import dispatch
from maxsep_gpu._core.arrays import dtype_name

from .. import reference
from ..libraries import Library, need
from ..reference import assert_best, assert_close, magnitude

# JAX compiles each operation anew for each shape, so it gets few. The others get the edges of every block size.
SHAPES = st.tuples(
    st.sampled_from([(), (0,), (1,), (17,), (2, 3), (2, 0)]),
    st.one_of(st.integers(1, 70), st.sampled_from([127, 128, 255, 256, 257, 415, 416, 1023, 1024, 1025])),
).map(lambda pair: (*pair[0], pair[1]))
JAX_SHAPES = st.sampled_from([(2, 3, 9), (3, 70)])
VALUES = st.one_of(st.just(0.0), st.floats(2**-10, 128, width=32), st.floats(-128, -(2**-10), width=32))


@st.composite
def problems(draw, lib, explicit=False):
    """x and the keyword arguments in NumPy, the same in `lib`, and x's type."""
    dtype = draw(st.sampled_from(["float32", "float64"] + ["float16"] * (lib.name not in ("strict", "jax"))))
    shape = draw(JAX_SHAPES if lib.name == "jax" else SHAPES)
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = (draw(arrays("f4", shape, elements=VALUES)) if draw(st.booleans()) else rng.standard_normal(shape)).astype(
        dtype
    )
    options = {"radius": draw(st.sampled_from([1.0, 0.1, 7.5])), "normalize": draw(st.booleans())}
    classes = shape[-1] + 1
    if explicit:
        classes = 7 if lib.name == "jax" else draw(st.sampled_from([1, 7, 140]))
        options["prototypes"] = rng.standard_normal((classes, shape[-1]), "f4")
    if draw(st.booleans()):
        options["bias"] = np.where(rng.random(classes) < 0.3, -np.inf, rng.standard_normal(classes)).astype("f4")
        options["bias"][rng.integers(classes)] = 0
    moved = {name: lib.array(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}
    return x, options, lib.array(x), moved, dtype


def exact(x, options):
    """The logits, and the size against which their errors count."""
    z, plain = reference.logits(x, **options), {**options, "bias": None}
    if "prototypes" in options:  # a product's error goes with its terms, which may cancel
        return z, magnitude(z, reference.logits(np.abs(x), **{**plain, "prototypes": np.abs(options["prototypes"])}))
    return z, magnitude(z, reference.logits(x, **plain))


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


LAYOUTS = {
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[..., ::-1].copy()[..., ::-1],
    "column order": np.asfortranarray,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned and read-only": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("k", [9, 300])
def test_any_numpy_layout(layout, k, monkeypatch):
    monkeypatch.setattr("maxsep_kernels.cpu.processor.Cpu.block", 100)
    rng = np.random.default_rng(0)
    x, bias, labels = rng.standard_normal((40, k), "f4"), rng.standard_normal(k + 1, "f4"), rng.integers(k, size=40)
    for function in (ms.project, ms.predict, ms.logsumexp, lambda x, bias: ms.topk(x, 3, bias=bias)):
        np.testing.assert_array_equal(function(layout(x), bias=layout(bias)), function(x, bias=bias))
    np.testing.assert_array_equal(ms.backproject(layout(x)), ms.backproject(x))
    assert ms.cross_entropy(layout(x), layout(labels)) == ms.cross_entropy(x, labels)


def test_strided_and_broadcast_input(lib):
    x = np.random.default_rng(0).standard_normal((6, 80))
    assert_close(lib.numpy(ms.project(lib.array(x.T).T[::2, 1:])), reference.logits(x[::2, 1:]), "float64")
    repeated = lib.xp.broadcast_to(lib.array(x[0]), (3, 80))
    assert_close(lib.numpy(ms.project(repeated)), reference.logits(x[[0, 0, 0]]), "float64")


def test_integers_and_booleans_become_the_default_float(lib):
    for values in ([[1, 0]], [[True, False]]):
        z = ms.project(lib.array(values), radius=0.1)
        assert z.dtype == lib.xp.asarray(1.0).dtype
        np.testing.assert_allclose(lib.numpy(z), [[0.1, -0.05, -0.05]], rtol=1e-6)


def test_lists_follow_x(lib):
    assert lib.numpy(ms.predict(lib.array([1.0, 0]), [[1, 0], [0, 1]], bias=[0, 2])) == 1
    assert isinstance(ms.project([1, 0]), np.ndarray)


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


@pytest.mark.parametrize("dtype", ["float32", "float64"])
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


@pytest.mark.parametrize("k", [31, 63, 127, 255])
def test_accuracy_of_equal_terms_within_one_block(lib, k):
    x = (np.linspace(0.1, 0.2, 500)[:, None] / reference.coefficients(k)[1]).astype("f4")
    assert_close(lib.numpy(ms.project(lib.array(x))), reference.logits(x), "float32")


def test_half_precision_accumulates_in_float32(lib):
    if lib.name != "strict":
        assert lib.numpy(ms.project(lib.array(np.ones(65_535, "f2"))))[-1] == pytest.approx(-11.11, abs=0.01)
    x = lib.array([[300, 400], [0, 0]], "float32" if lib.name == "strict" else "float16")
    np.testing.assert_allclose(lib.numpy(ms.project(x, normalize=True)), [[0.6, 0.3928, -0.9928], [0, 0, 0]], atol=5e-4)


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_bfloat16(name):
    lib = Library.load(name)
    x = lib.array(np.random.default_rng(0).standard_normal((3, 100)), "bfloat16")
    z = ms.project(x)
    assert (dtype_name(z.dtype), dtype_name(ms.logsumexp(x).dtype)) == ("bfloat16", "float32")
    assert_close(lib.numpy(z), reference.logits(lib.numpy(x)), "bfloat16", stored=True)


@pytest.mark.parametrize(("dtype", "exponent"), [("float32", 15), ("float64", 150)])
@pytest.mark.parametrize("k", [5, 500])
def test_normalize_over_its_stated_range(lib, dtype, exponent, k):
    row = np.random.default_rng(0).uniform(-1, 1, k)
    x = (np.array([[10.0**-exponent], [10.0**exponent]]) * row / np.abs(row).max()).astype(dtype)
    assert_close(lib.numpy(ms.project(lib.array(x), normalize=True)), reference.logits(x, normalize=True), dtype)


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


X = np.ones((2, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ms.project(X, radius=0), ValueError, "radius must be positive and finite, got 0"),
        (lambda: ms.backproject(X, radius=np.nan), ValueError, "radius must be positive"),
        (lambda: ms.project(X, radius="2"), TypeError, "radius must be a plain number"),
        (lambda: ms.project(X, normalize="l2"), TypeError, "normalize must be True or False"),
        (lambda: ms.project(3.0), ValueError, r"x needs a last axis .* shape \(\)"),
        (lambda: ms.project(np.ones((2, 0))), ValueError, "length 1 or more"),
        (lambda: ms.backproject(np.ones(1)), ValueError, "w needs a last axis of length 2"),
        (lambda: ms.project([[1, 2], [3]]), ValueError, "x must be rectangular"),
        (lambda: ms.project(X + 1j), TypeError, "x must hold real numbers .* complex128"),
        (lambda: ms.project(["a", "b"]), TypeError, "x must hold real numbers"),
        (lambda: ms.project(np.ma.masked_array(X)), TypeError, "masked array"),
        (lambda: ms.project(need("scipy.sparse").eye(2)), TypeError, "sparse"),
        (lambda: ms.project(X, np.ones((2, 3))), ValueError, r"prototypes must have shape \(classes, 2\)"),
        (lambda: ms.project(X, bias=[0, 0]), ValueError, r"bias must have .* \(3,\), got shape \(2,\)"),
        (lambda: ms.project(np.ones((10**7, 1)), np.ones((10**7, 1))), MemoryError, "GB.*topk"),
        (lambda: ms.project(np.broadcast_to(1.0, (10**7, 10**7))), ValueError, "800,000.1 GB.*topk"),
        (lambda: ms.topk(X, 5), ValueError, "at most the number of classes, 3, got 5"),
        (lambda: ms.topk(X, 0), ValueError, "n must be at least 1"),
        (lambda: ms.topk(X, X), TypeError, "n must be an integer"),
        (lambda: ms.predict(X, bias=[0, np.nan, 0]), ValueError, "bias holds nan"),
        (lambda: ms.topk(X, 1, bias=[0, np.inf, 0]), ValueError, "bias holds inf"),
        (lambda: ms.predict(X, bias=[-np.inf] * 3), ValueError, "at least one class active"),
        (lambda: ms.predict(X, [[1, np.nan]]), ValueError, "prototypes hold a NaN"),
        (lambda: ms.predict([[[1, 1], [1, 1]], [[np.nan, 1], [1, 1]]]), ValueError, r"row \(1, 0\) of x"),
        (lambda: ms.predict(np.full(1000, 3e38, "f4")), ValueError, "row 0 of x is too large"),
        (lambda: ms.predict(1e200 * X, normalize=True), ValueError, "row 0 of x is too large"),
        (lambda: ms.cross_entropy(X, [0, 3]), ValueError, "labels must be between 0 and 2.* got 3"),
        (lambda: ms.cross_entropy(X, [0, -1]), ValueError, "got -1"),
        (lambda: ms.cross_entropy(X, np.array([0, 2**64 - 100], "u8")), ValueError, "labels must be between"),
        (lambda: ms.cross_entropy(X, [0.0, 1.0]), TypeError, "labels must hold class numbers"),
        (lambda: ms.cross_entropy(X, [0]), ValueError, r"labels must have shape \(2,\)"),
        (lambda: ms.cross_entropy(X, [0, 1], label_smoothing=2), ValueError, "between 0 and 1"),
        (lambda: ms.cross_entropy(X, [0, 1], reduction="avg"), ValueError, "reduction must be"),
        (lambda: ms.project(X, need("torch").ones(2, 2)), TypeError, "x is a numpy array but prototypes is a torch"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_mixed_devices_are_named():
    lib = Library.load("strict")
    with pytest.raises(ValueError, match=r"device1.*CPU_DEVICE"):
        ms.project(lib.array(X), bias=lib.xp.zeros(3))


def test_each_library_takes_its_own_path(lib):
    expected = {"numpy": "CPU kernels", "torch": "CPU kernels", "cupy": "CUDA kernels", "torch-cuda": "CUDA kernels"}
    assert expected.get(lib.name, "portable") in dispatch.backend_name(lib.array(X))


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
