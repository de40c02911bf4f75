import os
import sys

import numpy as np
import pytest
from pyarrow.parquet import read_table

import maxsep_gpu as ms
from maxsep_gpu.cli import main
from maxsep_gpu.cli._devices import to_device

from .data import X, ranked


def test_asking_for_an_absent_gpu(maxsep, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    maxsep("score X.npy --device cuda -o out.csv", fails="[cuda13]")


@pytest.mark.usefixtures("maxsep")
@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_on_a_terminal_alone(terminal, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with pytest.raises(SystemExit):
        main(["score", "X.npy", "-o", "out.csv"])
    assert ("X.npy" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("method", ["eszsl", "means", "simplex"])
def test_a_gpu_gives_the_answers_of_the_cpu(maxsep, cupy, method):
    results = []
    for device in ("cpu", "cuda"):
        maxsep(f"fit table.csv --label animal --method {method} --device {device} -o model.npz")
        more = "--probabilities --reject 0.05" * (method == "simplex")
        maxsep(f"score table.csv --model model.npz --id ticket --top 2 {more} --device {device} -o out.parquet")
        measures = maxsep(f"evaluate table.csv --label animal --model model.npz --device {device}")
        results.append((read_table("out.parquet").to_pydict(), measures))
    (on_cpu, cpu_measures), (on_gpu, gpu_measures) = results
    assert (on_gpu["label"], on_gpu["id"], gpu_measures) == (on_cpu["label"], on_cpu["id"], cpu_measures)
    np.testing.assert_allclose(on_gpu["score"], on_cpu["score"], atol=1e-8)


def test_auto_scores_with_the_cuda_kernels(maxsep, cupy, simulator):
    np.save("X.npy", X.astype(">f4"))
    maxsep("score X.npy -o out.csv")
    assert len(simulator.launches) > 1
    assert ranked("out.csv")[1] == ms.predict(X).astype(str).tolist()


@pytest.mark.parametrize("spare", [0, 1024], ids=["full at the start", "full midway"])
@pytest.mark.parametrize("line", ["score X.npy -o out.npz", "fit table.csv --label animal --method eszsl -o out.npz"])
def test_auto_falls_back_from_a_full_gpu(maxsep, cupy, simulator, spare, line):
    maxsep(f"{line} --device cpu")
    report, expected = maxsep.said, dict(np.load("out.npz"))
    os.remove("out.npz")
    with simulator.full(0, spare=spare):
        maxsep(f"{line} --device cuda", fails="the GPU is out of memory; free some, or pass --device cpu")
        maxsep(line)
    assert maxsep.said == "warning: the GPU is out of memory, so this runs on the CPU\n" + report
    np.testing.assert_equal(dict(np.load("out.npz")), expected)


def test_a_whole_file_reaches_the_gpu_without_pinned_memory(cupy, simulator):
    rows = np.arange(3_000_000, dtype=">f4").reshape(3, -1).T  # It is neither in row order nor in native byte order.
    cupy.get_default_pinned_memory_pool().free_all_blocks()
    pinned = simulator.pinned.used
    copy = to_device(rows, cupy.empty((0, 1)))
    assert simulator.pinned.used == pinned
    np.testing.assert_array_equal(copy.get(), rows)
    cupy.asarray(copy.get())
    assert simulator.pinned.used >= pinned + rows.nbytes  # This is what CuPy's own copy does.
