"""The encoder's training on one device, beside bare training steps and a large matrix product. It downloads nothing.

The encoder has the shape of all-MiniLM-L6-v2 and random weights. A text is random words, and its first is its class.
"""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from maxsep_gpu.text._training import BATCH, count_steps, train_encoder

from .timing import machine, options, race_waited, table

WORDS, CLASSES, TOKENS = 1000, 4, 16


class RandomEncoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, width)
        blocks = (
            nn.TransformerEncoderLayer(width, 12, 4 * width, 0.1, "gelu", batch_first=True) for _ in range(layers)
        )
        self.blocks = nn.Sequential(*blocks)

    def forward(self, ids: Tensor) -> Tensor:
        return self.blocks(self.words(ids)).mean(dim=1)


@torch.no_grad()
def embeddings(network: nn.Module, ids: Tensor) -> np.ndarray:
    return nn.functional.normalize(network(ids)).cpu().numpy()


def spread(rows: np.ndarray, labels: np.ndarray) -> float:
    """The share of the rows' variance that lies within their classes."""
    within = np.mean([rows[labels == label].var(axis=0).sum() for label in range(CLASSES)])
    return within / rows.var(axis=0).sum()


def bare_steps(network: nn.Module, batch: Tensor, steps: int) -> None:
    optimiser = torch.optim.AdamW(network.train().blocks.parameters(), fused=True)
    network.words.requires_grad_(False)
    for _ in range(steps):
        optimiser.zero_grad()
        network(batch).square().mean().backward()
        optimiser.step()


def main() -> None:
    given = options(__doc__, devices=True)
    count, width, layers, side = (48, 24, 1, 64) if given.quick else (304, 384, 6, 2048)
    torch.manual_seed(0)
    untrained, labels = RandomEncoder(width, layers).eval().to(given.device), np.arange(count) % CLASSES
    words = np.random.default_rng(0).integers(CLASSES, WORDS, (count, TOKENS - 1))
    ids, square = torch.tensor(np.c_[labels, words], device=given.device), torch.rand(side, side, device=given.device)
    before, steps, trained = embeddings(untrained, ids), count_steps(count), []

    def train() -> None:
        network = copy.deepcopy(untrained)
        train_encoder(network, lambda rows: network(ids[rows]), np.full(count, TOKENS), before, labels)
        trained.append(network)

    runs = {
        "train_encoder": train,
        "bare steps": lambda: bare_steps(copy.deepcopy(untrained), ids[:BATCH], steps),
        "product": lambda: square @ square,
    }
    times = race_waited(runs, torch.get_device_module(given.device).synchronize, calls=1, rounds=1)
    assert spread(embeddings(trained[-1], ids), labels) < spread(before, labels), "the training did not gather classes"

    # A token costs two operations for each weight on the way forward, and four on the way back.
    operations = 6 * sum(weight.numel() for weight in untrained.blocks.parameters()) * steps * BATCH * TOKENS
    times["its arithmetic at the speed of a large product"] = times.pop("product") * operations / (2 * side**3)
    print(f"{machine('torch')}. On {given.device}: {count} texts of {TOKENS} tokens, {steps} steps, float32.\n")
    rows = [[name, f"{seconds:.2f} s", f"{seconds / times['train_encoder']:.2f}"] for name, seconds in times.items()]
    print(table(["", "time", "ratio"], rows))


if __name__ == "__main__":
    main()
