"""Solving (G + ridge I) Z = B for a Gram matrix G, once or for many ridges."""

import math
from typing import Any, NamedTuple

from .._core.arrays import Array, device, namespace
from .._core.checks import real
from .._core.errors import Argument, Message

MARGIN = 10  # by which a quantity must exceed its estimated rounding error to count as real


def as_ridge(value: Any, name: str) -> float:
    ridge = real(value, name)
    if not 0 <= ridge < math.inf:
        raise ValueError(Message(Argument(name), f" must be finite and at least 0, got {ridge}"))
    return ridge


def resolution(matrix: Array) -> float:
    """The share of a matrix's largest eigenvalue or singular value below which the others are rounding noise."""
    return (max(matrix.shape) + 16) * float(namespace(matrix).finfo(matrix.dtype).eps)


def ridge_solve(gram: Array, rhs: Array, ridge: float) -> Array:
    """Z by one factorisation, or the minimum-norm Z if the system is singular to working precision."""
    solution = solve_if_regular(gram, rhs, ridge)
    return solve_singular(gram, rhs, ridge).solution if solution is None else solution


def solve_if_regular(gram: Array, rhs: Array, ridge: float) -> Array | None:
    """Z by one factorisation; None if the system is singular to working precision.

    That is decided beforehand, since CuPy's solvers do not report it.
    """
    xp = namespace(gram)
    system, scale = _with_unit_diagonal(gram, ridge)
    noise = resolution(gram) * gram.shape[0]  # a unit diagonal bounds the eigenvalues by the size
    if ridge * float(xp.min(scale)) ** 2 > noise or float(xp.min(xp.abs(xp.linalg.eigvalsh(system)))) > noise:
        return scale * xp.linalg.solve(system, scale * rhs)
    return None


class Truncated(NamedTuple):
    """The answer to a singular system."""

    solution: Array
    lossy: bool  # whether the right-hand side has more than rounding noise in the directions that were left out


def solve_singular(gram: Array, rhs: Array, ridge: float) -> Truncated:
    """The minimum-norm Z, without the directions that are singular to working precision."""
    xp = namespace(gram)
    system, scale = _with_unit_diagonal(gram, ridge)
    values, vectors = xp.linalg.eigh(system)
    largest = float(xp.max(xp.abs(values)))
    kept = (xp.abs(values) > resolution(gram) * largest)[:, None]
    divisors = xp.where(kept, values[:, None], xp.full_like(values[:, None], math.inf))
    coordinates = vectors.T @ (scale * rhs)
    scaled = vectors @ (coordinates / divisors)
    dropped = xp.where(kept, xp.zeros_like(coordinates), coordinates)
    rounding = float(xp.finfo(gram.dtype).eps) * largest * float(xp.linalg.vector_norm(scaled))
    lossy = float(xp.linalg.vector_norm(dropped)) > MARGIN * rounding

    null = scale * xp.take(vectors, xp.nonzero(~kept[:, 0])[0], axis=1)
    if not null.shape[1]:
        return Truncated(scale * scaled, lossy)
    # The norm is least in the scaled coordinates so far. To make it least in the user's, take out its part in the null
    # space, except in directions that only far larger columns span: there the scaling has magnified rounding noise.
    left, lengths, _ = xp.linalg.svd(null, full_matrices=False)
    basis = left[:, : int(xp.count_nonzero(lengths > math.sqrt(resolution(gram)) * xp.max(scale)))]
    solution = scale * scaled
    return Truncated(solution - basis @ (basis.T @ solution), lossy)


def _with_unit_diagonal(gram: Array, ridge: float) -> tuple[Array, Array]:
    """D (G + ridge I) D and the column D, so that features of very different sizes are not taken for dependent ones."""
    xp = namespace(gram)
    diagonal = xp.abs(xp.linalg.diagonal(gram))
    is_zero = diagonal == 0
    # A zero column has no size of its own, so it takes that of the smallest other.
    least = float(xp.min(xp.where(is_zero, xp.full_like(diagonal, float(xp.max(diagonal)) or 1.0), diagonal)))
    scale = 1 / xp.sqrt(xp.where(is_zero, xp.full_like(diagonal, least), diagonal) + ridge)[:, None]
    return (gram + ridge * xp.eye(gram.shape[0], dtype=gram.dtype, device=device(gram))) * scale * scale.T, scale


class Spectrum:
    """One eigendecomposition, and then any ridge for the price of a product."""

    def __init__(self, gram: Array, rhs: Array) -> None:
        xp = namespace(gram)
        self.values, self.vectors = xp.linalg.eigh(gram)
        self.least = float(xp.min(self.values))
        self.noise = resolution(gram) * float(xp.max(xp.abs(self.values)))
        self.coordinates = self.vectors.T @ rhs

    def solve(self, ridge: float) -> Array | None:
        """Z; None if the ridge leaves some eigenvalue within the rounding noise of the largest."""
        if self.least + ridge <= MARGIN * self.noise:
            return None
        return self.vectors @ (self.coordinates / (self.values + ridge)[:, None])


def shrunk_signatures(signatures: Array, ridge: float) -> Array:
    """S (S'S + ridge I)^-1, which is also (S S' + ridge I)^-1 S: whichever system is smaller."""
    if signatures.shape[0] > signatures.shape[1]:
        return ridge_solve(signatures.T @ signatures, signatures.T, ridge).T
    solution = solve_if_regular(signatures @ signatures.T, signatures, ridge)
    return shrunk_by_svd(signatures, ridge) if solution is None else solution


def shrunk_by_svd(matrix: Array, ridge: float) -> Array:
    """(M M' + ridge I)^-1 M without M M', in which a large column swamps the others whatever the scaling."""
    left, values, right = singular_triplets(matrix)
    return (left * (values / (values**2 + ridge))) @ right


def singular_triplets(matrix: Array) -> tuple[Array, Array, Array]:
    """The SVD (U, s, V') without the singular values that are rounding noise."""
    xp = namespace(matrix)
    left, values, right = xp.linalg.svd(matrix, full_matrices=False)
    rank = int(xp.count_nonzero(values > resolution(matrix) * values[0]))
    return left[:, :rank], values[:rank], right[:rank, :]
