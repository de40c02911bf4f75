"""Accuracy on real data: the texts of docs/comparison.md, embedded with MiniLM, and digits."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss

from benchmarks import jobs
from maxsep_gpu import SimplexClassifier, metrics, representatives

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


@pytest.mark.parametrize(
    ("name", "least"), [("banking77", {512: 0.92, 1024: 0.93, 2048: 0.935}), ("hwu64", {512: 0.888, 2048: 0.898})]
)
def test_landmarks(data_folder, name, least):
    job = jobs.embedded(name, data_folder)
    for landmarks, target in least.items():
        model = SimplexClassifier(landmarks=landmarks).fit(*job[:2])
        assert (right := model.score(*job[2:])) >= target
        assert abs(model.predict_proba(job.test_x).max(axis=1).mean() - right) <= 0.05
        assert 0.03 <= rejected(model, job.test_x) <= 0.1


@pytest.mark.parametrize(
    ("name", "least"), [("banking77", [70.5, 62.5, 83, 87, 89, 84]), ("hwu64", [65, 64, 79.5, 80, 83, 78.5])]
)
def test_few_labels(data_folder, name, least):
    job, names = jobs.embedded(name, data_folder), jobs.class_names(name, data_folder)
    picks = representatives(job.train_x, 5 * len(names))

    def with_pool(rows, signatures=None):
        model = SimplexClassifier(signatures, unlabelled=-1).fit(*job.labelling(rows)[:2])
        assert 0.03 <= rejected(model, job.test_x) <= 0.07
        right = model.score(*job[2:])
        assert abs(model.predict_proba(job.test_x).max(axis=1).mean() - right) <= (0.06 if len(rows) > 100 else 0.16)
        return right

    shots = [np.mean([with_pool(job.shots(n, seed)) for seed in range(3)]) for n in (1, 5)]
    picked = [accuracy(job.keeping(picks)), with_pool(picks), with_pool(picks[: 2 * len(names)], names)]
    np.testing.assert_array_less(least, 100 * np.array([with_pool([], names), *shots, *picked]))


def test_rows_of_no_class_in_the_pool_leave_rejection_on(job, data_folder):
    known = jobs.embedded("hwu64", data_folder)
    known = known.labelling(known.shots(5, 0))
    foreign = job.train_x[np.random.default_rng(0).permutation(10_003)[:500]]
    model = SimplexClassifier().fit(np.r_[known.train_x, foreign], np.r_[known.train_y, [-1] * 500])
    assert 0.03 <= rejected(model, known.test_x) <= 0.08
    assert rejected(model, job.test_x) >= 0.4


def test_many_picks_leave_the_level_of_familiarity_right(data_folder):
    job = jobs.embedded("hwu64", data_folder)
    model = SimplexClassifier().fit(*job.labelling(representatives(job.train_x, 1_280))[:2])
    assert 0.03 <= rejected(model, job.test_x) <= 0.08


def test_absent_classes_do_not_wreck_the_pool(job, banking77):
    present = job.keeping(job.train_y >= 8)._replace(test_x=job.test_x[job.test_y >= 8])
    present, names = present._replace(test_y=job.test_y[job.test_y >= 8]), banking77["signatures"]
    rows = present.shots(2, 0)
    alone = accuracy(present.keeping(rows), signatures=names)
    assert accuracy(present.labelling(rows), signatures=names, unlabelled=-1) >= alone + 0.03


@pytest.mark.parametrize(
    ("name", "clean", "wrong", "size"),
    [("banking77", (0.938, 0.265), (0.934, 0.39), 1.1), ("hwu64", (0.9, 0.375), (0.89, 0.54), 1.3)],
)
def test_the_chosen_ridge(data_folder, name, clean, wrong, size):
    job = jobs.embedded(name, data_folder)
    for version, (least, most) in ((job.with_wrong_labels(), wrong), (job, clean)):
        model = SimplexClassifier().fit(*version[:2])
        assert model.score(*job[2:]) >= least
        assert log_loss(job.test_y, model.predict_proba(job.test_x)) <= most
    sets = model.predict_set(job.test_x)
    assert 0.94 <= sets[np.arange(len(sets)), job.test_y].mean() <= 0.965
    assert sets.sum(axis=1).mean() <= size


def test_tags(data_folder):
    job = jobs.embedded("nlupp", data_folder)
    found = SimplexClassifier().fit(*job[:2]).predict(job.test_x)
    assert f1_score(job.test_y, found, average="micro") >= 0.855
    assert f1_score(job.test_y, found, average="macro", zero_division=0) >= 0.84


def test_two_broad_classes_reject_foreign_rows(job, data_folder):
    model = SimplexClassifier().fit(job.train_x, job.train_y % 2)
    assert rejected(model, jobs.embedded("hwu64", data_folder).test_x) >= 0.95
    assert rejected(model, job.test_x) <= 0.07


def test_one_example_and_the_class_names(job, banking77):
    assert np.mean([accuracy(job.drawn(1, seed), signatures=banking77["signatures"]) for seed in jobs.DRAWS]) >= 0.695


def test_long_tail(job):
    assert np.mean([accuracy(job.long_tail(seed), balanced=True) for seed in jobs.DRAWS]) >= 0.83


def test_two_classes_of_80_and_4_rows(job):
    means = np.array([job.train_x[job.train_y == c].mean(0) for c in range(77)])
    results = []
    for common in range(0, 77, 5):
        rare = np.argsort(((means - means[common]) ** 2).sum(1))[1]
        pair = job.keeping(np.r_[np.flatnonzero(job.train_y == common)[:80], np.flatnonzero(job.train_y == rare)[:4]])
        test = np.isin(job.test_y, [common, rare])
        results.append(accuracy(pair._replace(test_x=job.test_x[test], test_y=job.test_y[test]), balanced=True))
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


@pytest.mark.parametrize(("each", "landmarks"), [(40, 16384), (200, 1024)])
def test_wrong_labels_are_the_first_suspects(job, each, landmarks):
    part, rng = job.drawn(each, 0), np.random.default_rng(0)
    labels, wrong = part.train_y.copy(), rng.choice(part.train_y.size, part.train_y.size // 20, replace=False)
    labels[wrong] = (labels[wrong] + rng.integers(1, 77, wrong.size)) % 77
    found = SimplexClassifier(landmarks=landmarks).fit(part.train_x, labels).suspects(part.train_x, labels)
    assert np.isin(found.rows[: wrong.size], wrong).mean() >= 0.75


def test_digits():
    job = jobs.digits()
    model = SimplexClassifier().fit(job.train_x, job.train_y)
    assert model.score(job.test_x, job.test_y) >= 0.98
    assert calibration_error(model, job) <= 0.02
    assert 0.025 <= rejected(model, job.test_x) <= 0.08
