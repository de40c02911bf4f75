"""The derivatives of the torch operators."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maxsep_gpu as ms

from ...tensors import DEVICES, OPERATIONS, F, dense, ignore_deprecated_jit, labels_for, leaves, torch

pytestmark = [pytest.mark.parametrize("device", DEVICES), ignore_deprecated_jit]


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("k", [3, 130])
def test_first_and_second_derivatives(device, name, normalize, k):
    def function(x, bias):
        return OPERATIONS[name](x, radius=0.7, normalize=normalize, bias=bias)

    inputs, options = leaves(device, (2, k), (k + 1,)), {"fast_mode": k > 3, "nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, **options)


@pytest.mark.parametrize(
    "function", [ms.project, ms.logsumexp, lambda x, w, **scoring: ms.topk(x, 2, w, **scoring).values]
)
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
    scoring = {"radius": radius, "normalize": normalize, "bias": bias if biased else None}
    options["weight"] = weight.detach().abs() + 0.1 if weighted else None

    ours = ms.cross_entropy(x.float() if single else x, labels, **scoring, **options).double()
    stock = F.cross_entropy(dense(x, **scoring), labels, **options)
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


def test_per_sample_gradients(device):
    (x,) = leaves(device, (4, 6))
    labels = labels_for(x)
    ours = torch.vmap(torch.func.grad(ms.cross_entropy))(x, labels)
    torch.testing.assert_close(ours, torch.autograd.grad(F.cross_entropy(dense(x), labels, reduction="sum"), x)[0])
    torch.testing.assert_close(
        torch.vmap(ms.cross_entropy)(x, labels), F.cross_entropy(dense(x), labels, reduction="none")
    )
