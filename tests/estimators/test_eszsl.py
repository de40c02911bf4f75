import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

from maxsep_gpu import ESZSL, KernelESZSL, NearestMean, predict
from maxsep_gpu._solves import eszsl as solves
from maxsep_gpu.metrics import gzsl, per_class_accuracy

from ..libraries import need, without_jax
from ..problems import close, eszsl, problem

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis"])


def test_the_simplex_predicts_as_one_vs_all_ridge():
    X, y = load_digits(return_X_y=True)
    ridge = RidgeClassifier(alpha=3, fit_intercept=False).fit(X, y)
    assert np.array_equal(ESZSL(feature_ridge=3).fit(X, y).predict(X), ridge.predict(X))


@pytest.mark.parametrize("rows", [1, 60])  # the two orders of multiplying X V S'
def test_scoring_methods_agree(lib, rows):
    X, y, S = problem(attributes=5)
    model = ESZSL(lib.array(S), seen_penalty=0.1).fit(lib.array(X), lib.array(y))
    embedded, X = X[:rows] @ eszsl(X, y, S), lib.array(X[:rows])
    scores, chosen = embedded @ S.T - 0.1 * (np.arange(9) < 6), np.array([8, 2, 6])
    assert (model.classes_.tolist(), model.seen_classes_.tolist()) == (list(range(9)), list(range(6)))
    close(lib.numpy(model.transform(X)), embedded)
    close(lib.numpy(model.decision_function(X)), scores)
    close(lib.numpy(model.decision_function(X, classes=chosen)), scores[:, chosen])
    close(lib.numpy(model.decision_function(X, signatures=lib.array(S[:2]))), embedded @ S[:2].T)
    assert np.array_equal(lib.numpy(model.predict(X)), scores.argmax(1))
    assert np.array_equal(lib.numpy(model.predict(X, classes=lib.array(chosen))), chosen[scores[:, chosen].argmax(1)])
    best = model.topk(X, 3)
    close(lib.numpy(best.scores), -np.sort(-scores)[:, :3])
    assert np.array_equal(lib.numpy(best.labels), np.argsort(-scores)[:, :3])
    assert model.predict(X[:0, :]).shape == (0,)


@without_jax
def test_text_labels_in_any_order(lib):
    X, y, S = problem()
    shuffled = {str(NAMES[i]): lib.array(S[i]) for i in np.random.default_rng(0).permutation(9)}
    model, scores = ESZSL(shuffled).fit(lib.array(X), NAMES[y].tolist()), X @ eszsl(X, y, S) @ S.T
    assert np.array_equal(model.classes_, NAMES)
    assert np.array_equal(model.predict(lib.array(X)), NAMES[scores.argmax(1)])
    later = model.topk(lib.array(X), 1, signatures={"yak": S[7].tolist(), "owl": S[8].tolist()})
    assert np.array_equal(later.labels[:, 0], np.where(scores[:, 7] > scores[:, 8], "yak", "owl"))


def test_types(lib):
    X, y, _ = problem()
    model = ESZSL().fit(lib.array(X, "float32"), y.astype(np.uint16))
    assert lib.numpy(model.coef_).dtype == np.float64
    assert lib.numpy(model.decision_function(lib.array(X, "float32"))).dtype == np.float32
    assert model.score(lib.array(X, "float32"), y) == ESZSL().fit(X, y).score(X, y) > 0.8


def test_two_classes_give_one_column_only_without_signatures():
    X, y, S = problem(seen=2, unseen=0)
    model = ESZSL().fit(X, y)
    close(model.decision_function(X), np.diff(model.decision_function(X, classes=[0, 1]))[:, 0])
    assert ESZSL(S).fit(X, y).decision_function(X).shape == (60, 2)


@without_jax
@pytest.mark.parametrize("rows", [60, 7])
def test_weights_and_the_identity_prior(lib, rows):
    X, y, S = problem(rows, attributes=8)
    weights = np.linspace(0.1, 3, rows)
    model = ESZSL(lib.array(S), prior="identity", class_weight={4: 0.5, 2: 7}).fit(lib.array(X), y, lib.array(weights))
    close(lib.numpy(model.coef_), eszsl(X, y, S, weights=weights * np.array([1, 1, 7, 1, 0.5, 1])[y], prior=True))
    balanced = ESZSL(lib.array(S), class_weight="balanced").fit(lib.array(X[1:]), y[1:])
    close(
        lib.numpy(balanced.coef_),
        eszsl(X[1:], y[1:], S, weights=(rows - 1) / len(set(y[1:])) / np.bincount(y[1:])[y[1:]]),
    )


def test_streaming_takes_a_new_class_and_solves_once(lib, monkeypatch):
    X, y, S = problem()
    X, y, solve, calls = X[np.argsort(y)], np.sort(y), solves.solve_if_regular, []
    monkeypatch.setattr(solves, "solve_if_regular", lambda *arguments: calls.append(1) or solve(*arguments))
    model, other = ESZSL(lib.array(S)), ESZSL(lib.array(S)).partial_fit(lib.array(X[50:]), y[50:])
    assert model.partial_fit(lib.array(X[:3]), y[:3]).partial_fit(lib.array(X[3:50]), y[3:50]).merge(other) is model
    assert (calls, other.seen_classes_.tolist()) == ([], [5])
    model.predict(lib.array(X))
    close(lib.numpy(model.coef_), eszsl(X, y, S))
    assert calls == [1]


def test_a_model_shares_no_memory_with_its_arguments_and_survives_a_bad_batch():
    X, y, S = problem(7)
    expected, model = eszsl(X, y, S), ESZSL(S).partial_fit(X, y)
    with pytest.raises(ValueError, match="label 9 has no signature"):
        model.partial_fit(X, y + 4)
    X[:], y[:], S[:] = 0, 0, 0
    close(model.coef_, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y, S: ESZSL(class_weight="balanced").partial_fit(X, y), "partial_fit and merge cannot"),
        (lambda X, y, S: ESZSL().fit(X, y).merge(ESZSL(class_weight="balanced").fit(X, y)), "merge cannot"),
        (lambda X, y, S: ESZSL().fit(X, y).merge(ESZSL().fit(X[:, :3], y)), "other has 3 features"),
        (lambda X, y, S: ESZSL().fit(X, y).partial_fit(X, NAMES[y]), "mix text and numbers"),
        (lambda X, y, S: ESZSL().partial_fit(X, y, classes=[0, 1]), "in y but not in classes"),
        (lambda X, y, S: ESZSL(class_weight={"1": 2}).fit(X, y), "'1' is in class_weight"),
        (lambda X, y, S: ESZSL().fit(X, y, -np.ones(60)), "at least 0"),
        (lambda X, y, S: ESZSL(S, prior="identity").fit(X, y), "8 features, but they have 4"),
        (lambda X, y, S: ESZSL(S, prior="eye").fit(X, y), "prior must be"),
        (lambda X, y, S: ESZSL(S).fit(X, y).predict(X, classes=[1, 1]), "more than once"),
        (lambda X, y, S: ESZSL(S).fit(X, y).predict(X, classes=[]), "classes is empty"),
        (lambda X, y, S: ESZSL().fit(X, y).predict(X, classes=[7]), "not one of the 6 classes"),
        (lambda X, y, S: ESZSL(S).fit(X, y).predict(X, signatures=S.T), r"shape \(classes, 4\)"),
        (lambda X, y, S: ESZSL(S).fit(X, y).topk(X, 10), "at most the number of classes"),
        (lambda X, y, S: KernelESZSL(S, kernel="sigmoid").fit(X, y), "kernel must be one of"),
        (lambda X, y, S: KernelESZSL(S, kernel="precomputed").fit(X, y), "must be square"),
        (lambda X, y, S: NearestMean("manhattan").fit(X, y), "metric must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(*problem())


def test_libraries_do_not_mix_and_gradients_are_not_kept():
    torch, (X, y, S) = need("torch"), problem()
    tensor = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    with pytest.raises(TypeError, match="X is a torch array but signatures is a numpy"):
        ESZSL(S).fit(tensor, y)
    model = ESZSL(S.tolist()).fit(tensor, y)
    close(model.coef_.numpy(), eszsl(tensor.detach().double().numpy(), y, S))
    with pytest.raises(TypeError, match="model is a torch array but X is a numpy"):
        model.predict(X)


def test_a_data_frame_of_signatures_is_read_by_its_index():
    (X, y, S), frame = problem(), need("pandas").DataFrame
    close(ESZSL(frame(S).iloc[::-1]).fit(X, y).decision_function(X), ESZSL(frame(S)).fit(X, y).decision_function(X))
    assert ESZSL(frame(S, index=NAMES)).fit(X, NAMES[y]).classes_.tolist() == NAMES.tolist()


def test_banking77_with_every_class_seen(banking77):
    X, y, test_x, test_y = (banking77[name] for name in ("train_x", "train_y", "test_x", "test_y"))
    assert (predict(ESZSL().fit(X, y).transform(test_x)) == test_y).sum() == 2669
    assert NearestMean().fit(X, y).score(test_x, test_y) == pytest.approx(0.8494, abs=5e-5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [57.89, 25.39, 87.84, 39.40]),
        ({"feature_ridge": 100}, [58.95, 29.08, 80.04, 42.66]),
        ({"prior": "identity"}, [74.34, 67.76, 76.38, 71.81]),
    ],
)
def test_banking77_zero_shot(banking77, options, expected):
    X, y, unseen = banking77["test_x"], banking77["test_y"], banking77["unseen"]
    train, new = ~np.isin(banking77["train_y"], unseen), np.isin(y, unseen)
    model = ESZSL(banking77["signatures"], **options).fit(banking77["train_x"][train], banking77["train_y"][train])
    zsl = per_class_accuracy(y[new], model.predict(X[new], classes=unseen))
    measured = 100 * np.array([zsl, *gzsl(model.decision_function(X), y, model.seen_classes_)[:3]])
    assert measured == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("rows", [60, 7])
@pytest.mark.parametrize("new", [np.array([1, 0, 2, 2, 9, 5]), NAMES[[5, 4, 3, 3, 1, 0]]])
def test_relabel_equals_a_fit_to_the_new_labels(lib, rows, new):
    X, y, _ = problem(rows)
    model = ESZSL(class_weight={0: 3}).fit(lib.array(X), y)
    assert model.relabel(dict(enumerate(new.tolist()))) is model
    fresh = ESZSL(class_weight={new[0].item(): 3}).fit(X, new[y])
    assert (model.classes_.tolist(), model.class_weight) == (fresh.classes_.tolist(), fresh.class_weight)
    close(lib.numpy(model.coef_), fresh.coef_)
    close(lib.numpy(model.partial_fit(lib.array(X), new[y]).coef_), fresh.partial_fit(X, new[y]).coef_)


@pytest.mark.parametrize(
    ("options", "mapping", "message"),
    [
        ({"signatures": problem()[2]}, {0: 7}, "needs a model without signatures"),
        ({}, {0: None}, "class 0 cannot be dropped"),
        ({}, dict.fromkeys(range(6), 0), "needs at least 2"),
        ({"class_weight": {0: 2}}, {0: 1}, "differ in class_weight"),
        ({"class_weight": "balanced"}, {0: 1}, "changes their 'balanced' weights"),
    ],
)
def test_a_bad_relabel_changes_nothing(options, mapping, message):
    X, y, _ = problem()
    model = ESZSL(**options).fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.relabel(mapping)
    close(model.decision_function(X), ESZSL(**options).fit(X, y).decision_function(X))


def test_models_of_different_class_weights_do_not_merge():
    X, y, _ = problem()
    weighted = ESZSL(class_weight={0: 2}).fit(X, y)
    for model in (ESZSL(), ESZSL().fit(X, y), ESZSL(class_weight={0: 3}).fit(X, y)):
        with pytest.raises(ValueError, match="same class_weight"):
            model.merge(weighted)
    close(ESZSL(class_weight={0: 2.0, 1: 1}).merge(weighted).coef_, weighted.coef_)


def test_a_stream_checks_the_keys_of_class_weight_once_it_knows_the_classes():
    X, y, S = problem()
    for model, classes in [(ESZSL(class_weight={17: 2}), range(6)), (ESZSL(S, class_weight={17: 2}), None)]:
        with pytest.raises(ValueError, match="17 is in class_weight"):
            model.partial_fit(X, y, classes=classes)
    with pytest.raises(ValueError, match="'1' is in class_weight"):
        ESZSL(class_weight={"1": 2}).partial_fit(X, y)
    assert ESZSL(class_weight={17: 2}).partial_fit(X, y).partial_fit(X, y + 12).classes_[-1] == 17


def test_labels_that_count_from_one():
    X, y, S = problem()
    with pytest.raises(ValueError, match=r"label 6 has no signature.*labels count from 0"):
        ESZSL(S[:6]).fit(X, y + 1)
