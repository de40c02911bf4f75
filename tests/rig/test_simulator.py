"""The simulator itself: whose code scores on its GPUs, which planted faults it notices, and its linear algebra."""

import numpy as np
import pytest
from scipy import linalg

import maxsep_gpu as ms
from maxsep_gpu._backends.dispatch import backend_name

from .. import reference
from ..reference import assert_close
from .compiler import HostKernel

X = np.random.default_rng(0).standard_normal((40, 9), "f4")


def test_the_compiled_cuda_kernels_do_the_scoring(simulator, cupy, monkeypatch):
    x = cupy.asarray(X)
    assert backend_name(x) == "Numba CUDA kernels"
    assert_close(ms.project(x).get(), reference.logits(X), "float32")
    assert [device for _, device in simulator.launches] == [0]

    # With the kernels' machine code out of action, nothing else writes the result.
    monkeypatch.setattr(HostKernel, "run", lambda *arguments: None)
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):  # fresh memory holds NaN
        assert np.isnan(ms.project(x).get()).all()


@pytest.mark.parametrize("wait", [True, False])
def test_a_missing_wait_between_streams_gives_stale_values(simulator, cupy, wait):
    x, fresh = cupy.zeros_like(X), cupy.asarray(X)
    producer, consumer = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with producer:
        x += fresh
    if wait:
        consumer.wait_event(producer.record())
    with consumer:
        assert_close(ms.project(x).get(), reference.logits(X * wait), "float32")


def test_the_default_stream_is_ordered_with_blocking_streams(simulator, cupy):
    x = cupy.zeros(3)
    with cupy.cuda.Stream():
        x += 1
    x *= 5
    assert simulator.waits == 0
    assert (x.tolist(), simulator.waits > 0) == ([5, 5, 5], True)


def test_a_wait_is_traced_to_its_line_in_the_package(simulator, cupy):
    x = cupy.asarray(X)
    ((place, count),) = simulator.waits_of(lambda: [ms.predict(x) for _ in range(3)]).items()
    assert (count, "functions.py:" in place) == (3, True)


def test_a_capture_records_work_and_refuses_a_wait(simulator, cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(3)
        stream.begin_capture()
        x += 1
        with pytest.raises(RuntimeError, match=r"(?i)captur"):
            stream.synchronize()
        graph = stream.end_capture()
        assert x.tolist() == [0, 0, 0]
        graph.launch()
        graph.launch()
        assert x.tolist() == [2, 2, 2]


def test_a_pointer_to_the_other_device_is_an_error(simulator, cupy):
    with cupy.cuda.Device(1):
        x = cupy.asarray(X)
    mislabelled = cupy.cuda.UnownedMemory(x.data.ptr, x.nbytes, x, device_id=0)
    with pytest.raises(RuntimeError, match="IllegalAddress"):
        ms.project(cupy.ndarray(x.shape, x.dtype, cupy.cuda.MemoryPointer(mislabelled, 0))).get()


def test_a_device_can_be_full(simulator, cupy):
    with simulator.full(0):
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            cupy.empty(1)
        with cupy.cuda.Device(1):
            assert cupy.zeros(1).tolist() == [0]
    assert cupy.zeros(1).tolist() == [0]


@pytest.mark.parametrize("size", [40, 1500])  # CuPy counts the second in several blocks
def test_indexing_by_a_mask_equals_numpys(cupy, size):
    values = np.random.default_rng(0).standard_normal(size)
    np.testing.assert_array_equal(cupy.asarray(values)[cupy.asarray(values > 0)].get(), values[values > 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_linear_algebra_equals_scipys(cupy, dtype):
    """On a real GPU too, which shows that the simulator reads the libraries' arguments as they do."""
    from cupy import cublas
    from cupyx import lapack
    from cupyx.scipy.linalg import solve_triangular

    rows = X.astype(dtype)
    gram, rhs = rows.T @ rows, rows[:2].T
    x, a, b, factor = cupy.asarray(rows), cupy.asarray(gram), cupy.asarray(rhs), linalg.cholesky(gram, lower=True)
    lower, (u, s, vt), (values, vectors) = cupy.linalg.cholesky(a), cupy.linalg.svd(x, False), cupy.linalg.eigh(a)
    for result, expected in [
        (x.T @ x, gram),
        (x.reshape(4, 10, 9) @ b, rows.reshape(4, 10, 9) @ rhs),
        (cublas.syrk("T", x, lower=True), np.tril(gram)),
        (lower, factor),
        (solve_triangular(lower, b, lower=True), linalg.solve_triangular(factor, rhs, lower=True)),
        (solve_triangular(lower, b, "T", lower=True), linalg.solve_triangular(factor, rhs, "T", lower=True)),
        (lapack.posv(a, b), linalg.solve(gram, rhs)),
        (cupy.linalg.solve(x[:9], b), linalg.solve(rows[:9], rhs)),
        (u * s @ vt, rows),
        (vectors * values @ vectors.T, gram),
    ]:
        np.testing.assert_allclose(result.get(), expected, atol=1000 * np.finfo(dtype).eps)
