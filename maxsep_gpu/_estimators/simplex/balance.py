"""The factors on the classes' scores that let a small class compete with a large one."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.special import gammaln

Balanced: TypeAlias = bool | Literal["auto"]

PRIOR_STRENGTHS = np.geomspace(0.05, 1e3, 40)  # in rows of each class


def class_factors(sizes: np.ndarray, seen: np.ndarray, balanced: Balanced) -> np.ndarray:
    """What each class's scores are multiplied by. A class of size 0 gets 0.

    Least squares favours a class by about the root of its size, and True undoes all of that. "auto" undoes it as far as
    chance explains the size, and otherwise only half, since a class that is really common should win more often.
    A class that is not `seen` has only a signature, and so no count of how common it is. It is taken to be typical.
    """
    present, factors = sizes > 0, np.zeros(sizes.size)
    sizes, seen = sizes[present], seen[present]
    if balanced == "auto" and sizes.size:
        counts = np.where(seen, sizes, np.median(sizes[seen])) if seen.any() else sizes
        unscaled = shrunk_shares(counts) ** 0.25 / np.sqrt(np.maximum(sizes, 1))
        factors[present] = unscaled / np.average(unscaled, weights=sizes)
    else:
        factors[present] = np.sqrt(sizes.sum() / max(sizes.size, 1) / sizes) if balanced else 1
    return factors


def shrunk_shares(counts: np.ndarray) -> np.ndarray:
    """The classes' shares, drawn towards equal ones by a Dirichlet prior of the strength that fits the counts best."""
    total, classes, strengths = counts.sum(), counts.size, PRIOR_STRENGTHS
    by_class = gammaln(counts + strengths[:, None]) - gammaln(strengths[:, None])
    evidence = by_class.sum(axis=1) + gammaln(classes * strengths) - gammaln(total + classes * strengths)
    strength = strengths[evidence.argmax()]
    return (counts + strength) / (total + classes * strength)
