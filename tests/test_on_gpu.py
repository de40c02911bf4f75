"""benchmarks/on_gpu.py must not fail, or pass, for reasons of its own."""

import os
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest

import maxsep_gpu as ms
from benchmarks import main_job, on_gpu
from benchmarks.classifier import like_banking77


def test_inductors_advice_about_tf32_is_no_error():
    with warnings.catch_warnings(record=True) as shown:
        warnings.warn("TensorFloat32 tensor cores for float32 matrix multiplication available but", stacklevel=1)
    assert not shown


def test_the_sanitizer_sees_each_arrays_own_allocation(cupy, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(pytest, "main", lambda: cupy.empty(3, "float32").data.mem.size)
    command, pooled = on_gpu.checks(cpu=False)["memcheck"], cupy.cuda.get_allocator()
    try:
        with pytest.raises(SystemExit, match=r"^12$"):  # the pool would hand out 512 bytes
            exec(command[command.index("-c") + 1], {})
    finally:
        cupy.cuda.set_allocator(pooled)


@pytest.mark.slow
def test_the_sanitizer_takes_each_kind_of_kernel(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # a second -q would list only the files
    command = on_gpu.checks(cpu=False)["racecheck"]
    arguments = [sys.executable, "-m", "pytest", "--collect-only", *command[command.index("-c") + 2 :]]
    chosen = subprocess.check_output(arguments, cwd=on_gpu.ROOT, text=True)
    for name in ("test_every_regime[cupy", "test_cuda_gradients_equal", "test_the_gaussian_kernel[cupy"):
        assert name in chosen


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_step_that_runs_out_of_time_keeps_its_output(monkeypatch):
    """This one is deaf to the interrupt, so it never flushes what it has printed."""
    monkeypatch.setattr(on_gpu, "GRACE", 0)
    code = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); print('a row'); time.sleep(60)"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    step = on_gpu.run("slow", [sys.executable, "-c", code], time.monotonic() + 2, environment)
    assert step == ("slow", "ran out of time", "a row")


def test_the_main_job_comes_first_and_one_step_can_have_all_the_time():
    stages = on_gpu.plan(cpu=False, only=None)
    total = sum(limit for limit, _ in stages)
    assert (list(stages[0][1]), total < 600) == (["main_job"], True)
    for name in ("fit", "tests/cli"):
        ((limit, commands),) = on_gpu.plan(cpu=False, only=name)
        assert (limit, list(commands)) == (total, [name])
    with pytest.raises(SystemExit, match=r"no step named fits\. Name one of: main_job, tests, "):
        on_gpu.plan(cpu=False, only="fits")


def test_the_main_job_runs_through_the_cuda_kernels(cupy, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["main_job", "--quick"])
    main_job.run(cupy, *like_banking77(quick=True), elements=1000)
    printed = capsys.readouterr().out
    assert "scored by the Numba CUDA kernels" in printed
    assert "| `SimplexClassifier()` |" in printed
    assert "| 999 |" in printed


def test_the_main_job_notices_wrong_predictions():
    _, job = like_banking77(quick=True)
    models = iter([ms.ESZSL(np.ones((5, 1))), ms.ESZSL()])  # The first cannot tell its classes apart.
    with pytest.raises(AssertionError, match="of the predictions equal NumPy's"):
        main_job.fit_and_score(np, job, lambda: next(models))
