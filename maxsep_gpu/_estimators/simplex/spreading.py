"""Soft labels for unlabelled rows: a model's scores, spread over the graph of nearest neighbours.

Related: TransCLIP (Zanella, Gerin and Ben Ayed, NeurIPS 2024), which joins a model's scores, a neighbour graph and the
structure of the unlabelled rows in one objective.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..._solves.kernel.data import OneHot
from .balance import Balanced, class_factors, shrunk_shares
from .space import Space

ROUNDS = 10
FIRST_SHARPNESS, SHARPNESS = 20.0, 10.0  # the factors on the scores: alone, and beside the neighbours' votes
QUOTA_SHARPNESS = 60.0
FLOOR = 0.1  # of the votes, shared among all classes, so that a row can have a class that no neighbour has
PUSH = 0.8  # 1 would force the shares, and wreck the other classes when one is absent from the rows
PUSH_STEPS = 15
FEWEST_VOTES = 200  # the predicted shares are trusted like counts of twice the labelled rows, and at least this many


def spread(
    space: Space, scores: np.ndarray, y: np.ndarray, weights: np.ndarray, sizes: np.ndarray, balanced: Balanced
) -> np.ndarray:
    """Each row's shares in the classes, (n, C). Copies are one node of the graph, and a labelled row keeps its label.

    Args:
        scores: (n, C), from a regression of the labelled rows onto targets of 0 and 1.
        y: each row's column, or -1.
        sizes: the classes' weights in that regression. A class of size 0 gets no share.
    """
    present, labelled = np.flatnonzero(sizes > 0), np.flatnonzero(y >= 0)
    result = np.zeros(scores.shape, scores.dtype)
    if present.size:
        nodes = csr_array((weights, (space.equal, np.arange(y.size))))
        votes = (nodes @ OneHot(y, sizes.size)[:])[:, present]
        scores, node_weights = scores[np.ix_(space.distinct, present)], nodes.sum(axis=1) / weights.sum()
        counts = votes.sum(axis=0)
        factors = class_factors(sizes[present], counts > 0, balanced)
        shares = _class_shares(scores, node_weights, factors, counts)
        if not counts.all():  # a class with only a signature would otherwise lose its rows to the labelled ones
            scores = scores * factors.astype(scores.dtype)
        result[:, present] = _spread(space, scores, votes, node_weights, shares)[space.equal]
    result[labelled] = 0
    result[labelled, y[labelled]] = 1
    return result


def _class_shares(scores: np.ndarray, weights: np.ndarray, factors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much of the rows each class is, given the `counts` of its labels. With none the classes are equal.

    The probabilities lean towards the labels' own shares. That is right for rows that were drawn or picked, but not for
    a quota, such as five of each class. There each row votes almost for its best class alone.
    """
    if not counts.any():
        return np.full(factors.size, 1 / factors.size)
    sharpness = QUOTA_SHARPNESS if np.median(counts) == counts.max() > 1 else FIRST_SHARPNESS
    predicted = weights @ softmax(scores * (sharpness * factors).astype(scores.dtype), axis=1)
    return shrunk_shares(predicted * max(2 * counts.sum(), FEWEST_VOTES))


def _spread(space: Space, scores: np.ndarray, votes: csr_array, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    dtype, totals = scores.dtype, votes.sum(axis=1)
    weights, shares = weights.astype(dtype), shares.astype(dtype)
    known = np.flatnonzero(totals)
    labels = votes[known].toarray() / totals[known, None]
    odds = softmax(SHARPNESS * scores, axis=1)
    soft = _pushed(softmax(FIRST_SHARPNESS * scores, axis=1), weights, shares)
    for _ in range(ROUNDS):
        soft[known] = labels
        soft = space.averaged(soft, steps=2)
        soft += FLOOR / shares.size
        soft *= odds
        soft = _pushed(soft, weights, shares)
    soft[known] = labels
    return soft


def _pushed(odds: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rows that sum to 1, with each class pushed most of the way to its share of the weight. `odds` is overwritten."""
    boosts = np.ones_like(shares)
    for _ in range(PUSH_STEPS):
        boosts = (shares / ((weights / (odds @ boosts)) @ odds + 1e-12)) ** PUSH
    odds *= boosts
    odds /= (odds @ np.ones_like(shares))[:, None]
    return odds
