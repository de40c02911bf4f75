"""The estimators that are stored in `released/`, as pickles and as model files, with the outputs that they gave.

Running this file with release 867d543 on the path wrote that folder, under NumPy 2.1 and scikit-learn 1.7, the oldest
that are supported. Never write it again: every later version must load those bytes.
"""

import pickle
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from maxsep_gpu import ESZSL, ESZSLCV, KernelESZSL, NearestMean, OneShot, save

FOLDER = Path(__file__).with_name("released")
X = np.sin(np.arange(36 * 5).reshape(36, 5) ** 2)
S = np.cos(np.arange(8 * 5).reshape(8, 5) ** 2)
NAMES = np.array(["007", "bee", "café", "dog", "eel", "fox", "gnu", "hen"])
NUMBERS = np.arange(36) % 6
WORDS, DESCRIBED = NAMES[NUMBERS], dict(zip(NAMES.tolist(), S, strict=True))
COLUMNS, GRID = list("abcde"), {"feature_ridges": [2.0], "attribute_ridges": [0.5]}
FIRST, LATER = slice(0, 24), slice(24, 36)


def with_columns(rows):
    import pandas as pd

    return pd.DataFrame(rows, columns=COLUMNS)


# For each case: the estimator, its labels, and how it is fitted to the first rows.
CASES = {
    "simplex": (ESZSL(class_weight={1: 2.0}, feature_ridge=2), NUMBERS, "fit"),
    "binary": (ESZSL(), NUMBERS % 2 == 0, "fit"),
    "prior": (ESZSL(DESCRIBED, prior="identity", seen_penalty=0.25), WORDS, "fit"),
    "unsolved": (ESZSL(S, attribute_ridge=0.5), NUMBERS, "partial_fit"),
    "few_rows": (ESZSL(S), NUMBERS, "three rows"),
    "announced": (ESZSL(), NUMBERS, "announce"),
    "columns": (ESZSL(), WORDS, "columns"),
    "search": (ESZSLCV(S, **GRID, cv=2), NUMBERS, "fit"),
    "calibrated": (ESZSLCV(DESCRIBED, **GRID, cv=3, objective="gzsl", prior="identity"), WORDS, "columns"),
    "rbf": (KernelESZSL(None), NUMBERS, "columns"),
    "poly": (KernelESZSL(DESCRIBED, kernel="poly", degree=2, seen_penalty=0.5), WORDS, "fit"),
    "linear": (KernelESZSL(S, kernel="linear"), NUMBERS, "fit"),
    "precomputed": (KernelESZSL(S, kernel="precomputed"), NUMBERS, "fit"),
    "cosine": (NearestMean(), np.char.encode(WORDS), "fit"),
    "euclidean": (NearestMean("euclidean"), WORDS, "columns"),
    "announced_means": (NearestMean("euclidean"), NUMBERS, "announce"),
    "one_shot": (OneShot(), NUMBERS, "fit"),
    "adapted": (OneShot(PCA(3)), WORDS, "adapt"),
}


def rows_of(name):
    return X @ X[FIRST].T if name == "precomputed" else X


def outputs(model, name):
    """What a fitted model gives, and what it gives after taking the later rows. This changes the model."""
    rows, y = rows_of(name), CASES[name][1]
    found = {"classes": model.classes_, "seen": model.seen_classes_, "labels": model.predict(rows)}
    found |= {"scores": model.decision_function(rows), "best": model.topk(rows, 2).scores}
    for attribute in ("coef_", "dual_coef_", "means_", "cv_scores_", "seen_penalty_", "n_features_in_"):
        if hasattr(model, attribute):
            found[attribute] = getattr(model, attribute)
    if hasattr(model, "transform"):
        found["transformed"] = model.transform(rows)
    if hasattr(model, "adapt"):
        found["adapted"] = model.adapt(rows[LATER], y[LATER]).decision_function(rows)
    if hasattr(model, "partial_fit"):
        other = pickle.loads(pickle.dumps(model))
        found["continued"] = model.partial_fit(rows[LATER], y[LATER]).decision_function(rows)
        found["merged"] = model.merge(other).decision_function(rows)
    return found


def write():
    (FOLDER / "unfitted.pkl").write_bytes(pickle.dumps({name: model for name, (model, _, _) in CASES.items()}))
    expected = {}
    for name, (model, labels, how) in CASES.items():
        rows, y = rows_of(name)[FIRST], labels[FIRST]
        if how == "partial_fit":
            model.partial_fit(rows[:10], y[:10]).partial_fit(rows[10:], y[10:])
        elif how == "announce":
            model.partial_fit(rows, y, classes=range(8))
        elif how == "three rows":
            model.partial_fit(rows[:3], y[:3], sample_weight=[1, 2, 3])
        else:
            model.fit(with_columns(rows) if how == "columns" else rows, y)
        if how == "adapt":
            model.adapt(rows[:3], NAMES[5:])
        (FOLDER / f"{name}.pkl").write_bytes(pickle.dumps(model))
        if not isinstance(model, OneShot):
            save(model, FOLDER / f"{name}.npz")
        expected |= {f"{name}.{key}": value for key, value in outputs(model, name).items()}
    np.savez_compressed(FOLDER / "outputs.npz", **expected)


if __name__ == "__main__":
    write()
