"""The backend that runs our kernels, on whatever memory and processor an adapter stands for."""

from maxsep_kernels.contract import Processor
from maxsep_kernels.launch import Launcher, Memory

from .._core.arrays import Array, dtype_name, namespace
from .._core.checks import NEVER_ALL, require_memory
from . import portable
from .interface import READY_LOGITS, Finite, ScoreOptions, Target

SORT_BAND = 2**23  # logits that are sorted at a time, for lists longer than a kernel holds


class Kernels:
    def __init__(self, memory: Memory, processor: Processor) -> None:
        self.memory, self.processor = memory, processor

    def launcher(self, x: Array, options: ScoreOptions) -> Launcher:
        radius, normalize, bias, simplex = options
        return Launcher(self.memory, self.processor, dtype_name(x.dtype), radius, normalize, bias, simplex)

    def project(self, x: Array, options: ScoreOptions, out: Array | None = None) -> Array:
        if out is None:
            require_memory((x.shape[0], options.n_logits(x)), x.itemsize, x, NEVER_ALL)
        return self.launcher(x, options).project(x, out)

    def backproject(self, w: Array, radius: float, out: Array | None = None) -> Array:
        return self.launcher(w, ScoreOptions(radius)).backproject(w, out)

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, Finite]:
        flag, finite = self._flag(check)
        return self.launcher(x, options).predict(x, flag), finite

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]:
        if n > self.processor.longest_list(options.n_logits(x)) and x.shape[0]:
            return _topk_by_sorting(x, options, n, check)
        flag, finite = self._flag(check)
        return *self.launcher(x, options).topk(x, n, flag), finite

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array:
        return self.cross_entropy(x, options, Target(labels=None))[0]

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target) -> tuple[Array, Array]:
        losses, shares, _ = self.launcher(x, options).loss(x, *target.kernel_arguments, keep=False)
        return losses, shares

    def gaussian(self, products: Array, row_terms: Array, column_terms: Array) -> Array:
        return self.launcher(products, READY_LOGITS).gaussian(products, row_terms, column_terms)

    def _flag(self, check: bool) -> tuple[Array | None, Finite]:
        """The flag that a kernel sets at a row that is not finite, and the result that reads it."""
        if not check:
            return None, Finite()
        flag = self.memory.zeros((), "int64")
        return flag, Finite(flag)


def _topk_by_sorting(x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, Finite]:
    xp, step = namespace(x), max(1, SORT_BAND // x.shape[1])
    values, indices, finite = [], [], []
    for first in range(0, x.shape[0], step):
        best, classes, band_finite = portable.topk(x[first : first + step], options, n, check)
        values.append(best)
        indices.append(xp.asarray(classes, copy=True))  # a view would keep the band's whole sorted order alive
        finite.append(band_finite)
    return xp.concat(values), xp.concat(indices), Finite.all(finite)
