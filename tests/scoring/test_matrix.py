import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maxsep_gpu as ms

from .. import reference
from ..libraries import need

# JAX compiles each operation anew for each shape, so sizes come from a short list: the edges of the bands of 256 rows.
SIZES = st.sampled_from([1, 2, 3, 9, 255, 256, 257, 600])


def build(lib, k, dtype="float64", **options):
    return lib.numpy(ms.prototypes(k, xp=lib.xp, dtype=getattr(lib.xp, dtype), device=lib.device, **options))


def assert_simplex(matrix, tolerance):
    k = len(matrix) - 1
    matrix = matrix.astype(np.float64)
    np.testing.assert_allclose(matrix @ matrix.T, np.where(np.eye(k + 1), 1, -1 / k), atol=tolerance, rtol=0)
    np.testing.assert_allclose(matrix.sum(axis=0), 0, atol=tolerance)


@given(k=SIZES, dtype=st.sampled_from(["float32", "float64"]))
def test_unit_norms_equal_cosines_and_zero_sum(lib, k, dtype):
    matrix = build(lib, k, dtype)
    assert (matrix.shape, matrix.dtype) == ((k + 1, k), dtype)
    assert_simplex(matrix, {"float32": 3e-7, "float64": 1e-13}[dtype])


@given(k=SIZES)
def test_equals_the_recursion_and_the_helmert_basis(lib, k):
    np.testing.assert_allclose(build(lib, k), reference.recursive(k), atol=1e-13)
    np.testing.assert_allclose(build(lib, k), reference.helmert(k), atol=1e-13)


@given(k=st.integers(1, 700))
def test_every_size_on_numpy(k):
    np.testing.assert_allclose(ms.prototypes(k), reference.helmert(k), atol=1e-13)


def test_the_authors_function():
    matrix = ms.create_prototypes(3)
    assert matrix.dtype == np.float32
    np.testing.assert_allclose(matrix, [[1, 0], [-0.5, 0.866025], [-0.5, -0.866025]], atol=1e-6)


def test_default_type_is_the_librarys(lib):
    assert ms.prototypes(2, xp=lib.xp).dtype == lib.xp.asarray(1.0).dtype


def test_chosen_rows(lib):
    for classes in ([5, 0, 5, 9], lib.array([[1, 2], [9, 3]], "int32"), [], 4):
        rows = lib.numpy(classes) if hasattr(classes, "shape") else np.array(classes, int)
        np.testing.assert_allclose(build(lib, 9, classes=classes), reference.helmert(9)[rows], atol=1e-15)


@pytest.mark.parametrize("k", [5_794, 10**6])
def test_float32_norms_hold_where_the_recurrence_fails(lib, k):
    rows = build(lib, k, "float32", classes=[0, k // 2, k]).astype(np.float64)
    np.testing.assert_allclose(rows @ rows.T, np.where(np.eye(3), 1, -1 / k), rtol=1e-6)


def test_rotation_is_a_simplex_and_depends_on_the_seed_alone(lib):
    rotated = build(lib, 6, dim=20, seed=3)
    assert rotated.shape == (7, 20)
    assert_simplex(rotated, 1e-13)
    np.testing.assert_array_equal(rotated, ms.prototypes(6, dim=20, seed=3))
    np.testing.assert_array_equal(build(lib, 6, dim=20, seed=3, classes=[4, 1]), rotated[[4, 1]])
    assert not np.allclose(rotated, build(lib, 6, dim=20, seed=4))


def test_under_jax_jit():
    jax = need("jax")
    rows = jax.jit(lambda classes: ms.prototypes(4, xp=jax.numpy, classes=classes))(jax.numpy.asarray([4, 0]))
    np.testing.assert_allclose(rows, reference.helmert(4)[[4, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be at least 1, got 0"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"k": True}, TypeError, "k must be an integer"),
        ({"k": 3, "dim": 2}, ValueError, "dim must be at least 3"),
        ({"k": 3, "classes": [4]}, ValueError, "between 0 and k = 3, got 4"),
        ({"k": 3, "classes": [-1]}, ValueError, "got -1"),
        ({"k": 3, "classes": [0.5]}, TypeError, "classes must hold class numbers"),
        ({"k": 3, "dtype": np.int32}, TypeError, "dtype must be a float type"),
        ({"k": 3, "xp": "numpy"}, TypeError, "xp must be an array module"),
        ({"k": 3, "device": "cuda"}, ValueError, "cuda"),
        ({"k": 10**7}, ValueError, "800,000.1 GB.*without the matrix"),
        ({"k": 10**7, "dim": 10**7, "classes": [0]}, MemoryError, "leave dim out"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        ms.prototypes(**arguments)


def test_cupy_devices_by_name(two_gpus):
    for device in (1, "cuda:1", two_gpus.cuda.Device(1)):
        assert ms.prototypes(2, xp=two_gpus, device=device, classes=[1]).device.id == 1
    with two_gpus.cuda.Device(1):
        assert [ms.prototypes(2, xp=two_gpus, device=name).device.id for name in ("cuda", "cuda:0")] == [1, 0]


@pytest.mark.parametrize("device", ["cpu", "cuda:99", -1])
def test_a_device_that_cupy_lacks(cupy, device):
    with pytest.raises(ValueError, match=r"device must be one of CuPy's \d+ GPU"):
        ms.prototypes(2, xp=cupy, device=device)
