"""What a scoring call costs besides its kernel, and whether two shortcuts past public interfaces would pay."""

import ctypes
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import maxsep_gpu as ms
from maxsep_gpu._backends import adapters
from maxsep_gpu._backends.interface import ScoreOptions, Target
from maxsep_gpu._backends.kernels import Kernels
from maxsep_kernels.cpu.processor import Cpu

from .timing import machine, options, race, race_waited, table

ADDRESSES: dict[str, Callable[[np.ndarray], int]] = {
    "the buffer protocol (used)": adapters.NumpyMemory().pointer,
    "array.ctypes.data": lambda array: array.ctypes.data,
    "NumPy's C struct at id(array)": lambda array: ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value,
}


def microseconds(runs: dict[str, Callable[[], object]]) -> dict[str, float]:
    return {name: 1e6 * seconds for name, seconds in race_waited(runs, lambda: None, calls=100, rounds=5).items()}


def one_row(library: str, convert: Callable[[np.ndarray], object]) -> list[str]:
    x, matrix, labels = (convert(array) for array in (np.ones((1, 9), "f4"), np.ones((10, 9), "f4"), np.zeros(1, int)))
    runs = {
        "project": partial(ms.project, x),
        "predict": partial(ms.predict, x),
        "unchecked": partial(ms.predict, x, check_finite=False),
        "topk": partial(ms.topk, x, 5),
        "explicit": partial(ms.predict, x, matrix),
        "loss": partial(ms.cross_entropy, x, labels),
    }
    return [library, *(f"{time:.1f} us" for time in microseconds(runs).values())]


def addresses() -> list[list[str]]:
    x, runs = np.ones((1, 9), "f4"), {}
    for name, pointer in ADDRESSES.items():
        assert pointer(x) == x.ctypes.data
        memory = adapters.NumpyMemory()
        memory.pointer = pointer
        runs[name] = partial(pointer, x)
        runs[f"call by {name}"] = partial(Kernels(memory, Cpu()).predict, x, ScoreOptions(), True)
    times = microseconds(runs)
    return [[name, f"{times[name]:.2f} us", f"{times[f'call by {name}']:.1f} us"] for name in ADDRESSES]


def threads(rows: int, classes: int) -> list[str]:
    """A product by torch and then our kernel, as in training: torch's threads are still spinning when it starts."""
    x, matrix, target = torch.randn(rows, 32), torch.randn(32, classes), Target(torch.randint(classes, (rows,)))
    borrowed = adapters.torch_kernels(x)

    def steps(kernels: Kernels) -> None:
        for _ in range(10):
            kernels.cross_entropy(x @ matrix, ScoreOptions(simplex=False), target)

    own = Kernels(borrowed.memory, Cpu(torch.get_num_threads))
    times = race({"borrowed": partial(steps, borrowed), "own": partial(steps, own)})
    return [f"{rows:,}", f"{classes:,}", f"{times['borrowed'] * 100:.2f} ms", f"{times['own'] / times['borrowed']:.2f}"]


def main() -> None:
    shapes = [(8, 10)] if options(__doc__).quick else [(512, 1_000), (40, 50_000), (4_096, 1_000)]
    print(f"{machine('numpy', 'numba', 'torch')}.\n\nOne row of 9 features, where the kernel takes next to no time.\n")
    header = ["array", "project", "predict", "predict, unchecked", "topk", "predict, explicit", "cross_entropy"]
    print(table(header, [one_row("NumPy", np.asarray), one_row("torch", torch.from_numpy)]))
    print("Ways to find a NumPy array's address.\n")
    print(table(["way", "one address", "the launch of a one-row predict"], addresses()))
    print("A torch product followed by the loss kernel, on torch's OpenMP threads and on a pool of our own.\n")
    header = ["rows", "classes", "on torch's threads (used)", "on our pool, over that"]
    print(table(header, [threads(*shape) for shape in shapes]))


if __name__ == "__main__":
    main()
