"""Three heads, each as trained, with logit adjustment and refitted, on images whose classes already form a long tail.

Held-out training images choose the radius, the strength of the adjustment and the recipe. Only then are networks
trained on all training images, and scored on the test set.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

import maxsep_gpu as ms
from benchmarks.timing import table

from .data import Images, hold_out, load
from .runner import Runner, Scores, Task, mean_and_spread
from .training import Run, Setup, train

Head: TypeAlias = tuple[str, float]  # The kind of head, and its radius.

# Logit adjustment subtracts tau times the log of each class's number of training images (Menon et al., ICLR 2021).
ADJUSTMENTS = {f"tau {tau:g}": tau for tau in (0.5, 1.0, 1.5, 2.0)}
TRAINED, ADJUSTED, REFITTED = COLUMNS = ("as trained", "with logit adjustment", "refitted by SimplexClassifier")


def on_held_out_images(setup: Setup, run: Run) -> Scores:
    """Each seed holds out another fold."""
    return _train_and_score(setup, run, *hold_out(load(setup.dataset, setup.data)[0], fold=run.seed))


def on_test_images(setup: Setup, run: Run) -> Scores:
    return _train_and_score(setup, run, *load(setup.dataset, setup.data))


def _train_and_score(setup: Setup, run: Run, training: Images, evaluation: Images) -> Scores:
    """Return the mean accuracy per class of each way to predict from one trained network."""
    model = train(setup, run, training)
    features, logits = model.outputs(evaluation)
    if not logits.isfinite().all():  # Training diverged, so these settings must not be chosen.
        return dict.fromkeys((TRAINED, *ADJUSTMENTS, REFITTED), 0.0)
    log_counts = training.labels.bincount().log()
    predictions = {TRAINED: logits.argmax(1)}
    predictions |= {name: (logits - tau * log_counts).argmax(1) for name, tau in ADJUSTMENTS.items()}
    # Every class counts alike in this score, which needs balanced=True. The manual's figures are for this ridge.
    classifier = ms.SimplexClassifier(balanced=True, ridge=0.05)
    classifier.fit(_unit_rows(model.outputs(training)[0]), training.labels.numpy())
    predictions[REFITTED] = torch.as_tensor(classifier.predict(_unit_rows(features)))
    return {name: _accuracy_per_class(guesses, evaluation.labels) for name, guesses in predictions.items()}


def _unit_rows(features: Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(features).numpy()


def _accuracy_per_class(predictions: Tensor, labels: Tensor) -> float:
    return 100 * float((labels.bincount((predictions == labels).double()) / labels.bincount()).nanmean())


def _score_heads(runner: Runner, task: Task, heads: list[Head], seeds: int) -> dict[Head, dict[str, np.ndarray]]:
    """Return each head's accuracies by name, as arrays over the seeds."""
    scores = runner.scores(task, [Run(*head, seed) for seed in range(seeds) for head in heads])
    return {
        head: {name: np.array([score[name] for score in scores[i :: len(heads)]]) for name in scores[0]}
        for i, head in enumerate(heads)
    }


def _best(accuracies: dict[str, np.ndarray], names: Iterable[str]) -> str:
    return max(names, key=lambda name: accuracies[name].mean())


def compare(runner: Runner, radii: Sequence[float], seeds: int, folds: int) -> None:
    """Print the held-out accuracies, the test accuracies, and where the chosen recipe's gain comes from."""
    # A simplex head of radius 1 trains almost as an ordinary head does, so its runs also choose that head's tau.
    held_out = _score_heads(runner, on_held_out_images, [("simplex", r) for r in sorted({*radii, 1.0})], folds)
    rows = [(_label(*head), *map(mean_and_spread, scores.values())) for head, scores in held_out.items()]
    print(table(["held-out training images", *held_out["simplex", 1.0]], rows), flush=True)

    radius = max(radii, key=lambda radius: max(values.mean() for values in held_out["simplex", radius].values()))
    ordinary, scaled, simplex = ("ordinary", 1.0), ("scaled", radius), ("simplex", radius)
    recipe = _best(held_out[simplex], held_out[simplex])
    taus = {head: _best(held_out["simplex", head[1]], ADJUSTMENTS) for head in (ordinary, scaled, simplex)}

    test = _score_heads(runner, on_test_images, [ordinary, scaled, simplex], seeds)
    rows = []
    for head, scores in test.items():
        scores[ADJUSTED] = scores[taus[head]]
        rows.append((_label(*head), *(mean_and_spread(scores[column]) for column in COLUMNS), taus[head]))
    print(table(["test images", *COLUMNS, "adjustment"], rows))

    column = ADJUSTED if recipe in ADJUSTMENTS else recipe
    gains = {
        f"the ordinary head {column}": test[ordinary][column] - test[ordinary][TRAINED],
        f"then logits x {radius:g}": test[scaled][column] - test[ordinary][column],
        "then the simplex": test[simplex][column] - test[scaled][column],
        f"in all: {_label(*simplex)}, {column}": test[simplex][column] - test[ordinary][TRAINED],
    }
    rows = [(step, mean_and_spread(gain, "+")) for step, gain in gains.items()]
    print(table(["gain of the chosen recipe over the ordinary head", "points"], rows))


def _label(head: str, radius: float) -> str:
    return {
        "ordinary": "ordinary",
        "scaled": f"ordinary, logits x {radius:g}",
        "simplex": f"simplex, radius {radius:g}",
    }[head]
