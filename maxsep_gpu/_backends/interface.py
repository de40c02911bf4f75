"""The validated options of a scoring call, and the operations that every backend provides."""

from typing import NamedTuple, Protocol

from .._core.arrays import Array


class ScoreOptions(NamedTuple):
    """How rows become logits: `radius * scores + bias`."""

    radius: float = 1.0
    normalize: bool = False
    bias: Array | None = None
    simplex: bool = True  # False: the rows are scores already, as in a tile of a matrix product


class Target(NamedTuple):
    """What a cross-entropy compares the logits with."""

    labels: Array
    weight: Array | None
    smoothing: float
    ignore_index: int


class Backend(Protocol):
    """Operations on a float array of shape (rows, features), with arguments that are known to be valid.

    With `check`, the selections also say whether every row was finite; without, they say True and never synchronise.
    """

    def project(self, x: Array, options: ScoreOptions) -> Array: ...

    def backproject(self, w: Array, radius: float) -> Array: ...

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, bool]: ...

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, bool]: ...

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array: ...

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target) -> tuple[Array, Array]:
        """Each row's loss, and its weight in the mean."""
