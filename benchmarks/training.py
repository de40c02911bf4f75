"""The fused cross-entropy, forward and backward in float32, beside the dense product and a loss on ready logits."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

import maxsep_gpu as ms
from maxsep_gpu.nn import SimplexHead

from .timing import machine, options, race_waited, table

DENSE_LIMIT = 20_000  # classes, beyond which the matrix is left out


def step(loss: Callable[..., Tensor], leaves: list[Tensor], *inputs: Tensor) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: torch.autograd.grad(loss(*inputs), leaves)


def timed(runs: dict[str, Callable[[], object]], device: str, rounds: int) -> dict[str, float]:
    """Steps follow one another as they do in training, with torch's threads awake."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    return race_waited(runs, wait, calls=3, rounds=rounds)


def loss_alone(k: int, batch: int, device: str) -> list[str]:
    x, labels = torch.randn(batch, k, device=device, requires_grad=True), torch.randint(k + 1, (batch,), device=device)
    logits = ms.project(x.detach()).requires_grad_()
    runs = {"ours": step(ms.cross_entropy, [x], x, labels), "ready": step(cross_entropy, [logits], logits, labels)}
    runs["copy"] = x.detach().clone
    torch.testing.assert_close(runs["ours"]()[0], ms.backproject(runs["ready"]()[0]), rtol=1e-3, atol=1e-7)
    if k < DENSE_LIMIT:
        matrix = ms.prototypes(k, xp=torch, device=device).T
        runs["dense"] = step(lambda: cross_entropy(x @ matrix, labels), [x])
    if device == "cuda":
        runs["compiled"] = step(torch.compile(cross_entropy, dynamic=True), [logits], logits, labels)
    t = timed(runs, device, rounds=2 if k > 5_000 else 15)
    cells = [f"{t['ours'] * 1e3:.2f} ms", f"{t['dense'] / t['ours']:.1f}x" if "dense" in t else ""]
    cells += [f"{t['ours'] / t[name]:.2f}" for name in ("ready", "compiled") if name in t]
    return [
        f"{k:,}",
        f"{batch:,}",
        *cells,
        f"{1.5 * t['copy'] / t['ours']:.0%}",
    ]  # two reads and a write, against two moves


def whole_step(features: int, classes: int, batch: int, device: str) -> list[str]:
    inputs = torch.randn(batch, features, device=device, requires_grad=True)
    labels, matrix = (
        torch.randint(classes, (batch,), device=device),
        ms.prototypes(classes - 1, xp=torch, device=device).T,
    )
    head, ordinary = SimplexHead(features, classes).to(device), torch.nn.Linear(features, classes).to(device)
    losses = {
        "ours": (head, partial(head.loss, inputs, labels)),
        "ordinary": (ordinary, lambda: cross_entropy(ordinary(inputs), labels)),
        "dense": (head, lambda: cross_entropy(head.linear(inputs) @ matrix, labels)),
    }
    torch.testing.assert_close(losses["ours"][1](), losses["dense"][1]())
    runs = {name: step(loss, [inputs, *module.parameters()]) for name, (module, loss) in losses.items()}
    t = timed(runs, device, rounds=1 if classes > 5_000 else 10)
    ratios = f"{t['ours'] / t['ordinary']:.2f}", f"{t['dense'] / t['ours']:.1f}x"
    return [f"{features:,}", f"{classes:,}", f"{t['ours'] * 1e3:.1f} ms", *ratios]


def allocated(k: int, batch: int, device: str) -> str:
    """Everything that torch allocates in one step, freed or not."""
    x, labels = torch.randn(batch, k, device=device, requires_grad=True), torch.randint(k + 1, (batch,), device=device)
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        ms.cross_entropy(x, labels).backward()
    field = "self_device_memory_usage" if device == "cuda" else "self_cpu_memory_usage"
    total = sum(max(0, getattr(event, field)) for event in profile.events())
    return (
        f"A step at k = {k:,}, batch {batch}, allocates {total - x.nbytes:,} bytes beside its gradient of {x.nbytes:,}."
    )


def main() -> None:
    given = options(__doc__, devices=True)
    device, shapes = given.device, [(9, 4_096), (99, 4_096), (999, 4_096), (9_999, 1_024), (10**6, 32)]
    if device == "cuda":
        shapes = [(k, 2**28 // k) for k in (9, 99, 999, 9_999, 10**5, 10**7)]
    layers = [(features, classes) for features in (512, 2_048) for classes in (100, 1_000, 20_000)]
    if given.quick:
        shapes, layers = [(9, 64), (999, 8)], [(16, 10)]
    print(f"{machine('torch', 'numba')}; {torch.cuda.get_device_name() if device == 'cuda' else 'two threads'}.\n")
    header = [
        "k",
        "batch",
        "cross_entropy",
        "speed-up over F.cross_entropy(x @ P, y)",
        "time over that on ready logits",
    ]
    header += ["over that compiled"] * (device == "cuda") + ["share of a copy's bandwidth"]
    print(table(header, [loss_alone(*shape, device) for shape in shapes]))
    print(allocated(*shapes[-1], device), "\n\nThe whole head, with its linear layer, at batch 256.\n")
    header = ["inputs", "classes", "SimplexHead.loss", "time over an ordinary head", "speed-up over the dense matrix"]
    print(table(header, [whole_step(*layer, 256, device) for layer in layers]))


if __name__ == "__main__":
    main()
