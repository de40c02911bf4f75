"""Gradients, and torch's machinery around the operators."""

import copy
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maxsep_gpu as ms

from .. import reference
from ..libraries import ON_GPU, need

torch = need("torch")
F = torch.nn.functional

from maxsep_gpu._backends.torch.ops import ops  # noqa: E402
from maxsep_gpu.nn import SimplexHead  # noqa: E402

# torch's compiler and forward mode use parts of torch that torch deprecates.
pytestmark = pytest.mark.filterwarnings(r"ignore:.*torch\.jit\.(script|trace)")


@pytest.fixture(scope="module", params=["cpu", "cuda"] if ON_GPU else ["cpu"])
def device(request):
    return request.param


def leaves(device, *shapes, dtype=torch.float64, seed=0):
    rng = np.random.default_rng(seed)
    return [torch.tensor(rng.standard_normal(s), dtype=dtype, device=device, requires_grad=True) for s in shapes]


def dense(x, radius=1.0, normalize=False, bias=None):
    matrix = torch.tensor(reference.helmert(x.shape[-1]), dtype=x.dtype, device=x.device)
    return radius * (F.normalize(x, dim=-1) if normalize else x) @ matrix.T + (0 if bias is None else bias)


def labels_for(x):
    return torch.arange(x.shape[0], device=x.device) % (x.shape[1] + 1)


OPERATIONS = {
    "project": lambda x, **head: ms.project(x, **head),
    "logsumexp": lambda x, **head: ms.logsumexp(x, **head),
    "topk": lambda x, **head: ms.topk(x, 2, **head).values,
    "cross_entropy": lambda x, **head: ms.cross_entropy(x, labels_for(x), label_smoothing=0.1, **head),
    "backproject": lambda x, bias, radius, **_: ms.backproject(x * bias[1:], radius=radius),
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("k", [3, 130])
def test_first_and_second_derivatives(device, name, normalize, k):
    def function(x, bias):
        return OPERATIONS[name](x, radius=0.7, normalize=normalize, bias=bias)

    inputs, options = leaves(device, (2, k), (k + 1,)), {"fast_mode": k > 3, "nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, **options)


@pytest.mark.parametrize("function", [ms.project, ms.logsumexp, lambda x, w, **head: ms.topk(x, 2, w, **head).values])
@pytest.mark.parametrize("normalize", [False, True])
def test_explicit_prototypes_get_their_gradient(device, function, normalize, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._scoring.explicit.TILE", 6)
    x, w, bias = leaves(device, (3, 4), (5, 4), (5,))
    check = lambda x, w, bias: function(x, w, radius=2.0, normalize=normalize, bias=bias)  # noqa: E731
    assert torch.autograd.gradcheck(check, (x, w, bias), nondet_tol=1e-12)
    assert torch.autograd.gradcheck(check, (x.detach(), w, bias.detach()))


def test_a_tile_of_inactive_classes_has_no_gradient(device, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._scoring.explicit.TILE", 6)
    x, w = leaves(device, (3, 4), (6, 4))
    bias = torch.tensor([-np.inf, -np.inf, 0, 0, 0, -np.inf], device=device)
    ours = torch.autograd.grad(ms.logsumexp(x, w, bias=bias).sum(), (x, w))
    torch.testing.assert_close(ours, torch.autograd.grad((x @ w.T + bias).logsumexp(1).sum(), (x, w)))


@given(
    rows=st.integers(1, 20),
    k=st.sampled_from([2, 9, 127, 128, 300, 500]),
    radius=st.floats(0.1, 10),
    flags=st.tuples(*[st.booleans()] * 4),
    label_smoothing=st.sampled_from([0.0, 0.1, 1.0]),
    ignore_index=st.sampled_from([-100, 0]),
    reduction=st.sampled_from(["mean", "sum", "none"]),
    seed=st.integers(0, 2**16),
)
def test_cross_entropy_equals_stock_torch(device, rows, k, radius, flags, seed, **options):
    normalize, biased, weighted, single = flags
    x, bias, weight = leaves(device, (rows, k), (k + 1,), (k + 1,), seed=seed)
    labels = torch.tensor(np.random.default_rng(seed).integers(k + 1, size=rows), device=device)
    labels[1::3], labels[0] = options["ignore_index"], k
    head = {"radius": radius, "normalize": normalize, "bias": bias if biased else None}
    options["weight"] = weight.detach().abs() + 0.1 if weighted else None

    ours = ms.cross_entropy(x.float() if single else x, labels, **head, **options).double()
    stock = F.cross_entropy(dense(x, **head), labels, **options)
    upstream, inputs = leaves(device, stock.shape, seed=seed + 1)[0].detach(), (x, bias) if biased else (x,)
    tolerance = dict.fromkeys(("rtol", "atol"), (2e-5 if single else 1e-11) * max(1, radius))
    torch.testing.assert_close(ours, stock, **tolerance)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs, upstream) for loss in (ours, stock)), **tolerance)


def test_unreduced_loss(device):
    x = torch.tensor([[1.0, 0], [1, 0]], device=device, requires_grad=True)
    for given_x in (x.detach(), x):
        losses = ms.cross_entropy(given_x, [0, 1], reduction="none")
        assert losses.tolist() == pytest.approx([0.368981, 1.868981], abs=1e-6)
    losses.backward(torch.tensor([1.0, 0], device=device))
    np.testing.assert_allclose(x.grad.cpu(), [[-0.462842, 0], [0, 0]], atol=1e-6)


@pytest.mark.parametrize("k", [5, 1000])
def test_a_confident_row_has_no_loss_and_no_gradient(device, k):
    x = (1e4 * ms.prototypes(k, xp=torch, device=device, classes=[0, k // 2, k])).requires_grad_()
    loss = ms.cross_entropy(x, [0, k // 2, k])
    loss.backward()
    assert loss == 0
    assert x.grad.abs().max() == 0


def test_with_every_row_ignored_the_mean_is_nan_and_the_gradient_zero(device):
    (x,) = leaves(device, (2, 3))
    loss = ms.cross_entropy(x, [-100, -100])
    loss.backward()
    assert loss.isnan()
    assert x.grad.abs().max() == 0


def test_bfloat16_is_not_read_as_float16(device):
    x = torch.tensor([1.0, 0], dtype=torch.bfloat16, device=device, requires_grad=True)
    z = ms.project(x, radius=0.5)
    z[0].backward()
    assert (z.dtype, z.tolist(), x.grad.tolist()) == (torch.bfloat16, [0.5, -0.25, -0.25], [0.5, 0])


def test_weight_has_no_gradient(device):
    x, weight = leaves(device, (1, 2), (3,))
    with pytest.raises(ValueError, match="no gradient for weight"):
        ms.cross_entropy(x, [0], weight=weight)


def test_training_runs_the_operators(device):
    (x,) = leaves(device, (4, 9))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True) as profile:
        (ms.cross_entropy(x, labels_for(x)) + ms.project(x).sum()).backward()
    names = {event.name for event in profile.events()}
    assert {"maxsep::loss", "maxsep::gradient", "maxsep::project", "maxsep::backproject"} <= names
    assert "aten::cumsum" not in names


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_opcheck(device, dtype):
    (x,), (bias,) = leaves(device, (3, 5), dtype=dtype), leaves(device, (6,), dtype=torch.float32)
    head, target = (0.5, True, bias, True), (labels_for(x), bias.detach().abs(), 0.1, -100)
    frozen = (x.detach(), 0.5, True, bias.detach(), True)
    state, upstream = ops.loss(*frozen, *target)[2], torch.ones(3, device=device)
    for operator, arguments in [
        (ops.project, (x, *head)),
        (ops.backproject, (x, 0.5)),
        (ops.predict, frozen),
        (ops.topk, (x, *head, 2)),
        (ops.loss, (x, *head, *target)),
        (ops.loss, (x, 1.0, False, None, True, None, None, 0.0, 0)),
        (ops.gradient, (*frozen, *target, state, upstream, True)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def everything(x, bias, w):
    head = {"radius": 0.7, "normalize": True, "bias": bias}
    results = [operation(x, **head) for operation in OPERATIONS.values()]
    results += [ms.logsumexp(x, w, **head), ms.project(x, w, **head), ms.topk(x, 2, w).values, ms.predict(x, **head)]
    return sum(result.sum() for result in results)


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


def test_per_sample_gradients(device):
    (x,) = leaves(device, (4, 6))
    labels = labels_for(x)
    ours = torch.vmap(torch.func.grad(ms.cross_entropy))(x, labels)
    torch.testing.assert_close(ours, torch.autograd.grad(F.cross_entropy(dense(x), labels, reduction="sum"), x)[0])
    torch.testing.assert_close(
        torch.vmap(ms.cross_entropy)(x, labels), F.cross_entropy(dense(x), labels, reduction="none")
    )


class TestHead:
    @pytest.fixture
    def setting(self, device):
        torch.manual_seed(0)
        features = torch.randn(8, 16, device=device)
        return SimplexHead(16, 5, radius=0.5).to(device), features, torch.arange(8, device=device) % 5

    def test_logits_loss_and_state(self, setting):
        head, features, labels = setting
        torch.testing.assert_close(head(features), dense(head.linear(features), 0.5))
        stock = F.cross_entropy(head(features), labels, label_smoothing=0.2, reduction="sum")
        torch.testing.assert_close(head.loss(features, labels, label_smoothing=0.2, reduction="sum"), stock)
        assert {k: tuple(v.shape) for k, v in head.state_dict().items()} == {
            "linear.weight": (4, 16),
            "linear.bias": (4,),
        }

    @pytest.mark.parametrize("bias", [True, False])
    def test_to_linear(self, setting, device, bias):
        head, features = SimplexHead(16, 5, radius=3.0, bias=bias).to(device), setting[1]
        torch.testing.assert_close(head.to_linear()(features), head(features))
        with pytest.raises(ValueError, match="normalize"):
            SimplexHead(16, 5, normalize=True).to_linear()

    def test_autocast(self, setting, device):
        head, features, labels = setting
        with torch.autocast(device, torch.bfloat16):
            logits, loss = head(features), head.loss(features, labels)
        assert (logits.dtype, loss.dtype) == (torch.bfloat16, torch.float32)
        exact = torch.autograd.grad(head.loss(features, labels), head.linear.weight)
        torch.testing.assert_close(torch.autograd.grad(loss, head.linear.weight), exact, rtol=0.02, atol=0.002)

    def test_export(self, setting):
        head, features, _ = setting
        torch.testing.assert_close(torch.export.export(head, (features,)).module()(2 * features), head(2 * features))

    def test_compiled_loss(self, setting):
        head, features, labels = setting
        compiled = torch.compile(head.loss, fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(compiled(features, labels), head.loss(features, labels))

    def test_it_learns(self, setting):
        head, features, labels = setting
        optimizer = torch.optim.SGD(head.parameters(), lr=2)
        for _ in range(50):
            optimizer.zero_grad()
            head.loss(features, labels).backward()
            optimizer.step()
        assert torch.equal(head(features).argmax(1), labels)


def distributed_step(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.manual_seed(0)
    head, features, labels = SimplexHead(6, 4), torch.randn(2, 5, 6), torch.randint(4, (2, 5))
    whole = copy.deepcopy(head)
    parallel = torch.nn.parallel.DistributedDataParallel(head)
    F.cross_entropy(parallel(features[rank]), labels[rank]).backward()
    whole.loss(features, labels).backward()
    torch.save((head.linear.weight.grad, whole.linear.weight.grad), f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


def test_ddp_averages_the_gradients_of_two_processes(tmp_path):
    torch.multiprocessing.spawn(distributed_step, (tmp_path,), nprocs=2)
    for rank in range(2):
        torch.testing.assert_close(*torch.load(tmp_path / f"{rank}.pt"))
