"""Scoring against explicit prototypes: the library's matrix product in tiles, with a backend's kernel on each."""

from collections.abc import Iterator

from .._backends.interface import Backend, ScoreOptions
from .._backends.portable import biased, product, unit_rows
from .._core.arrays import FLOAT_BYTES, Array, cast, dtype_name, namespace, on_gpu
from .._core.checks import NEVER_ALL, require_memory

TILE = 2**20  # scores held at once: 4 MB in float32, which the selection still finds in a CPU's last cache
GPU_TILES = 8  # a GPU takes this many at once, for a product long enough to hide the launches around it
TILE_ROWS = 2**9  # the fewest rows a tile has, if there are that many: a product reuses each prototype this often


class Explicit:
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
        return cast(
            biased(product(rows if options.radius == 1 else options.radius * rows, self.prototypes), options), x.dtype
        )

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, bool]:
        _, indices, finite = self.topk(x, options, 1, check)
        return indices[:, 0], finite

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, bool]:
        values, indices, finite = zip(
            *(self._best(rows, options, n, check) for rows in self._bands(x, options)), strict=True
        )
        return self._join(values, 0), self._join(indices, 0), all(finite)

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array:
        bands = []
        for rows in self._bands(x, options):
            parts = [self.backend.logsumexp(scores, tile) for _, scores, tile in self._tiles(rows, options)]
            bands.append(
                self.backend.logsumexp(self.xp.stack(parts, axis=1), ScoreOptions(simplex=False))
                if parts[1:]
                else parts[0]
            )
        return self._join(tuple(bands), 0)

    def _best(self, rows: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, bool]:
        """The n best of each tile compete with the n best so far, which stand first and so win ties."""
        finite, values, indices = True, None, None
        for first, scores, tile in self._tiles(rows, options):
            found, at, ok = self.backend.topk(scores, tile, min(n, scores.shape[1]), check)
            if first:
                found, at = self._join((values, found), 1), self._join((indices, at + first), 1)
                found, winners, _ = self.backend.topk(found, ScoreOptions(simplex=False), min(n, found.shape[1]), False)
                at = self.xp.take_along_axis(at, winners, axis=1)
            finite, values, indices = finite and ok, found, at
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
        """Each tile's first class, its inner products, and the options that turns those into logits."""
        classes, width = self.prototypes.shape[0], max(1, self.tile // max(rows.shape[0], 1))
        for first in range(0, classes, width):
            columns = slice(first, min(first + width, classes))
            scores = product(rows, self.prototypes[columns, :])
            yield (
                first,
                scores,
                ScoreOptions(options.radius, False, None if options.bias is None else options.bias[columns], False),
            )

    def _join(self, parts: tuple[Array, ...], axis: int) -> Array:
        return self.xp.concat(parts, axis=axis) if parts[1:] else parts[0]
