"""A fitted kernel classifier, as one immutable value: scores = kernel(x, points) coefficients' + bias."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ..._core.arrays import Array, cast, dtype_name, namespace
from ..._core.rows import to_device_of
from ..._solves.kernel.data import Rows
from ..._solves.kernel.kernels import Gaussian, Points
from ..._solves.kernel.leave_one_out import LeftOut, Link, Ranks
from .balance import Balanced, class_factors
from .regression import Judges, Solution

IDENTITY = Link(1.0, 0.0)


@dataclass(frozen=True)
class Evidence:
    """What one regression knows of its classes."""

    sizes: np.ndarray  # (C,): the total weight of each; 0 for one that is never predicted
    seen: np.ndarray  # (C,): whether any of that weight is from rows, and not from a signature
    left_out: LeftOut | None  # kept only where the rows are not, so that merged classes can be calibrated again

    def factors(self, balanced: Balanced) -> np.ndarray:
        return class_factors(self.sizes, self.seen, balanced)


@dataclass(frozen=True)
class Draw:
    """What a report needs to know of the random rows, beside their scores."""

    blank: int  # those without a label
    shares: np.ndarray | None  # (C,): each class's mean probability over all rows, if there was a pool


@dataclass(frozen=True)
class Model:
    kernel: Gaussian
    points: Points  # m of them: the signatures, and then the rows or the landmarks
    coefficients: Array  # (C, m), in the type of the kernel, with the classes' factors in them
    sources: np.ndarray | None  # (m,): each point's row, or -1 for a signature; None for landmarks
    is_neighbour: np.ndarray  # (m,): the points that count towards nearness. Copies and strays do not
    ridge: float
    balanced: Balanced
    labelled: Evidence  # of the labelled rows and the signatures
    pooled: Evidence | None = None  # of all rows with their soft labels, if there were unlabelled ones
    judged: LeftOut | None = None  # the random rows, or else those that an encoder's training kept out; one a line
    draw: Draw | None = None  # only if the judged rows were drawn at random
    curve: np.ndarray | None = None  # (2, C), only for tags: the slopes and intercepts that make the scores logits
    link: Link = IDENTITY
    softening: float = 1.0  # a factor on the logits of the probabilities
    own_probabilities: Ranks | None = None
    familiarity: tuple[Ranks, ...] = ()  # of the best score, and then of the nearness

    @property
    def bias(self) -> np.ndarray | None:
        if self.curve is not None:
            return self.curve[1]
        return None if self.labelled.sizes.all() else np.where(self.labelled.sizes > 0, 0.0, -np.inf)

    @property
    def softened_link(self) -> Link:
        return Link(self.softening * self.link.linear, self.softening * self.link.bent)

    @property
    def final(self) -> Evidence:
        """The evidence of the regression that gave the coefficients."""
        return self.pooled or self.labelled

    @property
    def factors(self) -> np.ndarray:
        return self.final.factors(self.balanced)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(dtype_name(self.points.vectors.dtype))

    @classmethod
    def of(cls, kernel: Gaussian, solution: Solution, labelled: Evidence, ridge: float, balanced: Balanced) -> "Model":
        """The model of the labelled rows, before it is calibrated."""
        parts = solution.points, solution.coefficients.T, solution.sources, solution.is_neighbour
        return cls(kernel, *parts, ridge, balanced, labelled)

    def solved_as(self, solution: Solution) -> "Model":
        return replace(
            self,
            points=solution.points,
            coefficients=solution.coefficients.T,
            sources=solution.sources,
            is_neighbour=solution.is_neighbour,
        )

    def judged_by(self, groups: LeftOut, judges: Judges, rows: Rows) -> "Model":
        """With a line for each judge, from the scores of its group. Each has its own label and counts once."""
        lines = groups[judges.groups[judges.rows]]
        judged = replace(lines, targets=csr_array(rows.targets[judges.rows] != 0), weights=np.ones(len(lines)))
        return replace(self, judged=judged.astype(self.dtype))

    def scaled(self, factors: np.ndarray) -> "Model":
        """With each class's coefficients multiplied."""
        xp, wide = namespace(self.coefficients), self.coefficients * to_device_of(factors[:, None], self.coefficients)
        flat = xp.reshape(cast(wide, self.points.vectors.dtype), (-1,))  # row-major, as from a file, to round alike
        return replace(self, coefficients=xp.reshape(flat, wide.shape))

    def trimmed(self, keeps_left_out: bool) -> "Model":
        """As a file holds it. The soft labels of the left-out rows are never needed again."""

        def trimmed(evidence: Evidence, with_targets: bool) -> Evidence:
            if not keeps_left_out or (old := evidence.left_out) is None:
                return replace(evidence, left_out=None)
            targets = old.targets if with_targets else csr_array(old.targets.shape)
            return replace(evidence, left_out=replace(old, targets=targets).astype(self.dtype))

        return replace(self, labelled=trimmed(self.labelled, True), pooled=self.pooled and trimmed(self.pooled, False))
