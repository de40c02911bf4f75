from functools import partial

from .._core.arrays import cast, namespace, on_device
from .scorer import Scorer


def distance_scorer(labels, prototypes):  # noqa
    vectors = prototypes.matrix
    xp = namespace(vectors)
    with on_device(vectors):
        centre = xp.mean(vectors, axis=0)
        means = vectors - centre
        lifted = xp.concat([2 * means, -xp.ones_like(means[:, :1])], axis=1)
        return Scorer(labels, lifted, partial(_lifted, centre), lifted.shape[1], -xp.sum(means**2, axis=1))


def _lifted(centre, rows):  # noqa
    xp = namespace(rows)
    rows = cast(cast(rows, centre.dtype) - centre, rows.dtype)
    return xp.concat([rows, xp.sum(rows * rows, axis=1, keepdims=True)], axis=1)
