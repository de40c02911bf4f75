import pickle
import warnings

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from maxsep_gpu import ESZSL, ESZSLCV, KernelESZSL, NearestMean, OneShot

from ..problems import close, eszsl, problem

SIGNATURES = np.random.default_rng(0).normal(size=(4, 4))

# docs/reference.md lists these checks, each with its reason.
INTERCEPT = {"check_class_weight_classifiers"}
SHAPE = {"check_classifiers_classes", "check_classifiers_train"}
SEARCH = {
    "check_estimators_partial_fit_n_features",
    "check_n_features_in_after_fitting",
    "check_sample_weight_equivalence_on_dense_data",
}


def failed_checks(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    assert len(results) > 50
    return {result["check_name"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize(
    ("estimator", "exempt"),
    [
        (ESZSL(), INTERCEPT),
        (NearestMean(), set()),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (NearestMean("euclidean"), set()),
                (KernelESZSL(None), set()),
                (ESZSL(SIGNATURES), INTERCEPT | SHAPE),
                (ESZSLCV(SIGNATURES, cv=2, objective="gzsl"), SHAPE | SEARCH),
                (OneShot(), SHAPE),
            ]
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learn_checks(estimator, exempt):
    assert failed_checks(estimator) == exempt


@pytest.mark.slow
def test_one_shot_fails_only_for_its_two_columns(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._estimators.base.wants_one_column", lambda _, seen: seen.size == 2)
    assert failed_checks(OneShot()) == set()


def test_in_a_pipeline_and_a_grid_search():
    X, y, S = problem()
    grid = {"eszsl__feature_ridge": [1.0, 1e4]}
    search = pickle.loads(pickle.dumps(GridSearchCV(make_pipeline(StandardScaler(), ESZSL(S)), grid).fit(X, y)))
    assert search.best_params_ == {"eszsl__feature_ridge": 1.0}
    scaled = StandardScaler().fit_transform(X)
    close(search.decision_function(X), scaled @ eszsl(scaled, y, S) @ S.T)


def test_two_classes_with_signatures_can_be_scored_and_calibrated():
    X, y, S = problem(seen=2, unseen=0, noise=4)
    model, words = ESZSL({"ant": S[0], "bee": S[1]}), np.array(["ant", "bee"])[y]
    scores = make_pipeline(StandardScaler(), model).fit(X, words).decision_function(X)
    assert scores.shape == (60, 2)
    area = get_scorer("roc_auc")(make_pipeline(StandardScaler(), model).fit(X, words), X, words)
    assert 0.6 < area == roc_auc_score(y, scores[:, 1] - scores[:, 0])
    for ensemble in (True, False):
        assert CalibratedClassifierCV(ESZSL(S), ensemble=ensemble).fit(X, y).score(X, y) > 0.6


def test_tools_that_renumber_the_labels_are_named_with_a_way_that_works():
    X, y, S = problem(unseen=0)
    words, mapping = np.array(list("abcdef"))[y], dict(zip("abcdef", S, strict=True))
    with pytest.raises(ValueError, match=r"renumber the labels from 0.*as an array"):
        cross_val_predict(ESZSL(mapping), X, words, method="decision_function")
    assert CalibratedClassifierCV(ESZSL(S), ensemble=False).fit(X, y).score(X, y) > 0.8
    scores = cross_val_predict(ESZSL(S), X, y, method="decision_function")
    assert np.array_equal(np.unique(words)[scores.argmax(1)], cross_val_predict(ESZSL(mapping), X, words))


def test_a_scorer_is_told_of_the_columns_of_unseen_classes():
    X, y, S = problem(seen=2)
    with pytest.warns(UserWarning, match="only 2 have rows"), pytest.raises(ValueError, match=r"multi_class|1d array"):
        get_scorer("roc_auc")(ESZSL(S).fit(X, y), X, y)
