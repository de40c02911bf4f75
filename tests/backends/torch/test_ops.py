"""The torch operators under torch's own checks, its compiler, vmap and fake CUDA tensors."""

import importlib

import pytest

import maxsep_gpu as ms

from ...tensors import DEVICES, OPERATIONS, ignore_deprecated_jit, labels_for, leaves, torch

importlib.import_module("maxsep_gpu._backends.torch.ops")
ops = torch.ops.maxsep

pytestmark = [pytest.mark.parametrize("device", DEVICES), ignore_deprecated_jit]


def test_training_runs_the_operators(device):
    (x,) = leaves(device, (4, 9))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True) as profile:
        (ms.cross_entropy(x, labels_for(x)) + ms.project(x).sum()).backward()
    names = {event.name for event in profile.events()}
    assert {"maxsep::loss", "maxsep::gradient", "maxsep::project", "maxsep::backproject"} <= names
    assert "aten::cumsum" not in names


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_opcheck(device, dtype):
    (x,), (bias,) = leaves(device, (3, 5), dtype=dtype), leaves(device, (6,), dtype=torch.float32)
    scoring, target = (0.5, True, bias, True), (labels_for(x), bias.detach().abs(), 0.1, -100)
    frozen = (x.detach(), 0.5, True, bias.detach(), True)
    state, upstream = ops.loss(*frozen, *target)[2], torch.ones(3, device=device)
    for operator, arguments in [
        (ops.project, (x, *scoring)),
        (ops.backproject, (x, 0.5)),
        (ops.predict, frozen),
        (ops.topk, (x, *scoring, 2)),
        (ops.loss, (x, *scoring, *target)),
        (ops.loss, (x, 1.0, False, None, True, None, None, 0.0, 0)),
        (ops.gradient, (*frozen, *target, state, upstream, True)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def everything(x, bias, w):
    scoring = {"radius": 0.7, "normalize": True, "bias": bias}
    results = [operation(x, **scoring) for operation in OPERATIONS.values()]
    results += [
        ms.logsumexp(x, w, **scoring),
        ms.project(x, w, **scoring),
        ms.topk(x, 2, w).values,
        ms.predict(x, **scoring),
    ]
    return sum(result.sum() for result in results)


@pytest.mark.slow
def test_compile_without_a_graph_break(device):
    compiled = torch.compile(everything, fullgraph=True)
    for rows in (3, 5):  # the second size makes the shapes dynamic
        inputs = leaves(device, (rows, 6), (7,), (7, 6), dtype=torch.float32)
        ours, eager = compiled(*inputs), everything(*inputs)
        torch.testing.assert_close(ours, eager)
        torch.testing.assert_close(*(torch.autograd.grad(y, inputs) for y in (ours, eager)), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("in_dims", [(0, None, None), (1, 0, None), (None, 0, 0)])
def test_vmap(device, in_dims):
    shapes = [s if d is None else (*s[:d], 4, *s[d:]) for s, d in zip([(3, 6), (7,), (7, 6)], in_dims, strict=True)]
    inputs = leaves(device, *shapes)
    samples = [[a if d is None else a.select(d, i) for a, d in zip(inputs, in_dims, strict=True)] for i in range(4)]
    ours, looped = torch.vmap(everything, in_dims)(*inputs), torch.stack([everything(*sample) for sample in samples])
    torch.testing.assert_close(ours, looped)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (ours, looped)))
