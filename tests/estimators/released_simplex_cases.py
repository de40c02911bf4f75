"""The kernel models in `released_simplex/`, as pickles and as model files, with the outputs that they gave.

Running this file with release 56dcd3d on the path wrote that folder. Never write it again: every later version must
load those bytes.
"""

import pickle
from pathlib import Path

import numpy as np

from maxsep_gpu import KernelESZSL, SimplexClassifier, save

FOLDER = Path(__file__).with_name("released_simplex")
NUMBERS = np.arange(60) % 7 % 4
S = 1.5 * np.cos(np.arange(5 * 5).reshape(5, 5) ** 2)
X = np.sin(np.arange(60 * 5).reshape(60, 5) ** 2) + S[NUMBERS] / 2
WORDS = np.array(["007", "bee", "café", "dog"])[NUMBERS]
WEIGHTS = np.arange(60) % 4 / 2
FIRST, LATER = slice(0, 40), slice(40, 60)

# For each case: the estimator, its rows, its labels, and the other arguments of its `partial_fit`.
CASES = {
    "exact": (SimplexClassifier(), X, NUMBERS, {}),
    "float32": (SimplexClassifier(ridge=0.5, balanced=False), np.float32(X), WORDS, {"sample_weight": WEIGHTS[FIRST]}),
    "signatures": (SimplexClassifier(S), X, NUMBERS, {}),
    "named": (SimplexClassifier({"bee": S[1], "owl": S[4]}, gamma=0.3), X, WORDS, {}),
    "two": (SimplexClassifier(), X, NUMBERS % 2 == 0, {}),
    "announced": (SimplexClassifier(), X, NUMBERS, {"classes": range(-1, 5)}),
    "landmarks": (SimplexClassifier(landmarks=15), X, NUMBERS, {}),
    "named_landmarks": (SimplexClassifier({"owl": S[4]}, landmarks=15), X, WORDS, {"sample_weight": WEIGHTS[FIRST]}),
    "waiting": (SimplexClassifier(), X, np.arange(60) // 40, {}),
    "alone": (SimplexClassifier(), X, np.arange(60), {}),
}
KERNEL_CASES = {
    "rbf": KernelESZSL(S, gamma="auto"),
    "poly": KernelESZSL(None, kernel="poly", degree=2),
    "precomputed": KernelESZSL(S, kernel="precomputed"),
}


def rows_of(name):
    return X @ X[FIRST].T if name == "precomputed" else CASES[name][1] if name in CASES else X


def outputs(model, name):
    rows = rows_of(name)
    found = {"classes": model.classes_, "seen": model.seen_classes_}
    if name != "waiting":
        found |= {"labels": model.predict(rows), "scores": model.decision_function(rows), "gamma": model.gamma_}
    if name in CASES and name != "waiting":
        found |= {"probabilities": model.predict_proba(rows), "best": model.assess(rows, 2).probabilities}
    if name in CASES and name not in ("waiting", "alone"):
        found |= {"familiarity": model.familiarity(rows)}
    return found


def scores_after_edits(model, name):
    """This changes the model."""
    _, rows, y, _ = CASES[name]
    if "landmarks" not in name:
        model.partial_fit(rows[LATER], y[LATER])
    if name not in ("two", "waiting"):
        model.relabel({y[0].item(): y[2].item()})
    return model.decision_function(rows)


def write():
    (FOLDER / "unfitted.pkl").write_bytes(pickle.dumps(CASES["signatures"][0]))
    models = {name: model.partial_fit(x[FIRST], y[FIRST], **more) for name, (model, x, y, more) in CASES.items()}
    models |= {name: model.fit(rows_of(name)[FIRST], NUMBERS[FIRST]) for name, model in KERNEL_CASES.items()}
    expected = {}
    for name, model in models.items():
        (FOLDER / f"{name}.pkl").write_bytes(pickle.dumps(model))
        save(model, FOLDER / f"{name}.npz")
        expected |= {f"{name}.{key}": value for key, value in outputs(model, name).items()}
        if name in CASES:
            expected[f"edited.{name}"] = scores_after_edits(model, name)
    np.savez_compressed(FOLDER / "outputs.npz", **expected)


if __name__ == "__main__":
    write()
