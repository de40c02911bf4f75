"""Tiles of explicit prototypes on a GPU. test_functions.py checks their results on every library."""

import numpy as np
import pytest

import maxsep_gpu as ms


@pytest.mark.parametrize(("check_finite", "waits"), [(True, 1), (False, 0)])
def test_the_host_waits_at_most_once_however_many_tiles_there_are(simulator, cupy, monkeypatch, check_finite, waits):
    monkeypatch.setattr("maxsep_gpu._scoring.explicit.TILE", 4)
    x, w = np.random.default_rng(0).standard_normal((2, 20, 4), "f4")
    arrays = cupy.asarray(x), cupy.asarray(w)
    simulator.waits = 0
    classes = ms.predict(*arrays, check_finite=check_finite)
    assert simulator.waits == waits
    assert classes.tolist() == (x @ w.T).argmax(axis=1).tolist()
    assert len(simulator.launches) > 10
