"""ESZSL (Romera-Paredes and Torr, ICML 2015), with samples in rows and S the signatures of the seen classes:

V = (X'X + feature_ridge I)^-1  X'Y S  (S'S + attribute_ridge I)^-1
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, as_array, device, is_array, namespace, on_device
from .._core.labels import in_one_type
from .._core.rows import as_matrix, example, take_rows, to_device_of, wide_matrix
from .._scoring.functions import backproject
from .ridge import as_ridge, ridge_solve, shrunk_signatures, singular_triplets
from .signatures import Signatures, as_signatures
from .statistics import Statistics
from .training import statistics_of


def solve_eszsl(
    X: Array, y: Any, signatures: Any, *, feature_ridge: float = 1.0, attribute_ridge: float = 1.0
) -> Array:
    """`V = (X'X + feature_ridge I)^-1 X'Y S (S'S + attribute_ridge I)^-1`, so that `x @ V @ s` scores a class.

    Args:
        X: (n, d) features.
        y: (n,) labels. S holds the signatures that they name, and Y is their one-hot matrix, which is never built.
        signatures: (C, a), with row i for label i; a mapping from label to vector; or None for the simplex.
        feature_ridge, attribute_ridge: at least 0. A ridge of 0 gives the minimum-norm answer.

    Returns:
        (d, a), in the library and on the device of X, in float64 if that device has it.
    """
    X, settings = as_matrix(X), Settings.checked(feature_ridge, attribute_ridge)
    with on_device(example(X)):
        described = None if signatures is None else as_signatures(signatures, example(X))
        statistics = statistics_of(X, y)
        return coefficients(statistics, described or Signatures(statistics.labels), settings)


def factor_weights(weights: Array, signatures: Array) -> Array:
    """The least-squares V of `signatures @ V.T = weights`, which makes a trained linear classifier zero-shot.

    Args:
        weights: (z, d), one class a row, as in scikit-learn's `coef_` or torch's `Linear.weight`.
        signatures: (z, a), the attributes of the same classes in the same order.

    Returns:
        (d, a), of minimum norm. A new class with signature s has the weights `V @ s`.
    """
    like = as_array(signatures if is_array(signatures) and not is_array(weights) else weights, "weights")
    with on_device(like):
        weights = wide_matrix(weights, "weights", like)
        signatures = wide_matrix(signatures, "signatures", like, "weights")
        if weights.shape[0] != signatures.shape[0] or weights.shape[0] == 0:
            raise ValueError(
                "weights (classes, features) and signatures (classes, attributes) must have the same classes in "
                f"their rows, got shapes {tuple(weights.shape)} and {tuple(signatures.shape)}"
            )
        left, values, right = singular_triplets(signatures)
        return (weights.T @ left / values) @ right


class Settings(NamedTuple):
    """What V depends on, apart from the data."""

    feature_ridge: float
    attribute_ridge: float
    prior: str | None = None

    @classmethod
    def checked(cls, feature_ridge: Any, attribute_ridge: Any, prior: Any = None) -> "Settings":
        if not (prior is None or (isinstance(prior, str) and prior == "identity")):
            raise ValueError(f"prior must be None or 'identity', got {prior!r}")
        return cls(as_ridge(feature_ridge, "feature_ridge"), as_ridge(attribute_ridge, "attribute_ridge"), prior)


def check_prior(prior: str | None, signatures: Signatures | None, features: int) -> None:
    if prior and (signatures is None or signatures.width != features):
        found = "none were given" if signatures is None else f"they have {signatures.width} attributes"
        raise ValueError(f"prior='identity' needs signatures in the space of the {features} features, but {found}")


def require_two_classes(signatures: Signatures) -> None:
    if signatures.width == 0:
        raise ValueError("y holds 1 class, but the simplex needs at least 2; add rows of another, or pass signatures")


@dataclass(frozen=True)
class System:
    """Ridge regression of X onto Y T - X P'T, as `lift((matrix + ridge I)^-1 rhs)`. T and P have a row a seen class.

    The primal form is d x d. With fewer rows than features the dual one, X'(X X' + ridge I)^-1, is smaller.
    """

    matrix: Array
    rhs: Array
    rows: Array | None = None

    @classmethod
    def of(cls, statistics: Statistics, targets: Array, prior: Array | None) -> "System":
        if statistics.sample is None:
            rhs = statistics.over(statistics.seen).sums.T @ targets
            return cls(statistics.gram, rhs if prior is None else rhs - statistics.gram @ (prior.T @ targets))
        rows, scales, labels = statistics.sample
        index = np.searchsorted(*in_one_type(statistics.seen[:-1], labels))  # a row of an unseen class has a scale of 0
        rhs = take_rows(targets, index) * to_device_of(scales[:, None], rows)
        return cls(rows @ rows.T, rhs if prior is None else rhs - rows @ prior.T @ targets, rows)

    def lift(self, solution: Array) -> Array:
        return solution if self.rows is None else self.rows.T @ solution


def coefficients(statistics: Statistics, signatures: Signatures, settings: Settings) -> Array:
    """V from the statistics. With the identity prior it is I plus the fit to what I leaves unexplained, Y - X S'."""
    statistics.require_weight()
    require_two_classes(signatures)
    if signatures.vectors is None and statistics.sample is None:
        rhs = _simplex_rhs(statistics, settings.attribute_ridge)
        return ridge_solve(statistics.gram, rhs, settings.feature_ridge)
    seen = signatures.of(statistics.seen, statistics.sums)
    system = System.of(statistics, shrunk_signatures(seen, settings.attribute_ridge), seen if settings.prior else None)
    V = system.lift(ridge_solve(system.matrix, system.rhs, settings.feature_ridge))
    return V + namespace(V).eye(V.shape[0], dtype=V.dtype, device=device(V)) if settings.prior else V


def _simplex_rhs(statistics: Statistics, ridge: float) -> Array:
    """X'Y (S S' + ridge I)^-1 S without S.

    Any z vertices of the simplex have S S' + ridge I = c I - 11'/k with c = 1 + 1/k + ridge, whose inverse is
    (I + 11'/(c k - z)) / c. The second term drops out when all k + 1 are seen, since they sum to zero.
    """
    sums, k, z = statistics.sums, statistics.labels.size - 1, statistics.seen.size
    c = 1 + 1 / k + ridge
    if z <= k:
        sums = sums + to_device_of((statistics.counts > 0)[:, None] / (c * k - z), sums) * namespace(sums).sum(
            sums, axis=0
        )
    return backproject(sums.T) / c
