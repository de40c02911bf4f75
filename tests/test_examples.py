"""Each example, at a small size."""

import gzip
import importlib
import re

import numpy as np
import pytest

from .libraries import need


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs an example, and returns what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        importlib.import_module(f"examples.{name}").main()
        return capsys.readouterr().out

    return run


def means(said):
    """The numbers before each ±, a row of the table at a time."""
    return [list(map(float, row)) for line in said.splitlines() if (row := re.findall(r"([-+\d.]+) ±", line))]


def test_one_shot(example):
    with pytest.warns(UserWarning, match="graph is disconnected"):
        _, centred, nearest = np.array(means(example("one_shot", "--draws", 5)))
    assert (nearest > centred).all()
    assert (centred > 0.25).all()  # chance


def test_synthetic(example):
    accuracy, ceiling = np.array(means(example("synthetic", "--trials", 1))).T
    assert 0.1 < accuracy[0] < accuracy[-1] < ceiling[-1]


@pytest.mark.filterwarnings("ignore:the best .* ridge")
def test_banking77(example, data_folder):
    said = example("banking77", data_folder / "banking77.npz", "--draws", 1)
    assert "2669 of 3080" in said
    assert "| 58.95 | 29.08 | 80.04 | 42.66 |" in said
    nearest, unweighted, _ = means(said)
    assert nearest[0] > 70 > 10 > unweighted[0]


@pytest.mark.filterwarnings("ignore")  # those of the model's libraries
def test_text(example):
    need("sentence_transformers")
    said = [line.split()[:2] for line in example("text").splitlines()]
    assert said == [["delivery", "seen"], ["login", "seen"], ["sizing", "unseen"], ["newsletter", "unseen"]]


def test_long_tail_learns_and_draws(example, tmp_path):
    need("torch"), need("matplotlib")
    labels = np.arange(200, dtype="u1") % 10
    pixels = 255 * (np.arange(28 * 28) // 79 == labels[:, None]).astype("u1")  # a stripe for each class
    for split in ("train", "t10k"):
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + pixels.tobytes()))
        (tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
    options = ["--epochs", 4, "--batch", 25, "--seeds", 1, "--factors", 1, 0.1, "--plot", tmp_path / "plot.png"]
    rows = means(example("long_tail.__main__", "--data", tmp_path, *options))
    assert (len(rows), rows[0][:2]) == (2 + 3, [100, 100])
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("dataset", "files"),
    [("cifar10", [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]), ("cifar100", ["train", "test"])],
)
def test_cifar_files_feed_resnet34(tmp_path, dataset, files):
    torch = need("torch")
    from examples.long_tail import data, networks

    pixels = np.random.default_rng(0).integers(256, size=(2, 3072), dtype="u1")
    labels = [[7], [3]] if dataset == "cifar10" else [[1, 7], [0, 3]]
    for name in files:
        np.hstack([np.array(labels, "u1"), pixels]).tofile(tmp_path / f"{name}.bin")
    _, test = data.load(dataset, tmp_path)
    assert (test.labels.tolist(), test.pixels.flatten(1).tolist()) == ([7, 3], pixels.tolist())
    body, width = networks.resnet34(3, 32)
    assert body(data.augmented(test.pixels).float()).shape == (2, width)
    assert sum(map(torch.numel, body.parameters())) == 21_276_992


def test_the_long_tail_is_geometric():
    torch = need("torch")
    from examples.long_tail.data import Images, long_tailed

    kept = long_tailed(Images(torch.zeros(300), torch.arange(300) % 3), 0.01, torch.Generator())
    assert kept.labels.bincount().tolist() == [100, 10, 1]
