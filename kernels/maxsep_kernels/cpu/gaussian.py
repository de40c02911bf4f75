"""The kernel that turns inner products into values of a Gaussian kernel, in place."""

from ..scalars import Pointer, Real, advance, inline
from .exponential import normal_exp
from .memory import load, load_masked, prefetch, store, store_masked
from .sizes import LANES, PREFETCH_DISTANCE
from .vector import Lanes, minimum


@inline
def gaussian_vector(products: Lanes, row_term: Real, column_terms: Lanes) -> Lanes:
    return normal_exp(minimum(0, (products - row_term) - column_terms))


def gaussian(arguments: Pointer, first: int, last: int, task: int) -> None:
    scan, terms = arguments[0]
    for row in range(first, last):
        x, own, j = advance(scan.x, row * scan.width), terms.rows[row], 0
        while j + LANES <= scan.width:
            prefetch(x, j + PREFETCH_DISTANCE)
            store(x, j, gaussian_vector(load(x, j), own, load(terms.columns, j)))
            j += LANES
        if j < scan.width:
            left = scan.width - j
            store_masked(x, j, gaussian_vector(load_masked(x, j, left), own, load_masked(terms.columns, j, left)), left)
