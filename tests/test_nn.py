"""SimplexHead. tests/backends/torch/test_fused.py checks its loss and gradients against stock torch."""

import copy
import os

import numpy as np
import pytest

import maxsep_gpu as ms

from .libraries import need
from .tensors import DEVICES, F, dense, ignore_deprecated_jit, torch

peak_tensor_bytes = need("benchmarks.tensor_memory").peak_tensor_bytes
SimplexHead = ms.nn.SimplexHead
pytestmark = ignore_deprecated_jit


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def setting(device, monkeypatch):
    """A head, features and labels, in three bands."""
    for name in ("BAND", "GPU_BAND"):
        monkeypatch.setattr(f"maxsep_gpu._backends.bands.{name}", 1)
    torch.manual_seed(0)
    features = torch.randn(20, 8, device=device)
    return SimplexHead(8, 5, radius=0.5, device=device), features, torch.arange(20, device=device) % 5


def test_logits_loss_and_state(setting):
    head, features, labels = setting
    torch.testing.assert_close(head(features), dense(head.linear(features), 0.5))
    stock = F.cross_entropy(head(features), labels, label_smoothing=0.2, reduction="none")
    for loss in (head, head.loss):
        ours = loss(features.reshape(4, 5, 8), labels.reshape(4, 5), label_smoothing=0.2, reduction="none")
        torch.testing.assert_close(ours, stock.reshape(4, 5))
    assert {k: tuple(v.shape) for k, v in head.state_dict().items()} == {"linear.weight": (4, 8), "linear.bias": (4,)}


def test_device_and_dtype():
    head = SimplexHead(8, 5, device="meta", dtype=torch.float64)
    logits = head(torch.empty(3, 8, device="meta", dtype=torch.float64))
    assert (logits.shape, logits.dtype, logits.is_meta, head.out_features) == ((3, 5), torch.float64, True, 5)
    assert torch.nn.utils.skip_init(SimplexHead, 8, 5).linear.weight.is_cpu


@pytest.mark.parametrize("normalize", [False, True])
def test_predict_topk_and_logsumexp(setting, normalize):
    head, features, _ = setting
    head.normalize, bias = normalize, torch.linspace(0, 0.3, 5, device=features.device)
    logits, best = head(features, bias=bias), head.topk(features, 2, bias=bias)
    torch.testing.assert_close(head.predict(features, bias=bias), logits.argmax(1))
    torch.testing.assert_close(best.indices, logits.topk(2).indices)
    ours, stock = (best.values, head.logsumexp(features, bias=bias)), (logits.topk(2).values, logits.logsumexp(1))
    torch.testing.assert_close(ours, stock)
    torch.testing.assert_close(
        *(torch.autograd.grad((a.sum(1) * b).sum(), head.parameters()) for a, b in (ours, stock))
    )
    assert (head.predict(features[0]).shape, head.predict(features[:0]).shape) == ((), (0,))


@pytest.mark.parametrize("score", [SimplexHead.predict, SimplexHead.logsumexp, lambda head, x: head.topk(x, 3)])
def test_scoring_never_holds_the_logits(setting, device, score):
    head, features = SimplexHead(16, 2000, device=device), torch.randn(512, 16, device=device)
    score(head, features)
    assert peak_tensor_bytes(lambda: score(head, features), device) < 512 * 2000 * 4 / 4


def test_bad_features(setting):
    head, features, labels = setting
    with pytest.raises(ValueError, match="in_features = 8, got 7"):
        head(features[:, 1:], labels)
    with pytest.raises(RuntimeError, match="dtype"):
        head(features.double(), labels)
    with pytest.raises(TypeError, match="label_smoothing"):
        head(features, label_smoothing=0.1)
    features[17, 0] = torch.nan
    with pytest.raises(ValueError, match="row 17 of x holds a NaN"):
        head.predict(features)


class Doubled(torch.nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


CHANGES = {
    "forward hook": lambda linear: linear.register_forward_hook(lambda _, inputs, output: 2 * output),
    "pre-hook": lambda linear: linear.register_forward_pre_hook(lambda _, inputs: 2 * inputs[0]),
    "backward hook": lambda linear: linear.register_full_backward_hook(lambda _, inputs, outputs: (2 * inputs[0],)),
    "subclass": lambda linear: setattr(linear, "__class__", Doubled),
    "new forward": lambda linear: setattr(linear, "forward", lambda x: 2 * F.linear(x, linear.weight, linear.bias)),
    "parametrization": torch.nn.utils.parametrizations.spectral_norm,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_hooked_or_replaced_linear_layer_is_called(setting, change):
    head, features, labels = setting
    change(head.linear)
    inputs = (features.requires_grad_(), *head.eval().parameters())
    ours, stock = head(features, labels), F.cross_entropy(dense(head.linear(features), 0.5), labels)
    torch.testing.assert_close(*((loss, torch.autograd.grad(loss, inputs)) for loss in (ours, stock)))
    torch.testing.assert_close(head.logsumexp(features), head(features).logsumexp(1))


@pytest.mark.parametrize("bias", [True, False])
def test_to_linear(setting, device, bias):
    head, features = SimplexHead(8, 5, radius=3.0, bias=bias, device=device), setting[1]
    torch.testing.assert_close(head.to_linear()(features), head(features))
    with pytest.raises(ValueError, match="normalize"):
        SimplexHead(16, 5, normalize=True).to_linear()


def test_under_sgd_the_head_is_a_rescaled_linear_head():
    torch.manual_seed(0)
    head, features = SimplexHead(8, 5, radius=0.3, dtype=torch.float64), torch.randn(20, 8, dtype=torch.float64)
    linear, labels, factor = head.to_linear(), torch.arange(20) % 5, 0.3**2 * 5 / 4
    optimizers = [
        torch.optim.SGD(head.parameters(), lr=0.5, momentum=0.9, weight_decay=1e-3),
        torch.optim.SGD(linear.parameters(), lr=0.5 * factor, momentum=0.9, weight_decay=1e-3 / factor),
    ]
    first = head(features, labels)
    for _ in range(100):
        for optimizer, loss in zip(
            optimizers, (head(features, labels), F.cross_entropy(linear(features), labels)), strict=True
        ):
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    assert head(features, labels) < 0.75 * first
    torch.testing.assert_close(head(features), linear(features), rtol=0, atol=1e-12)


def test_autocast(setting, device):
    head, features, labels = setting
    with torch.autocast(device, torch.bfloat16):
        logits, loss = head(features), head(features.bfloat16(), labels)
    assert (logits.dtype, loss.dtype) == (torch.bfloat16, torch.float32)
    exact = torch.autograd.grad(head(features, labels), head.linear.weight)
    torch.testing.assert_close(torch.autograd.grad(loss, head.linear.weight), exact, rtol=0.02, atol=0.002)


@pytest.mark.slow
def test_the_compiled_head_stays_fused_and_follows_its_batch_size(setting):
    head, features, labels = setting
    graphs = []
    compiled = torch.compile(head, fullgraph=True, backend=lambda graph, _: graphs.append(graph.code) or graph)
    for rows in (20, 19, 17, 3):
        arguments = (features[:rows], labels[:rows])
        torch.testing.assert_close(compiled(*arguments, margin=0.2), head(*arguments, margin=0.2))
    assert ["linear_loss" in code for code in graphs] == [True, True, False]


@pytest.mark.slow
def test_an_exported_head_has_only_standard_operators(setting):
    head, features, _ = setting
    program = torch.export.export(head, (features,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    torch.testing.assert_close(program.module()(2 * features[:7]), head(2 * features[:7]))
    assert "ops.maxsep" not in program.graph_module.code


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")  # from inside torch's exporters
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")  # the old exporter traces even the number of classes
@pytest.mark.parametrize(
    ("dynamo", "classes", "normalize"), [(True, 100, True), (False, 5, False), (False, 2000, True)]
)
def test_onnx_export_matches_in_onnxruntime(tmp_path, dynamo, classes, normalize):
    runtime, path = need("onnxruntime"), tmp_path / "head.onnx"
    need("onnxscript")
    head, features = SimplexHead(8, classes, radius=2.0, normalize=normalize).eval(), torch.randn(7, 8)
    free = {"dynamic_shapes": ({0: "rows"},)} if dynamo else {"dynamic_axes": {"features": {0: "rows"}}}
    torch.onnx.export(head, (features[:2],), path, input_names=["features"], dynamo=dynamo, **free)
    (logits,) = runtime.InferenceSession(path).run(None, {"features": features.numpy()})
    np.testing.assert_allclose(logits, head(features).detach(), atol=1e-5)


def test_symbolic_tracing(setting):
    head, features, labels = setting

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = head

        def forward(self, x, y):
            return self.head(x), self.head(x, y, margin=0.1), self.head.predict(x), self.head.topk(x, 2).values

    traced = torch.fx.symbolic_trace(head)
    torch.testing.assert_close((traced(features), traced(features, labels)), (head(features), head(features, labels)))
    torch.testing.assert_close(torch.fx.symbolic_trace(Network())(features, labels), Network()(features, labels))


def distributed_steps(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.manual_seed(0)
    head, features, labels = SimplexHead(6, 50_000), torch.randn(2, 100, 6), torch.randint(50_000, (2, 100))
    whole, parallel = copy.deepcopy(head), torch.nn.parallel.DistributedDataParallel(head)
    for model, batch in ((parallel, (features[rank], labels[rank])), (whole, (features, labels))):
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        for _ in range(2):
            optimizer.zero_grad()
            model(*batch, label_smoothing=0.1).backward()
            optimizer.step()
    torch.save((head.state_dict(), whole.state_dict()), f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_two_ddp_processes_train_as_one_does_on_both_batches(tmp_path):
    torch.multiprocessing.spawn(distributed_steps, (tmp_path,), nprocs=2)
    for rank in range(2):
        torch.testing.assert_close(*torch.load(tmp_path / f"{rank}.pt"))
