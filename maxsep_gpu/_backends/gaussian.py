"""Values of a Gaussian kernel from a matrix of inner products, in one pass over it."""

import numpy as np

from maxsep_kernels.contract import LOWEST_EXPONENT

from .._core.arrays import Array, dtype_name
from . import dispatch, portable
from .adapters import NUMPY_KERNELS_BESIDE_BLAS
from .kernels import Kernels


def gaussian_of_products(products: Array, row_terms: Array, column_terms: Array) -> Array:
    """`exp(min(products - row_terms[:, None] - column_terms, 0))`, with 0 for what would be about subnormal.

    Args:
        products: (n, m) in float32 or float64. The kernels overwrite it, so nothing else may need its values.
        row_terms: (n,), in the same type and on the same device.
        column_terms: (m,), likewise.
    """
    n, m = products.shape
    if row_terms.shape != (n,) or column_terms.shape != (m,):
        raise ValueError(
            f"products of shape {(n, m)} need terms of shapes {(n,)} and {(m,)}, "
            f"got {tuple(row_terms.shape)} and {tuple(column_terms.shape)}"
        )
    if dtype_name(products.dtype) not in LOWEST_EXPONENT:
        raise TypeError(f"products must be float32 or float64, got {products.dtype}")
    if not (products.dtype == row_terms.dtype == column_terms.dtype):
        raise TypeError(f"the terms must be {products.dtype} too, got {row_terms.dtype} and {column_terms.dtype}")
    if isinstance(products, np.ndarray):
        writable = products if products.flags.writeable else products.copy()
        return NUMPY_KERNELS_BESIDE_BLAS.gaussian(writable, row_terms, column_terms)
    backend = dispatch.backend(products, row_terms, column_terms)
    return (backend if isinstance(backend, Kernels) else portable).gaussian(products, row_terms, column_terms)
