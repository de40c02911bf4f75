"""Running independent trainings side by side, and keeping their scores so that an interrupted experiment resumes."""

import functools
import json
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from .data import load
from .training import Run, Setup

Scores: TypeAlias = dict[str, float]  # In percent.
Task: TypeAlias = Callable[[Setup, Run], Scores]  # Trains a model and scores it.


class Runner:
    """Scores runs, or finds them in `results`: a file with one line of JSON for each finished run."""

    def __init__(self, setup: Setup, results: Path | None = None, map_runs: Callable[..., Iterator[Any]] = map) -> None:
        self.setup, self.results, self.map_runs = setup, results, map_runs
        arrays = [array.contiguous().numpy() for images in load(setup.dataset, setup.data) for array in images]
        self.settings = {name: getattr(setup, name) for name in ("dataset", "network", "epochs", "batch", "bfloat16")}
        self.settings["data_crc32"] = zlib.crc32(b"".join(array.tobytes() for array in arrays))
        self.records = []
        if results is not None:
            results.touch()
            self.records = [json.loads(line) for line in results.read_text().splitlines()]

    def scores(self, task: Task, runs: Sequence[Run]) -> list[Scores]:
        """Return the scores of each run, training those that have no record with the same data and settings."""
        keys = [{"task": task.__name__, **run._asdict(), **self.settings} for run in runs]
        missing = {run: key for run, key in zip(runs, keys, strict=True) if self._find(key) is None}
        work = functools.partial(_record, task, self.setup, self.results)
        self.records += self.map_runs(work, missing.keys(), missing.values())
        return [self._find(key) for key in keys]

    def _find(self, key: dict[str, Any]) -> Any:
        return next((record["scores"] for record in self.records if record["run"] == key), None)


def _record(task: Task, setup: Setup, results: Path | None, run: Run, key: dict[str, Any]) -> dict[str, Any]:
    """Do a run and append its record at once, so that it is kept even if another run fails."""
    device, start = torch.device(setup.device), time.perf_counter()
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    scores = {name: round(value, 3) for name, value in task(setup, run).items()}
    seconds = round(time.perf_counter() - start, 1)
    name = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    record = {"run": key, "scores": scores, "device": name, "torch": torch.__version__, "seconds": seconds}
    if results is not None:
        with results.open("a") as file:
            file.write(json.dumps(record) + "\n")
    print(f"{task.__name__}: {run} took {seconds} s", file=sys.stderr, flush=True)
    return record


@contextmanager
def parallel_map(jobs: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Provide a `map` that runs on `jobs` processes. They are spawned, since CUDA does not survive a fork."""
    if jobs == 1:
        yield map
        return
    threads = max(1, torch.get_num_threads() // jobs)
    with ProcessPoolExecutor(jobs, get_context("spawn"), _limit_threads, (threads,)) as pool:
        yield pool.map


def _limit_threads(threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)  # For libraries that are loaded later.
    torch.set_num_threads(threads)
    threadpool_limits(threads)


def mean_and_spread(values: Sequence[float] | np.ndarray, sign: str = "") -> str:
    """Format the mean and the standard deviation over seeds. One seed has no spread, and shows 0."""
    return f"{np.mean(values):{sign}.2f} ± {np.std(values, ddof=min(1, len(values) - 1)):.2f}"
