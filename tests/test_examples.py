"""Each example, at a small size."""

import gzip
import importlib
import json
import re
from types import SimpleNamespace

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


@pytest.mark.slow
def test_synthetic(example):
    accuracy, ceiling = np.array(means(example("synthetic", "--trials", 1))).T
    assert 0.1 < accuracy[0] < accuracy[-1] < ceiling[-1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the best .* ridge")
def test_banking77(example, data_folder):
    said = example("banking77", data_folder / "banking77.npz", "--draws", 1)
    assert "2669 of 3080" in said
    assert "| 58.95 | 29.08 | 80.04 | 42.66 |" in said
    nearest, unweighted, _ = means(said)
    assert nearest[0] > 70 > 10 > unweighted[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # The model's libraries warn.
def test_text(example):
    need("sentence_transformers")
    said = [line.split()[:2] for line in example("text").splitlines()]
    assert said == [["delivery", "seen"], ["login", "seen"], ["sizing", "unseen"], ["newsletter", "unseen"]]


@pytest.mark.slow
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
def test_cifar_binary_files(tmp_path, dataset, files):
    need("torch")
    from examples.long_tail import data

    pixels = np.random.default_rng(0).integers(256, size=(2, 3072), dtype="u1")
    labels = [[7], [3]] if dataset == "cifar10" else [[1, 7], [0, 3]]
    for name in files:
        np.hstack([np.array(labels, "u1"), pixels]).tofile(tmp_path / f"{name}.bin")
    _, test = data.load(dataset, tmp_path)
    assert (test.labels.tolist(), test.pixels.flatten(1).tolist()) == ([7, 3], pixels.tolist())


def test_the_long_tail_is_geometric():
    torch = need("torch")
    from examples.long_tail.data import Images, long_tailed

    kept = long_tailed(Images(torch.zeros(300), torch.arange(300) % 3), 0.01, torch.Generator())
    assert kept.labels.bincount().tolist() == [100, 10, 1]


def test_held_out_folds_cover_every_class_and_do_not_overlap():
    torch = need("torch")
    from examples.long_tail.data import Images, hold_out

    images = Images(torch.arange(26), torch.tensor([0] * 20 + [1] * 5 + [2]))
    splits = [hold_out(images, fold) for fold in range(5)]
    for kept, held in splits:
        assert (kept.labels.bincount().tolist(), held.labels.bincount().tolist()) == ([16, 4, 1], [4, 1])
    assert sorted(torch.cat([held.pixels for _, held in splits]).tolist()) == list(range(25))


@pytest.mark.parametrize(
    ("name", "parameters", "epochs", "radius", "epoch", "factor"),
    [("resnet34", 21_276_992, 200, 0.1, 100, 0.5), ("alexnet", 23_231_296, 90, 1, 60, 0.01)],
)
def test_the_networks_and_settings_of_kasarla_et_al(name, parameters, epochs, radius, epoch, factor):
    torch = need("torch")
    from examples.long_tail.networks import NETWORKS

    network = NETWORKS[name]
    body, width = network.build(3, 32)
    assert body(torch.zeros(2, 3, 32, 32)).shape == (2, width)
    assert sum(map(torch.numel, body.parameters())) == parameters
    assert (network.epochs, network.radii, network.batch) == (epochs, (radius,), 512)
    assert network.schedule(epoch, epochs) == pytest.approx(factor)


def test_held_out_images_choose_the_recipe_even_if_the_test_set_disagrees(capsys):
    need("torch")
    from examples.long_tail import recipes

    def scores(task, run):
        values = dict.fromkeys((recipes.TRAINED, *recipes.ADJUSTMENTS, recipes.REFITTED), 30.0)
        if task is recipes.on_held_out_images:
            return values | {"tau 1.5": 40.0 if run.radius == 0.3 else 35.0}
        return values | {"tau 1.5": {"ordinary": 34.0, "scaled": 36.0, "simplex": 37.0}[run.head], "tau 2": 90.0}

    recipes.compare(SimpleNamespace(scores=lambda task, runs: [scores(task, run) for run in runs]), [0.1, 0.3, 1], 2, 2)
    said = capsys.readouterr().out
    assert "in all: simplex, radius 0.3, with logit adjustment" in said
    assert means(said)[-7:] == [[30, 34, 30], [30, 36, 30], [30, 37, 30], [4], [2], [1], [7]]


@pytest.fixture
def coloured_images(tmp_path):
    """Three classes of 40, 20 and 10 noisy images, each brighter in a channel of its own."""
    need("torch")
    rng, arrays = np.random.default_rng(0), {}
    for split, counts in (("train", [40, 20, 10]), ("test", [5, 5, 5])):
        arrays[f"{split}_y"] = labels = np.repeat(np.arange(3), counts)
        colours = 150 * np.eye(3, dtype="u1")[labels, None, None]
        arrays[f"{split}_x"] = rng.integers(100, size=(len(labels), 8, 8, 3), dtype="u1") + colours
    np.savez(tmp_path / "images.npz", **arrays)
    return tmp_path / "images.npz"


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--device cpu", "--device cpu --jobs 2", "--device cuda"], ids=str)
def test_long_tail_recipes_learn_and_resume(example, coloured_images, tmp_path, flags):
    if "cuda" in flags and not need("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    results = tmp_path / "runs.jsonl"
    options = ["--data", coloured_images, "--results", results, "--epochs", 10, "--batch", 14, "--seeds", 1]
    options += ["--folds", 1, "--radius", 0.3, *flags.split()]
    said = example("long_tail.__main__", *options)
    assert np.min(means(said)[2:5]) > 90
    records = results.read_text().splitlines()
    assert len(records) == 2 + 3

    results.write_text("".join(line + "\n" for line in records[:-1]))
    example("long_tail.__main__", *options)
    resumed = results.read_text().splitlines()
    assert (len(resumed), resumed[:-1]) == (5, records[:-1])
    assert json.loads(resumed[-1])["run"] == json.loads(records[-1])["run"]


def test_recorded_runs_are_reused_only_with_the_same_settings(coloured_images, tmp_path):
    from examples.long_tail.runner import Runner
    from examples.long_tail.training import Run, Setup

    trained = []

    def task(setup, run):
        trained.append((setup.epochs, run.seed))
        return {"accuracy": setup.epochs + run.seed}

    for epochs, seeds in ((10, 1), (10, 2), (20, 1)):
        runner = Runner(Setup("cifar100", coloured_images, "reference", epochs, 8), tmp_path / "runs.jsonl")
        scores = runner.scores(task, [Run("ordinary", 1.0, seed) for seed in range(seeds)])
        assert scores == [{"accuracy": epochs + seed} for seed in range(seeds)]
    assert trained == [(10, 0), (10, 1), (20, 0)]
