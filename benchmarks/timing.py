"""Timing and tables for the benchmarks."""

import argparse
import importlib.metadata
import json
import os
import platform
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

Name = TypeVar("Name")

TURN = 0.04  # seconds for which a short run is repeated: its first call pays for waking cores and for cold pages
# The environment in which Numba compiles for AVX2, whatever else the processor has.
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}


def race(runs: Mapping[Name, Callable[[], object]], rounds: int = 7, rest: float = 0.0) -> dict[Name, float]:
    """The best time of each run in seconds, after one untimed call that compiles and warms it.

    The runs take turns, so that a slow spell of the machine falls on all of them. `rest` is a pause before each turn,
    for the spinning threads of BLAS or OpenMP to fall asleep; the turn is longer by as much.
    """
    best = {name: _seconds(run) for name, run in runs.items()}
    if "--quick" in sys.argv:  # a rehearsal, whose figures mean nothing
        return best
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(rest)
            end = time.perf_counter() + TURN + rest
            while time.perf_counter() < end:
                best[name] = min(best[name], _seconds(run))
    return best


def _seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def waited(run: Callable[[], object], wait: Callable[[], object], calls: int) -> Callable[[], None]:
    """Several calls in a row, then a wait for the device."""

    def repeated() -> None:
        for _ in range(calls):
            run()
        wait()

    return repeated


def race_waited(
    runs: Mapping[Name, Callable[[], object]], wait: Callable[[], object], calls: int, rounds: int
) -> dict[Name, float]:
    """As `race`, for work that a device queues: the seconds of one call among several that are waited for."""
    times = race({name: waited(run, wait, calls) for name, run in runs.items()}, rounds)
    return {name: seconds / calls for name, seconds in times.items()}


def scratch_bytes(run: Callable[[], object]) -> int:
    """What NumPy and Python allocate during a call, beyond its result."""
    run()
    tracemalloc.start()
    _result = run()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak - kept


def in_new_process(benchmark: str, call: str, environment: Mapping[str, str]) -> Any:
    """The result of a call of a benchmark's function, under variables that libraries read only when they load."""
    code = f"import json, benchmarks.{benchmark} as b; print(json.dumps(b.{call}))"
    return json.loads(
        subprocess.check_output([sys.executable, "-c", code, *sys.argv[1:]], env={**os.environ, **environment})
    )


def options(description: str | None, devices: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the script works")
    if devices:
        parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    return parser.parse_args()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    return "\n".join(_table_lines(header, rows)) + "\n"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured, so that a run that is cut short keeps the earlier ones."""
    for line in _table_lines(header, rows):
        print(line, flush=True)
    print()


def _table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for cells in chain([header, ["---"] * len(header)], rows):
        yield "| " + " | ".join(map(str, cells)) + " |"


def has_feature(name: str) -> bool:
    """Whether the processor has an extension, such as 'avx2'."""
    from llvmlite import binding

    return binding.get_host_cpu_features().get(name, False)


def machine(*packages: str) -> str:
    """The processor and the versions behind a measurement."""
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    processor = f"{names[0].partition(': ')[2]}, {len(names)} cores" if names else platform.processor()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return f"{processor}; Python {platform.python_version()}, {versions}"
