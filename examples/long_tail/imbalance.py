"""An ordinary head and a simplex head on a balanced data set, made ever more imbalanced or with classes left out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.timing import table

from .data import Images, load, long_tailed
from .runner import Runner, Scores, mean_and_spread
from .training import Run, Setup, train

FACTORS = (1.0, 0.2, 0.1, 0.02, 0.01)
HEADS = ("ordinary", "simplex")
KNOWN_SHARE = 0.6  # The share of the classes that is trained on, when the others are left out.
CONFIDENCES = {
    "max-logit": lambda logits: logits.amax(1),
    "max-softmax": lambda logits: logits.softmax(1).amax(1),
    "energy": lambda logits: logits.logsumexp(1),
}


def at_imbalance(setup: Setup, run: Run) -> Scores:
    images, test = load(setup.dataset, setup.data)
    subset = long_tailed(images, run.factor, torch.Generator().manual_seed(run.seed))
    _, logits = train(setup, run, subset).outputs(test)
    return {"accuracy": 100 * float((logits.argmax(1) == test.labels).double().mean())}


def with_unknown_classes(setup: Setup, run: Run) -> Scores:
    """Train on a random share of the classes, and score how well each confidence tells them from the others."""
    images, test = load(setup.dataset, setup.data)
    ranks = torch.randperm(int(images.labels.max()) + 1, generator=torch.Generator().manual_seed(run.seed))
    known = ranks < round(KNOWN_SHARE * len(ranks))
    _, logits = train(setup, run, Images(images.pixels, ranks[images.labels]).take(known[images.labels])).outputs(test)
    return {name: 100 * float(roc_auc_score(known[test.labels], score(logits))) for name, score in CONFIDENCES.items()}


def sweep(runner: Runner, radius: float, seeds: int, factors: Sequence[float], plot: Path | None) -> None:
    """Print the accuracy at each imbalance, and the AUROC for unknown classes."""
    runs = [Run(head, radius if head == "simplex" else 1.0, seed) for head in HEADS for seed in range(seeds)]
    scores = runner.scores(at_imbalance, [run._replace(factor=factor) for factor in factors for run in runs])
    accuracy = np.reshape([score["accuracy"] for score in scores], (-1, len(HEADS), seeds))
    _report("accuracy at imbalance", [f"{factor:g}" for factor in factors], accuracy)
    scores = runner.scores(with_unknown_classes, runs)
    auroc = np.reshape([score[name] for name in CONFIDENCES for score in scores], (-1, len(HEADS), seeds))
    _report("AUROC by", list(CONFIDENCES), auroc)
    if plot:
        _draw(
            plot, f"{runner.setup.dataset}, {runner.setup.network}: mean and range of {seeds} seeds", factors, accuracy
        )


def _report(title: str, names: list[str], percent: np.ndarray) -> None:
    """`percent` is (names, heads, seeds)."""
    rows = [
        (name, mean_and_spread(ordinary), mean_and_spread(simplex), mean_and_spread(simplex - ordinary, "+"))
        for name, (ordinary, simplex) in zip(names, percent, strict=True)
    ]
    print(table([title, *HEADS, "difference"], rows), flush=True)


def _draw(path: Path, title: str, factors: Sequence[float], accuracy: np.ndarray) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for head, values in zip(HEADS, accuracy.swapaxes(0, 1), strict=True):
        axes.plot(factors, values.mean(axis=1), marker="o", label=f"{head} head")
        axes.fill_between(factors, values.min(axis=1), values.max(axis=1), alpha=0.2)
    axes.set(xscale="log", xlabel="imbalance factor", ylabel="test accuracy, %", title=title)
    axes.set_xticks(factors, [f"{factor:g}" for factor in factors])
    axes.invert_xaxis()
    axes.legend()
    figure.savefig(path, dpi=110)
