"""One call of a scoring function: its validated arguments, and the report of a row that is not finite."""

from typing import Any, NoReturn

import numpy as np

from .._backends.interface import Scoring
from .._backends.portable import all_finite
from .._core.arrays import Array, is_capturing, is_traced
from .arguments import as_options, as_rows, check_bias
from .prototypes import as_prototypes


class Call:
    """The validated arguments of a scoring function, and the code that scores them."""

    def __init__(self, x: Array, prototypes: Any, radius: Any, normalize: Any, bias: Any) -> None:
        self.x, self.rows = x, as_rows(x, "x")
        self.prototypes = as_prototypes(prototypes, self.rows)
        self.options = as_options(self.rows, self.prototypes.n_classes, radius, normalize, bias)

    def scoring(self) -> Scoring:
        return self.prototypes.scoring(self.rows, self.options)

    def should_check(self, check_finite: bool) -> bool:
        """Whether the rows are to be checked, which needs their values. If so, this checks the bias."""
        if not check_finite:
            return False
        if type(self.rows) is not np.ndarray:
            if any(map(is_traced, (self.rows, self.options.bias, *self.prototypes.arrays))):
                return False
            if is_capturing(self.rows):
                raise RuntimeError("a CUDA graph cannot capture the check for NaN; pass check_finite=False")
        check_bias(self.options.bias)
        return True

    def raise_not_finite(self) -> NoReturn:
        """Name the first row that is not finite. The kernels only set a flag, so it is found by bisection."""
        if not all(map(all_finite, self.prototypes.arrays)):
            raise ValueError("prototypes hold a NaN or an infinity; remove or replace those classes")
        scoring, first, stop = self.scoring(), 0, self.rows.shape[0]
        while stop - first > 1:
            middle = (first + stop) // 2
            _, finite = scoring.predict(self.rows[first:middle, :], self.options, True)
            first, stop = (middle, stop) if finite else (first, middle)
        row = first if self.x.ndim <= 2 else tuple(int(i) for i in np.unravel_index(first, self.x.shape[:-1]))
        overflowed = all_finite(self.rows[first, :])
        cause = "is too large to score in its float type" if overflowed else "holds a NaN or an infinity"
        raise ValueError(f"row {row} of x {cause}; clean it, or pass check_finite=False to score the other rows")
