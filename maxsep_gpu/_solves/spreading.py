"""Soft labels for unlabelled rows: a model's scores, spread over the graph of nearest neighbours.

Related: TransCLIP (Zanella, Gerin and Ben Ayed, NeurIPS 2024), which joins a model's scores, a neighbour graph and the
structure of the unlabelled rows in one objective.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from .._core.arrays import Array, to_numpy
from .._scoring.functions import topk

NEIGHBOURS = 10
ROUNDS = 10
FIRST_SHARPNESS, SHARPNESS = 20.0, 10.0  # the factors on the scores: alone, and beside the neighbours' votes
FLOOR = 0.1  # of the votes, shared among all classes, so that a row can have a class that no neighbour has
BALANCE = 0.8  # 1 would force equal classes, and wreck the others when one is absent from the rows
BALANCING_STEPS = 15


def spread(directions: Array, scores: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's shares in the classes, (n, C).

    Args:
        directions: the rows, centred and at unit length, with no copies among them.
        scores: those of a model of the labelled rows.
        known: the shares of the labelled rows, which they keep, and zeros for the others.
        weights: what each row counts for in the classes' sizes.
    """
    graph, is_known = _neighbour_graph(directions).astype(scores.dtype), known.any(axis=1)
    weights, known = weights.astype(scores.dtype), known[is_known]
    odds = softmax(SHARPNESS * scores, axis=1)
    shares = _balanced(softmax(FIRST_SHARPNESS * scores, axis=1), weights)
    for _ in range(ROUNDS):
        shares[is_known] = known
        shares = _balanced(odds * (graph @ (graph @ shares) + FLOOR / scores.shape[1]), weights)
    shares[is_known] = known
    return shares


def _neighbour_graph(directions: Array) -> csr_array:
    """Links each row with its nearest and with those that it is nearest to. Each row of the result sums to 1."""
    n = directions.shape[0]
    near = to_numpy(topk(directions, min(NEIGHBOURS + 1, n), directions, check_finite=False).indices)
    rows = np.arange(n).repeat(near.shape[1])
    links = csr_array((1.0 * (rows != near.ravel()), (rows, near.ravel())), (n, n))
    links = links + links.T
    return csr_array(links.multiply(1 / np.maximum(links.sum(axis=1), 1)[:, None]))


def _balanced(odds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows that sum to 1, with each class pushed most of the way to an equal share of the weight."""
    boosts, weights = np.ones(odds.shape[1], odds.dtype), weights / weights.sum()
    for _ in range(BALANCING_STEPS):
        boosts = (boosts.size * ((weights / (odds @ boosts)) @ odds) + 1e-9) ** -BALANCE
    odds *= boosts
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
