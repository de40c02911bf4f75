"""The maximum-separation head for torch networks."""

from typing import Any

import torch
from torch import Tensor

from ._backends.bands import Layer
from ._core import torch_private
from ._core.checks import integer, positive
from ._scoring.functions import TopK, cross_entropy, logsumexp, predict, project, topk
from ._scoring.linear_simplex import LinearSimplex
from ._scoring.prototypes import Simplex

__all__ = ["SimplexHead"]


class SimplexHead(torch.nn.Module):
    """A drop-in for a last `nn.Linear(in_features, n_classes)`: a layer to n_classes - 1 features, then `project`.

    The loss, `predict`, `topk` and `logsumexp` work in bands of rows, and never hold all the logits. If `self.linear`
    has been hooked or replaced, they call it on all rows instead.

    Args:
        in_features: the width of the features.
        n_classes: the number of classes, at least 2.
        radius: the factor on the logits.
        normalize: score the linear layer's output by cosine.
        bias: whether the linear layer has a bias, as in `nn.Linear`.
        device: where the parameters are created.
        dtype: the parameters' type.

    Examples:
        >>> import torch
        >>> from maxsep_gpu.nn import SimplexHead
        >>> head = SimplexHead(16, 10)
        >>> features, labels = torch.randn(4, 16), torch.tensor([0, 3, 3, 9])
        >>> head(features).shape
        torch.Size([4, 10])
        >>> head(features, labels, label_smoothing=0.1).backward()
        >>> head.topk(features, 3).indices.shape
        torch.Size([4, 3])
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        *,
        radius: float = 1.0,
        normalize: bool = False,
        bias: bool = True,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.n_classes = integer(in_features, "in_features", 1), integer(n_classes, "n_classes", 2)
        self.radius, self.normalize = positive(radius, "radius"), normalize
        self.linear = torch.nn.Linear(self.in_features, Simplex(self.n_classes).width, bias, device, dtype)

    @property
    def out_features(self) -> int:
        """The number of classes, under the name that `nn.Linear` gives it."""
        return self.n_classes

    def forward(self, features: Tensor, labels: Tensor | None = None, **options: Any) -> Tensor:
        """The logits (..., n_classes) of features (..., in_features) or, given labels, the loss.

        With labels, the options are those of `cross_entropy`: `margin`, `bias`, `weight`, `label_smoothing`,
        `ignore_index` and `reduction`. Without, there is only `bias`.
        """
        if labels is None or isinstance(features, torch.fx.Proxy):
            return _logits_or_loss(self.linear(features), labels, self.radius, self.normalize, options)
        return self.loss(features, labels, **options)

    def loss(self, features: Tensor, labels: Tensor, **options: Any) -> Tensor:
        """The same as `head(features, labels, **options)`, except that wrappers and hooks do not see the call.

        Under DistributedDataParallel its gradients are therefore not averaged: call the wrapped head instead.
        """
        x, prototypes = self._scored(features)
        return cross_entropy(x, labels, prototypes=prototypes, radius=self.radius, normalize=self.normalize, **options)

    @torch.no_grad()
    def predict(self, features: Tensor, **options: Any) -> Tensor:
        """The class of each row's largest logit, shape (...,). The options are `bias` and `check_finite`."""
        return predict(*self._scored(features), radius=self.radius, normalize=self.normalize, **options)

    def topk(self, features: Tensor, n: int, **options: Any) -> TopK:
        """Each row's n largest logits and their classes, best first. The options are `bias` and `check_finite`."""
        x, prototypes = self._scored(features)
        return topk(x, n, prototypes, radius=self.radius, normalize=self.normalize, **options)

    def logsumexp(self, features: Tensor, **options: Any) -> Tensor:
        """`log(sum(exp(logits)))` of each row, shape (...,): minus the energy score. The only option is `bias`."""
        return logsumexp(*self._scored(features), radius=self.radius, normalize=self.normalize, **options)

    @torch.no_grad()
    def to_linear(self) -> torch.nn.Linear:
        """A plain `nn.Linear` with the same logits."""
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

    def _scored(self, features: Tensor) -> tuple[Tensor, LinearSimplex | None]:
        """The rows and the prototypes to pass to a scoring function."""
        if _can_fuse(self.linear, features):
            return features, LinearSimplex(Layer(self.linear.weight, self.linear.bias))
        return self.linear(features), None


def _can_fuse(linear: torch.nn.Module, features: Tensor) -> bool:
    """Whether `linear(features)` would do no more than multiply by its weight and add its bias."""
    if type(linear) is not torch.nn.Linear or "forward" in linear.__dict__ or torch_private.has_hooks(linear):
        return False
    if any(type(tensor) not in (Tensor, torch.nn.Parameter) for tensor in (features, linear.weight)):
        return False
    return features.dtype == linear.weight.dtype or torch.is_autocast_enabled(features.device.type)


def _logits_or_loss(x: Tensor, labels: Tensor | None, radius: float, normalize: bool, options: Any) -> Tensor:
    """One node of a torch.fx graph, since whether there are labels is not known while the head itself is traced."""
    if labels is None:
        return project(x, None, radius=radius, normalize=normalize, **dict(options))
    return cross_entropy(x, labels, prototypes=None, radius=radius, normalize=normalize, **dict(options))


# torch.fx records calls of these functions instead of tracing into them.
for _name in ("_logits_or_loss", "cross_entropy", "logsumexp", "predict", "topk"):
    torch.fx.wrap(_name)
