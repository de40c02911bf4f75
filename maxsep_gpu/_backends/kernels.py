"""The backend that runs our kernels, on whatever memory and processor an adapter stands for."""

from maxsep_kernels.contract import Processor
from maxsep_kernels.launch import Launcher, Memory

from .._core.arrays import Array, dtype_name, namespace
from .._core.checks import NEVER_ALL, require_memory
from . import portable
from .interface import ScoreOptions, Target

SORT_BAND = 2**23  # logits that are sorted at a time, for lists longer than a kernel holds


class Kernels:
    def __init__(self, memory: Memory, processor: Processor) -> None:
        self.memory, self.processor = memory, processor

    def launcher(self, x: Array, options: ScoreOptions) -> Launcher:
        return Launcher(self.memory, self.processor, dtype_name(x.dtype), *options)

    def project(self, x: Array, options: ScoreOptions) -> Array:
        require_memory((x.shape[0], x.shape[1] + 1), x.itemsize, x, NEVER_ALL)
        return self.launcher(x, options).project(x)

    def backproject(self, w: Array, radius: float) -> Array:
        return self.launcher(w, ScoreOptions(radius)).backproject(w)

    def predict(self, x: Array, options: ScoreOptions, check: bool) -> tuple[Array, bool]:
        flag = self.memory.zeros((), "int64") if check else None
        return self.launcher(x, options).predict(x, flag), not flag

    def topk(self, x: Array, options: ScoreOptions, n: int, check: bool) -> tuple[Array, Array, bool]:
        if n > self.processor.longest_list(x.shape[1] + options.simplex) and x.shape[0]:
            xp, step = namespace(x), max(1, SORT_BAND // x.shape[1])
            bands = (portable.topk(x[first : first + step], options, n, check) for first in range(0, x.shape[0], step))
            values, indices, finite = zip(*((v, xp.asarray(i, copy=True), ok) for v, i, ok in bands), strict=True)
            return xp.concat(values), xp.concat(indices), all(finite)
        flag = self.memory.zeros((), "int64") if check else None
        return *self.launcher(x, options).topk(x, n, flag), not flag

    def logsumexp(self, x: Array, options: ScoreOptions) -> Array:
        return self.launcher(x, options).loss(x, None, None, 0.0, 0, keep=False)[0]

    def cross_entropy(self, x: Array, options: ScoreOptions, target: Target) -> tuple[Array, Array]:
        return self.launcher(x, options).loss(x, *target, keep=False)[:2]
