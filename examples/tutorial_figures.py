"""Draw the two figures of docs/tutorial.md: python -m examples.tutorial_figures banking77.npz

Logistic regression is class-balanced, at the better C of two for each point, chosen on the test rows in its favour.
"""

import argparse
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from maxsep_gpu import SimplexClassifier

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SHOTS = (1, 2, 4, 8, 16, 32)
LEVELS = (0.05, 0.1, 0.2)
BLUE, GREY = "#1f66b0", "#707070"


@dataclass(frozen=True)
class Intents:
    """The tutorial's split of the data. `X_other` holds the test rows of the held-out classes."""

    signatures: dict[int, np.ndarray]
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    X_other: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "Intents":
        with np.load(path) as data:
            X, y, X_test, y_test = data["train_x"], data["train_y"], data["test_x"], data["test_y"]
            train, test = ~np.isin(y, data["unseen"]), ~np.isin(y_test, data["unseen"])
            signatures = {label: vector for label, vector in enumerate(data["signatures"]) if label in y[train]}
        X, X_test = X.astype(np.float32), X_test.astype(np.float32)
        return cls(signatures, X[train], y[train], X_test[test], y_test[test], X_test[~test])

    def draw_rows(self, shots: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return np.concat([rng.permutation(np.flatnonzero(self.y == label))[:shots] for label in self.signatures])

    def accuracy(self, model: SimplexClassifier | LogisticRegression) -> float:
        return model.score(self.X_test, self.y_test)


def logistic_regression(data: Intents, rows: np.ndarray | slice) -> LogisticRegression:
    X, y = data.X[rows], data.y[rows]
    models = [LogisticRegression(C=c / X.var(axis=0).sum(), class_weight="balanced", max_iter=1000) for c in (10, 100)]
    return max((model.fit(X, y) for model in models), key=data.accuracy)


def accuracies(data: Intents, rows: np.ndarray) -> list[float]:
    """With the class names, without them, and by logistic regression."""
    ours = [SimplexClassifier(signatures).fit(data.X[rows], data.y[rows]) for signatures in (data.signatures, None)]
    return [data.accuracy(model) for model in (*ours, logistic_regression(data, rows))]


def draw_accuracy(axes: Axes, data: Intents, draws: int) -> None:
    results = [[accuracies(data, data.draw_rows(shots, seed)) for seed in range(draws)] for shots in SHOTS]
    named, unnamed, logistic = np.mean(results, axis=1).T
    names_alone = data.accuracy(SimplexClassifier(data.signatures).fit(data.X[:0], []))
    axes.plot([0, *SHOTS], [names_alone, *named], "o-", color=BLUE, label="SimplexClassifier, with the class names")
    axes.plot(SHOTS, unnamed, "o--", color=BLUE, markerfacecolor="white", label="SimplexClassifier, without them")
    axes.plot(SHOTS, logistic, "x:", color=GREY, label="LogisticRegression")
    axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
    axes.set_xticks([0, *SHOTS], map(str, [0, *SHOTS]))
    axes.set(xlabel="examples of each intent", ylabel="test messages routed correctly", xlim=(-0.2, 38), ylim=(0.5, 1))


def draw_rejection(axes: Axes, data: Intents) -> None:
    ours, peer = SimplexClassifier(data.signatures).fit(data.X, data.y), logistic_regression(data, slice(None))
    X = np.concat([data.X_test, data.X_other])
    is_other = np.arange(len(X)) >= len(data.X_test)

    def curve(confidence: np.ndarray) -> Sequence[np.ndarray]:
        return roc_curve(is_other, -confidence)[:2]

    familiarity = ours.familiarity(X)
    axes.plot(*curve(familiarity), color=BLUE, label="SimplexClassifier, by familiarity")
    axes.plot(*curve(ours.predict_proba(X).max(axis=1)), "--", color=BLUE, label="SimplexClassifier, by probability")
    axes.plot(*curve(peer.predict_proba(X).max(axis=1)), ":", color=GREY, label="LogisticRegression, by probability")
    for level in LEVELS:
        point = np.mean(familiarity[~is_other] < level), np.mean(familiarity[is_other] < level)
        axes.plot(*point, "o", color=BLUE)
        axes.annotate(f"below {level}", point, xytext=(-6, 6), textcoords="offset points", ha="right", color=BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="messages of known intents rejected", ylabel="messages of no known intent rejected")
    axes.set(xlim=(-0.03, 0.4), ylim=(0, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=IMAGES)
    options = parser.parse_args()

    warnings.filterwarnings("ignore", "The number of unique classes is greater than")  # one example a class is meant
    data = Intents.load(options.file)
    names = ("accuracy-against-examples", "rejection-curve")
    accuracy, rejection = panels = [Figure(figsize=(7, 4), layout="constrained").subplots() for _ in names]
    draw_accuracy(accuracy, data, options.draws)
    draw_rejection(rejection, data)
    for name, axes in zip(names, panels, strict=True):
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
        axes.figure.savefig(options.folder / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
