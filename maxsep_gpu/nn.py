"""The maximum-separation head for torch networks."""

from typing import Any

import torch
from torch import Tensor

from ._core.checks import integer, positive
from ._scoring.functions import cross_entropy, project

__all__ = ["SimplexHead"]


class SimplexHead(torch.nn.Module):
    """A drop-in for a last `nn.Linear(in_features, n_classes)`: a layer to n_classes - 1 features, then `project`.

    Args:
        radius: the factor on the logits.
        normalize: score the linear layer's output by cosine.
        bias: whether the linear layer has a bias, as in `nn.Linear`.
    """

    def __init__(
        self, in_features: int, n_classes: int, *, radius: float = 1.0, normalize: bool = False, bias: bool = True
    ) -> None:
        super().__init__()
        self.in_features, self.n_classes = integer(in_features, "in_features", 1), integer(n_classes, "n_classes", 2)
        self.radius, self.normalize = positive(radius, "radius"), normalize
        self.linear = torch.nn.Linear(self.in_features, self.n_classes - 1, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        """(..., in_features) to logits (..., n_classes)."""
        return project(self.linear(features), radius=self.radius, normalize=self.normalize)

    def loss(self, features: Tensor, labels: Tensor, **options: Any) -> Tensor:
        """The fused `cross_entropy`, with its `bias`, `weight`, `label_smoothing`, `ignore_index` and `reduction`."""
        return cross_entropy(self.linear(features), labels, radius=self.radius, normalize=self.normalize, **options)

    @torch.no_grad()
    def to_linear(self) -> torch.nn.Linear:
        """A plain `nn.Linear` with the same logits, for export."""
        if self.normalize:
            raise ValueError("a head with normalize=True is not linear, so no nn.Linear gives its logits")
        weight, bias = self.linear.weight, self.linear.bias
        folded = torch.nn.Linear(self.in_features, self.n_classes, bias is not None, device="meta")
        folded.weight = torch.nn.Parameter(project(weight.T, radius=self.radius).T.contiguous())
        if bias is not None:
            folded.bias = torch.nn.Parameter(project(bias, radius=self.radius))
        return folded

    def extra_repr(self) -> str:
        return f"n_classes={self.n_classes}, radius={self.radius}, normalize={self.normalize}"
