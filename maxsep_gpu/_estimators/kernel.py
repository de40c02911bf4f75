"""ESZSL in its kernel form."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from .._core.arrays import Array, cast, is_dask, namespace, on_device
from .._core.checks import integer, positive, real, require_memory
from .._core.feature_names import as_table
from .._core.labels import distinct, warn_if_spelt_alike
from .._core.rows import require_finite, take_rows, widen
from .._scoring.prototypes import Prototypes
from .._solves.eszsl import Settings, require_two_classes
from .._solves.ridge import ridge_solve, shrunk_signatures
from .._solves.signatures import Signatures, as_signatures
from .._solves.training import as_targets, require_rows
from .base import as_vector
from .scorer import Scorer, map_to_dense
from .state import State, StoredState
from .zero_shot import SignatureClassifier, SignatureSpaceMixin, as_penalty

KERNELS = ("linear", "rbf", "poly", "polynomial", "precomputed")


class Kernel(NamedTuple):
    name: str
    gamma: float
    degree: int
    coef0: float

    @np.errstate(all="ignore")
    def __call__(self, rows: Array, training: Array) -> Array:
        """(len(rows), len(training))."""
        xp = namespace(rows)
        if self.name == "precomputed":
            return rows
        if self.name == "linear":
            return rows @ training.T
        if self.name != "rbf":
            return (self.gamma * (rows @ training.T) + self.coef0) ** self.degree
        rows, training = rows - training[0, :], training - training[0, :]  # an offset would cancel digits below
        distances = xp.sum(rows**2, axis=1)[:, None] + xp.sum(training**2, axis=1) - 2 * (rows @ training.T)
        return xp.exp(-self.gamma * xp.abs(distances))


class KernelESZSL(SignatureSpaceMixin, SignatureClassifier):
    """ESZSL in the space of a kernel. It holds the n x n kernel matrix K of the training rows.

        A = (K + feature_ridge I)^-1  Y S  (S'S + attribute_ridge I)^-1        scores = k(x, X) A S_candidates'

    With the linear kernel this is `ESZSL`, whose other arguments it shares.

    Args:
        kernel: "linear"; "rbf", `exp(-gamma |x - x'|^2)`; "poly" or "polynomial", `(gamma <x, x'> + coef0)^degree`;
            or "precomputed", for which X is the kernel between the rows at hand and the training rows.
        gamma: 1 / features if None.

    Attributes:
        dual_coef_: A, (n, a).
    """

    def __init__(
        self,
        signatures: Any,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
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
        require_memory((4, n, n), 8, matrix, "the kernel matrix has a row a sample: use fewer rows, or ESZSL")
        labels, _ = as_targets(matrix, as_vector(y))
        seen = distinct(labels)
        with on_device(matrix):
            require_finite(matrix)
            described = Signatures(seen) if self.signatures is None else as_signatures(self.signatures, matrix)
            require_two_classes(described)
            shrunk = shrunk_signatures(described.of(seen, matrix), settings.attribute_ridge)
            rows = widen(matrix)
            gram = kernel(rows, rows)
            require_finite(gram, "the kernel matrix")
            dual = ridge_solve(gram, take_rows(shrunk, np.searchsorted(seen, labels)), settings.feature_ridge)
            kept = None if kernel.name == "precomputed" else namespace(rows).asarray(rows, copy=True)
        warn_if_spelt_alike(described.labels)
        self.dual_coef_, self._rows, self._kernel = dual, kept, kernel
        self._candidates, self.seen_classes_ = described, seen
        return self._record_columns(columns)

    def transform(self, X: Array) -> Array:
        """The rows in the space of the signatures, k(x, X) A: (n, attributes), in float32 or wider."""
        X = self._check_rows(X)
        embed, width = self._embedding()
        return map_to_dense(embed, X, self._candidates.width, width)

    def export_state(self) -> State:
        state = super().export_state()
        state.facts["kernel"] = self._kernel
        state.arrays.update(dual_coef=self.dual_coef_, rows=self._rows)
        return state

    def _restore_state(self, stored: StoredState) -> None:
        self._kernel, self.dual_coef_ = Kernel(*stored.facts["kernel"]), stored.array("dual_coef", "na")
        self._rows = None if self._kernel.name == "precomputed" else stored.array("rows", "nd")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _checked_kernel(self, features: int) -> Kernel:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, got {self.kernel!r}")
        self._seen_penalty()
        gamma = 1 / features if self.gamma is None else positive(self.gamma, "gamma")
        return Kernel(self.kernel, gamma, integer(self.degree, "degree", least=1), real(self.coef0, "coef0"))

    def _seen_penalty(self) -> float:
        return as_penalty(self.seen_penalty)

    def _reference_array(self) -> Array:
        return self.dual_coef_

    def _embedding(self) -> tuple[Any, int]:
        return partial(_embed, self._kernel, self._rows, self.dual_coef_), max(self.dual_coef_.shape)

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        return Scorer(labels, prototypes, *self._embedding())


def _embed(kernel: Kernel, training: Array, dual: Array, rows: Array) -> Array:
    """k(rows, X) A. With a small ridge A is large and its terms cancel, so the sum is taken in the wide type."""
    return cast(kernel(cast(rows, dual.dtype), training) @ dual, rows.dtype)
