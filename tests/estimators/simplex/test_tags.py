"""Several labels a row."""

import pickle

import numpy as np
import pytest
from scipy.sparse import coo_matrix, csr_array
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import f1_score

from maxsep_gpu import SimplexClassifier, load, save

from ...libraries import need, without_jax
from ...problems import close

ROWS = np.random.default_rng(0).normal(size=(500, 5))
TAGS = (ROWS[:, :4] > [0, 0.3, 0.6, 1]).astype(int)
X, Y, QUERIES = ROWS[:300], TAGS[:300], ROWS[300:]


def test_the_logits_are_a_line_in_each_tags_kernel_regression():
    def kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / X.var(0).sum())

    scores = kernel(QUERIES, X) @ np.linalg.solve(kernel(X, X) + 0.05 * np.eye(300), Y)
    model = SimplexClassifier(ridge=0.05).fit(X, Y)
    logits = model.decision_function(QUERIES)
    for tag in range(4):
        slope, intercept = np.polyfit(scores[:, tag], logits[:, tag], 1)
        assert slope > 0
        close(logits[:, tag], slope * scores[:, tag] + intercept)
    close(model.predict_proba(QUERIES), expit(logits))
    close(model.predict_log_proba(QUERIES), np.log(expit(logits)))
    assert np.array_equal(model.predict(QUERIES), logits > 0)
    assert (model.classes_.tolist(), model.multilabel_) == ([0, 1, 2, 3], True)


@pytest.mark.parametrize("options", [{}, {"unlabelled": -1}, {"landmarks": 60}])
def test_accuracy_and_calibration(options):
    model = SimplexClassifier(**options).fit(X, Y)
    assert f1_score(TAGS[300:], model.predict(QUERIES), average="macro") > 0.85
    assert np.abs(model.predict_proba(QUERIES).mean(0) - TAGS[300:].mean(0)).max() < 0.04
    assert model.score(QUERIES, TAGS[300:]) == np.mean((model.predict(QUERIES) == TAGS[300:]).all(1))


@without_jax
@pytest.mark.parametrize("landmarks", [1000, 60])
def test_every_library(lib, landmarks):
    model, expected = (SimplexClassifier(landmarks=landmarks).fit(*data) for data in (map(lib.array, (X, Y)), (X, Y)))
    close(lib.numpy(model.predict_proba(lib.array(QUERIES))), expected.predict_proba(QUERIES), 1e-6)
    assert np.array_equal(lib.numpy(model.predict(lib.array(QUERIES))), expected.predict(QUERIES))


@pytest.mark.parametrize("form", [csr_array, coo_matrix, np.bool_, np.float32, np.ndarray.tolist])
def test_every_form_of_the_matrix(form):
    model = SimplexClassifier(balanced=False).fit(X, form(Y))
    close(model.predict_proba(QUERIES), SimplexClassifier().fit(X, Y).predict_proba(QUERIES))


def test_a_frame_names_the_tags():
    frame = need("pandas").DataFrame(Y, columns=["urgent", "card", "refund", "app"])
    model = SimplexClassifier().fit(X[:150], frame[:150]).partial_fit(X[150:], frame[150:][sorted(frame)])
    assert model.classes_.tolist() == list(frame)
    expected = SimplexClassifier().fit(X, Y).predict_proba(QUERIES)
    close(model.predict_proba(QUERIES), expected)
    close(model.relabel({"app": "zebra"}).predict_proba(QUERIES, classes=["zebra", "card"]), expected[:, [3, 1]])


def test_a_weight_counts_as_copies():
    counts = np.arange(300) % 3
    weighted, repeated = SimplexClassifier().fit(X, Y, counts), SimplexClassifier()
    close(
        weighted.predict_proba(QUERIES), repeated.fit(X.repeat(counts, 0), Y.repeat(counts, 0)).predict_proba(QUERIES)
    )


@pytest.mark.parametrize("landmarks", [1000, 60])
def test_a_tag_of_no_row_or_of_every_row(landmarks):
    model = SimplexClassifier(landmarks=landmarks).fit(X, np.c_[np.zeros(300), Y, np.ones(300)])
    predicted = model.predict(np.r_[QUERIES, QUERIES + 99])
    assert (predicted[:, 0].max(), predicted[:, -1].min()) == (0, 1)
    assert f1_score(TAGS[300:], predicted[:200, 1:-1], average="macro") > 0.85
    assert not SimplexClassifier(landmarks=landmarks).fit(X, 0 * Y).predict(QUERIES).any()


def test_one_column_is_two_classes():
    with pytest.warns(UserWarning, match="column-vector"):
        model = SimplexClassifier().fit(X, Y[:, :1])
    assert (model.multilabel_, model.predict(QUERIES).shape) == (False, (200,))


@pytest.mark.parametrize("landmarks", [1000, 60])
def test_suspects_name_the_row_and_the_tag(landmarks):
    tags, added, missing = Y.copy(), X[:, 1].argsort()[20], X[:, 2].argsort()[-20]
    tags[added, 1], tags[missing, 2] = 1, 0
    found = SimplexClassifier(landmarks=landmarks).fit(X, tags).suspects(X, tags)
    assert set(zip(*(part[:2] for part in found[:3]), strict=True)) == {(added, 1, 0), (missing, 2, 1)}


@pytest.mark.parametrize("landmarks", [1000, 60])
def test_files_and_pickles(landmarks, tmp_path):
    model = SimplexClassifier(landmarks=landmarks).fit(X, Y.astype(bool)).relabel(dict(enumerate("dcba")))
    save(model, tmp_path / "model.npz")
    for copy in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.classes_.tolist() == list("dcba")
        np.testing.assert_array_equal(copy.predict(QUERIES), model.predict(QUERIES), strict=True)
        close(copy.predict_proba(QUERIES), model.predict_proba(QUERIES))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.familiarity(X),
        lambda model: model.assess(X),
        lambda model: model.predict_set(X),
        lambda model: model.explain(X),
        lambda model: model.correct([0], [1]),
        lambda model: model.describe({0: X[0]}),
        lambda model: model.relabel({0: 1}),
        lambda model: model.partial_fit(X, Y[:, 0]),
        lambda model: model.partial_fit(X, Y[:, :3]),
        lambda model: SimplexClassifier(X[:4]).fit(X, Y),
    ],
)
def test_what_has_no_meaning_for_tags_is_refused(call):
    with pytest.raises(ValueError, match="tags"):
        call(SimplexClassifier().fit(X, Y))
