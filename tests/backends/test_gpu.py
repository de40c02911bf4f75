"""What needs a GPU: streams, graphs, several devices, and more than 2^32 elements. A simulated one runs most."""

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._backends.dispatch import backend_name
from maxsep_gpu._backends.gaussian import gaussian_of_products

from .. import reference
from ..kernels import test_gaussian as gaussian
from ..libraries import ON_GPU, SIMULATED, WITH_CUPY, Library
from ..reference import assert_best, assert_close, magnitude

needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU and MAXSEP_TEST_GPU=1")
needs_cupy = pytest.mark.skipif(not WITH_CUPY, reason="needs a GPU and MAXSEP_TEST_GPU=1, or MAXSEP_TEST_GPU=simulated")
GPUS = [pytest.param("cupy", marks=needs_cupy), pytest.param("torch-cuda", marks=needs_gpu)]


@pytest.fixture(params=GPUS)
def gpu(request):
    return Library.load(request.param)


def side_stream(gpu):
    """A stream that the default one does not wait for: a context that enters it, and a test of whether it is idle."""
    if gpu.name == "cupy":
        stream = gpu.xp.cuda.Stream(non_blocking=True)
        return stream, lambda: stream.done
    stream = gpu.xp.cuda.Stream()
    return gpu.xp.cuda.stream(stream), stream.query


def synchronize(gpu):
    (gpu.xp.cuda.Device() if gpu.name == "cupy" else gpu.xp.cuda).synchronize()


def unchecked(x, labels):
    """Every operation, in the form that never waits for the GPU."""
    best, top = ms.predict(x, check_finite=False), ms.topk(x, 5, check_finite=False)
    return ms.project(x), ms.backproject(x), best, *top, ms.logsumexp(x), ms.cross_entropy(x, labels, reduction="none")


def assert_same(gpu, results, expected):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(gpu.numpy(result), gpu.numpy(wanted))


def test_banking77_from_the_prototypes_to_the_predictions(cupy, banking77):
    """The main job: 2,669 of 3,080 is what float64 NumPy gets, and a tie in float32 may move a row or two."""
    X, y, test_x, test_y = (cupy.asarray(banking77[name]) for name in ("train_x", "train_y", "test_x", "test_y"))
    simplex = ms.prototypes(76, xp=cupy)
    np.testing.assert_allclose((simplex @ simplex.T).get(), (77 * np.eye(77) - 1) / 76, atol=1e-12)

    for model in (ms.ESZSL(simplex).fit(X, y), ms.ESZSL().fit(X, y)):
        assert int((model.predict(test_x) == test_y).sum()) == pytest.approx(2669, abs=2)
    coordinates = model.transform(test_x)
    assert backend_name(coordinates) == "Numba CUDA kernels"
    assert int((ms.predict(coordinates) == test_y).sum()) == pytest.approx(2669, abs=2)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize(("rows", "k"), [(5000, 9), (700, 99), (300, 999), (2500, 7000), (3, 100_000)])
def test_every_regime(gpu, dtype, rows, k):
    if SIMULATED and (dtype != "float32" or rows * k > 10**6):
        pytest.skip("needs a GPU to be quick; tests/kernels runs these kernels on smaller inputs")
    x = np.random.default_rng(k).standard_normal((rows, k)).astype(dtype)
    z = np.array([reference.long_logits(row) for row in x.astype(np.float64)])
    assert_close(gpu.numpy(ms.project(gpu.array(x))), z, dtype, stored=True)
    assert_best(*map(gpu.numpy, ms.topk(gpu.array(x), 5)), z, dtype)
    assert_best(None, gpu.numpy(ms.predict(gpu.array(x)))[:, None], z, dtype)
    sums = np.logaddexp.reduce(z, axis=1, keepdims=True)
    assert_close(gpu.numpy(ms.logsumexp(gpu.array(x)))[:, None], sums, dtype, magnitude(z, sums))
    g = np.array([reference.long_backproject(row) for row in x.astype(np.float64)])
    assert_close(gpu.numpy(ms.backproject(gpu.array(x))), g, dtype, magnitude(g, x), stored=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1, 1), (700, 3), (9, 256), (8, 257), (3, 2400)], ids=str)
def test_the_gaussian_kernel(gpu, dtype, shape):
    arrays = gaussian.problem(*shape, dtype)
    gaussian.assert_gaussian(gpu.numpy(gaussian_of_products(*map(gpu.array, arrays))), *arrays)


@needs_gpu
@pytest.mark.parametrize(("rows", "k"), [(5000, 9), (2500, 7000), (3, 100_000)])
@pytest.mark.parametrize("normalize", [False, True])
def test_cuda_gradients_equal_the_cpus(rows, k, normalize):
    torch, results = Library.load("torch").xp, []
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        x, bias = (torch.randn(shape).to(device).requires_grad_() for shape in ((rows, k), (k + 1,)))
        labels = torch.randint(k + 1, (rows,)).to(device)
        loss = ms.cross_entropy(x, labels, bias=bias, normalize=normalize, label_smoothing=0.1, reduction="sum")
        results.append([value.cpu() for value in (loss, *torch.autograd.grad(loss, (x, bias)))])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("k", [99, 100_000])
def test_a_side_stream_sees_fresh_values_without_a_wait(gpu, k):
    fresh, labels = gpu.array(np.random.default_rng(0).standard_normal((8, k), "f4")), gpu.array(np.arange(8))
    side = 8 if SIMULATED else 8192  # of a product that keeps a real stream busy; simulated ones are late anyway
    x, busy, expected = fresh * 0, gpu.array(np.zeros((side, side), "f4")), unchecked(fresh, labels)
    entered, idle = side_stream(gpu)
    synchronize(gpu)
    with entered:
        for _ in range(2):  # the first round fills the stream's memory pool, which may wait
            synchronize(gpu)
            x *= 0
            for _ in range(20):
                busy @ busy
            x += fresh
            results, finished = unchecked(x, labels), idle()
    synchronize(gpu)
    assert not finished
    assert_same(gpu, results, expected)


@pytest.mark.parametrize("k", [99, 100_000])
def test_unchecked_calls_never_wait(simulator, cupy, k):
    x, labels = cupy.ones((8, k), "f4"), cupy.arange(8)
    unchecked(x, labels)
    assert (simulator.waits, simulator.launches) == (0, [])
    ms.predict(x)
    assert simulator.waits == 1


@pytest.mark.parametrize("k", [99, 100_000])
def test_graph_capture(gpu, k):
    x, labels = gpu.array(np.random.default_rng(0).standard_normal((8, k), "f4")), gpu.array(np.arange(8))
    entered, _ = side_stream(gpu)
    synchronize(gpu)
    with entered:
        unchecked(x, labels)
        synchronize(gpu)
        if gpu.name == "cupy":
            entered.begin_capture()
            results = unchecked(x, labels)
            replay = entered.end_capture().launch
        else:
            with gpu.xp.cuda.graph(graph := gpu.xp.cuda.CUDAGraph()):
                results = unchecked(x, labels)
            replay = graph.replay
        x *= -1
        replay()
    synchronize(gpu)
    assert_same(gpu, results, unchecked(x, labels))


@needs_gpu
@pytest.mark.parametrize("k", [9, 999, 10**7])
def test_more_than_2_to_the_32_elements(gpu, k):
    where = {} if gpu.device is None else {"device": gpu.device}
    x = gpu.xp.zeros((2**32 // k + 2, k), dtype=gpu.xp.float16, **where)
    x[-1] = ms.prototypes(k, xp=gpu.xp, device=gpu.device, classes=7)
    assert gpu.numpy(ms.predict(x)[-2:]).tolist() == [0, 7]
    assert gpu.numpy(ms.project(x)[-1]).argmax() == 7
    del x
    (gpu.xp.get_default_memory_pool().free_all_blocks if gpu.name == "cupy" else gpu.xp.cuda.empty_cache)()


def test_the_last_device_keeps_its_results(gpu):
    last = (gpu.xp.cuda.runtime.getDeviceCount() if gpu.name == "cupy" else gpu.xp.cuda.device_count()) - 1
    x = ms.prototypes(9, xp=gpu.xp, dtype=gpu.xp.float32, device=last)
    for result in (ms.project(x), ms.project(x, x), ms.logsumexp(x, bias=[0] * 10)):
        assert (result.device, result.dtype) == (x.device, x.dtype)
    assert ms.predict(x).tolist() == list(range(10))


def test_a_stray_label_is_a_nan_loss(gpu):
    losses = ms.cross_entropy(gpu.array(np.ones((2, 3))), gpu.array([0, 4]), reduction="none")
    assert np.isnan(gpu.numpy(losses)).tolist() == [False, True]
