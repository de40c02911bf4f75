"""ESZSL (Romera-Paredes and Torr, ICML 2015), with samples in rows and S the signatures of the seen classes:

V = (X'X + feature_ridge I)^-1  X'Y S  (S'S + attribute_ridge I)^-1
"""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, as_array, device, is_array, namespace, on_device, to_numpy
from .._core.errors import Argument, InPython, Message
from .._core.labels import in_one_type
from .._core.rows import as_matrix, example, take_rows, to_device_of, wide_matrix
from .ridge import (
    MARGIN,
    Truncated,
    as_ridge,
    resolution,
    shrunk_by_svd,
    shrunk_signatures,
    singular_triplets,
    solve_if_regular,
    solve_singular,
)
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
        feature_ridge: at least 0. A ridge of 0 gives the minimum-norm answer.
        attribute_ridge: likewise.

    Returns:
        (d, a), in the library and on the device of X, in float64 if that device has it.

    Examples:
        >>> from maxsep_gpu import solve_eszsl
        >>> solve_eszsl([[1, 0, 0], [0, 1, 0]], [0, 1], signatures=[[1, 0], [0, 1]]).round(2).tolist()
        [[0.25, 0.0], [0.0, 0.25], [0.0, 0.0]]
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

    Examples:
        A tiger has stripes and a horse has hooves, so a zebra gets the weights of both.

        >>> from maxsep_gpu import factor_weights
        >>> V = factor_weights(weights=[[2, 1, 1], [1, 3, 1]], signatures=[[1, 0], [0, 1]])
        >>> (V @ [1, 1]).round(2).tolist()
        [3.0, 4.0, 2.0]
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
        need = f" needs signatures in the space of the {features} features, but {found}"
        raise ValueError(Message(Argument("prior", "identity"), need))


def require_two_classes(signatures: Signatures) -> None:
    if signatures.width == 0:
        problem = " holds 1 class, but the simplex needs at least 2; add rows of another, or pass "
        raise ValueError(Message(Argument("y"), problem, Argument("signatures")))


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

    def solve(self, ridge: float) -> Truncated:
        if (solution := solve_if_regular(self.matrix, self.rhs, ridge)) is not None:
            return Truncated(self.lift(solution), lossy=False)
        if self.rows is None:
            return solve_singular(self.matrix, self.rhs, ridge)
        lengths = to_numpy(namespace(self.rows).linalg.vector_norm(self.rows, axis=0))
        swamped = (lengths > 0) & (lengths < MARGIN * resolution(self.rows) * lengths.max())
        return Truncated(shrunk_by_svd(self.rows, ridge).T @ self.rhs, lossy=swamped.mean() > 0.5)


def coefficients(statistics: Statistics, signatures: Signatures, settings: Settings) -> Array:
    """V from the statistics. With the identity prior it is I plus the fit to what I leaves unexplained, Y - X S'."""
    statistics.require_weight()
    require_two_classes(signatures)
    if signatures.described or statistics.sample:
        seen = signatures.of(statistics.seen, statistics.sums)
        targets = shrunk_signatures(seen, settings.attribute_ridge)
        system = System.of(statistics, targets, seen if settings.prior else None)
    else:
        system = System(statistics.gram, _simplex_rhs(statistics, signatures, settings.attribute_ridge))
    V, lossy = system.solve(settings.feature_ridge)
    # At a ridge of 0, columns that depend on each other but for their own rounding are lossy too, and that is harmless.
    if lossy and (settings.feature_ridge or statistics.sample or _has_large_offset(statistics)):
        problem = (
            "X'X cannot hold the answer: the columns of X vary by too little for their size, as when they share a "
            "large offset, so part of their information was lost; centre and scale them"
        )
        warnings.warn(Message(problem, InPython(", as StandardScaler does")), stacklevel=4)
    return V + namespace(V).eye(V.shape[0], dtype=V.dtype, device=device(V)) if settings.prior else V


def _has_large_offset(statistics: Statistics) -> bool:
    """Whether two or more columns have a mean of over a thousand times their standard deviation."""
    xp = namespace(statistics.sums)
    squares = xp.linalg.diagonal(statistics.gram)
    explained_by_mean = xp.sum(statistics.sums, axis=0) ** 2 / float(statistics.counts.sum())
    return int(xp.count_nonzero(explained_by_mean > (1 - 1e-6) * squares)) > 1


def _simplex_rhs(statistics: Statistics, simplex: Signatures, ridge: float) -> Array:
    """X'Y (S S' + ridge I)^-1 S without S.

    Any z vertices of the simplex have S S' + ridge I = c I - 11'/k with c = 1 + 1/k + ridge, whose inverse is
    (I + 11'/(c k - z)) / c. The second term drops out when all k + 1 are seen, since they sum to zero.
    """
    sums, k, z = statistics.sums, simplex.width, statistics.seen.size
    c = 1 + 1 / k + ridge
    if z <= k:
        shares = to_device_of((statistics.counts > 0)[:, None] / (c * k - z), sums)
        sums = sums + shares * namespace(sums).sum(sums, axis=0)
    return simplex.prototypes.backproject(sums.T) / c
