"""`project` and `backproject` into the caller's array."""

from functools import partial

import numpy as np
import pytest

import maxsep_gpu as ms

from ..helpers import peak_bytes
from ..libraries import GPU_BACKENDS, Library, need

writable = pytest.mark.parametrize("lib", ["numpy", "torch", *GPU_BACKENDS], indirect=True)
both = pytest.mark.parametrize(("function", "more"), [(ms.project, 1), (ms.backproject, -1)], ids=["project", "back"])


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, "f4")


@writable
@both
@pytest.mark.parametrize("shape", [(9,), (0, 9), (37, 9), (2, 3, 300)], ids=str)
def test_the_result_is_out_and_nothing_around_it_is_written(lib, function, more, shape):
    x, result = lib.array(random(*shape)), (*shape[:-1], shape[-1] + more)
    room = lib.array(np.full(np.prod(result) + 41, 7, "f4"))
    out = room[1:-40].reshape(result)  # it starts inside a vector
    assert function(x, radius=2.0, out=out) is out
    np.testing.assert_array_equal(lib.numpy(out), lib.numpy(function(x, radius=2.0)))
    assert lib.numpy(room)[[0, *range(-40, 0)]].tolist() == [7] * 41


@writable
@both
def test_other_columns_of_the_same_array_are_no_overlap(lib, function, more):
    table = lib.array(random(20, 18 + more))
    expected = lib.numpy(function(table[:, :9]))
    function(table[:, :9], out=table[:, 9:])
    np.testing.assert_array_equal(lib.numpy(table), np.hstack([random(20, 18 + more)[:, :9], expected]))


@writable
@pytest.mark.parametrize("explicit", [False, True])
def test_every_option_and_strided_rows(lib, explicit):
    x, out = lib.array(random(9, 20)).T, lib.array(np.zeros((20, 10), "f4"))
    options = {"prototypes": x[:10] if explicit else None, "normalize": True, "bias": list(range(10))}
    np.testing.assert_array_equal(lib.numpy(ms.project(x, **options, out=out)), lib.numpy(ms.project(x, **options)))


@both
def test_no_result_is_allocated(function, more):
    x, out = random(2000, 99), np.empty((2000, 99 + more), "f4")
    function(x, out=out)
    assert peak_bytes(partial(function, out=out), x) < out.nbytes / 20


def test_a_list_into_a_memory_map_of_the_other_byte_order(tmp_path):
    out = np.memmap(tmp_path / "logits", np.dtype("f8").newbyteorder(), "w+", shape=(1, 3))
    assert ms.project([[1, 0]], out=out) is out
    np.testing.assert_allclose(out, [[1, -0.5, -0.5]])


@writable
@both
def test_what_does_not_fit_is_refused_and_left_alone(lib, function, more):
    room, size = lib.array(np.ones(100, "f4")), 4 * (9 + more)
    x = room[:36].reshape(4, 9)
    for out, error, message in [
        (room[50 : 50 + size], ValueError, rf"result's shape, \(4, {9 + more}\), got \({size},\)"),
        (lib.array(np.ones((4, 9 + more))), TypeError, "result's type, float32, got float64"),
        (room[35 : 35 + size].reshape(4, -1), ValueError, "out overlaps [xw],"),
        ([[0.0] * (9 + more)] * 4, TypeError, "out must be a .* array, as [xw] is, got list"),
    ]:
        with pytest.raises(error, match=message):
            function(x, out=out)
    assert (lib.numpy(room) == 1).all()


@writable
def test_an_overlap_with_another_argument_is_refused(lib):
    x, out = lib.array(random(10, 9)), lib.array(random(10, 10))
    for name, value in {"bias": out[3], "prototypes": out[:, :9]}.items():
        with pytest.raises(ValueError, match=f"out overlaps {name}"):
            ms.project(x, **{name: value}, out=out)


def test_a_read_only_array_is_refused():
    with pytest.raises(ValueError, match="out is read-only"):
        ms.project(random(2, 9), out=np.broadcast_to(np.float32(0), (2, 10)))


@both
def test_other_libraries_are_refused(function, more):
    x, out = random(2, 9), random(2, 9 + more)
    with pytest.raises(TypeError, match="is a array_api_strict array; leave it out"):
        function(Library.load("strict").array(x), out=out)
    with pytest.raises(TypeError, match="is a numpy array but out is a torch array"):
        function(x, out=need("torch").from_numpy(out))
    with pytest.raises(TypeError, match="is a dask array; leave it out"):
        function(need("dask.array").from_array(x), out=out)


def test_another_device_is_refused(two_gpus):
    with two_gpus.cuda.Device(1):
        out = two_gpus.empty((2, 10), "f4")
    with pytest.raises(ValueError, match=r"x is on .* 0> but out is on .* 1>"):
        ms.project(two_gpus.ones((2, 9), "f4"), out=out)


@pytest.mark.parametrize("name", ["x", "bias", "out"])
def test_a_gradient_is_refused_unless_it_is_switched_off(name):
    torch = need("torch")
    arguments = {"x": torch.zeros(2, 9), "bias": torch.ones(10), "out": torch.zeros(2, 10)}
    arguments[name].requires_grad_()
    with pytest.raises(ValueError, match=f"{name} requires a gradient"):
        ms.project(**arguments)
    with torch.no_grad():
        assert (ms.project(**arguments) == 1).all()


def test_autograd_notices_that_saved_values_were_overwritten():
    torch = need("torch")
    out = torch.ones(2, 10)
    loss = (torch.ones(10, requires_grad=True) * out).sum()
    ms.project(torch.ones(2, 9), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_under_vmap_and_compile():
    torch = need("torch")
    x, outs = torch.randn(3, 2, 9), torch.zeros(2, 3, 2, 10)
    torch.vmap(lambda x, out: ms.project(x, out=out))(x, outs[0])
    torch.compile(ms.project, backend="eager", fullgraph=True)(x, out=outs[1])
    torch.testing.assert_close(outs, ms.project(x).expand_as(outs))


def test_out_keeps_a_captured_calls_scratch_memory(cupy):
    pool, rows = cupy.cuda.MemoryPool(), random(2, 20_000)  # so few that they are split, which needs scratch
    with cupy.cuda.using_allocator(pool.malloc), cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.asarray(rows)
        before, outs = pool.used_bytes(), cupy.zeros((2, 2, 20_001), "f4")
        ms.project(x, out=outs[0])
        stream.synchronize()
        stream.begin_capture()
        ms.project(x, out=outs[1])
        graph = stream.end_capture()
        others = [cupy.full(128, 7, "i4") for _ in range(pool.free_bytes() // 512)]  # every free byte of the pool
        graph.launch(stream)
        np.testing.assert_array_equal(*outs.get())
        assert all((other.get() == 7).all() for other in others)
        del outs, others
        assert pool.used_bytes() == before
