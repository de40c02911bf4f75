"""The path that torch CUDA tensors take, with FakeTensorMode's tensors: shapes, types and devices, but no values."""

import pytest

import maxsep_gpu as ms
from maxsep_gpu._backends import adapters

from ...tensors import torch


@pytest.fixture
def operators(monkeypatch):
    """Runs the test under FakeTensorMode, and collects the names of our operators that are called."""
    from torch._subclasses import FakeTensorMode
    from torch.utils._python_dispatch import TorchDispatchMode

    names = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.namespace == "maxsep":
                names.add(operator.__name__.partition(".")[0])
            return operator(*args, **(kwargs or {}))

    monkeypatch.setattr(adapters, "has_kernels", lambda number: True)
    with FakeTensorMode(), Recorder():
        yield names


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_shapes_types_and_devices(operators, dtype):
    where, real = torch.device("cuda", 0), torch.promote_types(dtype, torch.float32)
    x, labels = torch.empty(4096, 9, dtype=dtype, device=where), torch.empty(4096, dtype=torch.int64, device=where)
    matrix, bias = torch.empty(50_000, 9, dtype=dtype, device=where), torch.empty(10, device=where)
    best = ms.topk(x, 3, bias=bias)
    arguments = (x, 1.0, False, bias.to(real), True, labels, None, 0.0, -100)
    losses, _, state = torch.ops.maxsep.loss(*arguments)
    dx, dbias = torch.ops.maxsep.gradient(*arguments, state, losses, True)
    for result, shape, result_dtype in [
        (ms.project(x, bias=bias), (4096, 10), dtype),
        (ms.backproject(x), (4096, 8), dtype),
        (ms.predict(x), (4096,), torch.int64),
        (best.values, (4096, 3), real),
        (best.indices, (4096, 3), torch.int64),
        (ms.logsumexp(x), (4096,), real),
        (ms.cross_entropy(x, labels, reduction="none"), (4096,), real),
        (ms.cross_entropy(x, labels, prototypes=matrix), (), real),
        (dx, (4096, 9), dtype),
        (dbias, (10,), real),
    ]:
        assert (result.shape, result.dtype, result.device) == (shape, result_dtype, where)
    assert operators == {"project", "backproject", "predict", "topk", "loss", "gradient", "linear_loss"}
