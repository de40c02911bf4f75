"""Closed-form class vectors for embeddings: maximum-separation prototypes and ESZSL."""

from ._prototypes import create_prototypes, prototypes
from ._scoring import TopK, backproject, cross_entropy, logsumexp, predict, project, topk

__all__ = [
    "TopK",
    "backproject",
    "create_prototypes",
    "cross_entropy",
    "logsumexp",
    "predict",
    "project",
    "prototypes",
    "topk",
]
