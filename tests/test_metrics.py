import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxsep_gpu.metrics import gzsl, per_class_accuracy


def test_per_class_accuracy(lib):
    assert per_class_accuracy(lib.array([0, 0, 0, 1]), lib.array([0, 0, 0, 0])) == 0.5
    assert per_class_accuracy(["a", "b", "b"], ["a", "b", "z"]) == 0.75


def test_calibration(lib):
    scores = np.array([[2, 1], [2, 1.5]])
    assert gzsl(lib.array(scores), [0, 1], [0]) == (0, 1, 0, 1)
    assert gzsl(lib.array(scores - [0.75, 0]), ["z", "a"], {"z"}, classes=["z", "a"]) == (1, 1, 1, 1)


@given(st.integers(0, 2**32), st.integers(5, 40))
def test_against_a_sweep_of_every_penalty(seed, rows):
    rng = np.random.default_rng(seed)
    scores, y, seen = rng.integers(0, 6, (rows, 5)), np.append(range(4), rng.integers(0, 5, rows - 4)), [1, 3]
    old = np.isin(y, seen)

    def accuracies(penalty):
        predicted = (scores - penalty * np.isin(range(5), seen)).argmax(1)
        return [per_class_accuracy(y[side], predicted[side]) for side in (~old, old)]

    result, (unseen, seen_accuracy) = gzsl(scores, y, seen), np.transpose([accuracies(p) for p in np.arange(-5.5, 6)])
    assert result[:2] == pytest.approx(accuracies(0))
    assert result.harmonic * (result.unseen + result.seen) == pytest.approx(2 * result.unseen * result.seen)
    assert result.ausuc == pytest.approx(np.trapezoid(seen_accuracy, unseen))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: per_class_accuracy([0, 1], [0]), "got 2 and 1 labels"),
        (lambda: per_class_accuracy([0, 1], ["0", "1"]), "no label could match"),
        (lambda: gzsl(np.eye(2), [0, 0], [0]), "no row of an unseen class"),
        (lambda: gzsl(np.eye(2), [0, 2], [0]), "label 2 of y has no column"),
        (lambda: gzsl(np.eye(3), [0, 1], [0]), "scores must have shape"),
        (lambda: gzsl([[0, 1], [np.nan, 0]], [0, 1], [0]), "row 1 of scores holds a NaN"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
