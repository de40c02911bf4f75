"""The eight sets of texts in the folder `traffic` of MAXSEP_DATA, with their features.

Features are kept in the folder that MAXSEP_CACHE names, if it is set. `python -m benchmarks.traffic_sets` fills it.
"""

import csv
import hashlib
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maxsep_gpu._files.safety import replacing
from maxsep_gpu.text import DEFAULT_ENCODER, TextEncoder
from maxsep_gpu.text._constants import INNER_SHARE, INNER_WIDTH

from .jobs import DATA

SETS = ("banking77", "hwu64", "router", "atis", "spam", "trec", "reviews", "sst2")


class Split(NamedTuple):
    texts: list[str]
    labels: np.ndarray
    X: np.ndarray


class Traffic(NamedTuple):
    name: str
    pool: Split
    test: Split


def read(name: str, split: str) -> tuple[list[str], np.ndarray]:
    """The texts and labels of a set's "pool" or "test"."""
    with open(DATA / "traffic" / f"{name}-{split}.csv", encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file))
    return [line["text"] for line in lines], np.array([line["label"] for line in lines])


def load(name: str, layers: str = "all", encoder: str = DEFAULT_ENCODER) -> Traffic:
    splits = (read(name, split) for split in ("pool", "test"))
    return Traffic(name, *(Split(texts, labels, features(texts, layers, encoder)) for texts, labels in splits))


def features(texts: list[str], layers: str = "all", encoder: str = DEFAULT_ENCODER) -> np.ndarray:
    """`TextEncoder`'s rows. Those of the last layer are the first columns of those of all, so one pass gives both."""
    X = _all_layers(texts, encoder)
    return X if layers == "all" else X[:, :-INNER_WIDTH] / np.float32((1 - INNER_SHARE) ** 0.5)


def _all_layers(texts: list[str], encoder: str) -> np.ndarray:
    if "MAXSEP_CACHE" not in os.environ:
        return TextEncoder(encoder).transform(texts)
    key = hashlib.sha256(json.dumps([encoder, texts]).encode()).hexdigest()[:16]
    path = Path(os.environ["MAXSEP_CACHE"], f"{key}.npy")
    if not path.exists():
        X = TextEncoder(encoder).transform(texts)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.save(file, X)
    return np.load(path)


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        print(name, load(name).pool.X.shape, flush=True)
