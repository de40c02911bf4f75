"""The simplex and an explicit matrix behave alike as objects."""

import pickle

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._scoring.prototypes import Prototypes, Simplex

from .. import reference

MATRIX, X = reference.helmert(4), np.random.default_rng(0).standard_normal((3, 4))


@pytest.mark.parametrize("explicit", [False, True])
def test_classes_width_vectors_and_scores(lib, explicit):
    prototypes, x = Prototypes.of(lib.array(MATRIX) if explicit else None, 5), lib.array(X)
    assert (prototypes.n_classes, prototypes.width, prototypes.matrix is not None) == (5, 4, explicit)
    np.testing.assert_allclose(lib.numpy(prototypes.take(np.array([4, 1]), x)), MATRIX[[4, 1]], atol=1e-14)
    logits = ms.project(x, prototypes)
    np.testing.assert_allclose(lib.numpy(logits), X @ MATRIX.T)
    np.testing.assert_allclose(lib.numpy(prototypes.backproject(logits)), X @ MATRIX.T @ MATRIX)


def test_a_simplex_refuses_rows_of_another_width():
    with pytest.raises(ValueError, match="must have 5 features for 6 classes, got 4"):
        ms.predict(X, pickle.loads(pickle.dumps(Simplex.of_width(5))))
