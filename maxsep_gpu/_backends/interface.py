"""The validated options of a scoring call, and the operations that every backend provides."""

import functools
import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol, TypeAlias

from .._core.arrays import Array


class ScoreOptions(NamedTuple):
    """How rows become logits: `radius * scores + bias`."""

    radius: float = 1.0
    normalize: bool = False
    bias: Array | None = None
    simplex: bool = True  # False: the rows are scores already, as in a tile of a matrix product

    def n_logits(self, x: Array) -> int:
        """How many logits each row of x has."""
        return x.shape[1] + int(self.simplex)


READY_LOGITS = ScoreOptions(simplex=False)


Reduction: TypeAlias = Literal["mean", "sum", "none"]


class Target(NamedTuple):
    """What a cross-entropy compares the logits with."""

    labels: Array  # (rows,) class numbers or (rows, classes) probabilities; None asks for the log-sum-exp alone
    weight: Array | None = None
    smoothing: float = 0.0
    ignore_index: int = -100
    margins: Array = None  # (rows,), taken off the inner product of each row's own class

    @property
    def fits_kernel(self) -> bool:
        """Whether `Backend.cross_entropy` takes this target. It knows neither probabilities nor margins."""
        return self.margins is None and (self.labels is None or self.labels.ndim == 1)

    @property
    def kernel_arguments(self) -> tuple[Array, Array | None, float, int]:
        return self.labels, self.weight, self.smoothing, self.ignore_index


class Finite:
    """Whether all rows were finite, kept as flags on their device. Only `bool()` waits for the device, once."""

    def __init__(self, *faults: Array) -> None:
        self.faults = faults  # scalar arrays, each nonzero if some row was not finite

    @staticmethod
    def all(parts: Iterable["Finite"]) -> "Finite":
        return Finite(*[fault for part in parts for fault in part.faults])

    @property
    def fault(self) -> Array:
        """A scalar array that is nonzero if some row was not finite. Some rows must have been checked."""
        return functools.reduce(operator.or_, self.faults)

    def __bool__(self) -> bool:
        return not (self.faults and self.fault)


class Scoring(Protocol):
    """The scoring operations on a float array of shape (rows, features), with arguments that are known to be valid.

    None of them waits for a GPU. Without `check`, `predict` and `topk` report every row as finite.
    """

    def project(self, x: Array, options: ScoreOptions) -> Array: ...

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, Finite]: ...

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]: ...

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array: ...


class Backend(Scoring, Protocol):
    """The code that scores one library's arrays against the simplex, or takes them as ready scores."""

    def backproject(self, w: Array, radius: float) -> Array: ...

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target) -> tuple[Array, Array]:
        """Each row's loss, and its weight in the mean, for a target that fits the kernel."""
