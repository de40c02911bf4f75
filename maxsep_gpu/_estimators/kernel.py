"""ESZSL in its kernel form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, cast, floating, is_dask, is_torch, namespace
from .._core.checks import integer, real, require_memory
from .._core.feature_names import as_table
from .._core.labels import distinct, warn_if_spelt_alike
from .._core.rows import require_finite, take_rows, wide_dtype
from .._scoring.prototypes import Prototypes
from .._solves.eszsl import Settings, require_two_classes
from .._solves.kernel.gaussian import Gaussian, as_gamma, full_precision
from .._solves.kernel.moments import Moments
from .._solves.kernel.regression import (
    REMEDY,
    Polynomial,
    general_kernel_ridge,
    is_well_conditioned_in_float32,
    kernel_ridge,
)
from .._solves.ridge import shrunk_signatures
from .._solves.signatures import Signatures, as_signatures
from .._solves.training import as_targets, require_rows
from .base import as_vector
from .scorer import Scorer, map_to_dense
from .state import State, StoredState
from .zero_shot import SignatureClassifier, SignatureSpaceMixin, as_penalty

KERNELS = ("linear", "rbf", "poly", "polynomial", "precomputed")


class Kernel(NamedTuple):
    """The choice of kernel. Model files and pickles hold these four fields."""

    name: str
    gamma: float
    degree: int
    coef0: float

    def against(self, rows: Array) -> Gaussian | Polynomial:
        """The kernel between any rows and these, computed in their type."""
        if self.name == "rbf":
            return Gaussian.against(rows, cast(Moments.of(rows).mean, rows.dtype), self.gamma)
        return Polynomial(rows) if self.name == "linear" else Polynomial(rows, self.gamma, self.coef0, self.degree)


@dataclass(frozen=True)
class KernelMap:
    """k(x, X) A. With a small ridge A is large and its terms cancel, so the sum is taken in the type of the solve."""

    kernel: Gaussian | Polynomial | None  # None if the rows are the kernel already
    dual: Array

    def __call__(self, rows: Array) -> Array:
        with full_precision(rows):
            values = cast(rows, self.dual.dtype) if self.kernel is None else self.kernel(rows)
            return cast(values @ self.dual, rows.dtype)


class KernelESZSL(SignatureSpaceMixin, SignatureClassifier):
    """ESZSL in the space of a kernel. It holds the n x n kernel matrix K of the training rows.

        A = (K + feature_ridge I)^-1  Y S  (S'S + attribute_ridge I)^-1        scores = k(x, X) A S_candidates'

    With the linear kernel this is `ESZSL`, whose other arguments it shares.

    Args:
        kernel: "linear"; "rbf", `exp(-gamma |x - x'|^2)`; "poly" or "polynomial", `(gamma <x, x'> + coef0)^degree`;
            or "precomputed", for which X is the kernel between the rows at hand and the training rows.
        gamma: a positive number; None for 1 / features; or "auto" for 1 over the rows' total variance, which suits
            features of any scale.

    Attributes:
        dual_coef_: A, (n, a).
        gamma_: the gamma in use.

    Examples:
        No line tells these classes apart.

        >>> from maxsep_gpu import KernelESZSL
        >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "other", "other"]
        >>> KernelESZSL(None, gamma="auto").fit(X, y).predict([[0.9, 0.8], [0.1, 0.9]]).tolist()
        ['same', 'other']
    """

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
                rows, dual = None, general_kernel_ridge(matrix, targets, ridge)
            else:
                kernel, rows = self._fit_kernel(kernel, floating(matrix, "X"), ridge)
                dual = kernel_ridge(kernel.against(rows), rows, targets, ridge)
        warn_if_spelt_alike(described.labels)
        self._map = _map_of(kernel, rows, dual)
        self.dual_coef_, self._rows, self._kernel = dual, rows, kernel
        self._candidates, self.seen_classes_ = described, seen
        return self._record_columns(columns)

    @property
    def gamma_(self) -> float:
        check_is_fitted(self)
        return self._kernel.gamma

    def transform(self, X: Array) -> Array:
        """The rows in the space of the signatures, k(x, X) A: (n, attributes), in float32 or wider."""
        X = self._check_rows(X)
        return map_to_dense(self._map, X, self._candidates.width, self.dual_coef_.shape[0])

    def export_state(self) -> State:
        state = super().export_state()
        state.facts["kernel"] = self._kernel
        state.arrays.update(dual_coef=self.dual_coef_, rows=self._rows)
        return state

    def _restore_state(self, stored: StoredState) -> None:
        self._kernel, self.dual_coef_ = Kernel(*stored.facts["kernel"]), stored.array("dual_coef", "na")
        self._rows = None if self._kernel.name == "precomputed" else stored.array("rows", "nd", keep_dtype=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _checked_kernel(self, features: int) -> Kernel:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, got {self.kernel!r}")
        self._seen_penalty()
        gamma = (None if self.gamma is None else as_gamma(self.gamma)) or 1 / features  # "auto" needs the rows
        return Kernel(self.kernel, gamma, integer(self.degree, "degree", least=1), real(self.coef0, "coef0"))

    def _fit_kernel(self, kernel: Kernel, X: Array, ridge: float) -> tuple[Kernel, Array]:
        """The kernel with "auto" resolved, and a copy of X in the type of the solve."""
        xp, dtype = namespace(X), wide_dtype(X)
        if kernel.name != "linear":
            variance = Moments.of(X).variance
            if self.gamma == "auto":
                if variance <= 0:
                    raise ValueError("gamma='auto' needs rows that differ, but the rows of X are all alike")
                kernel = kernel._replace(gamma=1 / variance)
            if kernel.name == "rbf" and is_well_conditioned_in_float32(X, kernel.gamma, variance, ridge):
                dtype = xp.float32
        return kernel, xp.astype(X.detach() if is_torch(X) else X, dtype, copy=True)

    def _seen_penalty(self) -> float:
        return as_penalty(self.seen_penalty)

    def _reference_array(self) -> Array:
        return self.dual_coef_

    @cached_property
    def _map(self) -> KernelMap:
        """A fit sets this. A model from a file or from an older pickle builds it on first use."""
        return _map_of(self._kernel, self._rows, self.dual_coef_)

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        return Scorer(labels, prototypes, self._map, max(self.dual_coef_.shape))


def _map_of(kernel: Kernel, rows: Array | None, dual: Array) -> KernelMap:
    with full_precision(dual):
        return KernelMap(None, dual) if rows is None else KernelMap(kernel.against(rows), cast(dual, rows.dtype))
