import numpy as np
import pytest

from maxsep_gpu._core.progress import Progress
from maxsep_gpu._solves.kernel.data import Moments, Rows

from ...problems import close


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.rows.CHUNK", 21)


@np.errstate(divide="ignore")
def moments_of(rows, weights):
    return Moments.of(Rows(rows, np.empty((50, 0)), 1 / weights), Progress())


def test_chunks_add_up_beside_a_large_offset():
    rows, weights = np.random.default_rng(0).normal(size=(50, 3)), np.r_[np.zeros(9), 1:42]
    moments = moments_of(rows + 1e8, weights)
    close(moments.mean - 1e8, np.average(rows, 0, weights), 1e-6)
    assert moments.variance == pytest.approx(np.trace(np.cov(rows.T, aweights=weights, bias=True)), rel=1e-7)


def test_rows_that_are_all_alike_have_no_variance():
    rows = np.full((50, 3), 0.1, np.float32)
    rows[4] = 9  # it has no weight
    assert moments_of(rows, np.abs(np.arange(50) - 4) / 7).variance == 0
