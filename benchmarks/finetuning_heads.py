"""The head behind which the encoder is trained, beside `SimplexHead`s that start from the same closed-form layer.

It uses only the sets on which the training's settings are chosen. Results are kept as in `benchmarks.finetuning`.
"""

from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from maxsep_gpu import backproject
from maxsep_gpu.nn import SimplexHead
from maxsep_gpu.text import DEFAULT_ENCODER, _training

from .finetuning import QUICK, ROUNDS, TUNING_SETS, compare, job, only, pair, picked_labels, picks, remembered
from .timing import machine, options, table

FORMS: dict[str, dict[str, Any]] = {
    "learnt": {"rate": 1e-3, "cosine_radius": None},
    "frozen, by cosine": {"rate": 0.0, "cosine_radius": 4.0},
}


class PapersHead(_training.FixedHead):
    """A `SimplexHead` with the fixed head's logits, whose layer has an optimiser of its own."""

    def __init__(self, *arguments: Any, rate: float, cosine_radius: float | None) -> None:
        super().__init__(*arguments)
        width, classes = self.layer.shape
        self.head = SimplexHead(width, classes, radius=cosine_radius or _training.MARGIN, normalize=bool(cosine_radius))
        scale = (1 - 1 / classes) / _training.MARGIN  # undoes the product with the simplex, and the radius
        self.head.linear.weight.data = scale * backproject(self.layer).T.contiguous()
        self.head.linear.bias.data = scale * backproject(self.bias)
        self.optimiser = torch.optim.AdamW(self.head.parameters(), rate)

    def loss(self, embeddings: Tensor, rows: np.ndarray) -> Tensor:
        self.optimiser.step()  # with the gradients of the last batch
        self.optimiser.zero_grad()
        return self.head(functional.normalize(embeddings), self.targets[rows])


def behind_head(name: str, form: str) -> dict[str, Any]:
    _, pool, test = job(name)
    with mock.patch.object(_training, "FixedHead", partial(PapersHead, **FORMS[form])):
        return compare(pool, only(pool.labels, picks(pool)), test)


def main() -> None:
    options(__doc__)
    figures = {
        f"`{name}`": [remembered(picked_labels, name), *(remembered(behind_head, name, form) for form in FORMS)]
        for name in (["trec"] if QUICK else TUNING_SETS)
    }
    trained = {title: [result["trained"] for result in results] for title, results in figures.items()}
    trained["Mean"] = np.mean(list(trained.values()), axis=0)
    print(f"{machine('torch', 'sentence-transformers')}. {DEFAULT_ENCODER}, {sum(ROUNDS)} picked labels.\n")
    header = ["accuracy / macro F1", "ours: frozen", *(f"`SimplexHead`: {form}" for form in FORMS)]
    print(table(header, [[title, *map(pair, row)] for title, row in trained.items()]))


if __name__ == "__main__":
    main()
