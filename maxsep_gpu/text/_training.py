"""Training an encoder towards class vectors that stay fixed.

Each class has a vertex of the regular simplex, and each tag the two ends of a line. A linear layer from the untrained
embeddings to those vectors is solved in closed form, as in ESZSL, and then frozen. Only the encoder learns, so each
text is drawn to a fixed place and needs no other text to be compared with.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .._core.progress import Progress
from .._scoring.matrix import prototypes
from .._solves.ridge import ridge_solve

SEED = 0
RIDGE = 1.0
MARGIN = 6.0  # how far a text that lies on its class's vector has that logit above the others
LEARNING_RATE, WARM_UP = 1e-4, 0.1
BATCH, EPOCHS = 16, 6
FEW_TEXTS = 300  # beyond this many, the steps grow with the square root of the number of texts
JITTER = 0.4  # the random change in each length before texts are sorted into batches


def train_encoder(
    network: torch.nn.Module,
    embed: Callable[[np.ndarray], Tensor],
    lengths: np.ndarray,
    untrained: np.ndarray,
    targets: np.ndarray,
    *,
    pool: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    progress: Progress | None = None,
) -> dict[str, np.ndarray]:
    """Train `network` in place, and return the parameters that changed, by name. It holds their float16 values too.

    Args:
        network: the encoder, which is trained in float32. Its embedding tables stay as they are.
        embed: from the numbers of some training texts to their embeddings by `network`, with gradients.
        lengths: (n,) the tokens of each training text.
        untrained: (n, d) their embeddings before the training.
        targets: (n,) their classes, or (n, tags) of zeros and ones.
        pool: (N, d) the untrained embeddings of all texts, labelled or not, whose mean is the centre.
        weights: (n,) how much each training text counts.
        progress: told of each step.
    """
    progress, steps = progress or Progress(), count_steps(len(targets))
    weights = np.ones(len(targets)) if weights is None else weights / weights.mean()
    parameters = _unfreeze(network.float())
    device = next(network.parameters()).device
    centre = _unit(untrained if pool is None else pool).mean(axis=0)
    head = FixedHead(_unit(untrained), centre, targets, weights, device)

    optimiser = torch.optim.AdamW(parameters.values(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _share_of_rate(step, steps))
    progress.stage(f"training the encoder on {len(targets):,} texts", steps)
    network.train()
    with _seeded(device), torch.enable_grad():
        for rows in islice(_batches(lengths), steps):
            optimiser.zero_grad()
            head.loss(embed(rows), rows).backward()
            optimiser.step()
            schedule.step()
            progress.advance(1)
    network.eval()

    changed = {name: _round(parameter) for name, parameter in parameters.items() if parameter.grad is not None}
    network.requires_grad_(False).zero_grad()
    if not all(np.isfinite(values).all() for values in changed.values()):
        raise ValueError("training gave this encoder weights that are not finite; use another, or leave out finetune")
    return changed


def count_steps(texts: int) -> int:
    """A few texts are each seen `EPOCHS` times. Many texts repeat what the others teach, and need fewer epochs."""
    epochs = EPOCHS * min(1, math.sqrt(FEW_TEXTS / texts))
    return math.ceil(epochs * math.ceil(texts / BATCH))


class FixedHead:
    """The closed-form layer from unit embeddings to the class vectors, and the loss of the training texts behind it."""

    def __init__(
        self, rows: np.ndarray, centre: np.ndarray, targets: np.ndarray, weights: np.ndarray, device: torch.device
    ) -> None:
        if targets.ndim == 2:
            vectors, to_logits = 2.0 * targets - 1, MARGIN * np.eye(targets.shape[1])
            self.criterion: Callable[[Tensor, Tensor], Tensor] = _tag_losses
            self.targets = torch.tensor(targets, dtype=torch.float32, device=device)
        else:
            classes, numbers = np.unique(targets, return_inverse=True)
            simplex = prototypes(len(classes) - 1)
            vectors, to_logits = simplex[numbers], MARGIN * (1 - 1 / len(classes)) * simplex.T
            self.criterion, self.targets = _class_losses, torch.tensor(numbers, device=device)

        centred, mean_vector = rows - centre, np.average(vectors, axis=0, weights=weights)
        weighted = centred.T * weights
        layer = ridge_solve(weighted @ centred, weighted @ (vectors - mean_vector), RIDGE)
        bias = mean_vector - centre @ layer
        self.layer, self.bias, self.weights = (
            torch.tensor(array, dtype=torch.float32, device=device)
            for array in (layer @ to_logits, bias @ to_logits, weights)
        )

    def loss(self, embeddings: Tensor, rows: np.ndarray) -> Tensor:
        logits = functional.normalize(embeddings) @ self.layer + self.bias
        return (self.criterion(logits, self.targets[rows]) * self.weights[rows]).mean()


def _class_losses(logits: Tensor, classes: Tensor) -> Tensor:
    return functional.cross_entropy(logits, classes, reduction="none")


def _tag_losses(logits: Tensor, tags: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, tags, reduction="none").sum(dim=1)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)


def _unfreeze(network: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    """The parameters to train. Embedding tables are left out: they are large, and few of their rows would be seen."""
    network.requires_grad_(True)
    for module in network.modules():
        if isinstance(module, torch.nn.Embedding | torch.nn.EmbeddingBag):
            module.requires_grad_(False)
    parameters = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    if not parameters:
        raise ValueError("finetune needs an encoder with layers to train, but this one has only word embeddings")
    return parameters


def _share_of_rate(step: int, steps: int) -> float:
    """The learning rate rises in a straight line, and then falls in one to zero."""
    return min((step + 1) / math.ceil(WARM_UP * steps), (steps - step) / ((1 - WARM_UP) * steps))


def _batches(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Epoch after epoch. A batch has texts of like length, so that little is padding, but never the same ones."""
    rng = np.random.default_rng(SEED)
    while True:
        order = np.argsort(lengths * rng.uniform(1 - JITTER, 1 + JITTER, len(lengths)))
        batches = np.array_split(order, math.ceil(len(order) / BATCH))
        yield from (batches[number] for number in rng.permutation(len(batches)))


@contextmanager
def _seeded(device: torch.device) -> Iterator[None]:
    """Dropout draws from torch's global generator for the device, which the caller gets back as it was."""
    state, is_cpu = torch.Generator(device).manual_seed(SEED).get_state(), device.type == "cpu"
    with torch.random.fork_rng([] if is_cpu else [device], device_type=device.type):
        if is_cpu:
            torch.set_rng_state(state)
        else:
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def _round(parameter: torch.nn.Parameter) -> np.ndarray:
    """Round in place to the float16 values that a model file holds, and return them."""
    halves = parameter.detach().half()
    parameter.detach().copy_(halves)
    return halves.cpu().numpy()
