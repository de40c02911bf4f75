"""Learning from unlabelled rows."""

import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maxsep_gpu import SimplexClassifier, load, save
from maxsep_gpu._estimators.simplex import Space

from ...helpers import peak_bytes
from ...kernel_reference import PoolReference, assert_same, blobs
from ...libraries import need, without_jax
from ...problems import close

X, TRUTH, QUERIES, S = blobs(120, spread=0.5)
KNOWN = np.concat([np.flatnonzero(c == TRUTH)[:3] for c in range(4)])
y = np.where(np.isin(np.arange(120), KNOWN), TRUTH, -1)
NAMES = np.array(["ant", "bee", "cat", "dog", ""])


def pooled(signatures=None, **options):
    return SimplexClassifier(signatures, unlabelled=-1, **options)


@pytest.mark.parametrize("options", [{}, {"balanced": True}, {"balanced": False, "ridge": 0.8}])
@pytest.mark.parametrize("labels", [np.where(np.arange(120) < 30, TRUTH, -1), y], ids=["drawn", "a quota"])
def test_the_definition(options, labels):
    model, expected = SimplexClassifier(**options).fit(X, labels), PoolReference(X, labels, **options)
    close(model.decision_function(QUERIES), expected.scores(QUERIES), 1e-6)
    assert np.array_equal(model.transduction_, expected.soft_labels(labels).argmax(1))


def test_a_large_class_is_not_shared_out():
    rng = np.random.default_rng(0)
    truth = np.minimum(rng.geometric(0.8, 600) - 1, 3)
    rows = 3 * np.eye(8)[truth] + rng.normal(size=(600, 8))
    found = SimplexClassifier().fit(rows, np.where(np.arange(600) < 100, truth, -1)).transduction_
    assert np.mean(found == 0) == pytest.approx(np.mean(truth == 0), abs=0.05)


@pytest.mark.parametrize("landmarks", [1000, 200])
def test_rows_of_no_class_in_the_pool_stay_unfamiliar(landmarks):
    rng, truth = np.random.default_rng(0), np.arange(1_400) % 7
    rows = 6 * np.eye(12)[truth] + rng.normal(size=(1_400, 12))
    labels = np.where((np.arange(700) < 70) & (truth[:700] < 6), truth[:700], -1)
    rejected = SimplexClassifier(landmarks=landmarks).fit(rows[:700], labels).familiarity(rows[700:]) < 0.05
    assert rejected[truth[700:] == 6].mean() > 0.8
    assert 0.01 < rejected[truth[700:] < 6].mean() < 0.12


def test_a_product_that_is_not_kept_gives_the_same_model(monkeypatch):
    expected = pooled(S).fit(X, y)
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.fit._fits_beside_product", lambda labelled, n: False)
    assert_same(pooled(S).fit(X, y), expected)


@pytest.mark.parametrize("signatures", [None, S])
def test_a_shared_space_gives_the_same_model_again_and_again(signatures):
    space, expected = Space.shared(X), pooled(signatures).fit(X, y, random_rows=KNOWN[::2])
    for _ in range(2):
        assert_same(pooled(signatures).fit_with(X, y, random_rows=KNOWN[::2], space=space), expected)


def test_the_pool_improves_on_one_label_a_class():
    rows, truth, _, _ = blobs(900, 40, 6, spread=1.8)
    balanced = np.concat([np.flatnonzero(truth == c)[:25] for c in range(6)])
    rows, truth, known = rows[balanced], truth[balanced], np.arange(150) % 25 == 0
    alone = SimplexClassifier().fit(rows[known], truth[known]).score(rows, truth)
    assert pooled().fit(rows, np.where(known, truth, -1)).score(rows, truth) > alone + 0.1


def test_the_pool_adds_only_half_its_confidence(monkeypatch):
    rows, truth, _, _ = blobs(600, spread=0.8)
    labels = np.where(np.arange(600) < 12, truth, -1)
    model = SimplexClassifier(unlabelled=-1).fit(rows, labels)
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.pool.softened", lambda model, earlier: model)
    unsoftened = SimplexClassifier(unlabelled=-1).fit(rows, labels)
    alone = SimplexClassifier(gamma=model.gamma_).fit(rows[:12], labels[:12])
    low, middle, high = (m.predict_proba(rows[12:]).max(axis=1).mean() for m in (alone, model, unsoftened))
    assert high - low > 0.02
    assert middle == pytest.approx((low + high) / 2, abs=(high - low) / 5)


def test_without_unlabelled_rows_the_marker_changes_nothing():
    model = pooled(S).fit(X, TRUTH)
    assert_same(model, SimplexClassifier(S).fit(X, TRUTH))
    assert np.array_equal(model.transduction_, TRUTH)


@without_jax
def test_every_library(lib):
    model, expected = pooled(lib.array(S)).fit(lib.array(X), lib.array(y)), pooled(S).fit(X, y)
    assert_same(model, expected, lib.array, lib.numpy)
    assert np.array_equal(model.transduction_, expected.transduction_)


def test_transduction_keeps_the_given_labels_even_wrong_ones():
    labels = np.where(np.arange(120) == KNOWN[0], 2, y)
    found = pooled().fit(X, labels).transduction_
    assert np.array_equal(found[KNOWN], labels[KNOWN])
    assert np.mean(found == TRUTH) > 0.8


@pytest.mark.parametrize("gap", ["", None, np.nan])
def test_text_labels_and_every_kind_of_gap(gap):
    model = SimplexClassifier(unlabelled="").fit(X, [NAMES[label] if label >= 0 else gap for label in y])
    expected = pooled().fit(X, y)
    assert np.array_equal(model.transduction_, NAMES[expected.transduction_])
    close(model.predict_proba(QUERIES), expected.predict_proba(QUERIES))


def test_a_pandas_column_with_missing_values():
    column = need("pandas").Series(y, dtype="Int64").mask(y < 0)
    assert_same(pooled().fit(X, column), pooled().fit(X, y))


def test_signatures_need_no_labelled_row():
    model = pooled(S).fit(X, np.full(120, -1))
    assert model.seen_classes_.size == model.suspects().rows.size == 0
    assert model.score(X, TRUTH) > SimplexClassifier(S).fit(X[:0], []).score(X, TRUTH) - 0.05
    close(model.decision_function(QUERIES), pooled(S + 7).fit(X, np.full(120, -1)).decision_function(QUERIES))


def test_a_weight_counts_as_copies():
    counts = np.where(y < 0, np.arange(120) % 3, 2)
    assert_same(pooled(S).fit(X, y, counts), pooled(S).fit(X.repeat(counts, 0), y.repeat(counts)))


def test_edits_equal_a_fresh_fit():
    model = pooled().partial_fit(X[:70], y[:70]).partial_fit(X[70:], y[70:]).describe({1: S[1]}).relabel({3: 2})
    merged = np.minimum(y, 2)
    assert_same(model, pooled({1: S[1]}).fit(X, merged))
    new, gone = np.flatnonzero(y < 0)[:2]
    merged[[new, KNOWN[0]]] = 1, -1
    expected = pooled({1: S[1]}).fit(np.delete(X, gone, 0), np.delete(merged, gone))
    assert_same(model.correct([new, KNOWN[0], gone], [1, -1, None]), expected)
    assert np.array_equal(model.transduction_, expected.transduction_)


def test_a_stream_may_start_without_labels():
    order = np.argsort(y >= 0, kind="stable")
    model = pooled().partial_fit(X[order[:50]], y[order[:50]]).partial_fit(X[order[50:]], y[order[50:]])
    assert_same(model, pooled().fit(X[order], y[order]))


def test_score_and_suspects_leave_out_unlabelled_rows():
    model = pooled().fit(X, y)
    assert model.score(X, np.where(y < 0, -1, 0)) == 0.25
    assert sorted(model.suspects().rows) == sorted(KNOWN)
    with pytest.raises(ValueError, match="has a label"):
        model.score(X, np.full(120, -1))


@pytest.mark.parametrize("landmarks", [1000, 30])
def test_files_pickles_and_pipelines(landmarks, tmp_path):
    model = pooled(landmarks=landmarks).fit(X, y)
    save(model, tmp_path / "model.npz")
    for copy in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_same(copy, model)
        assert copy.unlabelled == -1
        assert np.array_equal(copy.relabel({0: 9}).transduction_ % 9, model.transduction_)
    assert make_pipeline(StandardScaler(), model).fit(X, y).score(X, TRUTH) > 0.8


@pytest.fixture
def small_pool(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.fit.POOL_ROWS", 60)


@pytest.mark.usefixtures("small_pool")
@pytest.mark.parametrize("landmarks", [60, 20])
def test_a_large_pool_is_sampled_alike_from_memory_a_map_and_dask(landmarks, tmp_path):
    np.save(tmp_path / "X.npy", X)
    expected = pooled(landmarks=landmarks).fit(X, y)
    assert np.mean(expected.transduction_ == TRUTH) > 0.8
    for rows in (np.load(tmp_path / "X.npy", mmap_mode="r"), need("dask.array").from_array(X, (50, 4))):
        model = pooled(landmarks=landmarks).fit(rows, y)
        assert_same(model, expected)
        assert np.array_equal(model.transduction_, expected.transduction_)
    assert sorted(expected.suspects(X, y).rows) == sorted(KNOWN)
    for edit in (lambda: expected.correct([0], [1]), lambda: expected.partial_fit(X, y)):
        with pytest.raises(ValueError, match="needs the training rows"):
            edit()


@pytest.mark.usefixtures("small_pool")
def test_explain_numbers_the_sampled_rows_as_in_x():
    model = pooled(landmarks=60).fit(X, y)
    rows = np.sort(model.explain(X[:1], 60).rows[0])
    assert set(KNOWN) <= set(rows)
    found = model.explain(X[rows], 60)
    own = found.contributions[found.rows == rows[:, None]]  # a row's kernel value with itself is 1
    close(own, model.build_scorer().coefficients[model.predict(X[rows]), np.arange(60)])


@pytest.mark.usefixtures("small_pool")
def test_labelled_rows_that_fill_the_fit_leave_the_pool_unused():
    labels = np.where(np.arange(120) < 80, TRUTH, -1)
    with pytest.warns(UserWarning, match="pool of 40 unlabelled rows is unused"):
        model = pooled(landmarks=60).fit(X, labels)
    assert np.array_equal(model.transduction_, np.r_[TRUTH[:80], model.predict(X[80:])])


@pytest.mark.usefixtures("small_pool")
def test_a_memory_map_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.rows.CHUNK", 2**15)
    rows, truth, _, _ = blobs(50_000, 128)
    np.save(tmp_path / "X.npy", np.float32(rows))
    mapped, labels = np.load(tmp_path / "X.npy", mmap_mode="r"), np.where(np.arange(50_000) < 30, truth, -1)
    pooled(landmarks=60).fit(mapped[:99], labels[:99])
    assert peak_bytes(pooled(landmarks=60).fit, mapped, labels) < mapped.nbytes / 8


@pytest.mark.parametrize(
    ("rows", "labels", "expected"),
    [
        ([[0], [1], [0.1]], [0, 1, -1], [0, 1, 0]),
        ([[-2], [2], [0], [-1.5], [1.5]], [0, 1, -1, -1, -1], [0, 1, None, 0, 1]),
        ([[0, 1], [1, 0]] * 20, [0, 1] + [-1] * 38, [0, 1] * 20),
    ],
    ids=["tiny", "a row at the mean", "copies"],
)
def test_odd_pools(rows, labels, expected):
    model = pooled().fit(rows, labels)
    assert all(label in (found, None) for found, label in zip(model.transduction_, expected, strict=True))
    assert np.isfinite(model.predict_log_proba(rows)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.fit(X, np.full(120, -1)), "no row has a label and there are no signatures"),
        (lambda model: model.fit(X, np.minimum(y, 0)), "only 1 class"),
        (lambda model: model.fit(np.where(np.arange(120)[:, None] == 77, np.nan, X), y), "row 77 of X holds a NaN"),
        (lambda model: model.set_params(signatures={-1: S[0], 0: S[1]}).fit(X, y), "unlabelled=-1.*has a signature"),
        (lambda model: model.describe({-1: S[0]}), "unlabelled=-1.*has a signature"),
        (lambda model: model.relabel({0: -1}), "unlabelled=-1.*new label"),
        (lambda model: model.fit(X, y.astype(str)), "make the marker text too"),
        (lambda model: model.predict_set(X, 0.5), "drawn at random.*random_rows"),
        (lambda model: model.correct(KNOWN[3:], [-1] * 9), "only 1 class"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(change, message):
    model = pooled().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        change(model)
    assert pickle.dumps(model.set_params(signatures=None)) == before
