"""Timing and tables for the benchmarks."""

import importlib.metadata
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path


def race(runs: Mapping[str, Callable[[], object]], rounds: int = 7, rest: float = 0.0) -> dict[str, float]:
    """The best time of each run in seconds, after one untimed call that compiles and warms it.

    The runs take turns, so that a slow spell of the machine falls on all of them. `rest` is a pause before each turn,
    for the spinning threads of BLAS or OpenMP to fall asleep.
    """
    for run in runs.values():
        run()
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(rest)
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def machine(*packages: str) -> str:
    """The processor and the versions behind a measurement."""
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    processor = f"{names[0].partition(': ')[2]}, {len(names)} cores" if names else platform.processor()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return f"{processor}; Python {platform.python_version()}, {versions}"
