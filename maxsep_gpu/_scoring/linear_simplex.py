"""The simplex behind a linear layer, as in `nn.SimplexHead`, scored without holding the layer's outputs."""

from .._backends import dispatch, linear
from .._backends.bands import Layer, band_height, bands
from .._backends.interface import Backend, Finite, Reduction, ScoreOptions, Scoring, Target
from .._core.arrays import Array, cast, compute_dtype, is_traced, join, require_same_device
from .prototypes import Prototypes, Simplex

# From this many rows for each feature, the loss applies the simplex to the weights instead. A CPU takes as long either
# way. A GPU is spared a pass over each band, and gets n_classes columns, which tensor cores prefer to an odd number.
FOLD_ROWS = 16


class LinearSimplex(Prototypes):
    """Scores x as the simplex scores `layer(x)`. It is its own `Scoring`."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.n_classes, self.width = Simplex.of_width(layer.matrix.shape[0]).n_classes, layer.matrix.shape[1]

    @property
    def arrays(self) -> tuple[Array, ...]:
        return tuple(array for array in self.layer if array is not None)

    def for_rows(self, x: Array) -> Prototypes:
        require_same_device(self.layer.matrix, "the head", x, "features")
        if x.shape[1] != self.width:
            raise ValueError(f"features must have a last axis of in_features = {self.width}, got {x.shape[1]}")
        return self

    def scoring(self, x: Array, options: ScoreOptions) -> Scoring:
        return self

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target, reduction: Reduction) -> Array:
        layer, height = self.layer, band_height(self.layer)
        if not options.normalize and x.shape[0] > height and x.shape[0] >= FOLD_ROWS * self.width:
            layer, options = self._folded(x, options)
        return linear.cross_entropy(x, layer, options, target, reduction)

    def project(self, x: Array, options: ScoreOptions) -> Array:
        return self._backend(x, options).project(self.layer(x), options)

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, Finite]:
        backend = self._backend(x, options)
        results = [backend.predict(self.layer(rows), options, check) for rows in self._bands(x)]
        indices, finite = zip(*results, strict=True)
        return join(indices), Finite.all(finite)

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]:
        backend = self._backend(x, options)
        results = [backend.topk(self.layer(rows), options, n, check) for rows in self._bands(x)]
        values, indices, finite = zip(*results, strict=True)
        return join(values), join(indices), Finite.all(finite)

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array:
        return self.cross_entropy(x, options, Target(labels=None), "none")

    def _folded(self, x: Array, options: ScoreOptions) -> tuple[Layer, ScoreOptions]:
        """The ordinary layer with the same logits: the simplex is applied once to the weights, not to every row."""
        backend, (matrix, offset), bias = self._backend(x, options), self.layer, options.bias
        if offset is not None:
            offset = cast(offset, compute_dtype(x))[None, :]
            bias = backend.project(offset, ScoreOptions(options.radius, bias=bias))[0]
        return Layer(backend.project(matrix.T, ScoreOptions()).T), ScoreOptions(
            options.radius, bias=bias, simplex=False
        )

    def _backend(self, x: Array, options: ScoreOptions) -> Backend:
        return dispatch.backend(x, *self.layer, options.bias)

    def _bands(self, x: Array) -> list[Array]:
        """A traced loop would be unrolled, and would fix the number of rows."""
        return [x] if is_traced(x) else [rows for (rows,) in bands(band_height(self.layer), x)]
