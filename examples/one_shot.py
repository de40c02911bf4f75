"""H. J. van Veen's one-shot experiment on digits, over many draws of the shots: python -m examples.one_shot"""

import argparse
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import table
from maxsep_gpu import NearestMean, OneShot

SEEN, SHOTS = (0, 1, 2, 7, 8, 9), (1, 10, 50)


def accuracies(model: Any, X: np.ndarray, y: np.ndarray, shots: int, draws: int) -> np.ndarray:
    """Each draw enrols `shots` rows of each class, and tests on the others."""
    rng, found = np.random.default_rng(0), []
    for _ in range(draws):
        chosen = np.concat([rng.choice(np.flatnonzero(y == label), shots, replace=False) for label in np.unique(y)])
        (model.adapt if isinstance(model, OneShot) else model.fit)(X[chosen], y[chosen])
        found.append(model.score(np.delete(X, chosen, axis=0), np.delete(y, chosen)))
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    draws = parser.parse_args().draws
    X, y = load_digits(return_X_y=True)
    seen = np.isin(y, SEEN)
    train, test, train_y, test_y = train_test_split(X[seen], y[seen], stratify=y[seen], random_state=1)
    attributes = make_union(PCA(2, random_state=1), LocallyLinearEmbedding(n_components=2, random_state=1))
    models = {
        "`OneShot()`, the published recipe": OneShot(),
        "the same with centred attributes": OneShot(make_pipeline(attributes, StandardScaler(with_std=False))),
        '`NearestMean("euclidean")`': NearestMean("euclidean"),
    }
    rows = []
    for name, model in models.items():
        known = model.fit(train, train_y).score(test, test_y)
        found = (accuracies(model, X[~seen], y[~seen], shots, draws) for shots in SHOTS)
        rows.append([name, f"{known:.3f}", *(f"{values.mean():.3f} ± {values.std():.3f}" for values in found)])
    print(table(["accuracy", "seen classes", *(f"{shots}-shot" for shots in SHOTS)], rows))


if __name__ == "__main__":
    main()
