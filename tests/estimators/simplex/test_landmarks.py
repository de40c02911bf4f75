"""More rows than landmarks: the Nystroem solve, from arrays, memory maps and Dask."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from maxsep_gpu import SimplexClassifier
from maxsep_gpu._core.arrays import to_numpy

from ...helpers import peak_bytes
from ...kernel_reference import Reference, assert_same, blobs
from ...libraries import need
from ...problems import close

X, y, QUERIES, S = blobs(90)
WEIGHTS = np.arange(90) % 4 / 2


def landmarks_of(model):
    model = model.build_scorer().model
    return to_numpy(model.points.vectors) / np.sqrt(2 * model.kernel.gamma) + to_numpy(model.kernel.centre)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.rows.CHUNK", 200)
    monkeypatch.setattr("maxsep_gpu._solves.kernel.nystroem.LEAST_ROWS", 17)
    monkeypatch.setattr("maxsep_gpu._solves.kernel.nystroem.MOST_ENTRIES", 1)
    monkeypatch.setattr("maxsep_gpu._solves.kernel.cholesky.BAND", 7)


def reference_for(model, *arguments):
    """With the model's landmarks, and the rows that it left out, which are known by their scores."""
    expected = Reference(*arguments, basis=landmarks_of(model))
    found = model.build_scorer().model.labelled.left_out.scores / expected.divisors
    gaps = np.abs(expected.left_out()[:, None] - found).max(2) < 1e-4
    assert len(found) >= 15
    assert gaps.any(0).all()
    expected.usable, expected.distinct = lambda: gaps.any(1), model.build_scorer().model.is_neighbour
    return expected


@pytest.mark.usefixtures("small_chunks")
def test_the_definition():
    rows, labels, weights = np.r_[X, X[:20]], np.r_[y, y[:10], y[20:30]], np.r_[WEIGHTS + 0.5, np.ones(20)]
    model = SimplexClassifier({1: S[1], 4: -S[0]}, landmarks=25).fit(rows, labels, weights)
    assert len(landmarks_of(model)) == 27
    expected = reference_for(model, rows, labels, weights, [(1, S[1]), (4, -S[0])])
    close(model.decision_function(QUERIES), expected.scores(QUERIES), 1e-5)
    close(model.predict_log_proba(QUERIES), expected.log_probabilities(QUERIES), 1e-5)
    close(model.familiarity(QUERIES), expected.familiarity(QUERIES))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-7), ("float32", 5e-3)])
def test_every_library(lib, dtype, tolerance):
    model = SimplexClassifier(landmarks=30).fit(lib.array(X, dtype), y, WEIGHTS)
    result = lib.numpy(model.predict_proba(lib.array(QUERIES, dtype)))
    assert result.dtype == dtype
    close(result, SimplexClassifier(landmarks=30).fit(X, y, WEIGHTS).predict_proba(QUERIES), tolerance)


@pytest.mark.parametrize(("landmarks", "expected"), [(4, 11), (15, 15)])
def test_every_class_has_a_landmark(landmarks, expected):
    chosen = landmarks_of(SimplexClassifier(landmarks=landmarks).fit(X, np.r_[np.zeros(80, int), 1:11]))
    assert len(chosen) == expected
    close(chosen[-10:], X[80:])


def test_the_landmarks_are_centres_of_clusters_shared_by_the_root_of_the_size():
    rng, corners = np.random.default_rng(0), 9 * np.eye(5)
    clusters = np.r_[np.zeros(100, int), np.arange(1_600) % 4 + 1]  # sorted by class
    rows = corners[clusters] + rng.normal(size=(1_700, 5))
    gaps = np.linalg.norm(
        landmarks_of(SimplexClassifier(landmarks=20).fit(rows, clusters > 0))[:, None] - corners, axis=2
    )
    assert np.count_nonzero(gaps.argmin(1) == 0) == 4
    assert set(gaps.argmin(1)) == set(range(5))
    assert gaps.min(1).mean() < 0.75 * np.linalg.norm(rows - corners[clusters], axis=1).mean()


def test_a_class_of_identical_rows_leaves_empty_clusters():
    rows = np.where(y[:, None] == 1, 3.0, X)
    model = SimplexClassifier(landmarks=30).fit(rows, y)
    assert np.count_nonzero(np.abs(landmarks_of(model) - 3).max(1) < 1e-9) == 1
    assert np.mean(model.predict(rows) == SimplexClassifier().fit(rows, y).predict(rows)) > 0.85
    assert (model.predict(rows[y == 1]) == 1).all()


@pytest.mark.usefixtures("small_chunks")
def test_suspects_of_a_compact_model(lib):
    model = SimplexClassifier(landmarks=25).fit(lib.array(X), y, WEIGHTS)
    scores = Reference(X, y, WEIGHTS, basis=landmarks_of(model)).left_out()
    found = model.suspects(lib.array(X), y)
    assert sorted(found.rows) == list(range(90))
    assert np.array_equal(found.suggested, np.where(np.eye(4)[y], -np.inf, scores).argmax(1)[found.rows])
    close(found.margins, np.sort(scores[found.rows, found.labels] - scores[found.rows, found.suggested]), 1e-5)


@pytest.mark.parametrize("cell", [2_048, 100])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_copies_do_not_vouch_for_a_wrong_label(cell, noise, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.copies.CELL_ROWS", cell)
    digits, truth = load_digits(return_X_y=True)
    copies = digits[500:510].repeat(10, 0) + np.random.default_rng(0).normal(0, noise, (100, 64))
    rows, labels = np.r_[digits[:500], copies], np.r_[truth[:500], (truth[500:510].repeat(10) + 1) % 10]
    found = SimplexClassifier(ridge=0.05, landmarks=256).fit(rows, labels).suspects(rows, labels)
    assert (found.margins[found.rows >= 500] < 0).all()


@pytest.mark.parametrize("landmarks", [100, 25])
def test_training_rows_are_known_again(landmarks):
    model = SimplexClassifier(landmarks=landmarks).fit(X, np.where(np.arange(90) < 60, y, -1))
    assert model.was_fitted_to(np.r_[X[::-1] + 1e-6, QUERIES]).tolist() == [False] * 30 + [True] * 60 + [False] * 40


@pytest.mark.parametrize("landmarks", [100, 25])
@pytest.mark.parametrize(
    ("rows", "labels"), [(X[1:], y[1:]), (X + 0.1, y), (X[::-1], y[::-1]), (X, (y + 1) % 4), (X, y + 1)]
)
def test_suspects_refuse_other_rows(landmarks, rows, labels):
    with pytest.raises(ValueError, match="needs the rows and labels of the fit"):
        SimplexClassifier(landmarks=landmarks).fit(X, y).suspects(rows, labels)


@pytest.mark.parametrize("landmarks", [100, 25])
def test_renaming_needs_no_solve(landmarks, monkeypatch):
    model = SimplexClassifier(S, landmarks=landmarks).fit(X, y)
    before = model.assess(QUERIES, 4)
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.regression.Regression.solve", None)
    after = model.relabel({0: 3, 1: 2, 2: 1, 3: 0}).assess(QUERIES, 4)
    for ours, theirs in zip(after, before._replace(labels=3 - before.labels), strict=True):
        close(ours, theirs)


def test_the_seed_chooses_the_landmarks():
    first, again, other = (landmarks_of(SimplexClassifier(landmarks=20, random_state=s).fit(X, y)) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("features", [2, 40])
def test_crowded_float32_landmarks_give_the_exact_model(features):
    """With 2 features, or with copies, the landmarks' kernel matrix is singular."""
    rows, labels, queries, _ = blobs(100, features)
    rows, labels = np.float32(rows).repeat(6, 0), labels.repeat(6)
    model, exact = SimplexClassifier(landmarks=599).fit(rows, labels), SimplexClassifier().fit(rows, labels)
    close(model.decision_function(queries), exact.decision_function(queries), 0.03)


def test_the_batch_that_passes_the_landmarks_is_the_last():
    model = SimplexClassifier(landmarks=50).partial_fit(X[:40], y[:40]).partial_fit(X[40:], y[40:])
    assert_same(model, SimplexClassifier(landmarks=50).fit(X, y))


def test_renaming_and_merging_need_no_rows():
    model, merged = SimplexClassifier(landmarks=25).fit(X, y), np.array([2, 0, 1, 0])
    model.relabel(dict(enumerate(merged)))
    expected = reference_for(model, X, merged[y])
    assert model.seen_classes_.tolist() == [0, 1, 2]
    close(model.predict_log_proba(QUERIES), expected.log_probabilities(QUERIES), 1e-5)
    close(model.familiarity(QUERIES), expected.familiarity(QUERIES))


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model.suspects(),
        lambda model: model.partial_fit(X, y),
        lambda model: model.describe({1: S[1]}),
        lambda model: model.relabel({1: None}),
        lambda model: model.relabel({1: 0}),
    ],
)
def test_what_needs_the_rows_is_refused(edit):
    model = SimplexClassifier({0: S[0]}, landmarks=25).fit(X, y)
    with pytest.raises(ValueError, match=r"needs the training rows.*fit again"):
        edit(model)
    assert_same(model, SimplexClassifier({0: S[0]}, landmarks=25).fit(X, y))


def test_memory_does_not_grow_with_a_memory_map(tmp_path, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.rows.CHUNK", 2**17)
    rows, labels, _, _ = blobs(200_000, 32)
    np.save(tmp_path / "X.npy", np.float16(rows))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    small, large = (peak_bytes(SimplexClassifier(landmarks=64).fit, mapped[:n], labels[:n]) for n in (20_000, 200_000))
    assert large < 1.1 * small


@pytest.mark.usefixtures("small_chunks")
def test_progress_counts_the_rows(capsys):
    SimplexClassifier(landmarks=20, verbose=True).fit(X, y)
    assert "summing 90 rows against 20 landmarks: 57%" in capsys.readouterr().err


@pytest.mark.parametrize("landmarks", [100, 30])
@pytest.mark.parametrize("round_bytes", [2**32, 15_000])
def test_dask_gives_the_same_model(landmarks, round_bytes, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.data.ROUND_BYTES", round_bytes)
    da = need("dask.array")
    rows, queries = da.from_array(X, ((1, 30, 0, 20, 39), (4, 2))), da.from_array(QUERIES, (15, 6))
    model = SimplexClassifier(S, landmarks=landmarks).fit(rows, da.from_array(y, 25), WEIGHTS)
    assert_same(
        model, SimplexClassifier(S, landmarks=landmarks).fit(X, y, WEIGHTS), da.asarray, lambda lazy: lazy.compute()
    )
    for lazy, expected in zip(model.assess(queries, 2), model.assess(QUERIES, 2), strict=True):
        close(lazy.compute(), expected)


def test_dask_names_the_row_of_a_nan():
    rows = need("dask.array").from_array(np.where(np.arange(90)[:, None] == 70, np.nan, X), (25, 6))
    with pytest.raises(ValueError, match="row 70 of X"):
        SimplexClassifier(landmarks=30).fit(rows, y)


@pytest.mark.slow
def test_dask_worker_processes(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.data.ROUND_BYTES", 1)
    rows, labels = need("dask.array").from_array(X, (20, 6)), y.astype(str)
    with need("distributed").Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        model = SimplexClassifier(landmarks=30).fit(rows, labels)
        assert np.array_equal(model.predict(rows).compute(), model.predict(X))
    assert_same(model, SimplexClassifier(landmarks=30).fit(X, labels))
