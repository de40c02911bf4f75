import numpy as np
import pytest

from maxsep_gpu._solves import centres

from ..libraries import without_jax


def lloyd(X, weights, k):
    """The centres of one class, from its first k rows."""
    means = X[:k]
    for _ in range(centres.STEPS):
        nearest = np.square(X[:, None] - means).sum(axis=2).argmin(axis=1)
        means = np.array([np.average(X[nearest == i], 0, weights[nearest == i]) for i in np.unique(nearest)])
    return means


@without_jax
@pytest.mark.parametrize(("counts", "shares"), [([90], [7]), ([40, 1, 25, 9], [5, 1, 1, 9]), ([3, 8], [1, 1])])
def test_classes_that_are_clustered_together_get_the_centres_of_each_alone(lib, counts, shares):
    rng, edges = np.random.default_rng(0), np.cumsum(counts)[:-1]
    X, weights = rng.standard_normal((sum(counts), 4)), rng.uniform(0.1, 2, sum(counts))
    X[1] = X[0]  # The second centre then finds no rows.
    found, totals = map(lib.numpy, centres.k_means(lib.array(X), weights, np.array(counts), np.array(shares)))
    expected = np.concat(
        [lloyd(*own) for own in zip(np.split(X, edges), np.split(weights, edges), shares, strict=True)]
    )
    assert len(expected) == sum(shares) - (shares[0] > 1)
    np.testing.assert_allclose(found[totals > 0], expected, atol=1e-12)


def test_a_class_of_tiny_weight_keeps_its_centre():
    X = np.array([[1, 1], [3, 3], [10, 0], [20, 0]], np.float32)
    found, _ = centres.k_means(X, np.array([1e-60, 1e-60, 1, 1]), np.array([2, 2]), np.array([1, 1]))
    assert found.tolist() == [[2, 2], [15, 0]]
