import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, LeaveOneGroupOut

from maxsep_gpu import ESZSL, ESZSLCV
from maxsep_gpu._solves.folds import make_folds
from maxsep_gpu.metrics import gzsl, per_class_accuracy

from ..libraries import without_jax
from ..problems import close, eszsl, problem

GRID = {"feature_ridges": [0.0, 10.0, 1e3], "attribute_ridges": [0.1, 30.0]}
any_optimum = pytest.mark.filterwarnings("ignore:the best .* ridge")


@without_jax
@any_optimum
@pytest.mark.parametrize(("features", "prior"), [(8, None), (8, "identity"), (130, None)])  # the last is dual
def test_the_grid_equals_a_loop_of_fits(lib, features, prior):
    X, y, S = problem(120, features, attributes=8, seen=12, noise=3)
    X[:, 1] = X[:, 0]  # singular at a ridge of 0
    weights, expected = np.linspace(0.5, 2, 120), np.zeros((3, 2))
    for train, held in GroupKFold(3).split(X, y, y):
        for i, j in np.ndindex(3, 2):
            ridges = GRID["feature_ridges"][i], GRID["attribute_ridges"][j]
            V, classes = eszsl(X[train], y[train], S, *ridges, weights[train], prior), np.unique(y[held])
            expected[i, j] += per_class_accuracy(y[held], classes[(X[held] @ V @ S[classes].T).argmax(1)]) / 3
    model = ESZSLCV(lib.array(S), **GRID, cv=GroupKFold(3), prior=prior).fit(lib.array(X), y, weights)
    close(model.cv_scores_, expected)
    best = GRID["feature_ridges"].index(model.feature_ridge_), GRID["attribute_ridges"].index(model.attribute_ridge_)
    assert (expected[best], model.seen_penalty_) == (pytest.approx(expected.max()), 0)
    close(lib.numpy(model.coef_), eszsl(X, y, S, model.feature_ridge_, model.attribute_ridge_, weights, prior), 1e-7)


@without_jax
def test_the_generalized_score_is_reached_at_its_penalty(lib):
    X, y, S = problem(240, seen=12, noise=1.5)
    split = [(np.flatnonzero(y < 9), np.flatnonzero(y >= 9))]
    options = {"feature_ridges": [1], "attribute_ridges": [1], "cv": split, "objective": "gzsl"}
    model = ESZSLCV(lib.array(S), **options).fit(lib.array(X), y)
    [fold] = make_folds(split, X, y, True, np.random.RandomState(0))
    rows, fitted = np.concat([fold.seen, fold.unseen]), ESZSL(S[:12]).fit(X[fold.train], y[fold.train])

    def harmonic(penalty):
        return gzsl(fitted.set_params(seen_penalty=penalty).decision_function(X[rows]), y[rows], range(9)).harmonic

    assert harmonic(model.seen_penalty_) == pytest.approx(model.cv_scores_[0, 0])
    assert harmonic(model.seen_penalty_) >= max(map(harmonic, np.linspace(-1, 1, 41))) - 1e-12
    final = ESZSL(S, seen_penalty=model.seen_penalty_).fit(X, y)
    close(lib.numpy(model.decision_function(lib.array(X))), final.decision_function(X))


@pytest.mark.parametrize("cv", [2, 5, 6, GroupShuffleSplit(3, test_size=0.4, random_state=0)])
@pytest.mark.parametrize("generalized", [False, True])
def test_no_class_is_in_both_halves(cv, generalized):
    X, y, _ = problem()
    for fold in make_folds(cv, X, y, generalized, np.random.RandomState(0)):
        assert not set(y[fold.train]) & set(y[fold.unseen])
        assert np.array_equal(np.sort(np.concat(fold)), np.arange(60))
        assert set(y[fold.seen]) == (set(y[fold.train]) if generalized else set())
        assert generalized or len(set(y[fold.unseen])) >= 2


@any_optimum
def test_the_default_grid_follows_the_scale():
    X, y, S = problem(120, seen=12, noise=3)
    plain, scaled = ESZSLCV(S).fit(X, y), ESZSLCV(S / 64).fit(1024 * X, y)
    close(scaled.cv_scores_, plain.cv_scores_)
    assert scaled.feature_ridge_ == pytest.approx(1024**2 * plain.feature_ridge_)
    assert scaled.attribute_ridge_ == pytest.approx(plain.attribute_ridge_ / 64**2)


def test_an_optimum_on_the_edge_warns():
    X, y, S = problem(600, seen=60)
    with pytest.warns(UserWarning, match="feature ridge, 100, is on the edge of its grid; try smaller"):
        ESZSLCV(S, feature_ridges=[1e6, 100, 1e4], attribute_ridges=[1]).fit(X, y)


def test_streaming_goes_on_under_the_chosen_ridges():
    X, y, S = problem()
    model = ESZSLCV(S, feature_ridges=[3], attribute_ridges=[2])
    with pytest.raises(NotFittedError):
        model.partial_fit(X, y)
    close(model.fit(X[:40], y[:40]).partial_fit(X[40:], y[40:]).coef_, eszsl(X, y, S, 3, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [(np.arange(30), np.arange(30, 60))]}, "is in both halves"),
        ({"cv": LeaveOneGroupOut()}, "validates on one class"),
        ({"cv": 7}, "needs at least 7, but y holds 6"),
        ({"cv": [([0], [99])]}, "row numbers below 60"),
        ({"objective": "h"}, "objective must be"),
        ({"feature_ridges": [1, np.nan]}, "feature_ridges must be finite"),
        ({"attribute_ridges": []}, "one or more ridges"),
        ({"signatures": None}, "needs signatures"),
    ],
)
def test_bad_arguments(options, message):
    X, y, S = problem()
    with pytest.raises(ValueError, match=message):
        ESZSLCV(**{"signatures": S} | options).fit(X, y)


@pytest.mark.parametrize(("prior", "harmonic", "area"), [(None, 0.57, 0.47), ("identity", 0.72, 0.61)])
def test_calibration_on_banking77(banking77, prior, harmonic, area):
    train = ~np.isin(banking77["train_y"], banking77["unseen"])
    model = ESZSLCV(banking77["signatures"], prior=prior, objective="gzsl")
    model.fit(banking77["train_x"][train], banking77["train_y"][train])
    result = gzsl(model.decision_function(banking77["test_x"]), banking77["test_y"], model.seen_classes_)
    assert result.harmonic >= harmonic
    assert result.ausuc >= area


def test_a_warning_when_every_class_has_rows():
    X, y, S = problem(unseen=0)
    with pytest.warns(UserWarning, match="every class has rows.*SimplexClassifier"):
        ESZSLCV(S, feature_ridges=[1], attribute_ridges=[1]).fit(X, y)
