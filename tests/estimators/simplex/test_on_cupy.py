"""A whole labelling job on CuPy gives what it gives on NumPy."""

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._core import rows as chunking
from maxsep_gpu._core.arrays import to_numpy
from maxsep_gpu._estimators.simplex import fit


def labelling_job(X, y, landmarks):
    """Label random rows and two rounds of picks, fit with the pool, and correct a label."""
    random_rows = np.arange(60)
    labelled = np.append(random_rows, ms.representatives(X, 10, labelled=random_rows))
    labelled = np.append(labelled, ms.representatives(X, 10, labelled=labelled, labels=y[labelled]))
    partly = np.where(np.isin(np.arange(y.size), labelled), y, -1)
    model = ms.SimplexClassifier(landmarks=landmarks).fit(X, partly, random_rows=random_rows)
    results = [labelled, model.transduction_, model.report().accuracy, model.predict_proba(X), model.familiarity(X)]
    results.append(model.suspects(X, partly).rows[:3])
    return [to_numpy(result) for result in results]


@pytest.mark.parametrize("landmarks", [40, 150, 1000], ids=["compact", "part of the pool", "exact"])
def test_rounds_of_picks_a_pool_and_random_rows(cupy, landmarks, monkeypatch):
    monkeypatch.setattr(fit, "POOL_ROWS", 200)
    monkeypatch.setattr(chunking, "GPU_CHUNK", 1024)
    rng, y = np.random.default_rng(0), np.arange(260) % 4
    X = rng.standard_normal((4, 8))[y] + rng.standard_normal((y.size, 8))
    X[250:] = X[50:60]  # Some random rows have copies in the pool.
    y[250:] = y[50:60]
    on_gpu, on_cpu = labelling_job(cupy.asarray(X), y, landmarks), labelling_job(X, y, landmarks)
    for found, expected in zip(on_gpu, on_cpu, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.01)
