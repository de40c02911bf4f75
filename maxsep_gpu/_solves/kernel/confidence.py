"""What the scores of left-out rows say: the temperature of the probabilities, and how familiar a new row is."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

SAMPLE = 2_000  # rows left out in a fit: enough to place the 5% quantile of their best scores within half a point
FIXED_SHARPNESS = 20.0  # the factor on the scores if no row can be left out
SHARPNESS_RANGE = (1.0, 90.0)  # if every left-out row is right, the likelihood has no maximum


@dataclass(frozen=True)
class LeftOut:
    """Rows, each with the scores that it gets from a fit without itself and its copies. All are on the host."""

    scores: np.ndarray  # (n, C), before any division by the class sizes
    classes: np.ndarray  # (n,): the column of each row's own class
    weights: np.ndarray  # (n,)


@dataclass(frozen=True)
class Confidence:
    """Turns scores into probabilities and familiarities."""

    sharpness: float  # the inverse temperature: probabilities are the softmax of the scores times this
    best_scores: np.ndarray  # (n,): each left-out row's best score, ascending
    shares: np.ndarray  # (n + 1,): the familiarity of a score that is at least as high as the first i of them

    @classmethod
    def of(cls, left_out: LeftOut, factors: np.ndarray) -> "Confidence":
        """`factors` scales each class's scores. Their squares, which balance the classes, weigh its rows."""
        if not left_out.weights.size:
            return cls(FIXED_SHARPNESS, np.empty(0), np.ones(1))
        scores = left_out.scores * factors
        best = scores.max(axis=1)
        scores -= best[:, None]
        sharpness = _likeliest_sharpness(scores, left_out.classes, left_out.weights * factors[left_out.classes] ** 2)
        order = np.argsort(best)
        below = np.cumsum(np.append(1, left_out.weights[order]))  # the new row counts too, so no share is 0
        return cls(sharpness, best[order], below / below[-1])


def _likeliest_sharpness(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> float:
    """The factor that minimises the cross-entropy of scores whose rows have a maximum of 0. That loss is convex."""
    own = scores[np.arange(classes.size), classes]

    def slope(log_sharpness: float) -> float:
        odds = scores * np.exp(log_sharpness)
        np.exp(odds, out=odds)
        return float(np.sum(weights * (np.einsum("ij,ij->i", odds, scores) / odds.sum(axis=1) - own)))

    low, high = np.log(SHARPNESS_RANGE)
    if slope(high) <= 0:
        return SHARPNESS_RANGE[1]
    return SHARPNESS_RANGE[0] if slope(low) >= 0 else float(np.exp(brentq(slope, low, high, xtol=1e-9)))
