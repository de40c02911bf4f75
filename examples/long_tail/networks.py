"""The networks before the head. Each returns itself and the number of its features."""

from torch import Tensor, nn


def _convolution(inputs: int, outputs: int, stride: int, size: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


def convnet(channels: int, side: int) -> tuple[nn.Module, int]:
    """Small enough to train on a CPU."""
    layers = [_convolution(channels, 16, 2), nn.ReLU(), _convolution(16, 32, 2), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(32 * (side // 4) ** 2, 128), nn.ReLU()), 128


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(_convolution(inputs, outputs, stride), nn.ReLU(), _convolution(outputs, outputs, 1))
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, stride, size=1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.path(x) + self.shortcut(x)).relu()


def resnet34(channels: int, side: int) -> tuple[nn.Module, int]:
    """He et al.'s, with the 3 x 3 stem and no pooling after it, as usual for small images."""
    widths = [64] * 3 + [128] * 4 + [256] * 6 + [512] * 3
    blocks = [_Residual(inputs, outputs) for inputs, outputs in zip([64, *widths], widths, strict=False)]
    return nn.Sequential(_convolution(channels, 64, 1), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 512


NETWORKS = {"convnet": convnet, "resnet34": resnet34}
