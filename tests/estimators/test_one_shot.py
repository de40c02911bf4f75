import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from maxsep_gpu import OneShot

from ..problems import close, problem

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis"])


@pytest.mark.parametrize("seen", [2, 6])
def test_one_shot_follows_the_recipe(lib, seen):
    X, y, _ = problem(90, seen=9)
    old, parts = y < seen, (PCA(3), LogisticRegression())
    pca, weights = clone(parts[0]).fit(X[old]), clone(parts[1]).fit(X[old], y[old]).coef_
    S = np.array([pca.transform(X[y == label]).mean(0) for label in range(9)])
    V = np.linalg.lstsq(S[:seen], np.vstack([-weights, weights]) if seen == 2 else weights, rcond=1e-10)[0].T
    model = OneShot(*parts).fit(lib.array(X[old]), y[old])
    close(lib.numpy(model.decision_function(lib.array(X))), X @ V @ S[:seen].T)
    assert model.adapt(lib.array(X[y >= 6]), NAMES[y[y >= 6]]) is model
    assert np.array_equal(model.topk(lib.array(X), 1).labels[:, 0], NAMES[6 + (X @ V @ S[6:].T).argmax(1)])


def test_one_shot_outlives_liblinear(monkeypatch):
    X, y, _ = problem()
    before = OneShot(PCA(4)).fit(X, y)
    monkeypatch.setattr("sklearn.__version__", "1.12.0")
    after = OneShot(PCA(4)).fit(X, y)
    assert after.classifier_.estimator.solver != before.classifier_.estimator.solver
    assert np.mean(after.predict(X) == before.predict(X)) > 0.9


def test_one_shot_warns_of_a_disconnected_graph_and_needs_a_linear_classifier():
    X, y = load_digits(return_X_y=True)
    X, y = (part[np.isin(y, [0, 1, 2, 7, 8, 9])] for part in (X, y))
    with pytest.warns(UserWarning, match="graph is disconnected"):
        assert OneShot().fit(X, y).coef_.shape == (64, 4)
    with pytest.raises(TypeError, match="must be linear"):
        OneShot(PCA(2), KNeighborsClassifier()).fit(X, y)


def test_too_few_rows_for_the_default_attributes():
    X, y, _ = problem(6, seen=2)
    with pytest.raises(ValueError, match=r"need at least 6 rows.*X has 5 rows"):
        OneShot().fit(X[:5], y[:5])
    assert OneShot().fit(X, y).coef_.shape == (8, 4)
