"""The class vectors that rows are scored against: the simplex, which needs no matrix, or an explicit matrix."""

from dataclasses import dataclass

import numpy as np

from .._backends import dispatch, linear, losses
from .._backends.bands import Layer
from .._backends.interface import Reduction, ScoreOptions, Scoring, Target
from .._backends.portable import unit_rows
from .._core.arrays import Array, cast, device, namespace, on_device
from .._core.checks import refuse_cupy_capture
from .._core.rows import take_rows, to_device_of, wide_dtype
from . import matrix as dense
from .arguments import as_float_argument, as_rows, restore_axes
from .explicit import TiledProduct


class Prototypes:
    """`n_classes` vectors of `width` entries each."""

    n_classes: int
    width: int

    @staticmethod
    def of(matrix: Array | None, n_classes: int) -> "Simplex | Explicit":
        """The rows of `matrix`; without one, the simplex of `n_classes`."""
        return Simplex(n_classes) if matrix is None else Explicit(matrix)

    def for_rows(self, x: Array) -> "Prototypes":
        """These prototypes, checked against the rows of x and in the type that they are scored in."""
        if x.shape[1] != self.width:
            raise ValueError(f"x must have {self.width} features for {self.n_classes} classes, got {x.shape[1]}")
        return self

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The arrays that scores depend on."""
        return ()

    def scoring(self, x: Array, options: ScoreOptions) -> Scoring:
        """The code that scores the rows of x against these prototypes."""
        raise NotImplementedError

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target, reduction: Reduction) -> Array:
        """The loss of the rows of x."""
        raise NotImplementedError

    def take(self, rows: np.ndarray, like: Array) -> Array:
        """Some of the vectors, one a row. The simplex builds them on the device of `like`, in its widest float type."""
        raise NotImplementedError

    def backproject(self, w: Array) -> Array:
        """The sums of the vectors with the weights in each row of w."""
        raise NotImplementedError


@dataclass
class Simplex(Prototypes):
    """The vertices of the regular simplex, in one dimension fewer than there are classes."""

    n_classes: int
    matrix = None

    @staticmethod
    def of_width(width: int) -> "Simplex":
        return Simplex(width + 1)

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.n_classes - 1

    def scoring(self, x: Array, options: ScoreOptions) -> Scoring:
        return dispatch.backend(x, options.bias)

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target, reduction: Reduction) -> Array:
        backend = dispatch.backend(x, options.bias, target.labels, target.margins)
        return losses.reduce(*losses.row_losses(x, backend, options, target), reduction)

    def take(self, rows: np.ndarray, like: Array) -> Array:
        classes, xp = to_device_of(rows, like), namespace(like)
        return dense.prototypes(self.width, xp=xp, dtype=wide_dtype(like), device=device(like), classes=classes)

    def backproject(self, w: Array) -> Array:
        with on_device(w):
            rows = as_rows(w, "w", least=2)
            return restore_axes(dispatch.backend(rows).backproject(rows, 1.0), w)


@dataclass(eq=False)
class Explicit(Prototypes):
    """The rows of a matrix."""

    matrix: Array

    @property
    def n_classes(self) -> int:  # type: ignore[override]
        return self.matrix.shape[0]

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.matrix.shape[1]

    @property
    def arrays(self) -> tuple[Array, ...]:
        return (self.matrix,)

    def for_rows(self, x: Array) -> "Explicit":
        matrix = as_float_argument(self.matrix, "prototypes", x)
        if matrix.ndim != 2 or matrix.shape[0] == 0 or matrix.shape[1] != x.shape[1]:
            raise ValueError(
                f"prototypes must have shape (classes, {x.shape[1]}), one a row and as wide as x, "
                f"got shape {tuple(matrix.shape)}"
            )
        refuse_cupy_capture(x, "the matrix product that explicit prototypes need")
        return Explicit(matrix)

    def scoring(self, x: Array, options: ScoreOptions) -> Scoring:
        return TiledProduct(self.matrix, dispatch.backend(x, self.matrix, options.bias), options.normalize)

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target, reduction: Reduction) -> Array:
        x, matrix = cast(x, self.matrix.dtype), self.matrix
        if options.normalize:
            x, matrix = unit_rows(x), unit_rows(matrix)
        ready = ScoreOptions(options.radius, bias=options.bias, simplex=False)
        return linear.cross_entropy(x, Layer(matrix), ready, target, reduction)

    def take(self, rows: np.ndarray, like: Array) -> Array:
        with on_device(self.matrix):
            return take_rows(self.matrix, rows)

    def backproject(self, w: Array) -> Array:
        with on_device(w):
            return w @ self.matrix


def as_prototypes(value: object, x: Array) -> Prototypes:
    """A public function's `prototypes` argument for the rows of x. None is the simplex that is as wide as they are."""
    if value is None:
        return Simplex.of_width(x.shape[1])
    return (value if isinstance(value, Prototypes) else Explicit(value)).for_rows(x)
