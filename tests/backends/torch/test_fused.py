"""A linear layer fused with its loss, beside stock torch. Bands of a few rows make small problems take the operator."""

import itertools

import pytest

import maxsep_gpu as ms

from ...libraries import need
from ...tensors import DEVICES, F, dense, ignore_deprecated_jit, leaves, stock_loss, torch

peak_tensor_bytes = need("benchmarks.tensor_memory").peak_tensor_bytes
pytestmark = [pytest.mark.parametrize("device", DEVICES), ignore_deprecated_jit]

ROWS, FEATURES, CLASSES = 11, 3, 7
TARGETS = ["numbers", "margins", "probabilities"]


@pytest.fixture(autouse=True)
def bands_of_four_rows(monkeypatch):
    for name in ("BAND", "GPU_BAND"):
        monkeypatch.setattr(f"maxsep_gpu._backends.bands.{name}", 4 * CLASSES)


def problem(device, kind, target, normalize=False, dtype=torch.float64, **options):
    """Our loss and stock torch's, as functions of the same tensors, and those tensors."""
    shapes = {"x": (ROWS, CLASSES - 1 if kind == "simplex" else FEATURES), "bias": (CLASSES,)}
    shapes |= {"explicit": {"matrix": (CLASSES, FEATURES)}, "simplex": {}}.get(
        kind, {"matrix": (CLASSES - 1, FEATURES), "offset": (CLASSES - 1,)}
    )
    shapes |= {"margin": (CLASSES,)} if target == "margins" else {}
    tensors = dict(zip(shapes, leaves(device, *shapes.values(), dtype=dtype), strict=True))
    labels = torch.arange(ROWS, device=device) % CLASSES
    labels[5] = -100
    if target == "probabilities":
        labels = leaves(device, (ROWS, CLASSES), dtype=dtype, seed=1)[0].detach().softmax(1)
    head = ms.nn.SimplexHead(FEATURES, CLASSES, radius=1.5, normalize=normalize, device=device, dtype=dtype)

    def ours(t):
        given = {"bias": t["bias"], "margin": t.get("margin", 0.0), **options}
        if kind == "head":
            parameters = {"linear.weight": t["matrix"], "linear.bias": t["offset"]}
            return torch.func.functional_call(head, parameters, (t["x"], labels), given)
        return ms.cross_entropy(t["x"], labels, prototypes=t.get("matrix"), radius=1.5, normalize=normalize, **given)

    def stock(t):
        if kind == "explicit":
            x, matrix = (F.normalize(t[name]) if normalize else t[name] for name in ("x", "matrix"))
            products = x @ matrix.T
        else:
            products = dense(F.linear(t["x"], t["matrix"], t["offset"]) if kind == "head" else t["x"], 1.0, normalize)
        return stock_loss(products, labels, 1.5, t["bias"], t.get("margin"), **options)

    return ours, stock, tensors


def with_gradients(loss, tensors):
    upstream = torch.linspace(0.5, 2, loss.numel(), device=loss.device, dtype=loss.dtype).reshape(loss.shape)
    return loss, torch.autograd.grad(loss, list(tensors.values()), upstream)


@pytest.mark.parametrize("kind", ["head", "explicit", "simplex"])
@pytest.mark.parametrize("target", TARGETS)
def test_losses_and_gradients_equal_stock_torchs(device, kind, target):
    weight = torch.linspace(0.5, 2, CLASSES, dtype=torch.float64, device=device)
    extras = [{}, {"weight": weight, "label_smoothing": 0.2}]
    for normalize, reduction, options in itertools.product([False, True], ["mean", "sum", "none"], extras):
        ours, stock, tensors = problem(device, kind, target, normalize, reduction=reduction, **options)
        expected = with_gradients(stock(tensors), tensors)
        torch.testing.assert_close(with_gradients(ours(tensors), tensors), expected, rtol=1e-10, atol=1e-10)
        with torch.no_grad():
            torch.testing.assert_close(ours(tensors), expected[0])


@pytest.mark.parametrize("target", TARGETS)
def test_a_head_with_many_rows_folds_the_simplex_into_its_weights(device, target, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._scoring.linear_simplex.FOLD_ROWS", 1)
    ours, stock, tensors = problem(device, "head", target)
    torch.testing.assert_close(with_gradients(ours(tensors), tensors), with_gradients(stock(tensors), tensors))
    torch.testing.assert_close(torch.func.grad(ours)(tensors), torch.func.grad(stock)(tensors))


@pytest.mark.parametrize("trained", ["x", "matrix", "offset", "bias", "margin"])
def test_one_trained_tensor_and_a_second_backward_pass(device, trained):
    ours, stock, tensors = problem(device, "head", "margins")
    tensors = {name: tensor.requires_grad_(name == trained) for name, tensor in tensors.items()}
    loss, expected = ours(tensors), torch.autograd.grad(stock(tensors), tensors[trained])
    for _ in range(2):
        torch.testing.assert_close(torch.autograd.grad(loss, tensors[trained], retain_graph=True), expected)


@pytest.mark.parametrize("kind", ["head", "explicit", "simplex"])
@pytest.mark.parametrize("target", TARGETS)
def test_second_derivatives_and_torch_func(device, kind, target):
    ours, stock, tensors = problem(device, kind, target, normalize=True)

    def derivatives(loss):
        first = torch.autograd.grad(loss(tensors), list(tensors.values()), create_graph=True)
        second = torch.autograd.grad(sum((gradient**2).sum() for gradient in first), list(tensors.values()))
        batch = {name: torch.stack([tensor, 2 * tensor]) for name, tensor in tensors.items()}
        mapped = with_gradients(torch.vmap(loss)(batch), tensors)
        return first, second, mapped, torch.func.grad(loss)(tensors), torch.func.jvp(loss, (tensors,), (tensors,))

    torch.testing.assert_close(derivatives(ours), derivatives(stock))


@pytest.mark.parametrize("explicit", [False, True])
def test_probabilities_get_their_gradient(device, explicit):
    x, matrix, teacher = leaves(device, (ROWS, CLASSES - 1), (CLASSES, CLASSES - 1), (ROWS, CLASSES))
    ours = ms.cross_entropy(x, teacher.softmax(1), prototypes=matrix if explicit else None, label_smoothing=0.1)
    stock = F.cross_entropy(x @ matrix.T if explicit else dense(x), teacher.softmax(1), label_smoothing=0.1)
    torch.testing.assert_close(*(torch.autograd.grad(loss, (x, teacher)) for loss in (ours, stock)))


@pytest.mark.parametrize("kind", ["head", "explicit"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16], ids=str)
def test_autocast(device, kind, target, half):
    ours, stock, tensors = problem(device, kind, target, dtype=torch.float32)
    with torch.autocast(device, half):
        loss = ours(tensors)
    exact, tolerance = with_gradients(stock(tensors), tensors), 4 * torch.finfo(half).eps
    torch.testing.assert_close(with_gradients(loss, tensors), exact, rtol=tolerance, atol=tolerance)
    assert loss != ours(tensors)  # so the product was in half precision


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "target", "reduction", "backend"),
    [
        ("head", "margins", "mean", "inductor"),
        ("head", "probabilities", "none", "aot_eager"),
        ("explicit", "numbers", "sum", "aot_eager"),
        ("simplex", "margins", "mean", "aot_eager"),
        ("simplex", "probabilities", "mean", "aot_eager"),
    ],
)
def test_compile_without_a_graph_break(device, kind, target, reduction, backend, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._scoring.linear_simplex.FOLD_ROWS", 1)
    torch.compiler.reset()
    ours, stock, tensors = problem(device, kind, target, normalize=backend != "inductor", reduction=reduction)
    compiled = torch.compile(ours, fullgraph=True, backend=backend)
    torch.testing.assert_close(with_gradients(compiled(tensors), tensors), with_gradients(stock(tensors), tensors))


@pytest.mark.slow
@pytest.mark.parametrize(("summed", "wanted"), [(True, "x matrix"), (False, "")])
def test_opcheck(device, summed, wanted):
    from maxsep_gpu._backends.torch.fused import ops

    x, matrix, offset = leaves(device, (ROWS, FEATURES), (CLASSES, FEATURES), (CLASSES,))
    target = (torch.arange(ROWS, device=device) % CLASSES, None, 0.1, -100, None)
    arguments = (x, matrix, offset, x.dtype, 1.5, False, None, True, *target, summed, None, wanted)
    assert set(torch.library.opcheck(ops.linear_loss, arguments).values()) == {"SUCCESS"}


def test_with_every_row_ignored_the_mean_is_nan_and_the_gradient_zero(device):
    x, matrix = leaves(device, (ROWS, FEATURES), (CLASSES, FEATURES))
    loss = ms.cross_entropy(x, [-100] * ROWS, prototypes=matrix, margin=0.3)
    loss.backward()
    assert (loss.isnan(), x.grad.abs().max(), matrix.grad.abs().max()) == (True, 0, 0)


@pytest.mark.parametrize("kind", ["head", "explicit"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_no_pass_holds_the_logits(device, kind, target, reduction, monkeypatch):
    rows, classes = 512, 2000
    for name in ("BAND", "GPU_BAND"):
        monkeypatch.setattr(f"maxsep_gpu._backends.bands.{name}", 16 * classes)
    x, matrix = leaves(device, (rows, 4), (classes, 4), dtype=torch.float32)
    head, labels = ms.nn.SimplexHead(4, classes, device=device), torch.arange(rows, device=device)
    labels = F.one_hot(labels, classes).float() if target == "probabilities" else labels
    options = {"margin": 0.2 if target == "margins" else 0.0, "reduction": reduction}

    def step():
        loss = (
            head(x, labels, **options) if kind == "head" else ms.cross_entropy(x, labels, prototypes=matrix, **options)
        )
        loss.sum().backward()

    step()  # cuBLAS allocates its workspace once
    assert 16 * classes * 4 < peak_tensor_bytes(step, device) < rows * classes * 4 / 4
