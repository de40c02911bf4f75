"""Training one network with one head. The images stay on the device, and no step waits for it."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from maxsep_gpu.nn import SimplexHead

from .data import Images, augmented
from .networks import NETWORKS

LEARNING_RATE, MOMENTUM, WEIGHT_DECAY = 0.1, 0.9, 5e-4


class Setup(NamedTuple):
    """What all the runs of an experiment have in common."""

    dataset: str
    data: Path
    network: str
    epochs: int
    batch: int
    bfloat16: bool = False
    device: str = "cpu"


class Run(NamedTuple):
    """What differs between the runs of an experiment."""

    head: str  # "ordinary", "scaled" or "simplex"
    radius: float
    seed: int
    factor: float = 1.0  # The imbalance that is imposed on the training images.


class ScaledLinear(nn.Linear):
    """An ordinary head whose logits are multiplied by a constant: the radius without the simplex."""

    def __init__(self, in_features: int, n_classes: int, radius: float) -> None:
        super().__init__(in_features, n_classes)
        self.radius = radius

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features) * self.radius


class Model(nn.Module):
    """A network and its head. Under one seed, every head gets the same network before it."""

    def __init__(self, setup: Setup, run: Run, images: Images) -> None:
        super().__init__()
        torch.manual_seed(run.seed)
        self.setup, classes = setup, int(images.labels.max()) + 1
        self.body, width = NETWORKS[setup.network].build(*images.pixels.shape[1:3])
        self.head: nn.Module
        if run.head == "simplex":
            self.head = SimplexHead(width, classes, radius=run.radius)
        else:
            self.head = ScaledLinear(width, classes, run.radius) if run.head == "scaled" else nn.Linear(width, classes)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels))

    def features(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.setup.bfloat16):
            return self.body(pixels.float() / 127.5 - 1).float()

    @torch.no_grad()
    def outputs(self, images: Images) -> tuple[Tensor, Tensor]:
        """Return the features and the logits of unaugmented images, on the host."""
        features = torch.cat([self.features(part) for part in images.pixels.to(self.setup.device).split(512)])
        return features.cpu(), self.head(features).cpu()


def train(setup: Setup, run: Run, images: Images) -> Model:
    """Train by SGD, and return the model in evaluation mode. Under one seed, every head sees the same batches."""
    model = Model(setup, run, images).to(setup.device, memory_format=torch.channels_last)
    pixels, labels = images.pixels.to(setup.device), images.labels.to(setup.device)
    optimizer = torch.optim.SGD(model.parameters(), momentum=MOMENTUM, weight_decay=WEIGHT_DECAY, fused=True)
    size = min(setup.batch, len(labels))
    torch.manual_seed(run.seed)
    for epoch in range(setup.epochs):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * NETWORKS[setup.network].schedule(epoch, setup.epochs)
        # The last, smaller batch is dropped: batch norm is unreliable on a few images.
        for rows in torch.randperm(len(labels), device=setup.device).unfold(0, size, size):
            batch = pixels[rows] if setup.dataset == "fashion-mnist" else augmented(pixels[rows])
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch), labels[rows]).backward()
            optimizer.step()
    return model.eval()
