"""`SimplexClassifier` by its definition: dense float64 matrices, and a new solve for every row that is left out."""

from math import lgamma

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax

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

    distinct = slice(None)  # the rows of the basis that count as neighbours

    def __init__(self, X, y, weights=None, signatures=(), ridge=0.05, gamma=None, balanced="auto", basis=None):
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
        self.divisors = 1 / factors(sizes, balanced, named=~np.isin(np.arange(k + 1), np.asarray(y)[weights > 0]))
        self.votes = self.divisors**-2 if balanced is True else 1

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

    def groups(self):
        """For each distinct row that can be left out: its number, its weight over the mean, and its shares."""
        first, groups = np.unique(self.X[: self.n], axis=0, return_index=True, return_inverse=True)[1:]
        totals = np.zeros((first.size, self.divisors.size))
        np.add.at(totals, (groups, self.y[: self.n]), self.weights[: self.n])
        kept = self.usable()[first] & totals.any(1)
        weights = totals[kept].sum(1)
        return first[kept], weights / weights.mean(), totals[kept] / weights[:, None]

    def log_probabilities(self, queries):
        """With None for the queries, those of each row when it is left out."""
        rows, weights, shares = self.groups()
        scores, votes, (n, classes) = self.left_out()[rows], shares * weights[:, None] * self.votes, shares.shape
        targets = (votes * (n + 1) + votes.sum(1, keepdims=True) / classes) / (n + 2) * n / votes.sum()

        def loss(slopes):
            return -(targets * linked(scores, slopes)).sum() + (((slopes - [15, 10]) / 5) ** 2).sum() / 2

        options = {"ftol": 1e-16, "gtol": 1e-9}
        slopes = minimize(
            loss, [15, 10], method="L-BFGS-B", jac="3-point", bounds=[(1e-3, None)] * 2, options=options
        ).x
        return linked(self.left_out() if queries is None else self.scores(queries), slopes)

    def nearness(self, rows, skip=0):
        points = np.unique(self.X[self.weights > 0], axis=0) if self.basis is None else self.basis[self.distinct]
        return np.sort(self.kernel(rows, points))[:, ::-1][:, skip : 5 + skip].mean(1)

    def familiarity(self, queries):
        rows, weights, _ = self.groups()
        known = self.left_out()[rows].max(1), self.nearness(self.X[rows], skip=int(self.basis is None))

        def shares(reference, values):
            return (1 + (reference <= values[:, None] + 1e-12) @ weights) / (1 + weights.sum())

        def lower(*measures):
            return np.minimum(*map(shares, known, measures))

        return shares(lower(*known), lower(self.scores(queries).max(1), self.nearness(queries)))


def shrunk(counts):
    """The posterior mean of the shares, under the likeliest of some symmetric Dirichlet priors."""

    def log_evidence(a):
        return (
            sum(lgamma(count + a) - lgamma(a) for count in counts) + lgamma(a * len(counts)) - lgamma(sum(counts + a))
        )

    pseudo = counts + max(np.geomspace(0.05, 1000, 40), key=log_evidence)
    return pseudo / pseudo.sum()


def factors(sizes, balanced, named=None):
    if balanced == "auto":
        counts = sizes if named is None else np.where(named, np.median(sizes[~named]), sizes)
        unscaled = shrunk(counts) ** (1 / 4) / np.maximum(sizes, 1) ** (1 / 2)
        return unscaled * sizes.sum() / (unscaled @ sizes)
    return np.sqrt(sizes.mean() / sizes) if balanced else np.ones(sizes.size)


def linked(scores, slopes):
    return log_softmax(slopes[0] * scores + (scores.shape[1] > 2) * slopes[1] * np.arcsinh(20 * scores) / 20, axis=1)


class PoolReference:
    """A fit with a pool by its definition, for distinct rows whose labels count from 0, with -1 for none."""

    def __init__(self, X, y, ridge=0.05, balanced="auto"):
        self.X, self.y, self.ridge, self.balanced, self.classes = X, y, ridge, balanced, y.max() + 1
        self.gamma = 1 / X.var(0).sum()
        self.K = self.kernel(X)

    def kernel(self, rows):
        return np.exp(-self.gamma * cdist(rows, self.X, "sqeuclidean"))

    def graph(self):
        centred, links = self.X - self.X.mean(0), np.zeros(self.K.shape)
        for row, distances in enumerate(cdist(centred, centred, "cosine")):
            for neighbour in np.argsort(distances)[1:11]:
                links[row, neighbour] += 1
                links[neighbour, row] += 1
        return links / links.sum(1, keepdims=True)

    def soft_labels(self, y):
        known, graph = y >= 0, self.graph()
        labels = np.eye(self.classes)[y[known]]
        scores = self.K[:, known] @ np.linalg.solve(self.K[known][:, known] + self.ridge * np.eye(len(labels)), labels)
        predicted = softmax(20 * scores * factors(labels.sum(0), self.balanced), axis=1).mean(0)
        if np.median(labels.sum(0)) == labels.sum(0).max() > 1:  # a quota
            predicted = softmax(60 * scores * factors(labels.sum(0), self.balanced), axis=1).mean(0)
        shares = shrunk(predicted * max(2 * len(labels), 200))

        def pushed(logits):
            offsets = np.zeros(self.classes)
            for _ in range(15):
                found = softmax(logits + offsets, axis=1).mean(0)
                offsets = 0.8 * (offsets + np.log(shares / found))
            return softmax(logits + offsets, axis=1)

        soft = pushed(20 * scores)
        for _ in range(10):
            soft[known] = labels
            soft = pushed(10 * scores + np.log(graph @ graph @ soft + 0.1 / self.classes))
        soft[known] = labels
        return soft

    def scores(self, queries, y=None, without=()):
        """With other labels, and without some rows in the last solve."""
        y = self.y if y is None else y
        soft, kept = self.soft_labels(y), np.setdiff1d(np.arange(len(y)), without)
        matrix = (self.K + np.diag(np.where(y < 0, 1, self.ridge)))[kept][:, kept]
        dual = np.linalg.solve(matrix, soft[kept] * self.classes / (self.classes - 1))
        return self.kernel(queries)[:, kept] @ dual * factors(soft.sum(0) + 1, self.balanced)

    def scores_in_folds(self, folds):
        """Each row of the folds, from a fit that has no label of its fold, and not the row itself."""
        scores = {}
        for fold in folds:
            y = np.where(np.isin(np.arange(len(self.y)), fold), -1, self.y)
            scores |= {row: self.scores(self.X[[row]], y, [row])[0] for row in fold}
        return np.array([scores[row] for row in sorted(scores)])
