import pickle

import numpy as np
import pytest

from maxsep_gpu import ESZSL

from ..problems import close, problem


@pytest.mark.parametrize("described", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_a_few_rows_score_as_they_do_among_many(described, dtype, tolerance):
    X, y, S = problem(1200)
    X, model = X.astype(dtype), ESZSL(S if described else None, seen_penalty=0.1).fit(X, y)
    few, many = model.decision_function(X[:5]), model.decision_function(X)
    assert few.dtype == many.dtype == dtype
    close(few, many[:5], tolerance)
    assert np.array_equal(model.predict(X[:5]), model.predict(X)[:5])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_row_is_checked_even_where_its_weights_are_zero(value):
    X, y, _ = problem()
    X[:, 0] = 0
    model = ESZSL().fit(X, y)
    X[1, 0] = value
    with pytest.raises(ValueError, match="row 1 of X holds a NaN or an infinity"):
        model.predict(X[:2])


def test_the_kept_scorer_follows_the_model_and_is_not_pickled():
    X, y, S = problem()
    model = ESZSL(S).fit(X, y)
    size, before = len(pickle.dumps(model)), model.decision_function(X)
    assert len(pickle.dumps(model)) == size
    close(model.set_params(seen_penalty=2).decision_function(X), before - 2 * (np.arange(9) < 6))
    fresh = ESZSL(S, seen_penalty=2).fit(np.vstack([X, X]), np.append(y, y + 1))
    close(model.partial_fit(X, y + 1).decision_function(X), fresh.decision_function(X))
