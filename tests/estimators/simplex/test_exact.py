"""The exact model against its definition, on every library, and what it does with bad input."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxsep_gpu import SimplexClassifier

from ...helpers import peak_bytes
from ...kernel_reference import Reference, blobs, linked
from ...libraries import need, without_jax
from ...problems import close

X, y, QUERIES, S = blobs()
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([SimplexClassifier()])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-6), ("float32", 1e-4)])
def test_the_definition(lib, dtype, tolerance, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.cholesky.SMALL", 0)  # the other tests' matrices are all small
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.space.BAND", 25)
    signatures = {0: S[0], 2: S[2], 4: -S[1]}
    expected = Reference(X, y, WEIGHTS, list(signatures.items()))
    model = SimplexClassifier({label: lib.array(vector, dtype) for label, vector in signatures.items()})
    model.fit(lib.array(X, dtype), lib.array(y), lib.array(WEIGHTS))
    queries, scores = lib.array(QUERIES, dtype), expected.scores(QUERIES)

    assert model.gamma_ == pytest.approx(expected.gamma, rel=1e-6)
    assert (model.classes_.tolist(), model.seen_classes_.tolist()) == ([0, 1, 2, 3, 4], [0, 1, 2, 3])
    for method, values in {
        model.decision_function: scores,
        model.predict_log_proba: expected.log_probabilities(QUERIES),
        model.predict_proba: np.exp(expected.log_probabilities(QUERIES)),
        model.familiarity: expected.familiarity(QUERIES),
    }.items():
        result = lib.numpy(method(queries))
        assert result.dtype == dtype
        close(result, values, tolerance)
    assert np.array_equal(lib.numpy(model.predict(queries)), scores.argmax(1))
    assert np.array_equal(lib.numpy(model.topk(queries, 2).labels), np.argsort(-scores)[:, :2])

    found, left_out = model.suspects(), expected.left_out()
    others = np.where(np.eye(5, dtype=bool)[y], -np.inf, left_out)
    margins = left_out[np.arange(len(y)), y] - others.max(1)
    assert np.array_equal(found.rows, np.argsort(margins))
    assert np.array_equal(found.labels, y[found.rows])
    assert np.array_equal(found.suggested, others.argmax(1)[found.rows])
    close(found.margins, np.sort(margins), tolerance)


@pytest.mark.parametrize("options", [{"balanced": False}, {"balanced": True}, {"gamma": 0.3, "ridge": 2}])
def test_options(options):
    model, expected = SimplexClassifier(**options).fit(X, y), Reference(X, y, **options)
    close(model.decision_function(QUERIES), expected.scores(QUERIES))
    close(model.predict_log_proba(QUERIES), expected.log_probabilities(QUERIES), 1e-6)


def test_choosing_among_classes():
    names = np.array(["ant", "bee", "cat", "dog"])
    model = SimplexClassifier().fit(X, names[y])
    scores, odds = model.decision_function(QUERIES)[:, [3, 1]], model.predict_proba(QUERIES)[:, [3, 1]]
    close(model.decision_function(QUERIES, classes=["dog", "bee"]), scores)
    close(model.predict_proba(QUERIES, classes=["dog", "bee"]), odds / odds.sum(1, keepdims=True))
    assert np.array_equal(model.predict(QUERIES, classes=["dog", "bee"]), names[[3, 1]][scores.argmax(1)])


def test_one_query_equals_its_row_of_a_batch():
    model = SimplexClassifier().partial_fit(X, y + 1, classes=range(5))
    for method in (model.predict, model.decision_function, model.predict_proba):
        np.testing.assert_allclose(np.concat([method(row[None]) for row in QUERIES]), method(QUERIES), atol=1e-12)
        with pytest.raises(ValueError, match="row 0 of X holds a NaN"):
            method(np.full((1, 6), np.inf))


def test_two_classes_give_one_column_unless_described_or_named():
    model = SimplexClassifier().fit(X, y % 2)
    both = model.decision_function(QUERIES, classes=[0, 1])
    close(model.decision_function(QUERIES), both[:, 1] - both[:, 0])
    assert model.describe({0: S[0]}).decision_function(QUERIES).shape == (40, 2)
    assert cross_val_score(SimplexClassifier(S[:2]), X[y < 2], y[y < 2], scoring="roc_auc", cv=2).min() > 0.6


@without_jax
def test_assess_gives_the_three_results_at_once(lib):
    model, queries = SimplexClassifier().fit(lib.array(X), y), lib.array(QUERIES)
    result, top = model.assess(queries, 2), model.topk(queries, 2)
    assert np.array_equal(lib.numpy(result.labels), lib.numpy(top.labels))
    close(lib.numpy(result.scores), lib.numpy(top.scores))
    close(lib.numpy(result.probabilities), -np.sort(-lib.numpy(model.predict_proba(queries)))[:, :2])
    close(lib.numpy(result.familiarity), lib.numpy(model.familiarity(queries)))


def test_a_weight_counts_as_copies(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.fit.SAMPLE", 20)  # so that the rows left out are a sample
    counts = np.arange(len(y)) % 4
    weighted = SimplexClassifier(S).fit(X, y, counts)
    repeated = SimplexClassifier(S).fit(X.repeat(counts, 0), y.repeat(counts))
    for method in ("decision_function", "predict_proba", "familiarity"):
        close(getattr(weighted, method)(QUERIES), getattr(repeated, method)(QUERIES), 1e-8)


def test_copies_are_left_out_together_whatever_their_labels(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.exact.GROUPS", 7)
    rows, labels = np.r_[X, X[:30], X[:9]], np.r_[y, y[:30], (y[:9] + 1) % 4]
    model, expected = SimplexClassifier().fit(rows, labels), Reference(rows, labels)
    close(model.familiarity(QUERIES), expected.familiarity(QUERIES))
    close(model.predict_log_proba(QUERIES), expected.log_probabilities(QUERIES), 1e-6)
    found, scores = model.suspects(), expected.left_out()
    close(found.margins, scores[found.rows, found.labels] - scores[found.rows, found.suggested])


def test_rounded_copies_are_left_out_together():
    rows, labels, queries, _ = blobs(200, 40)
    exact, rounded = (SimplexClassifier().fit(np.r_[rows, rows.astype(t)], np.r_[labels, labels]) for t in "de")
    close(rounded.familiarity(queries), exact.familiarity(queries), 0.02)


def test_rows_alone_in_their_class():
    model = SimplexClassifier().fit(np.r_[S, S], np.r_[0:4, 0:4])
    close(model.predict_log_proba(QUERIES), linked(model.decision_function(QUERIES), (15, 10)))
    assert model.assess(QUERIES).familiarity is None
    with pytest.raises(ValueError, match="alone in its class"):
        model.familiarity(QUERIES)
    rows, labels = np.r_[X, QUERIES[:1]], np.r_[y, 4]
    close(SimplexClassifier().fit(rows, labels).familiarity(X + 1), Reference(rows, labels).familiarity(X + 1))


@without_jax
def test_signatures_without_rows(lib):
    model = SimplexClassifier(lib.array(S)).fit(lib.array(np.empty((0, 6))), [])
    close(lib.numpy(model.decision_function(lib.array(QUERIES))), Reference(S, np.arange(4)).scores(QUERIES))
    assert (model.seen_classes_.size, model.suspects().rows.size) == (0, 0)


@pytest.mark.parametrize("rows", [[0], [0, 0, 0], np.flatnonzero(y == 0)])
def test_signatures_set_the_scale_beside_too_few_rows(rows):
    model = SimplexClassifier(S).fit(X[rows], y[rows])
    assert 0.5 < model.gamma_ * X.var(0).sum() < 4


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e3), (1e-6, 0), (1e-25, 0), (1e25, 0)])
def test_the_units_of_the_rows_do_not_matter(scale, shift):
    rows, queries, signatures = ((part * scale + shift).astype(np.float32) for part in (X, QUERIES, S))
    model, expected = SimplexClassifier(signatures).fit(rows, y), SimplexClassifier(S).fit(X, y)
    close(model.predict_proba(queries), expected.predict_proba(QUERIES), 1e-3)


@pytest.mark.parametrize(("given", "solved"), [("float16", "float32"), ("float32", "float32"), ("int64", "float64")])
def test_the_type_of_the_solve(given, solved):
    rows = (4 * X).astype(given)
    model = SimplexClassifier().fit(rows, y)
    assert model.build_scorer().coefficients.dtype == solved
    close(model.decision_function(rows), Reference(rows, y).scores(rows), 1e-4)


def test_a_row_far_from_all_is_unfamiliar():
    model = SimplexClassifier().fit(np.float32(X), y)
    for far in (np.full((1, 6), 3e38, np.float32), np.full((1, 6), -1e300)):
        close(model.predict_proba(far), np.full((1, 4), 0.25), 1e-6)
        assert model.familiarity(far) == pytest.approx(1 / 61)


def test_autocast_and_gradients_do_not_reach_the_fit():
    torch = need("torch")
    rows, queries = torch.tensor(X, dtype=torch.float32, requires_grad=True), torch.tensor(QUERIES, dtype=torch.float32)
    with torch.autocast("cpu"):
        scores = SimplexClassifier().fit(rows, y).decision_function(queries)
    close(scores.numpy(), Reference(X, y).scores(QUERIES), 1e-4)


def test_the_model_owns_its_rows():
    rows, labels = X.copy(), y.copy()
    model = SimplexClassifier().fit(rows, labels)
    rows[:], labels[:] = 0, 0
    close(model.relabel({}).decision_function(QUERIES), Reference(X, y).scores(QUERIES))


def test_a_fit_holds_one_kernel_matrix_and_scoring_holds_tiles(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.fit.SAMPLE", 200)
    monkeypatch.setattr("maxsep_gpu._core.rows.CHUNK", 2**17)
    rows, labels, _, _ = blobs(3_500)
    model, queries = SimplexClassifier(ridge=0.05), np.tile(np.float32(rows), (2, 1))
    assert peak_bytes(model.fit, np.float32(rows), labels) < 1.25 * 4 * 3_500**2
    model.predict(queries[:9])
    assert peak_bytes(model.predict_proba, queries) < 4 * 7_000 * 3_500 / 4


def test_pipelines_searches_and_pickles():
    digits, labels = (part[:240] for part in load_digits(return_X_y=True))
    pipeline = make_pipeline(StandardScaler(), SimplexClassifier())
    search = GridSearchCV(pipeline, {"simplexclassifier__ridge": [0.05, 1e4]}, scoring="neg_log_loss", cv=2)
    assert search.fit(digits, labels).best_params_ == {"simplexclassifier__ridge": 0.05}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict_proba(digits), search.predict_proba(digits))


def test_progress(capsys):
    SimplexClassifier().fit(X, y)
    assert capsys.readouterr() == ("", "")
    SimplexClassifier(verbose=True).fit(X, y)
    said = capsys.readouterr()
    assert (said.out, "kernel matrix of 60 rows" in said.err, said.err.endswith("done\n")) == ("", True, True)


WITH_NAN = np.where(np.arange(60)[:, None] == 7, np.nan, X)
HUGE = np.broadcast_to(np.float32(0), (3_000_000, 6)), np.broadcast_to(0, 3_000_000)
DOUBLED = np.float32(np.r_[X, X]), np.r_[y, y]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.fit(WITH_NAN, y), "row 7 of X holds a NaN"),
        (lambda model: model.partial_fit(WITH_NAN, y), "row 7 of X holds a NaN"),
        (lambda model: model.set_params(landmarks=9).fit(WITH_NAN, y), "row 7 of X holds a NaN"),
        (lambda model: model.predict_proba(WITH_NAN), "row 7 of X holds a NaN"),
        (lambda model: model.describe({1: WITH_NAN[7]}), "signatures holds a NaN"),
        (lambda model: model.fit(X, y * 0), "only 1 class"),
        (lambda model: model.fit(X[:0], []), "no rows and there are no signatures"),
        (lambda model: model.fit(X, y, y * 0), "weight of zero"),
        (lambda model: model.fit(np.full((60, 6), 0.1, np.float32), y, WEIGHTS), "all alike"),
        (lambda model: model.set_params(landmarks=9, gamma=1).fit(np.full((60, 6), 0.1), y), "all alike"),
        (lambda model: model.fit(X * 1e200, y), "too large"),
        (lambda model: model.set_params(signatures=S[:, :3]).fit(X, y), "3 entries each.*6 features.*ESZSL"),
        (lambda model: model.set_params(signatures=S[:3]).fit(X, y), "label 3 has no signature"),
        (lambda model: model.set_params(signatures=S).fit(X, y.astype(str)), "pass a mapping"),
        (lambda model: model.describe({9: [1, 2]}), "ESZSL"),
        (lambda model: model.describe({"owl": S[0]}), "mix text and numbers"),
        (lambda model: model.relabel({9: 1}), "label 9 is in mapping but is not a class"),
        (lambda model: model.relabel({0: 1, 2: 1, 3: None}), "only 1 class"),
        (lambda model: model.partial_fit(X, y, classes=[0, 1]), "not in classes"),
        (lambda model: model.partial_fit(X[:, :5], y), "5 features"),
        (lambda model: model.set_params(ridge=1e-12).fit(*DOUBLED), "factorisation failed.*Raise ridge"),
        (lambda model: model.set_params(landmarks=10**7).fit(*HUGE), "GB of memory.*lower landmarks"),
        (lambda model: model.set_params(landmarks=2 * 10**6).fit(*HUGE), "GB of memory.*lower landmarks"),
        (lambda model: model.set_params(gamma="scale").fit(X, y), "gamma must be 'auto' or a positive"),
        (lambda model: model.set_params(ridge=0).fit(X, y), "ridge must be positive"),
        (lambda model: model.set_params(landmarks=0).fit(X, y), "landmarks must be at least 1"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(change, message):
    model = SimplexClassifier().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        change(model)
    assert pickle.dumps(model.set_params(**SimplexClassifier().get_params())) == before


@pytest.mark.parametrize("small", [0, 600])
def test_a_failed_factorisation_is_reported_on_every_library(lib, small, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.cholesky.SMALL", small)
    with pytest.raises(ValueError, match="factorisation failed"):
        SimplexClassifier(ridge=1e-12).fit(lib.array(DOUBLED[0]), DOUBLED[1])


def test_an_unfitted_model_says_so():
    model = clone(SimplexClassifier().fit(X, y))
    for call in (model.suspects, lambda: model.relabel({}), lambda: model.describe({}), lambda: model.gamma_):
        with pytest.raises(NotFittedError):
            call()


def test_the_model_stays_on_its_own_gpu(two_gpus):
    with two_gpus.cuda.Device(1):
        rows, queries, signatures = map(two_gpus.asarray, (X, QUERIES, S))
    for landmarks in (100, 30):
        model, expected = (SimplexClassifier(given, landmarks=landmarks) for given in (signatures, S))
        model.fit(rows[:20], y[:20]).partial_fit(rows[20:], y[20:]).relabel({0: 9})
        result = model.predict_proba(queries, classes=[9, 1])
        assert result.device.id == model.assess(queries).familiarity.device.id == 1
        close(result.get(), expected.fit(X, y).predict_proba(QUERIES, classes=[0, 1]), 1e-6)
