import numpy as np
import pytest

from maxsep_gpu._solves.kernel.copies import CopyFinder, group_copies


@pytest.mark.parametrize("features", [3, 16, 300])
def test_copies_and_rounded_copies_are_grouped_by_first_appearance(features):
    rows = np.random.default_rng(0).normal(size=(200, features))
    finder = CopyFinder.of(rows.mean(0), rows.var(0).sum())
    groups = group_copies(finder.project(np.r_[rows, rows[::-1], rows.astype(np.float16)]))
    assert np.array_equal(groups, np.r_[0:200, 199:-1:-1, 0:200])


def test_near_rows_do_not_chain():
    assert group_copies(np.arange(6.0)[:, None] * 0.7).tolist() == [0, 0, 1, 1, 2, 2]
