"""Time and peak memory of a training step (loss and gradients), beside stock torch."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

import maxsep_gpu as ms
from maxsep_gpu.nn import SimplexHead

from .tensor_memory import peak_tensor_bytes
from .timing import machine, options, race_waited, table

DENSE_LIMIT = 2_000  # classes, beyond which the product with the simplex's matrix is left out
STOCK = "nn.Linear, F.cross_entropy"
Step = Callable[[], tuple[Tensor, ...]]


class Size(NamedTuple):
    rows: int
    features: int
    classes: int


def step(loss: Callable[[], Tensor], *leaves: Tensor, autocast: bool = False) -> Step:
    def run() -> tuple[Tensor, ...]:
        with torch.autocast(leaves[0].device.type, torch.bfloat16, enabled=autocast):
            value = loss()
        return value.detach(), *torch.autograd.grad(value, leaves)

    return run


def timed(steps: dict[str, Step], device: str, rounds: int) -> dict[str, float]:
    """Steps follow one another as they do in training, so a GPU's queue stays full and a CPU's threads stay awake."""
    if device == "cuda":
        return race_waited(steps, torch.cuda.synchronize, calls=3, rounds=min(rounds + 1, 3))
    return race_waited(steps, lambda: None, calls=1, rounds=rounds)


def assert_same(ours: tuple[Tensor, ...], stock: tuple[Tensor, ...], tolerance: float = 1e-3) -> None:
    """The loss and the features' gradient, relative to their largest entries."""
    for result, expected in zip(ours[:2], stock[:2], strict=True):
        torch.testing.assert_close(result, expected, rtol=0, atol=tolerance * expected.abs().max().item())


def layer_steps(size: Size, device: str, autocast: bool) -> dict[str, Step]:
    """The same logits, loss and gradient for the features, by each means."""
    head = SimplexHead(size.features, size.classes, device=device)
    linear, labels = head.to_linear(), torch.randint(size.classes, (size.rows,), device=device)
    x = torch.randn(size.rows, size.features, device=device, requires_grad=True)
    losses = {
        "SimplexHead": (head, lambda: head(x, labels)),
        "cross_entropy(prototypes=)": (
            linear,
            lambda: ms.cross_entropy(x, labels, prototypes=linear.weight, bias=linear.bias),
        ),
        STOCK: (linear, lambda: F.cross_entropy(linear(x), labels)),
    }
    if hasattr(F, "linear_cross_entropy") and not autocast:
        chunked = {"linear_bias": linear.bias, "options": torch.nn.LinearCrossEntropyOptions()}
        losses["F.linear_cross_entropy"] = linear, lambda: F.linear_cross_entropy(x, linear.weight, labels, **chunked)
    steps = {name: step(loss, x, *module.parameters(), autocast=autocast) for name, (module, loss) in losses.items()}
    expected = steps[STOCK]()
    for name in steps.keys() - {STOCK}:
        assert_same(steps[name](), expected, 0.05 if autocast else 1e-3)
    return steps


def layer_rows(size: Size, device: str, autocast: bool = False) -> list[list[str]]:
    steps = layer_steps(size, device, autocast)
    seconds = timed(steps, device, rounds=2 if size.classes > 5_000 else 7)
    shape = " x ".join(map("{:,}".format, size)) + ", bfloat16 autocast" * autocast
    return [[shape, name, *figures(steps[name], seconds[name], seconds[STOCK], device)] for name in steps]


def figures(run: Step, seconds: float, stock_seconds: float, device: str) -> list[str]:
    megabytes = peak_tensor_bytes(run, device) / 1e6
    return [f"{seconds * 1e3:,.2f} ms", f"{seconds / stock_seconds:.2f}", f"{megabytes:,.0f} MB"]


def target_rows(size: Size, device: str) -> list[list[str]]:
    """CosFace and class probabilities, against trainable prototypes."""
    x = torch.randn(size.rows, size.features, device=device, requires_grad=True)
    matrix = torch.randn(size.classes, size.features, device=device, requires_grad=True)
    labels = torch.randint(size.classes, (size.rows,), device=device)
    soft = torch.randn(size.rows, size.classes, device=device).softmax(1)

    def stock_cosface() -> Tensor:
        cosines = F.normalize(x) @ F.normalize(matrix).T
        cosines.scatter_add_(1, labels[:, None], torch.full_like(cosines[:, :1], -0.35))
        return F.cross_entropy(30 * cosines, labels)

    pairs = {
        "CosFace": (
            lambda: ms.cross_entropy(x, labels, prototypes=matrix, normalize=True, radius=30, margin=0.35),
            stock_cosface,
        ),
        "probabilities": (
            lambda: ms.cross_entropy(x, soft, prototypes=matrix, radius=0.1),
            lambda: F.cross_entropy(0.1 * x @ matrix.T, soft),
        ),
    }
    rows = []
    for target, (ours, stock) in pairs.items():
        steps = {"cross_entropy(prototypes=)": step(ours, x, matrix), "stock torch": step(stock, x, matrix)}
        assert_same(*(run() for run in steps.values()))
        seconds = timed(steps, device, rounds=2)
        rows += [[target, name, *figures(steps[name], seconds[name], seconds["stock torch"], device)] for name in steps]
    return rows


def simplex_row(k: int, rows: int, device: str) -> list[str]:
    x, labels = torch.randn(rows, k, device=device, requires_grad=True), torch.randint(k + 1, (rows,), device=device)
    logits = ms.project(x.detach()).requires_grad_()
    steps = {
        "ours": step(lambda: ms.cross_entropy(x, labels), x),
        "ready": step(lambda: F.cross_entropy(logits, labels), logits),
    }
    loss, gradient = steps["ready"]()
    assert_same(steps["ours"](), (loss, ms.backproject(gradient)))
    if k < DENSE_LIMIT:
        matrix = ms.prototypes(k, xp=torch, device=device).T
        steps["dense"] = step(lambda: F.cross_entropy(x @ matrix, labels), x)
    seconds = timed(steps, device, rounds=3 if k > 5_000 else 7)
    over_dense = f"{seconds['ours'] / seconds['dense']:.2f}" if "dense" in seconds else ""
    ours = figures(steps["ours"], seconds["ours"], seconds["ready"], device)
    return [f"{k:,}", f"{rows:,}", *ours, f"{peak_tensor_bytes(steps['ready'], device) / 1e6:,.0f} MB", over_dense]


def main() -> None:
    given = options(__doc__, devices=True)
    device, on_gpu = given.device, given.device == "cuda"
    layers = [Size(4_096, 32, 50_000), Size(1_024, 512, 20_000), Size(256, 512, 1_000), Size(256, 512, 100)]
    targets, simplices = Size(1_024, 64, 50_000), [(9, 4_096), (99, 4_096), (999, 4_096), (9_999, 1_024), (10**6, 32)]
    if on_gpu:
        layers[1], targets = Size(16_384, 1_024, 50_000), Size(4_096, 512, 50_000)
        simplices = [(k, 2**28 // k) for k in (9, 99, 999, 9_999, 10**5, 10**7)]
    if given.quick:
        layers, targets, simplices = [Size(64, 4, 50_000)] * 2, Size(8, 4, 10), [(9, 64)]
    torch.manual_seed(0)
    where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} threads"
    print(f"{machine('torch', 'numba')}; {where}. float32 unless stated.")
    print("Memory is the peak of all that torch allocates during the step, gradients included.\n")
    columns = ["by", "time", "over stock torch's", "memory"]

    rows = [row for size in layers for row in layer_rows(size, device)]
    rows += layer_rows(layers[1], device, autocast=True) if on_gpu else []
    print("A linear layer and its loss.\n\n" + table(["rows x features x classes", *columns], rows))
    print(f"Other targets, for {targets.rows:,} rows, {targets.features} features and {targets.classes:,} classes.\n")
    print(table(["target", *columns], target_rows(targets, device)))
    print("`cross_entropy(x, labels)` on the simplex, with no linear layer.\n")
    header = [
        "k",
        "rows",
        "time",
        "over F.cross_entropy on ready logits",
        "memory",
        "its memory",
        "time over the dense product's",
    ]
    print(table(header, [simplex_row(k, rows, device) for k, rows in simplices]))


if __name__ == "__main__":
    main()
