"""How much rows of similarities would add to a cover, for greedy facility location."""

import numpy as np

from .._core.arrays import Array, join, namespace, to_numpy
from .._core.rows import spans, take_rows


def gains_of(similarities: Array, rows: np.ndarray, cover: Array) -> np.ndarray:
    """The sum of each of these rows' excess over the cover. NumPy gets a kernel, which reads a row once."""
    if isinstance(cover, np.ndarray):
        from maxsep_kernels.cpu.cover import gains

        return gains(similarities, rows, cover)
    xp, parts = namespace(cover), (take_rows(similarities, rows[s]) for s in spans(rows.size, cover.shape[0], cover))
    return to_numpy(join([xp.sum(xp.maximum(part, cover) - cover, axis=1) for part in parts]))
