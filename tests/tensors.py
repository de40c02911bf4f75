"""What the tests of torch share. Importing this skips a test module if torch is missing."""

import numpy as np
import pytest

import maxsep_gpu as ms

from . import reference
from .libraries import ON_GPU, need

torch = need("torch")
F = torch.nn.functional

DEVICES = ["cpu", "cuda"] if ON_GPU else ["cpu"]
# torch's compiler and forward mode use parts of torch that torch deprecates.
ignore_deprecated_jit = pytest.mark.filterwarnings(r"ignore:.*torch\.jit\.(script|trace)")


def leaves(device, *shapes, dtype=torch.float64, seed=0):
    rng = np.random.default_rng(seed)
    return [torch.tensor(rng.standard_normal(s), dtype=dtype, device=device, requires_grad=True) for s in shapes]


def dense(x, radius=1.0, normalize=False, bias=None):
    matrix = torch.tensor(reference.helmert(x.shape[-1]), dtype=x.dtype, device=x.device)
    return radius * (F.normalize(x, dim=-1) if normalize else x) @ matrix.T + (0 if bias is None else bias)


def labels_for(x):
    return torch.arange(x.shape[0], device=x.device) % (x.shape[1] + 1)


OPERATIONS = {
    "project": lambda x, **scoring: ms.project(x, **scoring),
    "logsumexp": lambda x, **scoring: ms.logsumexp(x, **scoring),
    "topk": lambda x, **scoring: ms.topk(x, 2, **scoring).values,
    "cross_entropy": lambda x, **scoring: ms.cross_entropy(x, labels_for(x), label_smoothing=0.1, **scoring),
    "backproject": lambda x, bias, radius, **_: ms.backproject(x * bias[1:], radius=radius),
}


def stock_loss(products, labels, radius=1.0, bias=None, margin=None, **options):
    """Stock torch's loss, from all the inner products."""
    if margin is not None:
        products = products - margin * F.one_hot(labels.clamp(min=0), products.shape[1]).to(products.dtype)
    return F.cross_entropy(radius * products + (0 if bias is None else bias), labels, **options)
