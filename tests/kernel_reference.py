"""`SimplexClassifier` by its definition: dense float64 matrices, and a new solve for every row that is left out."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from maxsep_gpu import project, prototypes

from .problems import close


def blobs(rows=60, features=6, classes=4, seed=0, spread=1.0):
    """Overlapping classes of unequal size, 40 more rows to score, and a noisy description of each class."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(classes, features))
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.r_[np.arange(2 * classes) % classes, rng.geometric(0.4, rows - 2 * classes) % classes])
    X, queries = (
        means[labels] + spread * rng.normal(size=(labels.size, features)) for labels in (y, np.arange(40) % classes)
    )
    return X, y, queries, means + 0.5 + 0.2 * rng.normal(size=means.shape)


def assert_same(model, expected, from_numpy=np.asarray, to_numpy=np.asarray):
    """Two models of `blobs` agree. The second is a NumPy model, and the first is that of the two conversions."""
    assert np.array_equal(model.classes_, expected.classes_)
    assert np.array_equal(model.seen_classes_, expected.seen_classes_)
    queries = blobs()[2]
    for method in ("decision_function", "predict_proba", "familiarity"):
        close(to_numpy(getattr(model, method)(from_numpy(queries))), getattr(expected, method)(queries), 1e-7)


class Reference:
    """For labels from 0. `signatures` is a list of (label, vector), and `basis` the rows that stand in for all."""

    def __init__(self, X, y, weights=None, signatures=(), ridge=0.05, gamma=None, balanced=True, basis=None):
        X, weights = np.asarray(X, float), np.ones(len(y)) if weights is None else np.asarray(weights, float)
        centre = np.average(X, 0, weights)
        self.gamma = gamma or 1 / np.average(((X - centre) ** 2).sum(1), weights=weights)
        gaps = [np.average(X[y == c], 0, weights[y == c]) - s for c, s in signatures if c in y]
        shift = sum(gaps) / (len(gaps) + 1)
        self.X = np.array([*X, *(s + shift for _, s in signatures)])
        self.y, self.n = np.array([*y, *(c for c, _ in signatures)]), len(y)
        self.weights, self.ridge, self.basis = np.r_[weights, np.ones(len(signatures))], ridge, basis
        sizes = np.bincount(self.y, self.weights)
        k = sizes.size - 1
        self.targets = project(prototypes(k, dtype=np.float64)[self.y]) + 1 / k
        self.divisors = np.sqrt(sizes / sizes.mean()) if balanced else np.ones(k + 1)

    def kernel(self, a, b):
        return np.exp(-self.gamma * cdist(a, b, "sqeuclidean"))

    def scores(self, queries, kept=slice(None)):
        X, weights, targets = self.X[kept], self.weights[kept], self.targets[kept]
        if self.basis is None:
            dual = np.linalg.solve(self.kernel(X, X) + np.diag(self.ridge / weights), targets)
            return self.kernel(queries, X) @ dual / self.divisors
        F, penalty = self.kernel(X, self.basis), self.ridge * self.kernel(self.basis, self.basis)
        dual = np.linalg.lstsq(F.T * weights @ F + penalty, F.T * weights @ targets)[0]
        return self.kernel(queries, self.basis) @ dual / self.divisors

    def left_out(self):
        """Each row's scores from a fit without it and its copies."""
        return np.concat([self.scores(row[None], (row != self.X).any(1)) for row in self.X[: self.n]])

    def usable(self):
        """The rows whose class does not vanish when they are left out."""
        return np.array([(self.X[self.y == c] != row).any() for row, c in zip(self.X, self.y[: self.n], strict=False)])

    def log_probabilities(self, queries):
        usable = self.usable()
        scores, y = self.left_out()[usable], self.y[: self.n][usable]
        weights = self.weights[: self.n][usable] / self.divisors[y] ** 2

        def loss(sharpness):
            return -weights @ log_softmax(sharpness * scores, axis=1)[np.arange(y.size), y]

        sharpness = minimize_scalar(loss, bounds=(1, 90), method="bounded", options={"xatol": 1e-9}).x
        return log_softmax(sharpness * self.scores(queries), axis=1)

    def familiarity(self, queries):
        usable = self.usable()
        best, weights = self.left_out()[usable].max(1), self.weights[: self.n][usable]
        return (1 + (best <= self.scores(queries).max(1)[:, None]) @ weights) / (1 + weights.sum())
