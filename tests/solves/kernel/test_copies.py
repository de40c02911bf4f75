import numpy as np
import pytest

from maxsep_gpu._solves.kernel.copies import CopyFinder


@pytest.mark.parametrize("features", [3, 16, 300])
def test_copies_and_rounded_copies_are_grouped_by_first_appearance(features):
    rows = np.random.default_rng(0).normal(size=(200, features))
    finder = CopyFinder.of(rows.mean(0), rows.var(0).sum())
    groups = finder.group(finder.sketch(np.r_[rows, rows[::-1], rows.astype(np.float16)]))
    assert np.array_equal(groups, np.r_[0:200, 199:-1:-1, 0:200])


def test_near_rows_do_not_chain():
    finder = CopyFinder(np.zeros(1), np.eye(1), rounding=1, noise=0)
    assert finder.group_equal(np.arange(6.0)[:, None] * 0.7).tolist() == [0, 0, 1, 1, 2, 2]


def test_noisy_copies_are_grouped_and_distinct_rows_are_not():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 200))
    finder, noisy = CopyFinder.of(rows.mean(0), rows.var(0).sum()), rows.repeat(5, 0) + rng.normal(0, 0.1, (500, 200))
    assert np.array_equal(finder.group(finder.sketch(noisy)), np.arange(500) // 5)
    assert np.array_equal(finder.group(finder.sketch(rows)), np.arange(100))
