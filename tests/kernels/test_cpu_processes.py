"""Threads, forks, start-up, other processors and very large inputs."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms
from benchmarks.timing import AVX2, has_feature
from maxsep_gpu._backends.adapters import NUMPY_KERNELS
from maxsep_kernels.cpu import threads
from maxsep_kernels.cpu.openmp import Team

from ..helpers import peak_bytes
from ..libraries import need

ROOT = Path(__file__).parents[2]


def python(code, root=ROOT, **environment):
    """What a new interpreter prints."""
    paths = [str(root), str(root / "kernels"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **environment}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def test_import_loads_nothing_heavy():
    loaded = python("import sys, maxsep_gpu; print(*sys.modules)").split()
    assert not {"numba", "torch", "cupy", "cuda.bindings", "dask", "sklearn", "scipy", "jax"} & set(loaded)


@pytest.mark.parametrize("shape", [(60_000, 9), (600, 999), (1, 600_000)])
def test_eight_callers_at_once_get_what_one_thread_gets(shape, monkeypatch):
    inputs = np.random.default_rng(0).standard_normal((8, *shape), "f4")

    def score(x):
        return ms.project(x), ms.predict(x), ms.topk(x, 5).values, ms.logsumexp(x), ms.backproject(x)

    monkeypatch.setattr(NUMPY_KERNELS.processor, "thread_count", lambda: 3)
    with monkeypatch.context() as patch:
        patch.setattr(NUMPY_KERNELS.processor, "share", lambda work, tasks, _: [work(task) for task in range(tasks)])
        alone = list(map(score, inputs))
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(score, inputs)), alone)


def test_eight_callers_with_tensors():
    inputs = need("torch").randn(8, 600, 999)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal([z.numpy() for z in pool.map(ms.project, inputs)], ms.project(inputs.numpy()))


@pytest.mark.parametrize("owner", ["ours", "torch"])
def test_work_really_reaches_other_threads(owner):
    share = threads.share if owner == "ours" else Team(need("torch")._C.__file__).share
    together, names = threading.Barrier(2, timeout=30), {}
    share(lambda task: names.update({together.wait(): threading.current_thread().name}), 2, 2)
    assert len(set(names.values())) == 2
    assert any(name.startswith("maxsep") for name in names.values()) == (owner == "ours" or sys.platform != "linux")


@pytest.mark.parametrize(("numba", "omp", "expected"), [("3", "5", 3), ("", "5", 5), ("0", "4,2", 4)])
def test_thread_variables(numba, omp, expected, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", numba)
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    assert threads.count() == expected


def test_forked_children_have_threads_of_their_own():
    code = """
        import multiprocessing, threading, numpy as np, maxsep_gpu as ms
        x = np.tile(ms.prototypes(99, dtype="f4"), (100, 1))
        def score(_):
            return int(ms.predict(x).sum()), threading.active_count() > 1
        score(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*set(pool.map(score, range(4))))
    """
    assert python(code, NUMBA_NUM_THREADS="2") == "(495000, True)"


@pytest.mark.slow
def test_a_forked_child_leaves_openmp_alone():
    need("torch")
    code = """
        import os, torch, maxsep_gpu as ms
        x = ms.prototypes(99, xp=torch).repeat(100, 1)
        ms.predict(x)
        if os.fork():
            os.wait()
        else:
            print(ms.predict(x).numpy().sum(), flush=True)
            os._exit(0)
    """
    assert python(code, OMP_NUM_THREADS="2") == "495000"


@pytest.mark.slow
def test_forked_data_loader_workers():
    need("torch")
    code = """
        import torch, maxsep_gpu as ms
        x = ms.prototypes(99, xp=torch).repeat(100, 1)
        ms.predict(x)
        collate = lambda _: int(ms.predict(x).sum() + ms.predict(x.numpy()).sum())
        print(*torch.utils.data.DataLoader(range(3), collate_fn=collate, num_workers=2, multiprocessing_context="fork"))
    """
    assert python(code) == "990000 990000 990000"


@pytest.mark.slow
def test_on_a_processor_without_extensions():
    """Plain SSE2 on x86: no AVX, fused multiply-add, masked moves or float16 instructions."""
    chosen = "cpu and (float16 and (project or backproject or topk or loss) or half_value)"
    arguments = ["-q", "-m", "", "tests/kernels/test_launch.py", "-k", chosen]
    code = f"import pytest; raise SystemExit(pytest.main({arguments}))"
    assert "passed" in python(code, NUMBA_CPU_NAME="generic", MAXSEP_TEST_DTYPES="float16", PYTEST_ADDOPTS="")


@pytest.mark.slow
def test_on_a_processor_with_avx2_alone():
    """The running sums of float32 take another path there than with AVX-512."""
    if not has_feature("avx2"):
        pytest.skip("needs a processor with AVX2")
    arguments = ["-q", "tests/kernels/test_launch.py", "tests/kernels/test_cpu_scan.py"]
    code = f"import pytest; raise SystemExit(pytest.main({arguments}))"
    assert "passed" in python(code, **AVX2, PYTEST_ADDOPTS="")


@pytest.mark.parametrize(("elements", "k"), [(2**31, 63), (2**32, 999)])
@pytest.mark.slow
def test_offsets_pass_32_bits(elements, k):
    """The zeros are never written, so they take no memory."""
    x = np.zeros((elements // k + 2, k), np.float16)
    x[-1] = ms.prototypes(k, classes=7)
    assert ms.predict(x)[-2:].tolist() == [0, 7]


def test_a_million_classes_need_no_extra_memory():
    x = np.random.default_rng(0).standard_normal((21, 10**6), "f4")
    for operation in (ms.predict, ms.logsumexp, lambda x: ms.topk(x, 5), lambda x: ms.predict(x[:, ::-1])):
        operation(x)
        assert peak_bytes(operation, x) < 2.5 * x[0].nbytes
