"""How often a fit or a scoring call waits for the GPU must not depend on the number of classes or of chunks."""

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._core import rows as chunking
from maxsep_gpu._estimators.simplex import fit
from maxsep_gpu._scoring import explicit

pytestmark = pytest.mark.filterwarnings("ignore:the best .* on the edge")

FEATURES = 8
ESTIMATORS = {
    "ESZSL": lambda S: ms.ESZSL(),
    "ESZSL with signatures": ms.ESZSL,
    "ESZSLCV": lambda S: ms.ESZSLCV(S, feature_ridges=[1.0], attribute_ridges=[1.0], cv=2),
    "generalized ESZSLCV": lambda S: ms.ESZSLCV(S, feature_ridges=[1.0], cv=2, objective="gzsl"),
    "KernelESZSL": ms.KernelESZSL,
    "cosine NearestMean": lambda S: ms.NearestMean(metric="cosine"),
    "Euclidean NearestMean": lambda S: ms.NearestMean(metric="euclidean"),
    "exact SimplexClassifier": lambda S: ms.SimplexClassifier(),
    "compact SimplexClassifier": lambda S: ms.SimplexClassifier(landmarks=30),
}


def problem(cupy, classes):
    """Return 240 rows, their labels as text, which a GPU cannot hold, and signatures for those and one more."""
    rng, y = np.random.default_rng(0), np.arange(240) % classes
    means, names = rng.standard_normal((classes, FEATURES)), np.array([f"class {i}" for i in range(classes)])
    X = cupy.asarray(means[y] + rng.standard_normal((y.size, FEATURES)), "float32")
    return X, names[y], dict(zip(names.tolist(), means[:, :3].tolist(), strict=True)) | {"unseen": [1.0, 0.0, 0.0]}


def set_chunk(monkeypatch, entries):
    monkeypatch.setattr(chunking, "GPU_CHUNK", entries)
    monkeypatch.setattr(explicit, "TILE", entries)


def assert_no_more(many, few):
    assert few
    assert not (extra := dict(many - few)), f"these places wait more often: {extra}"


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_waits_of_a_fit_do_not_grow_with_the_classes(simulator, cupy, name):
    def waits(classes):
        X, y, S = problem(cupy, classes)
        return simulator.waits_of(lambda: ESTIMATORS[name](S).fit(X, y))

    assert_no_more(waits(24), waits(8))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_waits_of_a_fit_do_not_grow_with_the_chunks(simulator, cupy, name, monkeypatch):
    X, y, S = problem(cupy, 8)

    def waits(entries):
        set_chunk(monkeypatch, entries)
        return simulator.waits_of(lambda: ESTIMATORS[name](S).fit(X, y))

    assert_no_more(waits(256), waits(1024))


@pytest.mark.parametrize("landmarks", [30, 150, 1000])
def test_the_waits_of_a_fit_with_a_pool_and_random_rows_do_not_grow(simulator, cupy, landmarks, monkeypatch):
    monkeypatch.setattr(fit, "POOL_ROWS", 200)  # The fit then takes a sample of the pool, and scores the rest.

    def waits(classes, entries):
        X, y, _ = problem(cupy, classes)
        model, partly = ms.SimplexClassifier(landmarks=landmarks), np.where(np.arange(y.size) < 100, y, "")
        set_chunk(monkeypatch, entries)
        return simulator.waits_of(lambda: model.fit(X, partly, random_rows=np.arange(60, 100)).transduction_)

    assert_no_more(waits(8, 256), waits(8, 1024))
    assert_no_more(waits(16, 1024), waits(8, 1024))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_waits_of_scoring_grow_neither_with_the_classes_nor_with_the_chunks(simulator, cupy, name, monkeypatch):
    def waits(classes, rows):
        X, y, S = problem(cupy, classes)
        model, queries = ESTIMATORS[name](S).fit(X, y), cupy.tile(X, (rows // len(X), 1))
        methods = [model.predict, model.decision_function, lambda X: model.topk(X, 2)]
        with monkeypatch.context() as patch:
            set_chunk(patch, 256)
            return simulator.waits_of(lambda: [method(queries) for method in methods])

    assert_no_more(waits(24, 3360), waits(8, 1200))


def test_a_later_chunk_is_scored_and_checked_like_the_first(cupy, monkeypatch):
    X, y, _ = problem(cupy, 8)
    model = ms.ESZSL(feature_ridge=0).fit(X / 1e6, y)
    labels, best = model.predict(X), model.topk(X, 3)
    set_chunk(monkeypatch, 256)
    X, again = cupy.tile(X, (4, 1)), lambda values: np.concat([values] * 4)
    np.testing.assert_array_equal(model.predict(X), again(labels))
    np.testing.assert_array_equal(model.topk(X, 3).labels, again(best.labels))
    np.testing.assert_allclose(model.topk(X, 3).scores.get(), again(best.scores.get()), rtol=1e-4, atol=1)
    for value, message in [(1e37, "too large to score|NaN or an infinity"), (np.nan, "row 900 of X holds a NaN")]:
        X[900] = value
        for call in (model.predict, lambda X: model.topk(X, 3)):
            with pytest.raises(ValueError, match=message):
                call(X)


def test_distances_that_cancel_in_a_later_chunk_are_computed_again(cupy, monkeypatch):
    means = np.random.default_rng(0).standard_normal((300, FEATURES)) * 1e4
    queries = np.concat([means[::-1] / 2, means + 1e-4])
    expected = ms.NearestMean("euclidean").fit(means, np.arange(300)).topk(queries, 1)
    set_chunk(monkeypatch, 256)
    found = ms.NearestMean("euclidean").fit(cupy.asarray(means), np.arange(300)).topk(cupy.asarray(queries), 1)
    np.testing.assert_array_equal(found.labels.get(), expected.labels)
    np.testing.assert_allclose(found.scores.get(), expected.scores, rtol=1e-6)
