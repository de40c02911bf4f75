"""The models in `released_pool/`, as pickles and as model files of version 2, with the outputs that they gave.

Running this file with release 0ee0e1f on the path wrote that folder. Never write it again: every later version must
load those bytes.
"""

import pickle
from pathlib import Path

import numpy as np

from maxsep_gpu import SimplexClassifier, save

FOLDER = Path(__file__).with_name("released_pool")
NUMBERS = np.arange(60) % 7 % 4
S = 1.5 * np.cos(np.arange(5 * 5).reshape(5, 5) ** 2)
X = np.sin(np.arange(60 * 5).reshape(60, 5) ** 2) + S[NUMBERS] / 2
SOME = np.where(np.arange(60) < 30, NUMBERS, -1)
MANY = np.float32(3 * np.sin(np.arange(150 * 6).reshape(150, 6) ** 2))

# For each case: the estimator's arguments, its rows and its labels.
CASES = {
    "minus_one": ({}, X, NUMBERS - 1),
    "pool": ({"unlabelled": -1, "signatures": S}, X, SOME),
    "words": ({"unlabelled": "", "balanced": False}, X, np.array(["007", "bee", "café", "-1", ""])[SOME]),
    "compact_pool": ({"unlabelled": -1, "landmarks": 20}, X, SOME),
    "tags": ({"ridge": "auto"}, X, X[:, :3] > 0),
    # That release stored this model's `transduction_` in 8 bits, and could not open it again.
    "wrapped": ({"unlabelled": -1, "signatures": MANY}, MANY[::3], np.where(np.arange(50) < 5, np.arange(50) * 3, -1)),
}


def outputs(model, name):
    rows = CASES[name][1][::6] + np.float32(0.01)
    found = {"classes": model.classes_, "labels": model.predict(rows), "probabilities": model.predict_proba(rows)}
    if name not in ("tags", "wrapped"):
        found |= {"familiarity": model.assess(rows).familiarity, "sets": model.predict_set(rows, 0.2)}
        found |= {"transduction": model.transduction_}
    return found


def write():
    FOLDER.mkdir()
    expected = {}
    for name, (arguments, rows, y) in CASES.items():
        model = SimplexClassifier(**arguments).fit(rows, y)
        if name != "wrapped":
            (FOLDER / f"{name}.pkl").write_bytes(pickle.dumps(model))
        save(model, FOLDER / f"{name}.npz")
        expected |= {f"{name}.{key}": value for key, value in outputs(model, name).items()}
    np.savez_compressed(FOLDER / "outputs.npz", **expected)


if __name__ == "__main__":
    write()
