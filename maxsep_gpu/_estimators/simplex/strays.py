"""Finding the unlabelled rows that belong to no class, so that they do not make rows like them look familiar.

A row of a known class may lie far from every labelled row, but then its neighbours seldom do. A *stray* lies in a whole
neighbourhood that is farther from the labelled rows than the neighbourhoods of the labelled rows themselves are.
"""

import numpy as np

from ..._core.arrays import to_numpy
from ..._scoring.functions import topk
from .space import Space

STEPS = 10  # of the walk on the graph that makes a neighbourhood
QUANTILE = 0.02  # of the labelled rows' neighbourhoods, below which a row is a stray
FEWEST_LABELLED, MOST_COMPARED = 20, 256


def find_strays(space: Space, is_labelled: np.ndarray, seed: int) -> np.ndarray:
    """A mask over the rows of the space."""
    labelled = np.unique(space.equal[is_labelled])
    if labelled.size < FEWEST_LABELLED:
        return np.zeros(len(space), bool)
    closeness, lead, closest = _closeness(space, labelled)

    # Each labelled row is judged without itself, which takes its lead from the rows that it is closest to.
    compared = np.random.default_rng(seed).permutation(labelled)[:MOST_COMPARED]
    walked = space.averaged(np.column_stack([(closest[:, None] == compared) * lead[:, None], closeness]), STEPS)
    own_parts, closeness = walked[compared, np.arange(compared.size)], walked[:, -1]
    is_stray = closeness < np.quantile(closeness[compared] - own_parts, QUANTILE)
    is_stray[labelled] = False
    return is_stray[space.equal]


def _closeness(space: Space, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each distinct row, its kernel value with the closest other labelled row; the lead over the next; that row."""
    points = space.points if space.distinct.size == len(space) else space.points[space.distinct]
    known = points[labelled]
    found = topk(points.vectors, 3, known.vectors, bias=-known.half_norms, check_finite=False)
    values = np.exp(np.minimum(to_numpy(found.values) - to_numpy(points.half_norms)[:, None], 0), dtype=np.float32)
    values[labelled], closest = np.roll(values[labelled], -1, axis=1), labelled[to_numpy(found.indices)]
    closest[labelled, 0] = closest[labelled, 1]
    return values[:, 0], values[:, 0] - values[:, 1], closest[:, 0]
