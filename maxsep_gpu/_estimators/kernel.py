"""ESZSL in its kernel form."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, cast, compute_dtype, floating, is_dask, is_torch, namespace
from .._core.checks import integer, positive_or_auto, real, require_memory
from .._core.feature_names import as_table
from .._core.labels import distinct, warn_if_spelt_alike
from .._core.rows import require_finite, take_rows, wide_dtype, widen
from .._scoring.prototypes import Prototypes
from .._solves.eszsl import Settings, require_two_classes
from .._solves.kernel import kernels
from .._solves.kernel.cholesky import Cholesky, FactorisationError, require_factor_memory, with_diagonal
from .._solves.kernel.data import Moments
from .._solves.kernel.kernels import Gaussian, Points, Polynomial, full_precision
from .._solves.ridge import ridge_solve, shrunk_signatures
from .._solves.signatures import Signatures, as_signatures
from .._solves.training import as_targets, require_rows
from .base import as_vector
from .pickles import PickledAsState
from .scorer import Scorer, map_to_dense
from .state import State, StoredState
from .zero_shot import SignatureClassifier, SignatureSpaceMixin, as_penalty

KERNELS = ("linear", "rbf", "poly", "polynomial", "precomputed")
FEWEST_NARROW_ROWS = 2_048  # fewer rows are solved in float64 in a fraction of a second
REMEDY = "the kernel matrix has a row a sample, so use fewer rows, ESZSL or SimplexClassifier"


class Kernel(NamedTuple):
    """The choice of kernel. Model files and pickles hold these four fields."""

    name: str
    gamma: float
    degree: int
    coef0: float

    def of(self, rows: Array) -> tuple[kernels.Kernel, Points]:
        """The kernel, computed in the type of these rows, and the rows as its points."""
        if self.name == "rbf":
            kernel: kernels.Kernel = Gaussian(cast(Moments.of_matrix(rows).mean, rows.dtype), self.gamma)
        else:
            kernel = Polynomial(rows.dtype, *(() if self.name == "linear" else (self.gamma, self.coef0, self.degree)))
        return kernel, kernel.prepare(rows)


@dataclass(frozen=True)
class KernelMap:
    """k(x, X) A. With a small ridge A is large and its terms cancel, so the sum is taken in the type of the solve."""

    dual: Array
    basis: tuple[kernels.Kernel, Points] | None = None  # None if the rows are the kernel already

    def __call__(self, rows: Array) -> Array:
        with full_precision(rows):
            if self.basis is None:
                return cast(cast(rows, self.dual.dtype) @ self.dual, rows.dtype)
            kernel, points = self.basis
            return cast(kernel.matmul(kernel.prepare(rows), points, self.dual), rows.dtype)


class KernelESZSL(SignatureSpaceMixin, SignatureClassifier, PickledAsState):
    """ESZSL in the space of a kernel. It holds the n x n kernel matrix K of the training rows.

        A = (K + feature_ridge I)^-1  Y S  (S'S + attribute_ridge I)^-1        scores = k(x, X) A S_candidates'

    With the linear kernel this equals `ESZSL`. The signatures, the ridges and the seen penalty are as in `ESZSL`.

    Args:
        kernel: "linear"; "rbf", `exp(-gamma |x - x'|^2)`; "poly" or "polynomial", `(gamma <x, x'> + coef0)^degree`;
            or "precomputed", for which X is the kernel between the rows at hand and the training rows.
        gamma: a positive number; None for 1 / features; or "auto" for 1 over the rows' total variance, which suits
            features of any scale.
        degree: the degree of the polynomial kernel.
        coef0: the constant term of the polynomial kernel.

    Attributes:
        dual_coef_: the matrix A, of shape (training rows, attributes).
        gamma_: the gamma in use.

    Examples:
        No line tells these classes apart.

        >>> from maxsep_gpu import KernelESZSL
        >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "other", "other"]
        >>> KernelESZSL(None, gamma="auto").fit(X, y).predict([[0.9, 0.8], [0.1, 0.9]]).tolist()
        ['same', 'other']
    """

    fitted_attributes = ("_candidates", "seen_classes_", "dual_coef_", "_rows", "_kernel", "_map")

    def __init__(
        self,
        signatures: Any,
        *,
        kernel: str = "rbf",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        feature_ridge: float = 1.0,
        attribute_ridge: float = 1.0,
        seen_penalty: float = 0.0,
    ) -> None:
        self.signatures = signatures
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.feature_ridge = feature_ridge
        self.attribute_ridge = attribute_ridge
        self.seen_penalty = seen_penalty

    def fit(self, X: Array, y: Any) -> Self:
        """Fit to X, (n, d), or (n, n) if the kernel is precomputed, and its labels y, (n,)."""
        (matrix, columns), settings = as_table(X), Settings.checked(self.feature_ridge, self.attribute_ridge)
        (n, d), kernel = matrix.shape, self._checked_kernel(matrix.shape[1])
        if is_dask(matrix):
            raise TypeError("KernelESZSL needs all rows on one machine; pass X.compute(), or use ESZSL")
        require_rows(matrix, y)
        if kernel.name == "precomputed" and n != d:
            raise ValueError(f"a precomputed kernel must be square, (n, n) for n training rows, got shape {(n, d)}")
        require_memory((n, n), 4, matrix, REMEDY)
        labels, _ = as_targets(matrix, as_vector(y))
        seen, ridge = distinct(labels), settings.feature_ridge
        with full_precision(matrix):
            require_finite(matrix)
            described = Signatures(seen) if self.signatures is None else as_signatures(self.signatures, matrix)
            require_two_classes(described)
            shrunk = shrunk_signatures(described.of(seen, matrix), settings.attribute_ridge)
            targets = take_rows(shrunk, np.searchsorted(seen, labels))
            if kernel.name == "precomputed":
                rows, dual = None, _general_ridge(matrix, targets, ridge)
            else:
                kernel, rows = self._fit_kernel(kernel, floating(matrix, "X"), ridge)
                dual = _kernel_ridge(*kernel.of(rows), targets, ridge)
        warn_if_spelt_alike(described.labels)
        self._map = _map_of(kernel, rows, dual)
        self.dual_coef_, self._rows, self._kernel = dual, rows, kernel
        self._candidates, self.seen_classes_ = described, seen
        return self._finish_fit(columns)

    @property
    def gamma_(self) -> float:
        check_is_fitted(self)
        return self._kernel.gamma

    def transform(self, X: Array) -> Array:
        """The rows in the space of the signatures, k(x, X) A: (n, attributes), in float32 or wider."""
        X = self._check_rows(X)
        return map_to_dense(self._map, X, self._candidates.width, self.dual_coef_.shape[0])

    def _fitted_state(self) -> State:
        state = super()._fitted_state()
        state.facts["kernel"] = list(self._kernel)
        state.arrays.update(dual_coef=self.dual_coef_, rows=self._rows)
        return state

    def _restore_state(self, stored: StoredState) -> None:
        self._kernel, self.dual_coef_ = Kernel(*stored.facts["kernel"]), stored.array("dual_coef", "na")
        self._rows = None if self._kernel.name == "precomputed" else stored.array("rows", "nd", keep_dtype=True)
        self._map = _map_of(self._kernel, self._rows, self.dual_coef_)

    def _upgraded(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "dual_coef_" in attributes:  # an earlier release pickled the attributes themselves
            attributes["_map"] = _map_of(attributes["_kernel"], attributes["_rows"], attributes["dual_coef_"])
        return attributes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _checked_kernel(self, features: int) -> Kernel:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, got {self.kernel!r}")
        self._seen_penalty()
        gamma = (
            None if self.gamma is None else positive_or_auto(self.gamma, "gamma")
        ) or 1 / features  # "auto" needs the rows
        return Kernel(self.kernel, gamma, integer(self.degree, "degree", least=1), real(self.coef0, "coef0"))

    def _fit_kernel(self, kernel: Kernel, X: Array, ridge: float) -> tuple[Kernel, Array]:
        """The kernel with "auto" resolved, and a copy of X in the type of the solve."""
        xp, dtype = namespace(X), wide_dtype(X)
        if kernel.name != "linear":
            variance = Moments.of_matrix(X).variance
            if self.gamma == "auto":
                if variance <= 0:
                    raise ValueError("gamma='auto' needs rows that differ, but the rows of X are all alike")
                kernel = kernel._replace(gamma=1 / variance)
            if kernel.name == "rbf" and _is_well_conditioned_in_float32(X, kernel.gamma, variance, ridge):
                dtype = xp.float32
        return kernel, xp.astype(X.detach() if is_torch(X) else X, dtype, copy=True)

    def _seen_penalty(self) -> float:
        return as_penalty(self.seen_penalty)

    def _reference_array(self) -> Array:
        return self.dual_coef_

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        return Scorer(labels, prototypes, self._map, max(self.dual_coef_.shape))


def _map_of(kernel: Kernel, rows: Array | None, dual: Array) -> KernelMap:
    with full_precision(dual):
        return KernelMap(dual) if rows is None else KernelMap(cast(dual, rows.dtype), kernel.of(rows))


def _is_well_conditioned_in_float32(rows: Array, gamma: float, variance: float, ridge: float) -> bool:
    """Whether a Gaussian kernel of many float32 or half rows keeps about four digits of its scores in float32.

    The condition number is at most n / ridge, and the error of an exponent grows with gamma times the variance.
    """
    n, xp = rows.shape[0], namespace(rows)
    is_narrow = compute_dtype(rows) == xp.float32 and n >= FEWEST_NARROW_ROWS
    return is_narrow and ridge >= 16 * n * float(xp.finfo(xp.float32).eps) and gamma * variance <= 16


def _kernel_ridge(kernel: kernels.Kernel, points: Points, targets: Array, ridge: float) -> Array:
    """(K + ridge I)^-1 targets, in the widest type, by a Cholesky factorisation in place.

    A system that may be singular or indefinite takes the general solve, which gives the minimum-norm answer.
    """
    like, n, diagonal = points.vectors, len(points), kernel.diagonal(points) + ridge
    xp = namespace(like)
    require_factor_memory(n, xp.finfo(like.dtype).bits // 8, like, REMEDY)
    noise = (n + 16) * float(xp.finfo(like.dtype).eps) * n * float(xp.max(xp.abs(diagonal)))
    if ridge > 0 and (like.dtype != targets.dtype or ridge > noise):  # float32 was checked beforehand
        with suppress(FactorisationError):
            return widen(Cholesky(with_diagonal(kernel.matrix(points), diagonal)).solve(cast(targets, like.dtype)))
    require_memory((4, n, n), 8, like, REMEDY)
    return _general_ridge(kernel.block(points, points), targets, ridge)


def _general_ridge(matrix: Array, targets: Array, ridge: float) -> Array:
    require_memory((4, *matrix.shape), 8, matrix, REMEDY)
    require_finite(matrix, "the kernel matrix")
    return ridge_solve(widen(matrix), targets, ridge)
