"""Scoring against explicit prototypes: the library's matrix product in tiles, with a backend's kernel on each."""

from collections.abc import Iterator

from .._backends.interface import READY_LOGITS, Backend, Finite, ScoreOptions
from .._backends.portable import add_bias, product, unit_rows
from .._core.arrays import FLOAT_BYTES, Array, cast, dtype_name, join, namespace, on_gpu
from .._core.checks import NEVER_ALL, require_memory

TILE = 2**20  # scores held at once: 4 MB in float32, which the selection still finds in a CPU's last cache
GPU_TILES = 8  # a GPU takes this many at once, for a product long enough to hide the launches around it
TILE_ROWS = 2**9  # the fewest rows a tile has, if there are that many: a product reuses each prototype this often


class TiledProduct:
    """Scores rows against (C, d) prototypes, which come in the rows' compute type."""

    def __init__(self, prototypes: Array, backend: Backend, normalize: bool) -> None:
        self.prototypes = unit_rows(prototypes) if normalize else prototypes
        self.backend = backend
        self.xp = namespace(prototypes)
        self.tile = TILE * GPU_TILES if on_gpu(prototypes) else TILE

    def project(self, x: Array, options: ScoreOptions) -> Array:
        shape, itemsize = (x.shape[0], self.prototypes.shape[0]), FLOAT_BYTES[dtype_name(self.prototypes.dtype)]
        require_memory(shape, itemsize, x, NEVER_ALL)
        rows = self._features(x, options)
        scores = product(rows if options.radius == 1 else options.radius * rows, self.prototypes)
        return cast(add_bias(scores, options), x.dtype)

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, Finite]:
        if x.shape[0] * max(self.prototypes.shape) <= self.tile:  # one tile, whose winners need no merging
            scores = product(self._features(x, options), self.prototypes)
            return self.backend.predict(scores, ScoreOptions(options.radius, bias=options.bias, simplex=False), check)
        _, indices, finite = self.topk(x, options, 1, check)
        return indices[:, 0], finite

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]:
        results = [self._band_topk(rows, options, n, check) for rows in self._bands(x, options)]
        if len(results) == 1:
            return results[0]
        values, indices, finite = zip(*results, strict=True)
        return join(values), join(indices), Finite.all(finite)

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array:
        bands = []
        for rows in self._bands(x, options):
            parts = [self.backend.logsumexp(scores, tile) for _, scores, tile in self._tiles(rows, options)]
            bands.append(self.backend.logsumexp(self.xp.stack(parts, axis=1), READY_LOGITS) if parts[1:] else parts[0])
        return join(bands)

    def _band_topk(self, rows: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]:
        """The n best of each tile compete with the n best so far, which stand first and so win ties."""
        values, indices, finite = None, None, Finite()
        for first, scores, tile in self._tiles(rows, options):
            best, classes, tile_finite = self.backend.topk(scores, tile, min(n, scores.shape[1]), check)
            if first:
                best, classes = join((values, best), axis=1), join((indices, classes + first), axis=1)
                best, winners, _ = self.backend.topk(best, READY_LOGITS, min(n, best.shape[1]), False)
                classes = self.xp.take_along_axis(classes, winners, axis=1)
            values, indices, finite = best, classes, Finite.all((finite, tile_finite)) if first else tile_finite
        return values, indices, finite

    def _features(self, x: Array, options: ScoreOptions) -> Array:
        x = cast(x, self.prototypes.dtype)
        return unit_rows(x) if options.normalize else x

    def _bands(self, x: Array, options: ScoreOptions) -> Iterator[Array]:
        """The rows of x, a tile's height at a time; one empty band if there are none."""
        classes, features = self.prototypes.shape
        height = max(1, min(max(TILE_ROWS, self.tile // classes), self.tile // features))
        for first in range(0, max(x.shape[0], 1), height):
            yield self._features(x[first : min(first + height, x.shape[0]), :], options)

    def _tiles(self, rows: Array, options: ScoreOptions) -> Iterator[tuple[int, Array, ScoreOptions]]:
        """Each tile's first class, its inner products, and the options that turn those into logits."""
        classes, width = self.prototypes.shape[0], max(1, self.tile // max(rows.shape[0], 1))
        for first in range(0, classes, width):
            columns = slice(first, min(first + width, classes))
            bias = None if options.bias is None else options.bias[columns]
            tile_options = ScoreOptions(options.radius, bias=bias, simplex=False)
            yield first, product(rows, self.prototypes[columns, :]), tile_options
