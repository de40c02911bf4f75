"""The launchers: they size the work, allocate through the caller's library, and run the passes of an operation."""

import math
from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

from .contract import LONGEST_MERGE, PARTS, REAL, STATE, SUMS, Best, Gradient, Loss, Output, Processor, Scan, Terms

Array: TypeAlias = Any

LONGEST_CHUNK = 2**30  # kernels index a chunk with 32 bits
NOTHING_TO_SHIFT = Best(0, 0, 0, 0, 0)


class Memory(Protocol):
    """What differs between array libraries, for one device."""

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array: ...

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Array: ...

    def pointer(self, array: Array) -> int: ...

    def is_packed(self, array: Array) -> bool:
        """Whether a kernel can read the array as it lies: in row order, aligned, in the machine's byte order."""

    def pack(self, array: Array) -> Array: ...


class Launcher:
    """One call's way from (rows, width) arrays of `dtype` to logits: with `simplex` false, the rows are scores already.

    Launches may be asynchronous. Scratch is released right after them, which is safe because CuPy and torch reuse a
    block only on the stream that it was allocated on.
    """

    def __init__(
        self,
        memory: Memory,
        processor: Processor,
        dtype: str,
        radius: float = 1.0,
        normalize: bool = False,
        bias: Array | None = None,
        simplex: bool = True,
    ) -> None:
        self.memory, self.processor, self.dtype, self.real = memory, processor, dtype, REAL[dtype]
        self.radius, self.normalize, self.bias, self.simplex = radius, normalize, self._packed(bias), simplex

    def project(self, x: Array, out: Array | None = None) -> Array:
        """`out`, here and in `backproject`, is a packed array that shares no memory with the input."""
        k = x.shape[1]
        return self._transform("project", x, k + 1, k, out)

    def backproject(self, w: Array, out: Array | None = None) -> Array:
        k = w.shape[1] - 1
        return self._transform("backproject", w, k, k, out)

    def predict(self, x: Array, flag: Array | None) -> Array:
        indices = self.memory.empty((x.shape[0],), "int64")
        for block, (at,) in self._blocks(x, indices):
            self._select("predict", block, Best(1, 0, at, 0, self._pointer(flag)))
        return indices

    def topk(self, x: Array, n: int, flag: Array | None) -> tuple[Array, Array]:
        values, indices = self.memory.empty((x.shape[0], n), self.real), self.memory.empty((x.shape[0], n), "int64")
        for block, (found, at) in self._blocks(x, values, indices):
            self._select("topk", block, Best(n, found, at, 0, self._pointer(flag)))
        return values, indices

    def loss(
        self, x: Array, labels: Array | None, weight: Array | None, smoothing: float, ignore_index: int, keep: bool
    ) -> tuple[Array, Array | None, Array | None]:
        """Each row's cross-entropy (log-sum-exp without labels), its weight in the mean, and with `keep` its state."""
        n, labels, weight = x.shape[0], self._packed(labels), self._packed(weight)
        losses = self.memory.empty((n,), self.real)
        shares = None if labels is None else self.memory.empty((n,), self.real)
        state = self.memory.empty((n, STATE), self.real) if keep else None
        for block, (label, *outputs) in self._blocks(x, labels, losses, shares, state):
            scan, _sums = self._scan(block, survey=self.normalize)
            parts = self._records(scan, PARTS) if scan.chunks > 1 else None
            loss = Loss._make((label, self._pointer(weight), smoothing, ignore_index, *outputs, self._pointer(parts)))
            self.processor.run("loss", self.dtype, scan, loss)
            if scan.chunks > 1:
                self.processor.run("offsets", self.real, scan, NOTHING_TO_SHIFT)
                self.processor.run("finish", self.real, scan, loss)
        return losses, shares, state

    def gradient(
        self,
        x: Array,
        labels: Array | None,
        weight: Array | None,
        smoothing: float,
        ignore_index: int,
        state: Array,
        upstream: Array,
        for_bias: bool,
    ) -> tuple[Array, Array | None]:
        """The gradient of `sum(upstream * loss)` for x and, if asked, for the bias."""
        labels, weight, state, upstream = map(self._packed, (labels, weight, state, upstream))
        dx = self.memory.empty(tuple(x.shape), self.dtype)
        dbias = self.memory.zeros((x.shape[1] + self.simplex,), self.real) if for_bias else None
        for block, (label, kept, seeds, out) in self._blocks(x, labels, state, upstream, dx):
            scan, _sums = self._scan(block, survey=self.simplex)
            loss = Loss(label, self._pointer(weight), smoothing, ignore_index, 0, 0, kept, 0)
            sums = self._records(scan, SUMS) if self.normalize or scan.chunks > 1 else None
            if sums is not None:
                self.processor.run("gradient", self.dtype, scan, loss, Gradient(seeds, self._pointer(sums), 0, 0, 0))
            if scan.chunks > 1:
                self.processor.run("offsets", self.real, scan._replace(sums=self._pointer(sums)), NOTHING_TO_SHIFT)
            count = self.processor.copies(scan) if for_bias else 0
            copies = self.memory.zeros((count, scan.classes), self.real) if for_bias else None
            gradient = Gradient(seeds, self._pointer(sums), out, self._pointer(copies), count)
            self.processor.run("gradient", self.dtype, scan, loss, gradient)
            if copies is not None:
                dbias += copies.sum(0)
        return dx, dbias

    def gaussian(self, products: Array, row_terms: Array, column_terms: Array) -> Array:
        """Overwrite `products`, or a packed copy if it is strided, as `Terms` says."""
        memory, (rows, width), pointer = self.memory, products.shape, self.memory.pointer
        x = products if memory.is_packed(products) else memory.pack(products)
        row_terms, column_terms = self._packed(row_terms), self._packed(column_terms)
        if rows and width:
            scan = Scan(pointer(x), rows, width, width, width, 1, 0, 1.0, 0, 0)
            self.processor.run("gaussian", self.dtype, scan, Terms(pointer(row_terms), pointer(column_terms)))
        return x

    def _transform(self, kernel: str, x: Array, width: int, k: int, out: Array | None) -> Array:
        out = self.memory.empty((x.shape[0], width), self.dtype) if out is None else out
        for block, (values,) in self._blocks(x, out):
            scan, _sums = self._scan(block, survey=True, k=k)
            self.processor.run(kernel, self.dtype, scan, Output(values))
        return out

    def _select(self, kernel: str, x: Array, best: Best) -> None:
        """A carry shifts a chunk's logits equally, so split rows are read once: chunks' winners shift, then compete."""
        least = 4 * best.n if best.n <= LONGEST_MERGE else x.shape[1] + 1
        scan, _sums = self._scan(x, survey=self.normalize, least=least)
        if scan.chunks == 1:
            return self.processor.run(kernel, self.dtype, scan, best)
        shape = (scan.rows, scan.chunks * best.n)
        values, indices = self.memory.empty(shape, self.real), self.memory.empty(shape, "int64")
        winners = best._replace(values=self._pointer(values), indices=self._pointer(indices))
        self.processor.run(kernel, self.dtype, scan, winners)
        self.processor.run("offsets", self.real, scan, winners)
        merger = Launcher(self.memory, self.processor, self.real, simplex=False)
        return merger._select(kernel, values, best._replace(sources=winners.indices, flag=0))

    def _scan(self, x: Array, survey: bool, k: int = 0, least: int = 1) -> tuple[Scan, Array | None]:
        """The Scan of x, and the scratch that it points to. `survey` sums split rows' chunks in a pass of its own."""
        rows, width = x.shape
        k = k or width
        classes, gain = (k + 1, self.radius * math.sqrt((k + 1) / k)) if self.simplex else (width, self.radius)
        chunk = self.processor.chunk(rows, classes, survey)
        if chunk != classes or chunk > LONGEST_CHUNK:
            chunk = min(max(min(chunk, LONGEST_CHUNK), least), classes)
        chunks, bias = -(-classes // chunk), self._pointer(self.bias)
        scan = Scan(self.memory.pointer(x), rows, width, classes, chunk, chunks, 0, gain, self.normalize, bias)
        if chunks == 1:
            return scan, None
        sums = self._records(scan, SUMS)
        scan = scan._replace(sums=self._pointer(sums))
        if survey:
            self.processor.run("totals", self.dtype, scan)
            self.processor.run("offsets", self.real, scan, NOTHING_TO_SHIFT)
        return scan, sums

    def _blocks(self, x: Array, *beside: Array | None) -> Iterator[tuple[Array, list[int]]]:
        """x whole, or packed a block of rows at a time if it is strided; with pointers to the same rows of `beside`."""
        if not self.memory.is_packed(x):
            step = max(1, self.processor.block // x.shape[1])
            for first in range(0, x.shape[0], step):
                rows = slice(first, first + step)
                yield self.memory.pack(x[rows]), [0 if a is None else self.memory.pointer(a[rows]) for a in beside]
        elif x.shape[0]:
            yield x, [0 if a is None else self.memory.pointer(a) for a in beside]

    def _records(self, scan: Scan, fields: int) -> Array:
        return self.memory.zeros((scan.rows, scan.chunks, fields), "float64")

    def _packed(self, array: Array | None) -> Array | None:
        return array if array is None or self.memory.is_packed(array) else self.memory.pack(array)

    def _pointer(self, array: Array | None) -> int:
        return 0 if array is None else self.memory.pointer(array)
