"""The default settings on real data. Banking77 is by Casanueva et al. (PolyAI, 2020), embedded with MiniLM."""

import numpy as np
import pytest

from benchmarks import jobs
from maxsep_gpu import SimplexClassifier, metrics

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def job(data_folder):
    return jobs.embedded("banking77", data_folder)


@pytest.fixture(scope="module")
def full(job):
    return SimplexClassifier().fit(job.train_x, job.train_y)


def accuracy(job, **options):
    return SimplexClassifier(**options).fit(job.train_x, job.train_y).score(job.test_x, job.test_y)


def calibration_error(model, job):
    """The mean gap between confidence and accuracy, in 15 equal bins."""
    result = model.assess(job.test_x)
    confidence, right = result.probabilities[:, 0], result.labels[:, 0] == job.test_y
    return np.abs(np.bincount(np.minimum(15 * confidence, 14).astype(int), confidence - right)).sum() / right.size


def rejected(model, rows):
    return np.mean(model.familiarity(rows) < 0.05)


def test_all_rows(full, job):
    assert full.score(job.test_x, job.test_y) >= 0.935
    assert calibration_error(full, job) <= 0.04
    assert 0.03 <= rejected(full, job.test_x) <= 0.07
    assert rejected(full, np.random.default_rng(0).permuted(job.test_x[:300], axis=1)) == 1


def test_landmarks(job):
    model = SimplexClassifier(landmarks=4096).fit(job.train_x, job.train_y)
    assert model.score(job.test_x, job.test_y) >= 0.932
    assert calibration_error(model, job) <= 0.04
    assert 0.03 <= rejected(model, job.test_x) <= 0.07


def test_one_example_and_the_class_names(job, banking77):
    assert np.mean([accuracy(job.drawn(1, seed), signatures=banking77["signatures"]) for seed in jobs.DRAWS]) >= 0.695


def test_long_tail(job):
    assert np.mean([accuracy(job.long_tail(seed)) for seed in jobs.DRAWS]) >= 0.83


def test_two_classes_of_80_and_4_rows(job):
    means = np.array([job.train_x[job.train_y == c].mean(0) for c in range(77)])
    results = []
    for common in range(0, 77, 5):
        rare = np.argsort(((means - means[common]) ** 2).sum(1))[1]
        pair = job.keeping(np.r_[np.flatnonzero(job.train_y == common)[:80], np.flatnonzero(job.train_y == rare)[:4]])
        test = np.isin(job.test_y, [common, rare])
        results.append(accuracy(pair._replace(test_x=job.test_x[test], test_y=job.test_y[test])))
    assert np.mean(results) >= 0.92


def test_classes_known_only_by_name(job, banking77):
    seen = job.keeping(~np.isin(job.train_y, banking77["unseen"]))
    model = SimplexClassifier(banking77["signatures"]).fit(seen.train_x, seen.train_y)
    assert metrics.gzsl(model.decision_function(job.test_x), job.test_y, model.seen_classes_).harmonic >= 0.78


@pytest.mark.parametrize("landmarks", [16384, 1000])
def test_doubled_rows_leave_familiarity_right(job, landmarks):
    part = job.drawn(20, 0)
    copies = part.train_x + np.random.default_rng(0).normal(0, 1e-4, part.train_x.shape).astype(np.float32)
    model = SimplexClassifier(landmarks=landmarks).fit(np.r_[part.train_x, copies], np.tile(part.train_y, 2))
    assert 0.025 <= rejected(model, job.test_x) <= 0.08


def test_wrong_labels_are_the_first_suspects(job):
    part, rng = job.drawn(40, 0), np.random.default_rng(0)
    labels, wrong = part.train_y.copy(), rng.choice(part.train_y.size, part.train_y.size // 20, replace=False)
    labels[wrong] = (labels[wrong] + rng.integers(1, 77, wrong.size)) % 77
    found = SimplexClassifier().fit(part.train_x, labels).suspects()
    assert np.isin(found.rows[: wrong.size], wrong).mean() >= 0.75


def test_digits():
    job = jobs.digits()
    model = SimplexClassifier().fit(job.train_x, job.train_y)
    assert model.score(job.test_x, job.test_y) >= 0.98
    assert calibration_error(model, job) <= 0.02
    assert 0.025 <= rejected(model, job.test_x) <= 0.08
