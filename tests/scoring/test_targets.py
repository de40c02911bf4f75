"""What `cross_entropy` says about bad labels and margins."""

import numpy as np
import pytest

import maxsep_gpu as ms

SOFT = np.full((2, 3), 1 / 3)


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        ([0, 3], {}, ValueError, "labels must be between 0 and 2.* got 3"),
        ([0, -1], {}, ValueError, "got -1"),
        ([0, 2], {"prototypes": np.eye(2)}, ValueError, "between 0 and 1.* got 2"),
        (np.array([0, 2**64 - 100], "u8"), {}, ValueError, "labels must be between"),
        ([0.0, 1.0], {}, TypeError, "labels must hold class numbers"),
        (["a", "b"], {}, TypeError, "labels must hold real numbers"),
        ([0], {}, ValueError, r"labels must have shape \(2,\)"),
        (np.eye(3, dtype=int)[:2], {}, ValueError, r"probabilities must be floats of shape \(2, 3\)"),
        (SOFT.T, {}, ValueError, r"must have shape \(2, 3\), with the classes on the last axis"),
        (SOFT - 1, {}, ValueError, "not negative, got -0.666667; if they are logits"),
        (SOFT * [1, np.nan, 1], {}, ValueError, "must be finite.* got nan"),
        (SOFT * [1, np.inf, 1], {}, ValueError, "must be finite.* got inf"),
        (SOFT, {"margin": 0.1}, ValueError, "margin needs integer labels"),
        (SOFT, {"ignore_index": 0}, ValueError, "ignore_index needs integer labels"),
        ([0, 1], {"margin": np.nan}, ValueError, "margin must be finite, got nan"),
        ([0, 1], {"margin": [0, np.inf, 0]}, ValueError, "margin must be finite, got inf"),
        ([0, 1], {"margin": [0.1, 0.2]}, ValueError, r"one entry a class, shape \(3,\), got \(2,\)"),
        ([0, 1], {"margin": "0.1"}, TypeError, "margin must be a plain number"),
        ([0, 1], {"label_smoothing": 2}, ValueError, "between 0 and 1"),
        ([0, 1], {"reduction": "avg"}, ValueError, "reduction must be"),
    ],
)
def test_bad_targets(labels, options, error, message):
    with pytest.raises(error, match=message):
        ms.cross_entropy(np.ones((2, 2)), labels, **options)
