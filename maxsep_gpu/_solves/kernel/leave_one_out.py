"""What the scores of left-out rows say: the link to probabilities, sets of classes, and how familiar a new row is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from ..._core.arrays import Array, namespace

SAMPLE = 2_000  # groups left out in a fit: enough to place the 5% quantile of their best scores within half a point
NEAREST = 5  # familiarity looks at the mean kernel value of this many points
BEND = 20.0  # the link is steeper within 1 / BEND of a score of 0
LEAST_SLOPE = 1e-3
LINK_PRIOR, TAG_PRIOR = np.array([15.0, 10.0]), np.array([10.0, 0.0, 0.0, -5.0])
PRIOR_WIDTH = 5.0  # the standard deviation of each parameter

Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]  # the value, the gradient and the Hessian


@dataclass(frozen=True)
class LeftOut:
    """Groups of copies, each with the scores that it gets from a fit without itself. All are on the host."""

    scores: np.ndarray  # (n, C), before any division by the class sizes
    targets: csr_array  # (n, C): the mean of each group
    weights: np.ndarray  # (n,), with a mean of 1, so that a weight equals copies and the weights' scale means nothing
    nearness: np.ndarray | None = None  # (n,): the mean kernel value of the nearest points outside the group

    @classmethod
    def of(cls, scores: np.ndarray, targets: csr_array, weights: np.ndarray) -> "LeftOut":
        return cls(scores, targets, weights / weights.mean() if weights.size else weights)

    def __len__(self) -> int:
        return self.weights.size

    def __getitem__(self, rows: np.ndarray) -> "LeftOut":
        left_out = LeftOut.of(self.scores[rows], self.targets[rows], self.weights[rows])
        return left_out if self.nearness is None else replace(left_out, nearness=self.nearness[rows])

    def astype(self, dtype: np.dtype) -> "LeftOut":
        nearness = None if self.nearness is None else self.nearness.astype(dtype)
        return LeftOut(self.scores.astype(dtype), self.targets.astype(dtype), self.weights.astype(dtype), nearness)


class Link(NamedTuple):
    """From scores to logits. Least squares crowds the wrong classes near 0, and the second term spreads them."""

    linear: float
    bent: float

    def __call__(self, scores: Array) -> Array:
        return self.linear * scores + self.bent / BEND * namespace(scores).asinh(BEND * scores)

    @classmethod
    def of(cls, scores: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> tuple["Link", float]:
        """The likeliest link, and its mean loss, for rows that have these `shares` in the classes.

        The prior and the smoothed shares keep a few rows that are all right from giving certainty. Two classes have no
        crowd to spread, and without the second term their probabilities rise with the lead of one over the other.
        """
        (n, classes), bends = scores.shape, scores.shape[1] > 2
        terms = np.stack([scores, bends * np.arcsinh(BEND * scores) / BEND])
        own = np.einsum("nc,knc->k", (shares * (n + 1) + 1 / classes) * (weights / (n + 2))[:, None], terms)

        def loss(slopes: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            odds = slopes[0] * terms[0] + slopes[1] * terms[1]
            top = odds.max(axis=1)
            odds -= top[:, None]
            totals = np.exp(odds, out=odds).sum(axis=1)
            weighted = terms * (odds * (weights / totals)[:, None])
            sums = weighted.sum(axis=2)
            hessian = np.einsum("knc,lnc->kl", weighted, terms) - np.einsum("kn,ln->kl", sums / weights, sums)
            return weights @ (top + np.log(totals)) - own @ slopes, sums.sum(axis=1) - own, hessian

        slopes, least = _minimise(loss, LINK_PRIOR, LEAST_SLOPE)
        return cls(float(slopes[0]), float(bends * slopes[1])), least / max(n, 1)


def confidence(logits: np.ndarray, weights: np.ndarray) -> float:
    """The mean probability of the best class."""
    return float(np.average(softmax(logits, axis=1).max(axis=1), weights=weights))


def fit_tag_curve(left_out: LeftOut, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each tag's slope and intercept from scores to logits, and the mean loss.

    They come from one logistic curve in the score, the tag's log frequency and their product, so a rare tag borrows
    from the others. A tag that no row has, or every row, gets a constant.
    """
    n, varies = left_out.weights.size, (frequencies > 0) & (frequencies < 1 - 1e-9)
    rarity = np.log((frequencies * n + 1) / (n + 2))
    scores, count = left_out.scores[:, varies], int(varies.sum())
    terms = np.stack(np.broadcast_arrays(scores, scores * rarity[varies], rarity[varies], 1.0)).reshape(4, -1)
    truth = (left_out.targets.toarray()[:, varies].ravel() * n * count + 1) / (n * count + 2)
    weights = left_out.weights.repeat(count)

    def loss(curve: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        odds = expit(logits := curve @ terms)
        value = weights @ (np.logaddexp(0, logits) - truth * logits)
        return value, terms @ (weights * (odds - truth)), (terms * (weights * odds * (1 - odds))) @ terms.T

    (a, b, c, d), least = _minimise(loss, TAG_PRIOR, -np.inf)
    slopes = np.where(varies, np.maximum(a + b * rarity, LEAST_SLOPE), 0)
    return slopes, np.where(varies, c * rarity + d, np.sign(frequencies - 0.5) * np.log(n + 2)), least / max(n, 1)


def _minimise(loss: Loss, prior: np.ndarray, bound: float) -> tuple[np.ndarray, float]:
    """Newton's method for a convex loss plus a Gaussian prior, with no parameter below `bound`."""

    def posterior(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        (value, gradient, hessian), pull = loss(point), (point - prior) / PRIOR_WIDTH
        return value + pull @ pull / 2, gradient + pull / PRIOR_WIDTH, hessian + np.eye(prior.size) / PRIOR_WIDTH**2

    point, length = prior, 1.0
    value, gradient, hessian = posterior(point)
    for _ in range(200):
        free, step = (point > bound) | (gradient < 0), np.zeros(prior.size)
        step[free] = length * np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        trial = np.maximum(point - step, bound)
        if np.abs(step).max() < 1e-5:  # the error after this step is about its square
            return trial, value
        if (found := posterior(trial))[0] <= value + 1e-12 * abs(value):
            point, length, (value, gradient, hessian) = trial, 1.0, found
        else:
            length /= 2
    return point, value


@dataclass(frozen=True)
class Ranks:
    """A step function that says what share of the left-out rows lies at or below a value."""

    values: np.ndarray  # (n,), ascending
    shares: np.ndarray  # (n + 1,): for a value that is at least as high as the first i of them

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Ranks":
        order = np.argsort(values)
        below = np.cumsum(np.append(1.0, weights[order]))  # the new row counts too, so no share is 0
        return cls(values[order], below / below[-1])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.shares[np.searchsorted(self.values, values, side="right")]

    def astype(self, dtype: np.dtype) -> "Ranks":
        return Ranks(self.values.astype(dtype), self.shares.astype(dtype))


def own_probabilities(link: Link, scores: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> Ranks:
    """The ranks of the probabilities that left-out rows give to their own classes."""
    rows, columns = np.nonzero(shares)
    return Ranks.of(softmax(link(scores), axis=1)[rows, columns], weights[rows] * shares[rows, columns])


def least_probability(own: Ranks, error: float) -> float:
    """The conformal threshold: a row's own class is less probable than this for at most `error` of the rows."""
    if (count := round(1 / float(own.shares[0])) - 1) < 1 / error:
        raise ValueError(
            f"error={error:g} needs at least {np.ceil(1 / error):,.0f} left-out rows, but the model has {count:,}; "
            "label more rows, or allow a larger error"
        )
    return float(
        own.values[np.searchsorted(own.shares[1:], error * (1 + 1e-6), side="right").clip(max=own.values.size - 1)]
    )


def familiarity_ranks(measures: list[np.ndarray], weights: np.ndarray) -> tuple[Ranks, ...]:
    """One step function a measure. Their minimum is the lowest of a row's shares, ranked among the left-out rows."""
    first = [Ranks.of(values, weights) for values in measures]
    second = Ranks.of(np.min([ranks(values) for ranks, values in zip(first, measures, strict=True)], axis=0), weights)
    return tuple(Ranks(ranks.values, second(ranks.shares * (1 + 1e-9))) for ranks in first)  # equal shares must tie
