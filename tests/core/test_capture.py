"""Capturing our calls in CUDA graphs."""

import numpy as np
import pytest

import maxsep_gpu as ms

from ..libraries import ON_GPU, need

rng = np.random.default_rng(0)
LONG_ROWS = rng.standard_normal((2, 20_000), "f4")  # so few that they are split, which needs scratch memory
CALLS = {
    "predict": lambda x, labels: ms.predict(x, check_finite=False),
    "the indices of topk": lambda x, labels: ms.topk(x, 3, check_finite=False).indices,
    "a view of the logits": lambda x, labels: ms.project(x)[:, :5],
    "strided rows": lambda x, labels: ms.logsumexp(x[:, ::2]),
    "mean loss with a margin": lambda x, labels: ms.cross_entropy(x, labels, margin=0.5),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_replay_leaves_other_cupy_arrays_alone(cupy, call):
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc), cupy.cuda.Stream(non_blocking=True) as stream:
        x, labels = cupy.asarray(LONG_ROWS), cupy.asarray([1, 2])
        call(x, labels)
        stream.synchronize()
        before = pool.used_bytes()
        stream.begin_capture()
        result = call(x, labels)
        graph = stream.end_capture()
        others = [cupy.full(128, 7, "i4") for _ in range(pool.free_bytes() // 512)]  # every free byte of the pool
        x *= -1
        graph.launch(stream)
        np.testing.assert_allclose(result.get(), call(-LONG_ROWS, [1, 2]), rtol=1e-4, atol=1e-4)
        assert all((other.get() == 7).all() for other in others)
        del result, others
        assert pool.used_bytes() == before  # the scratch memory goes with the result


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ms.project(x, x), "cannot capture the matrix product"),
        (lambda x: ms.predict(x, x, check_finite=False), "cannot capture the matrix product"),
        (lambda x: ms.topk(x, 2000, check_finite=False), "cannot capture the sort"),
        (lambda x: ms.predict(x), "pass check_finite=False"),
        (lambda x: ms.cross_entropy(x, [0, 1]), "pass labels as a device array"),
    ],
)
def test_what_cupy_cannot_capture_is_refused_and_the_capture_survives(cupy, call, message):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, count = cupy.asarray(LONG_ROWS), cupy.zeros(1)
        ms.predict(x)
        count += 1
        stream.synchronize()
        stream.begin_capture()
        try:
            with pytest.raises(RuntimeError, match=message):
                call(x)
            count += 1
        finally:
            graph = stream.end_capture()
        graph.launch(stream)
        assert count.tolist() == [2]


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU and MAXSEP_TEST_GPU=1")
def test_torch_cuda_graphs_take_explicit_prototypes_long_lists_and_the_fused_loss():
    torch = need("torch")
    x, w, labels = torch.randn(600, 500).cuda(), torch.randn(50_000, 500).cuda(), torch.arange(600).cuda()

    def calls():
        lists = ms.topk(x, 200, check_finite=False).values, ms.topk(x, 3, w, check_finite=False).values
        return *lists, ms.cross_entropy(x, labels, prototypes=w, margin=0.1)

    calls()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = calls()
        with pytest.raises(RuntimeError, match="pass check_finite=False"):
            ms.predict(x)
    x *= -1
    graph.replay()
    torch.testing.assert_close(results, calls(), rtol=1e-4, atol=1e-4)
