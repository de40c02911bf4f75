"""Reading images, taking subsets of them, and augmenting them."""

import functools
import gzip
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

FOLDS = 5  # The rarest class of long-tailed CIFAR-100 has five images, so each fold holds one of them.


class Images(NamedTuple):
    pixels: Tensor  # (n, channels, height, width), uint8
    labels: Tensor

    def take(self, rows: Tensor) -> "Images":
        return Images(self.pixels[rows], self.labels[rows])


@functools.cache
def load(dataset: str, path: Path) -> tuple[Images, Images]:
    """Read the training and test images from an .npz file, or from a folder of the data set's own binary files."""
    if path.is_file():
        with np.load(path) as arrays:
            return _npz(arrays, "train"), _npz(arrays, "test")
    if dataset == "fashion-mnist":
        return _idx(path, "train"), _idx(path, "t10k")
    if dataset == "cifar10":
        batches = [path / f"data_batch_{number}.bin" for number in range(1, 6)]
        return _cifar(batches, label_bytes=1), _cifar([path / "test_batch.bin"], label_bytes=1)
    return _cifar([path / "train.bin"], label_bytes=2), _cifar([path / "test.bin"], label_bytes=2)


def long_tailed(images: Images, factor: float, generator: torch.Generator) -> Images:
    """Keep, of class c of C, a share factor^(c / (C - 1)) of its images, as in Cui et al. (CVPR 2019)."""
    classes, kept = int(images.labels.max()) + 1, []
    for label in range(classes):
        rows = (images.labels == label).nonzero()[:, 0]
        count = max(1, int(len(rows) * factor ** (label / (classes - 1))))
        kept.append(rows[torch.randperm(len(rows), generator=generator)[:count]])
    return images.take(torch.cat(kept))


def hold_out(images: Images, fold: int) -> tuple[Images, Images]:
    """Split off one fold of every class, which preserves the imbalance. A class's only image is never split off."""
    held, generator = torch.zeros(len(images.labels), dtype=torch.bool), torch.Generator().manual_seed(0)
    for label in images.labels.unique():
        rows = (images.labels == label).nonzero()[:, 0]
        held[rows[torch.randperm(len(rows), generator=generator)[fold % FOLDS :: FOLDS]]] = len(rows) > 1
    return images.take(~held), images.take(held)


def augmented(pixels: Tensor) -> Tensor:
    """Shift each image by up to four pixels, and mirror half of them. Nothing leaves the device."""
    n, _, height, width = pixels.shape
    where = pixels.device
    ys = torch.randint(9, (n, 1), device=where) + torch.arange(height, device=where)
    xs = torch.randint(9, (n, 1), device=where) + torch.arange(width, device=where)
    xs = torch.where(torch.rand(n, 1, device=where) < 0.5, xs, xs.flip(1))
    padded = torch.nn.functional.pad(pixels, (4, 4, 4, 4))
    return padded[torch.arange(n, device=where)[:, None, None], :, ys[:, :, None], xs[:, None, :]].permute(0, 3, 1, 2)


def _npz(arrays: Mapping[str, np.ndarray], split: str) -> Images:
    pixels = arrays[f"{split}_x"]
    if pixels.ndim != 4 or pixels.dtype != np.uint8:
        raise ValueError(
            f"{split}_x must be uint8 (images, height, width, channels), not {pixels.dtype} {pixels.shape}"
        )
    return Images(torch.from_numpy(pixels).permute(0, 3, 1, 2), torch.from_numpy(arrays[f"{split}_y"].astype(np.int64)))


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
