"""Knowing the training rows again, also after a model has let them go."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..._core.arrays import Array, join, to_numpy
from ..._core.rows import batches
from ..._solves.kernel.data import Rows, rows_at
from ..._solves.kernel.kernels import full_precision
from .examples import Examples
from .model import Model

REMEMBERED = 256  # labelled rows of a compact model
BEACONS, TOLERANCE = 16, 2e-3  # a row is known by its products with this many points, each of which is about 1 at most


class Fingerprints(NamedTuple):
    entries: np.ndarray  # `entries_of` all rows
    bearings: np.ndarray | None  # `bearings_of` some labelled rows; None in a file of version 2

    @classmethod
    def of(cls, examples: Examples, model: Model) -> "Fingerprints":
        is_labelled = examples.is_labelled
        step = max(1, math.ceil(np.count_nonzero(is_labelled) / REMEMBERED))
        before, numbers = 0, []
        for span in batches(len(examples)):
            labelled = span.start + np.flatnonzero(is_labelled[span])
            numbers.append(labelled[-before % step :: step].copy())
            before += labelled.size
        return cls(entries_of(examples.X), bearings_of(rows_at(examples.X, np.concat(numbers)), model))


def entries_of(X: Array) -> np.ndarray:
    """Some entries of evenly spaced rows."""
    return to_numpy(rows_at(X, np.unique(np.linspace(0, X.shape[0] - 1, 32).astype(int)))[:, :: -(-X.shape[1] // 8)])


def bearings_of(X: Array, model: Model) -> np.ndarray:
    """The products of each row with a few points of the model."""
    beacons = model.points[np.linspace(0, len(model.points) - 1, BEACONS).astype(int)].vectors
    with full_precision(beacons):
        parts = [model.kernel.prepare(chunk.X).vectors @ beacons.T for chunk in Rows.of_matrix(X).chunks(X.shape[1])]
        return to_numpy(join(parts)).astype(np.float32)


def are_among(bearings: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.isfinite(KDTree(known).query(bearings, distance_upper_bound=TOLERANCE, p=np.inf)[0])
