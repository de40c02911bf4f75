"""Zero- and few-shot intent classification on embedded Banking77: python -m examples.banking77 banking77.npz

make_banking77.py makes the file, and docs/zero-shot.md has the results. Nothing is tuned on the test rows.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import maxsep_gpu as ms
from benchmarks.timing import table

Data = Mapping[str, np.ndarray]


def measures(name: str, scores: np.ndarray, data: Data) -> list[str]:
    y, unseen = data["test_y"], data["unseen"]
    new = np.isin(y, unseen)
    zsl = ms.metrics.per_class_accuracy(y[new], unseen[scores[new][:, unseen].argmax(axis=1)])
    return [name, *(f"{100 * value:.2f}" for value in (zsl, *ms.metrics.gzsl(scores, y, np.setdiff1d(y, unseen))))]


def zero_shot(data: Data) -> str:
    known = ~np.isin(data["train_y"], data["unseen"])
    X, y, S = data["train_x"][known], data["train_y"][known], data["signatures"]
    held, grid = np.isin(y, data["val"]), 10.0 ** np.arange(-3, 4)
    models = {
        "`ESZSL(S)`": ms.ESZSL(S),
        "tuned for ZSL on the `val` classes": ms.ESZSLCV(
            S, feature_ridges=grid, attribute_ridges=grid, cv=[(~held, held)]
        ),
        '`ESZSLCV(S, objective="gzsl")`': ms.ESZSLCV(S, objective="gzsl"),
        '`ESZSL(S, prior="identity")`': ms.ESZSL(S, prior="identity"),
        '`ESZSLCV(S, prior="identity")`': ms.ESZSLCV(S, prior="identity"),
        '`ESZSLCV(S, prior="identity", objective="gzsl")`': ms.ESZSLCV(S, prior="identity", objective="gzsl"),
    }
    rows = [measures("no training: `project(x, S)`", ms.project(data["test_x"].astype(np.float32), S), data)]
    rows += [measures(name, model.fit(X, y).decision_function(data["test_x"]), data) for name, model in models.items()]
    return table(["percent", "ZSL", "U", "S", "H", "AUSUC"], rows)


def few_shot(data: Data, shots: int, draws: int) -> str:
    """The unseen classes join with a few rows each, beside all the rows of the seen ones."""
    X, y, unseen, rng = data["train_x"], data["train_y"], data["unseen"], np.random.default_rng(0)
    known, new = np.flatnonzero(~np.isin(y, unseen)), np.isin(data["test_y"], unseen)
    enrolled = [
        np.concat([known, *(rng.choice(np.flatnonzero(y == label), shots, replace=False) for label in unseen)])
        for _ in range(draws)
    ]
    lines = []
    for model in (ms.NearestMean(), ms.ESZSL(), ms.ESZSL(class_weight="balanced")):
        right = np.array([model.fit(X[rows], y[rows]).predict(data["test_x"]) == data["test_y"] for rows in enrolled])
        sides = (100 * right[:, side].mean(axis=1) for side in (new, ~new))
        lines.append([f"`{model}`", *(f"{values.mean():.1f} ± {values.std():.1f}" for values in sides)])
    return table(["percent, among all classes", f"classes of {shots} shots", "full classes"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    with np.load(options.file) as file:
        data = dict(file)
    features = ms.ESZSL().fit(data["train_x"], data["train_y"]).transform(data["test_x"])
    print(f"All seen, on the simplex: {np.sum(ms.predict(features) == data['test_y'])} of {len(features)} right.\n")
    print(zero_shot(data), few_shot(data, 5, options.draws), sep="\n")


if __name__ == "__main__":
    main()
