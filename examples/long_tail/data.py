"""Fashion-MNIST and CIFAR from their authors' binary files, and long-tailed subsets of them."""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Images(NamedTuple):
    pixels: Tensor  # (n, channels, height, width), uint8
    labels: Tensor

    def take(self, rows: Tensor) -> "Images":
        return Images(self.pixels[rows], self.labels[rows])


def load(dataset: str, folder: Path) -> tuple[Images, Images]:
    """The training and test images."""
    if dataset == "fashion-mnist":
        return _idx(folder, "train"), _idx(folder, "t10k")
    if dataset == "cifar10":
        batches = [folder / f"data_batch_{number}.bin" for number in range(1, 6)]
        return _cifar(batches, label_bytes=1), _cifar([folder / "test_batch.bin"], label_bytes=1)
    return _cifar([folder / "train.bin"], label_bytes=2), _cifar([folder / "test.bin"], label_bytes=2)


def long_tailed(images: Images, factor: float, generator: torch.Generator) -> Images:
    """Class c of C keeps a share factor^(c / (C - 1)) of its images, as in Cui et al. (CVPR 2019)."""
    classes, kept = int(images.labels.max()) + 1, []
    for label in range(classes):
        rows = (images.labels == label).nonzero()[:, 0]
        count = max(1, int(len(rows) * factor ** (label / (classes - 1))))
        kept.append(rows[torch.randperm(len(rows), generator=generator)[:count]])
    return images.take(torch.cat(kept))


def augmented(pixels: Tensor) -> Tensor:
    """Each image shifted by up to four pixels and, half of the time, mirrored."""
    n, _, height, width = pixels.shape
    where = pixels.device
    ys = torch.randint(9, (n, 1), device=where) + torch.arange(height, device=where)
    xs = torch.randint(9, (n, 1), device=where) + torch.arange(width, device=where)
    xs = torch.where(torch.rand(n, 1, device=where) < 0.5, xs, xs.flip(1))
    padded = torch.nn.functional.pad(pixels, (4, 4, 4, 4))
    return padded[torch.arange(n, device=where)[:, None, None], :, ys[:, :, None], xs[:, None, :]].permute(0, 3, 1, 2)


def _idx(folder: Path, split: str) -> Images:
    def read(name: str, header: int) -> Tensor:
        data = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(data, np.uint8, offset=header))

    return Images(read("images-idx3", 16).reshape(-1, 1, 28, 28), read("labels-idx1", 8).long())


def _cifar(files: list[Path], label_bytes: int) -> Images:
    """A record is its labels, the finest last, then 3 x 32 x 32 pixels."""
    records = torch.tensor(np.concatenate([np.fromfile(file, np.uint8) for file in files])).reshape(
        -1, label_bytes + 3072
    )
    return Images(records[:, label_bytes:].reshape(-1, 3, 32, 32), records[:, label_bytes - 1].long())
