"""Solving (G + ridge I) Z = B for a Gram matrix G, once or for many ridges."""

import math
from typing import Any

from .._core.arrays import Array, device, namespace
from .._core.checks import real


def as_ridge(value: Any, name: str) -> float:
    ridge = real(value, name)
    if not 0 <= ridge < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, got {ridge}")
    return ridge


def resolution(matrix: Array) -> float:
    """The share of a matrix's largest eigenvalue or singular value below which the others are rounding noise."""
    return (max(matrix.shape) + 16) * float(namespace(matrix).finfo(matrix.dtype).eps)


class Spectrum:
    """One eigendecomposition, and then any ridge for the price of a product."""

    def __init__(self, gram: Array, rhs: Array) -> None:
        xp = namespace(gram)
        self.values, self.vectors = xp.linalg.eigh(gram)
        self.noise = resolution(gram) * xp.max(xp.abs(self.values))
        self.coordinates = self.vectors.T @ rhs

    def solve(self, ridge: float) -> Array:
        """Directions that are singular to working precision are left out, which gives the minimum-norm answer."""
        xp = namespace(self.values)
        shifted = self.values + ridge
        divisors = xp.where(xp.abs(shifted) > self.noise, shifted, xp.full_like(shifted, math.inf))
        return self.vectors @ (self.coordinates / divisors[:, None])


def ridge_solve(gram: Array, rhs: Array, ridge: float) -> Array:
    """Z by one factorisation, or the minimum-norm Z if the system is singular to working precision.

    Singularity is decided beforehand, since CuPy's solvers do not report it, and on the system scaled to a unit
    diagonal, so that features of very different sizes are not taken for dependent ones.
    """
    xp = namespace(gram)
    diagonal = xp.abs(xp.linalg.diagonal(gram)) + ridge
    if bool(xp.all(diagonal > 0)):
        scale = 1 / xp.sqrt(diagonal)[:, None]
        system = (gram + ridge * xp.eye(gram.shape[0], dtype=gram.dtype, device=device(gram))) * scale * scale.T
        noise = resolution(gram) * gram.shape[0]  # a unit diagonal bounds the eigenvalues by the size
        if ridge > noise * float(xp.max(diagonal)) or float(xp.min(xp.abs(xp.linalg.eigvalsh(system)))) > noise:
            return scale * xp.linalg.solve(system, scale * rhs)
    return Spectrum(gram, rhs).solve(ridge)


def shrunk_signatures(signatures: Array, ridge: float) -> Array:
    """S (S'S + ridge I)^-1, which is also (S S' + ridge I)^-1 S: whichever system is smaller."""
    if signatures.shape[0] <= signatures.shape[1]:
        return ridge_solve(signatures @ signatures.T, signatures, ridge)
    return ridge_solve(signatures.T @ signatures, signatures.T, ridge).T


def singular_triplets(matrix: Array) -> tuple[Array, Array, Array]:
    """The SVD (U, s, V') without the singular values that are rounding noise."""
    xp = namespace(matrix)
    left, values, right = xp.linalg.svd(matrix, full_matrices=False)
    rank = int(xp.count_nonzero(values > resolution(matrix) * values[0]))
    return left[:, :rank], values[:rank], right[:rank, :]
