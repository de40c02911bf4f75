"""A fitted kernel classifier: scores = kernel(x) coefficients'."""

from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array, cast, device, namespace
from ..._core.rows import to_device_of
from ..statistics import add_by_class
from .confidence import Confidence, LeftOut
from .gaussian import Gaussian
from .problem import TooLittleDataError, simplex_target


@dataclass(frozen=True)
class KernelModel:
    classes: np.ndarray  # (C,), sorted
    sizes: np.ndarray  # (C,)
    balanced: bool
    kernel: Gaussian
    coefficients: Array  # (C, m), in the type of the kernel, with the division by the class sizes in them
    confidence: Confidence
    left_out: LeftOut | None = None  # kept where the rows are not, so that merged classes can be calibrated again

    @classmethod
    def of(
        cls, classes: np.ndarray, sizes: np.ndarray, balanced: bool, kernel: Gaussian, dual: Array, left_out: LeftOut
    ) -> "KernelModel":
        """From the solution of the regression, (C, m), and the scores that it gives to left-out rows."""
        factors = class_factors(sizes, balanced)
        coefficients = cast(dual * to_device_of(factors[:, None], dual), kernel.points.dtype)
        return cls(classes, sizes, balanced, kernel, coefficients, Confidence.of(left_out, factors), left_out)

    def merged(self, labels: np.ndarray) -> "KernelModel":
        """The model in which class i is called labels[i]. The solution is linear in the targets, so classes add."""
        assert self.left_out is not None
        classes, columns = np.unique(labels, return_inverse=True)
        if classes.size < 2:
            raise TooLittleDataError("this would leave only 1 class, but at least 2 are needed")
        rescale = simplex_target(classes.size) / simplex_target(labels.size)
        parts = self.coefficients * to_device_of(
            rescale / class_factors(self.sizes, self.balanced)[:, None], self.coefficients
        )
        dual = namespace(parts).zeros((classes.size, self.kernel.size), dtype=parts.dtype, device=device(parts))
        scores = add_by_class(
            np.zeros((classes.size, self.left_out.weights.size)), self.left_out.scores.T * rescale, columns
        )
        left_out = LeftOut(scores.T, columns[self.left_out.classes], self.left_out.weights)
        sizes = np.bincount(columns, self.sizes)
        return self.of(classes, sizes, self.balanced, self.kernel, add_by_class(dual, parts, columns), left_out)


def class_factors(sizes: np.ndarray, balanced: bool) -> np.ndarray:
    """What each class's scores are multiplied by."""
    return np.sqrt(sizes.mean() / sizes) if balanced else np.ones(sizes.size)
