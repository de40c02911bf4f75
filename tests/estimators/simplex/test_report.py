"""Random rows: their left-out scores, the report, and what else rests on them."""

import json
import pickle

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_score

from maxsep_gpu import SimplexClassifier, load, save
from maxsep_gpu._estimators.simplex import copies_of

from ...kernel_reference import PoolReference, Reference, assert_same, blobs
from ...libraries import need, without_jax
from ...problems import close

X, TRUTH, QUERIES, S = blobs(150)
DRAWN = np.arange(0, 100, 5)
y = np.where((np.arange(150) < 40) | np.isin(np.arange(150), DRAWN), TRUTH, -1)
TAGS = np.c_[X[:, 0] > 0, X[:, 1] > 1, TRUTH == 0].astype(int)


def judged_scores(model):
    fitted = model.build_scorer().model
    return fitted.judged.scores * fitted.factors


def folds():
    return np.array_split(DRAWN[np.random.default_rng(np.random.RandomState(0).randint(2**31)).permutation(20)], 5)


@pytest.mark.parametrize("ridge", [0.05, 3.2])
def test_with_a_pool_each_is_scored_without_its_fold_and_itself(ridge):
    model = SimplexClassifier(ridge=ridge).fit(X, y, random_rows=DRAWN)
    close(judged_scores(model), PoolReference(X, y, ridge).scores_in_folds(folds()), 1e-6)


def test_landmarks_that_span_the_rows_give_the_same_scores():
    rows = X[:, :2]  # in two dimensions the kernel has a low rank
    exact, compact = (SimplexClassifier(landmarks=m).fit(rows, y, random_rows=DRAWN) for m in (150, 110))
    close(judged_scores(compact), judged_scores(exact), 0.05)
    close(compact.report().classes["share"], exact.report().classes["share"], 0.02)


def test_without_a_pool_each_is_scored_by_a_fit_to_the_others():
    model = SimplexClassifier().fit(X, TRUTH, random_rows=DRAWN)
    for row, scores in zip(DRAWN, judged_scores(model), strict=True):
        others = np.arange(150) != row
        close(scores, Reference(X[others], TRUTH[others], gamma=model.gamma_).scores(X[[row]])[0], 1e-6)


def test_the_only_row_of_a_named_class_is_scored_as_if_the_class_had_only_its_name():
    labels, names = np.append(4, TRUTH[1:]), {4: X[0] + 0.3}
    model = SimplexClassifier(names).fit(X, labels, random_rows=[0])
    without = Reference(X[1:], labels[1:], signatures=list(names.items()), gamma=model.gamma_)
    close(judged_scores(model), without.scores(X[:1]), 1e-6)


@pytest.mark.parametrize("labels", [y, TRUTH])
def test_they_train_the_model_too(labels):
    scores = [SimplexClassifier().fit(X, labels, random_rows=rows).decision_function(QUERIES) for rows in (DRAWN, None)]
    close(*scores)


@without_jax
@pytest.mark.parametrize("landmarks", [1000, 60])
@pytest.mark.parametrize("labels", [y, TRUTH], ids=["pool", "all"])
def test_every_library(lib, landmarks, labels):
    model = SimplexClassifier(lib.array(S), landmarks=landmarks).fit(lib.array(X), labels, random_rows=lib.array(DRAWN))
    expected = SimplexClassifier(S, landmarks=landmarks).fit(X, labels, random_rows=DRAWN)
    assert_same(model, expected, lib.array, lib.numpy)
    assert str(model.report()) == str(expected.report())
    assert str(model.report(lib.array(X), TRUTH)) == str(expected.report(X, TRUTH))


@pytest.mark.parametrize("labels", [y, TRUTH], ids=["pool", "all"])
def test_dask(labels):
    rows, model = need("dask.array").from_array(X, (40, 6)), SimplexClassifier(landmarks=60)
    expected = str(model.fit(X, labels, random_rows=DRAWN).report()), str(model.report(X, TRUTH))
    assert (str(model.fit(rows, labels, random_rows=DRAWN).report()), str(model.report(rows, TRUTH))) == expected


@pytest.mark.parametrize("landmarks", [2000, 300])
@pytest.mark.parametrize("has_pool", [False, True])
@pytest.mark.parametrize("noise", [None, 0, 0.03], ids=["distinct", "copies", "near copies"])
def test_labels_of_pure_noise_stay_at_chance(landmarks, has_pool, noise):
    rng, copies = np.random.default_rng(0), 1 if noise is None else 3
    rows = np.tile(rng.normal(size=(750 // copies, 40)), (copies, 1)) + rng.normal(0, noise or 0, (750, 40))
    labels = np.tile(rng.integers(0, 4, 750 // copies), copies)
    labels[600:] = -1 if has_pool else labels[600:]
    model = SimplexClassifier(ridge=0.05, landmarks=landmarks).fit(np.float32(rows), labels, random_rows=range(200))
    assert model.score(rows, labels) > 0.45  # it has learnt them by heart
    assert model.report().accuracy.value == pytest.approx(0.25, abs=0.11)  # three standard deviations
    assert model.predict_proba(rng.normal(size=(100, 40))).max(1).mean() < 0.45


def test_the_estimate_and_the_sets_hold_on_new_rows():
    rows, truth, _, _ = blobs(4_000, spread=1.3)
    labels = np.where(np.arange(1_000) < 400, truth[:1_000], -1)
    model = SimplexClassifier().fit(rows[:1_000], labels, random_rows=range(300))
    report, rows, new = model.report(), rows[1_000:], truth[1_000:]
    assert report.accuracy.low < model.score(rows, new) < report.accuracy.high
    assert model.predict_set(rows, 0.1)[np.arange(3_000), new].mean() == pytest.approx(0.9, abs=0.04)
    assert np.mean(model.familiarity(rows) < 0.05) == pytest.approx(0.05, abs=0.03)
    shares = np.bincount(truth[:1_000]) / 1_000
    assert ((report.classes["share_low"] < shares) & (shares < report.classes["share_high"])).all()


def test_the_figures_on_other_rows():
    model, truth = SimplexClassifier().fit(X[:50], TRUTH[:50]), np.r_[TRUTH[50:145], [9] * 3, -1, -1]
    report, truth, probabilities = model.report(X[50:], truth), truth[:-2], model.predict_proba(X[50:-2])
    predicted, sure = probabilities.argmax(1), probabilities.max(1)
    right = predicted == truth
    assert report.accuracy == (right.mean(), *binomtest(right.sum(), 98).proportion_ci(method="wilson"))
    assert (report.rows, report.largest_share) == (98, np.bincount(truth).max() / 98)
    assert report.classes["label"].tolist() == [0, 1, 2, 3, 9]
    assert report.classes["recall"].tolist() == [right[truth == label].mean() for label in (0, 1, 2, 3, 9)]
    close(report.classes["precision"][:4], precision_score(truth, predicted, labels=range(4), average=None))
    for label, other, rows in zip(*report.confusions.values(), strict=True):
        assert rows == np.sum((truth == label) & (predicted == other))
    assert report.confusions["rows"].sum() == np.sum(~right)
    assert (np.diff(report.confusions["rows"]) <= 0).all()
    assert report.thresholds["answered"].tolist() == [n / 98 for n in (25, 49, 74, 89, 98)]
    close(
        report.thresholds["accuracy"],
        [right[sure >= least - 1e-12].mean() for least in report.thresholds["probability"]],
    )
    assert json.loads(json.dumps(report.as_dict(), allow_nan=False))["classes"]["precision"][4] is None


def test_the_tables_are_data_frames():
    report, frame = SimplexClassifier().fit(X, y, random_rows=DRAWN).report(), need("pandas").DataFrame
    assert list(frame(report.classes)) == ["label", "rows", "precision", "recall", "share", "share_low", "share_high"]
    assert list(frame(report.confusions)) == ["label", "predicted", "rows"]
    assert list(frame(report.thresholds)) == ["probability", "answered", "accuracy", "low", "high"]
    assert report.classes["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("landmarks", [1000, 60])
def test_tags(landmarks):
    model = SimplexClassifier(landmarks=landmarks).fit(X[:100], TAGS[:100], random_rows=range(40))
    stored, other = model.report(), model.report(X[100:], TAGS[100:])
    assert other.accuracy.value == pytest.approx(f1_score(TAGS[100:], model.predict(X[100:]), average="micro"))
    assert other.accuracy.low < other.accuracy.value < other.accuracy.high
    assert stored.accuracy.low < other.accuracy.high
    assert other.accuracy.low < stored.accuracy.high < 1
    assert stored.classes["rows"].tolist() == TAGS[:40].sum(0).tolist()
    assert str(stored).startswith("Micro F1 ")


def test_the_text_fits_a_screen_and_says_what_is_uncertain():
    rows, truth, _, _ = blobs(600, 30, 77)
    names = np.array([f"class {label}\x1b[0m with a very long name that goes on" for label in truth], object)
    names[200:] = None
    text = str(SimplexClassifier(ridge=0.05).fit(rows, names, random_rows=range(160, 203)).report())
    assert len(text.splitlines()) <= 36
    assert max(map(len, text.splitlines())) <= 100
    assert "\x1b" not in text
    for part in (
        "on 40 random rows",
        "19 times in 20",
        "rough figure",
        "3 random rows without a label",
        "with the most missed",
        "* Fewer",
    ):
        assert part in " ".join(text.split())


def test_a_class_whose_only_row_is_random_counts_as_missed():
    for labels in (y.copy(), TRUTH.copy()):
        labels[DRAWN[3]] = 7
        classes = SimplexClassifier().fit(X, labels, random_rows=DRAWN).report().classes
        assert (classes["rows"][-1], classes["recall"][-1]) == (1, 0)


def test_every_label_may_be_random():
    for labels, landmarks in ((y, 1000), (TRUTH, 1000), (y, 60), (np.r_[0, 1, [-1] * 148], 1000)):
        model = SimplexClassifier(unlabelled=-1, landmarks=landmarks).fit(X, labels, random_rows=labels >= 0)
        assert model.report().rows == np.sum(labels >= 0)
    assert SimplexClassifier(landmarks=60).fit(X, TRUTH, random_rows=range(150)).report().rows == 75


def test_the_report_ignores_weights():
    report = SimplexClassifier().fit(X, y, 1 + 2 * (TRUTH == 0), random_rows=DRAWN).report()
    assert report.classes["rows"].tolist() == np.bincount(TRUTH[DRAWN]).tolist()


def test_the_marks_follow_edits():
    model = SimplexClassifier().fit(X[:140], y[:140], random_rows=[*DRAWN, 120, 121])
    assert (model.report().rows, model.report().blank_rows) == (20, 2)
    model.correct([1, 5, 120], [None, None, TRUTH[120]]).partial_fit(X[140:], TRUTH[140:]).relabel({3: 2})
    kept, labels = np.delete(np.arange(150), [1, 5]), np.where(np.arange(150) >= 140, TRUTH, y)
    labels[120] = TRUTH[120]
    drawn = np.flatnonzero(np.isin(kept, [*DRAWN, 120, 121]))
    expected = SimplexClassifier().fit(X[kept], np.minimum(labels[kept], 2), random_rows=drawn)
    assert model.random_rows_.tolist() == drawn.tolist()
    assert_same(model, expected)
    assert model.report().as_dict() == expected.report().as_dict() | {"later_rows": 10}
    assert "10 rows added after the draw" in " ".join(str(model.report()).split())


@pytest.mark.parametrize("landmarks", [1000, 60])
@pytest.mark.parametrize("labels", [y, TRUTH, TAGS], ids=["pool", "all", "tags"])
def test_files_and_pickles(landmarks, labels, tmp_path):
    model = SimplexClassifier(landmarks=landmarks).fit(np.float32(X), labels, random_rows=[*DRAWN, 149])
    save(model, tmp_path / "model.npz")
    for copy in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.report().as_dict() == model.report().as_dict()
        assert copy.random_rows_.tolist() == [*DRAWN, 149]


def test_a_compact_model_renames_and_merges_its_report():
    model = SimplexClassifier(landmarks=60).fit(X, y, random_rows=DRAWN)
    before, renamed = model.report(), model.relabel({0: 9}).report()
    assert renamed.accuracy == before.accuracy
    close(renamed.classes["share"], np.roll(before.classes["share"], -1))
    merged = model.relabel({1: 2}).report()
    assert merged.classes["rows"].tolist() == np.add.reduceat(renamed.classes["rows"], [0, 2, 3]).tolist()
    assert merged.accuracy.value >= before.accuracy.value - 0.1
    assert model.predict_set(QUERIES, 0.2).shape == (40, 3)


@pytest.mark.parametrize("has_pool", [False, True])
def test_rows_that_an_encoder_has_memorised_calibrate_nothing(has_pool):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(400, 20)), rng.integers(0, 2, 400)
    rows[:240, 0] += 6 * labels[:240] - 3  # as training on these labels of pure noise would leave them
    labels[300:] = -1 if has_pool else labels[300:]
    fooled, model = (
        SimplexClassifier(unlabelled=-1).fit_with(rows, labels, memorised=seen) for seen in (None, range(240))
    )
    new = rng.normal(size=(200, 20))
    assert model.predict_proba(new).max(1).mean() < 0.65 < fooled.predict_proba(new).max(1).mean()
    assert not model.has_report


def test_copies_of():
    rows = np.random.default_rng(0).normal(size=(100, 50))
    rows = np.r_[rows, rows[:10], rows[:10] + 0.02 * rows[50:60]]
    assert np.flatnonzero(copies_of(rows, [3, 104, 20])).tolist() == [3, 4, 20, 103, 104, 113, 114]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit(X, y, random_rows=[150]), "random_rows holds 150, which is out of range"),
        (lambda model: model.fit(X, y, random_rows=[-1]), "out of range"),
        (lambda model: model.fit(X, y, random_rows=[3, 3]), "row 3 more than once"),
        (lambda model: model.fit(X, y, random_rows=[0.5]), "row numbers"),
        (lambda model: model.fit(X, y, np.arange(150) != 5, random_rows=DRAWN), "row 5 .* weight of 0"),
        (lambda model: model.report(X), "both X and y"),
        (lambda model: model.report(X, [-1] * 150), "at least one row that has a label"),
        (lambda model: model.report(X, TRUTH.astype(str)), "no label could match"),
        (lambda model: model.report(X, TAGS), "3 tags a row"),
        (lambda model: SimplexClassifier().fit(X, y).report(), "fitted to none.*random_rows"),
        (lambda model: SimplexClassifier().fit(X, y, random_rows=[148, 149]).report(), "none of the 2 random rows"),
        (lambda model: model.predict_set(X, 0.01), "needs at least 100 left-out rows, but the model has 20"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(call, message):
    model = SimplexClassifier().fit(X, y, random_rows=DRAWN)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert pickle.dumps(model) == before
