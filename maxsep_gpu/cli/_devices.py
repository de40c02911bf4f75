"""Choosing the device, and feeding it the rows of a file with bounded memory."""

import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._core.arrays import Array, Namespace, is_cupy, namespace
from .._core.rows import spans

if TYPE_CHECKING:
    from .._files.rows import Chunk, Rows

Result = TypeVar("Result")


def run_on_device(device: str, command: Callable[[Array], Result]) -> Result:
    """`command(like)`, where `like` is an empty array on the device that was asked for.

    With "auto", a command that the GPU has no memory for starts again on the CPU. That is safe, since a command writes
    its output only at its end.
    """
    on_cpu = np.zeros((0, 1))
    if device == "cpu" or (cupy := _import_cupy_with_gpu(required=device == "cuda")) is None:
        return command(on_cpu)
    try:
        return command(cupy.zeros((1, 1))[:0])
    except (MemoryError, RuntimeError) as error:
        if not _is_gpu_out_of_memory(error, cupy):
            raise
        if device == "cuda":
            raise MemoryError(f"the GPU is out of memory; free some, or pass --device cpu ({error})") from error
    warnings.warn("the GPU is out of memory, so this runs on the CPU", stacklevel=2)
    return command(on_cpu)


def _import_cupy_with_gpu(required: bool) -> Namespace | None:
    try:
        import cupy

        cupy.zeros(1)  # allocating is what needs a driver and a card
    except (ImportError, RuntimeError, MemoryError) as error:
        if not isinstance(error, ImportError) and _is_gpu_out_of_memory(error, cupy):
            return cupy
        if required:
            raise ValueError(
                "--device cuda needs an NVIDIA GPU, its driver and CuPy: pip install 'maxsep-gpu[cuda13]', "
                f"or [cuda12] for an older driver, or pass --device cpu ({error})"
            ) from error
        return None
    return cupy


def _is_gpu_out_of_memory(error: Exception, cupy: Namespace) -> bool:
    """CuPy's pool has an error of its own. The runtime, the driver, cuBLAS and cuSOLVER each name a status."""
    statuses = ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "_STATUS_ALLOC_FAILED")
    return isinstance(error, cupy.cuda.memory.OutOfMemoryError) or any(status in str(error) for status in statuses)


def chunks_on_device(rows: "Rows", like: Array, results: int = 1) -> Iterator["Chunk"]:
    """The chunks of `rows` on the device of `like`, sized for `results` ranks a row, with progress on a terminal."""
    chunks: Any = _copied_to_gpu(rows.chunks(results)) if is_cupy(like) else rows.chunks(results)
    return with_progress(chunks, rows, lambda chunk: chunk.X.shape[0])


def all_rows(rows: "Rows", output: Path) -> "Chunk":
    """The rows as one matrix on the host, if need be in a scratch file beside the command's output."""
    return rows.whole(output.resolve().parent, with_progress(rows.chunks(), rows, lambda chunk: chunk.X.shape[0]))


def to_device(X: np.ndarray, like: Array) -> Array:
    """Return a matrix of any size on the device of `like`.

    `cupy.asarray` would first copy all of it to pinned memory, which the system cannot page out and CuPy never gives
    back. Here the driver takes it through a small pinned buffer of its own.
    """
    if not is_cupy(like):
        return np.asarray(X)
    with like.device:
        copy = namespace(like).empty(X.shape, dtype=X.dtype.newbyteorder("="))
        for span in spans(X.shape[0], X.shape[1], X):
            copy[span].set(np.ascontiguousarray(X[span], copy.dtype))
    return copy


def with_progress(steps: Any, rows: "Rows", size: Callable[[Any], int]) -> Iterator[Any]:
    """The steps of a pass over `rows`, each of which covers `size(step)` of them, with a bar on a terminal."""
    if not sys.stderr.isatty():
        yield from steps
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    _ = rows.width  # an encoder loads here, before the bar would cross its own
    with closing(steps), Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(escape(rows.name), total=rows.total)
        for step in steps:
            yield step
            progress.advance(task, size(step))


def _copied_to_gpu(chunks: Any) -> Iterator["Chunk"]:
    """Chunks on the GPU, each valid until the next is asked for.

    While the kernels work on one chunk, a thread reads the next into pinned memory and copies it to the GPU
    on a stream of its own.
    """
    import cupy
    import cupyx

    gpu, kernels, copies = cupy.cuda.Device(), cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)

    def copy_next(kernels_done: Any) -> "Chunk | None":
        if (chunk := next(chunks, None)) is None:
            return None
        with gpu, copies:  # the current device and stream belong to the thread
            pinned = cupyx.empty_pinned(chunk.X.shape, chunk.X.dtype.newbyteorder("="))
            pinned[...] = chunk.X
            copies.wait_event(kernels_done)  # the pool may hand back the memory of the chunk before last
            X = cupy.empty(pinned.shape, pinned.dtype)
            X.set(pinned, stream=copies)
            copies.synchronize()
        return chunk._replace(X=X)

    with closing(chunks), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(copy_next, kernels.record())
        while (chunk := coming.result()) is not None:
            coming = reader.submit(copy_next, kernels.record())
            yield chunk
