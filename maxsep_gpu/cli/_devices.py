"""Choosing the device, and feeding it the rows of a file with bounded memory."""

import mmap
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from .._core.arrays import Array, is_cupy
from .._core.rows import naming_rows

Result = TypeVar("Result")
CHUNK_BYTES = 2**26


def pick_device(name: str) -> Array:
    """An empty array on the device that was asked for."""
    if name != "cpu":
        try:
            import cupy

            return cupy.zeros((1, 1))[:0]  # allocating is what needs a driver and a card
        except (ImportError, RuntimeError) as error:
            if name == "cuda":
                raise ValueError(
                    "--device cuda needs an NVIDIA GPU, its driver and CuPy: pip install 'maxsep-gpu[cuda13]', "
                    f"or [cuda12] for an older driver, or pass --device cpu ({error})"
                ) from error
    return np.zeros((0, 1))


def stream(
    work: Callable[[Array, slice], Result], X: np.ndarray, name: str, like: Array, width: int = 1
) -> Iterator[Result]:
    """`work(chunk, its rows)` for each chunk of X on the device of `like`. It may keep `width` entries a row."""
    n, height = X.shape[0], max(1, CHUNK_BYTES // max(X.shape[1] * max(X.itemsize, 4), 64 * width))
    spans = [slice(first, min(first + height, n)) for first in range(0, max(n, 1), height)]
    chunks: Any = _through_pinned(X, spans) if is_cupy(like) else (X[span] for span in spans)
    with closing(chunks):
        for span, chunk in zip(_progress(spans, name), chunks, strict=True):
            with naming_rows(chunk, name, span.start):
                result = work(chunk, span)
            _unmap(X)
            yield result


def _progress(spans: list[slice], name: str) -> Any:
    if len(spans) < 2 or not sys.stderr.isatty():
        return spans
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(spans, escape(name), console=Console(stderr=True), transient=True)


def _unmap(X: Any) -> None:
    """Pages that were read stay in the system's cache, but stop counting as this process's memory."""
    while isinstance(X, np.ndarray):
        X = X.base
    if isinstance(X, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        X.madvise(mmap.MADV_DONTNEED)


def _through_pinned(X: np.ndarray, spans: list[slice]) -> Iterator[Array]:
    """Chunks on the GPU, each valid until the next is asked for.

    While the kernels work on one of two buffers, a thread reads the next chunk into pinned memory and copies it to
    the other on a stream of its own.
    """
    import cupy
    import cupyx

    shape, dtype = (spans[0].stop, X.shape[1]), X.dtype.newbyteorder("=")
    gpu, kernels, copies = cupy.cuda.Device(), cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
    pinned, buffers = cupyx.empty_pinned(shape, dtype), [cupy.empty(shape, dtype) for _ in range(2)]

    def stage(i: int, unused: Any) -> Array:
        height = spans[i].stop - spans[i].start
        pinned[:height] = X[spans[i]]
        with gpu:  # the current device belongs to the thread
            copies.wait_event(unused)
            buffers[i % 2][:height].set(pinned[:height], stream=copies)
            copies.synchronize()
        return buffers[i % 2][:height]

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(stage, 0, kernels.record())
        for i in range(len(spans)):
            chunk = coming.result()
            if i + 1 < len(spans):  # the event follows the kernels of chunk i - 1, whose buffer is filled next
                coming = reader.submit(stage, i + 1, kernels.record())
            yield chunk
