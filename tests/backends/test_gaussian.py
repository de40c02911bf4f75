"""The fused Gaussian pass, through the dispatch of each array library."""

import numpy as np
import pytest

from maxsep_gpu._backends.gaussian import gaussian_of_products

from ..kernels.test_gaussian import assert_gaussian, problem
from ..libraries import need


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values(lib, dtype):
    arrays = problem(7, 300, dtype)
    assert_gaussian(lib.numpy(gaussian_of_products(*map(lib.array, arrays))), *arrays)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_nothing_to_do(lib, shape):
    arrays = np.zeros(shape, "f4"), np.zeros(shape[0], "f4"), np.zeros(shape[1], "f4")
    assert lib.numpy(gaussian_of_products(*map(lib.array, arrays))).shape == shape


def test_the_kernels_work_in_place(lib):
    products, *terms = map(lib.array, problem(3, 20, "float32"))
    assert (gaussian_of_products(products, *terms) is products) == (lib.name not in ("jax", "strict"))


def test_any_strides():
    products, rows, columns = problem(9, 40, "float32")
    arrays = products.T[::2], columns[::2], rows
    assert_gaussian(gaussian_of_products(*arrays), *arrays)


def test_a_read_only_array_is_left_alone():
    arrays = problem(3, 20, "float32")
    arrays[0].flags.writeable = False
    assert_gaussian(gaussian_of_products(*arrays), *arrays)


@pytest.mark.parametrize("trained", range(3))
def test_a_gradient_reaches_each_argument(trained):
    torch = need("torch")
    arrays = [torch.linspace(-1, 0, 6).double().reshape(2, 3), torch.ones(2).double(), torch.ones(3).double()]
    arrays[trained].requires_grad_()
    assert torch.autograd.gradcheck(gaussian_of_products, arrays)


def test_terms_that_do_not_fit_are_refused():
    products, rows, columns = problem(3, 4, "float32")
    with pytest.raises(ValueError, match=r"need terms of shapes \(3,\) and \(4,\), got \(4,\) and \(3,\)"):
        gaussian_of_products(products, columns, rows)
    with pytest.raises(TypeError, match="must be float32 too, got float64 and float32"):
        gaussian_of_products(products, rows.astype("f8"), columns)
    with pytest.raises(TypeError, match="float32 or float64, got float16"):
        gaussian_of_products(*(np.zeros(shape, "f2") for shape in ((3, 4), 3, 4)))
