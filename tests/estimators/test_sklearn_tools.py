import pickle
import warnings

import pytest
from sklearn.exceptions import SkipTestWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from maxsep_gpu import ESZSL, KernelESZSL, NearestMean

from ..problems import close, eszsl, problem

EXEMPT = {"check_class_weight_classifiers": "ESZSL has no intercept, so no weight makes a class win on both sides of 0"}


@pytest.mark.parametrize("estimator", [ESZSL(), NearestMean(), NearestMean("euclidean"), KernelESZSL(None)], ids=repr)
def test_scikit_learn_checks(estimator):
    with warnings.catch_warnings(action="ignore", category=SkipTestWarning):  # those that need pandas or a SciPy flag
        results = check_estimator(estimator, expected_failed_checks=EXEMPT, on_fail=None)
    assert len(results) > 50
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


def test_in_a_pipeline_and_a_grid_search():
    X, y, S = problem()
    grid = {"eszsl__feature_ridge": [1.0, 1e4]}
    search = pickle.loads(pickle.dumps(GridSearchCV(make_pipeline(StandardScaler(), ESZSL(S)), grid).fit(X, y)))
    assert search.best_params_ == {"eszsl__feature_ridge": 1.0}
    scaled = StandardScaler().fit_transform(X)
    close(search.decision_function(X), scaled @ eszsl(scaled, y, S) @ S.T)
