"""The networks before the head, and how each is trained. A builder returns the network and its number of features."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn


def _convolution(inputs: int, outputs: int, stride: int, size: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class _FlattenChannelsLast(nn.Module):
    """Flatten in the order in which the features lie in memory, which spares a copy each way."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


def convnet(channels: int, side: int) -> tuple[nn.Module, int]:
    """Two convolutions and a layer of 128, which is enough for Fashion-MNIST."""
    layers = [_convolution(channels, 16, 2), nn.ReLU(), _convolution(16, 32, 2), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(32 * (side // 4) ** 2, 128), nn.ReLU()), 128


def reference(channels: int, side: int) -> tuple[nn.Module, int]:
    """Three convolutions and a layer of 512: a network for CIFAR that still trains on a CPU."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((channels, 32), (32, 64), (64, 128)):
        layers += [_convolution(inputs, outputs, 2), nn.ReLU()]
    dense = nn.Linear(128 * math.ceil(side / 8) ** 2, 512, bias=False)
    return nn.Sequential(*layers, _FlattenChannelsLast(), dense, nn.BatchNorm1d(512), nn.ReLU()), 512


def alexnet(channels: int, side: int) -> tuple[nn.Module, int]:
    """Krizhevsky's network, with 3 x 3 filters throughout, as Kasarla et al. have it for small images."""
    layers: list[nn.Module] = []
    for depth, width in enumerate((64, 192, 384, 256, 256)):
        layers += [nn.Conv2d(channels, width, 3, stride=2 if depth == 0 else 1, padding=1), nn.ReLU()]
        layers += [nn.MaxPool2d(2)] if depth in (0, 1, 4) else []
        channels = width
    layers.append(nn.Flatten())
    for inputs in (256 * (side // 16) ** 2, 4096):
        layers += [nn.Dropout(), nn.Linear(inputs, 4096), nn.ReLU()]
    return nn.Sequential(*layers), 4096


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(_convolution(inputs, outputs, stride), nn.ReLU(), _convolution(outputs, outputs, 1))
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, stride, size=1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.path(x) + self.shortcut(x)).relu()


def resnet34(channels: int, side: int) -> tuple[nn.Module, int]:
    """He et al.'s network, with the 3 x 3 stem and no pooling after it, as usual for small images."""
    widths = [64] * 3 + [128] * 4 + [256] * 6 + [512] * 3
    blocks = [_Residual(inputs, outputs) for inputs, outputs in zip([64, *widths], widths, strict=False)]
    return nn.Sequential(_convolution(channels, 64, 1), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 512


def cosine(epoch: int, epochs: int) -> float:
    return (1 + math.cos(math.pi * epoch / epochs)) / 2


def tenth_every_30(epoch: int, epochs: int) -> float:
    return 0.1 ** (epoch // 30)


class Network(NamedTuple):
    """A network's builder, and the settings with which it is trained unless the command line gives others."""

    build: Callable[[int, int], tuple[nn.Module, int]]
    epochs: int
    batch: int
    radii: tuple[float, ...]  # If there are several, held-out training images choose among them.
    schedule: Callable[[int, int], float] = cosine  # The factor on the learning rate in an epoch.


NETWORKS = {
    "convnet": Network(convnet, epochs=10, batch=512, radii=(1.0,)),
    "reference": Network(reference, epochs=60, batch=128, radii=(0.1, 0.3, 1.0)),
    # These two have the settings of Kasarla et al.
    "resnet34": Network(resnet34, epochs=200, batch=512, radii=(0.1,)),
    "alexnet": Network(alexnet, epochs=90, batch=512, radii=(1.0,), schedule=tenth_every_30),
}
