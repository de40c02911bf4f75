"""The chosen ridge, probabilities, sets, familiarity, explanations and corrections."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from maxsep_gpu import SimplexClassifier, load, save

from ...kernel_reference import Reference, assert_same, blobs
from ...libraries import need, without_jax
from ...problems import close

X, y, QUERIES, S = blobs()
seeds = st.integers(0, 10**6)


def with_wrong_labels(share, rows=400):
    """Classes with curved borders, which a small ridge follows best."""
    rng = np.random.default_rng(1)
    features = rng.normal(size=(rows, 3))
    labels = (features[:, 0] * features[:, 1] > 0) + 2 * (features[:, 2] ** 2 > 0.5)
    return features, np.where(rng.random(rows) < share, rng.integers(0, 4, rows), labels)


@without_jax
def test_the_ridge_grows_with_wrong_labels(lib):
    rows, labels = with_wrong_labels(0.4)
    model = SimplexClassifier(ridge="auto").fit(lib.array(rows), labels)
    assert model.ridge_ >= 0.8 > SimplexClassifier(ridge="auto").fit(*with_wrong_labels(0)).ridge_
    expected = SimplexClassifier(ridge=model.ridge_).fit(rows, labels)
    close(lib.numpy(model.predict_proba(lib.array(rows))), expected.predict_proba(rows), 1e-7)


def test_a_class_with_only_a_signature_keeps_the_default_ridge():
    rows, labels = with_wrong_labels(0.4)
    assert SimplexClassifier({0: rows[labels == 0].mean(axis=0)}).fit(rows, labels).ridge_ > 0.05
    assert SimplexClassifier({99: -rows[0]}).fit(rows, labels).ridge_ == 0.05


def test_few_distinct_rows_keep_the_default_ridge():
    rows, labels = with_wrong_labels(0.4, 150)
    assert SimplexClassifier(ridge="auto").fit(rows.repeat(3, 0), labels.repeat(3)).ridge_ == 0.05


@pytest.mark.parametrize("landmarks", [1000, 100])
def test_a_file_keeps_the_ridge_and_the_sets(landmarks, tmp_path):
    rows, labels = with_wrong_labels(0.4)
    model = SimplexClassifier(ridge="auto", landmarks=landmarks).fit(rows, labels, 1 + labels % 2)
    save(model, tmp_path / "model.npz")
    for copy in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert (copy.ridge, copy.ridge_) == ("auto", model.ridge_)
        assert np.array_equal(copy.predict_set(rows, 0.3), model.predict_set(rows, 0.3))


@given(seeds, st.floats(0.1, 5))
def test_the_likeliest_class_is_the_predicted_one(seed, spread):
    rows, labels, queries, _ = blobs(30, seed=seed, spread=spread)
    model = SimplexClassifier().fit(rows, labels)
    assert np.array_equal(model.predict_proba(queries).argmax(1), model.predict(queries))


def test_a_few_rows_that_are_all_right_do_not_give_certainty():
    rows, labels = np.r_[X[:8] + 3, X[8:16] - 3], np.arange(16) // 8
    odds = SimplexClassifier().fit(rows, labels).predict_proba(np.r_[QUERIES + 3, QUERIES - 3])
    assert 1e-4 < log_loss(np.arange(80) // 40, odds) < 0.15
    assert odds.max() < 1 - 1e-6


def test_one_more_row_moves_the_confidence_a_little():
    rows, labels, queries, _ = blobs(200, 30, 20, spread=1.5)
    first = np.unique(labels, return_index=True)[1]
    before = SimplexClassifier().fit(rows[first], labels[first]).predict_proba(queries).max(1).mean()
    for extra in np.setdiff1d(np.arange(40), first)[:5]:
        after = SimplexClassifier().fit(rows[[*first, extra]], labels[[*first, extra]]).predict_proba(queries)
        assert after.max(1).mean() == pytest.approx(before, abs=0.1)


@pytest.mark.parametrize("landmarks", [2000, 100])
@pytest.mark.parametrize("error", [0.05, 0.2])
def test_sets_cover_as_promised(landmarks, error):
    rows, labels, _, _ = blobs(4_000, spread=1.5)
    sets = SimplexClassifier(landmarks=landmarks).fit(rows[:1_500], labels[:1_500]).predict_set(rows[1_500:], error)
    assert sets[np.arange(2_500), labels[1_500:]].mean() == pytest.approx(1 - error, abs=0.03)


@without_jax
def test_sets_and_explanations_on_every_library(lib):
    model, expected = SimplexClassifier().fit(lib.array(X), y), SimplexClassifier().fit(X, y)
    sets = lib.numpy(model.predict_set(lib.array(QUERIES), 0.1))
    assert sets.dtype == bool
    assert np.array_equal(sets, expected.predict_set(QUERIES, 0.1))
    for ours, theirs in zip(model.explain(lib.array(QUERIES)), expected.explain(QUERIES), strict=True):
        close(lib.numpy(ours), theirs)


def test_the_threshold_of_a_set_is_the_conformal_one():
    model, reference = SimplexClassifier().fit(X, y), Reference(X, y)
    own = np.sort(np.exp(reference.log_probabilities(None))[np.arange(60), y])
    for error in (1 / 60, 0.05, 0.31):
        expected = model.predict_proba(QUERIES) >= own[int(error * 61) - 1]
        assert np.array_equal(model.predict_set(QUERIES, error), expected)


@given(seeds, st.booleans())
def test_contributions_sum_to_the_best_score(seed, pool):
    rows, labels, queries, signatures = blobs(20, seed=seed)
    weights = np.random.default_rng(seed).integers(0, 3, 20) + (np.arange(20) < 8)
    labels = np.where(pool & (np.arange(20) > 12), -1, labels)
    model = SimplexClassifier(signatures, unlabelled=-1).fit(rows, labels, weights)
    found = model.explain(queries, np.count_nonzero(weights) + 4)
    close(found.contributions.sum(1), model.decision_function(queries).max(1))
    assert (np.diff(found.contributions) <= 0).all()
    assert (np.sort(found.rows) == [-1] * 4 + [*np.flatnonzero(weights)]).all()


@given(seeds, st.dictionaries(st.integers(0, 29), st.sampled_from([0, 1, 2, 3, 7, None]), max_size=6))
def test_correct_equals_a_fresh_fit(seed, changes):
    rows, labels, _, _ = blobs(30, seed=seed)
    weights, edited = 1 + np.arange(30) % 3, [changes.get(row, label) for row, label in enumerate(labels)]
    kept = [row for row, label in enumerate(edited) if label is not None]
    model = SimplexClassifier({1: S[1]}).fit(rows, labels, weights)
    assert model.correct(list(changes), list(changes.values())) is model
    expected = SimplexClassifier({1: S[1]}).fit(rows[kept], [edited[row] for row in kept], weights[kept])
    assert_same(model, expected)
    assert np.array_equal(model.suspects().rows, expected.suspects().rows)


@without_jax
def test_correct_takes_what_suspects_gives(lib):
    names = np.array(["ant", "bee", "cat", "dog"])[y]
    model = SimplexClassifier().fit(lib.array(X), names)
    found = model.suspects()
    names[found.rows[:3]] = found.suggested[:3]
    model.correct(found.rows[:3], found.suggested[:3])
    assert_same(model, SimplexClassifier().fit(X, names), lib.array, lib.numpy)


def test_suspects_as_a_table():
    frame = need("pandas").DataFrame(SimplexClassifier().fit(X, y).suspects()._asdict())
    assert (list(frame), len(frame)) == (["rows", "labels", "suggested", "margins"], 60)


def test_the_scale_of_the_weights_does_not_set_the_resolution_of_familiarity():
    model = SimplexClassifier().fit(X, y, np.full(60, 1 / 60))
    assert model.familiarity(X[:1] + 99) == pytest.approx(1 / 61)


def test_too_few_rows_for_rejection_get_a_warning():
    model = SimplexClassifier().fit(X[:16], np.arange(16) % 2)
    for method in (model.familiarity, model.assess):
        with pytest.warns(UserWarning, match="rejects nothing"):
            method(QUERIES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.predict_set(X, 0), "between 0 and 1"),
        (lambda model: model.predict_set(X, 5), "between 0 and 1"),
        (lambda model: model.predict_set(X, np.nan), "error"),
        (lambda model: model.predict_set(X, 0.01), "needs at least 100 left-out rows, but the model has 60"),
        (lambda model: model.explain(X, 61), "at most the number of rows and signatures in the model, 60"),
        (lambda model: model.explain(X, 0), "at least 1"),
        (lambda model: SimplexClassifier(landmarks=20).fit(X, y).explain(X), "compact"),
        (lambda model: model.correct([60], [1]), "60"),
        (lambda model: model.correct([-1], [1]), "-1"),
        (lambda model: model.correct([3, 3], [1, 2]), "3"),
        (lambda model: model.correct([3, 4], [1]), "2 rows but 1 labels"),
        (lambda model: model.correct([3], ["owl"]), "mix text and numbers"),
        (lambda model: model.correct(np.flatnonzero(y), [0] * np.count_nonzero(y)), "only 1 class"),
        (lambda model: model.fit(X, np.c_[y, y]), "0/1 matrix of tags, but it holds"),
        (lambda model: model.set_params(ridge="best").fit(X, y), "ridge must be 'auto' or a positive"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(change, message):
    model = SimplexClassifier().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        change(model)
    assert pickle.dumps(model.set_params(ridge="auto")) == before
