"""How work is split and launched on a GPU, seen on the rig."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._backends import adapters, dispatch
from maxsep_gpu._backends.interface import ScoreOptions
from maxsep_kernels import contract
from maxsep_kernels.cuda.processor import Card

from .. import reference
from ..reference import assert_best, assert_close
from ..rig.host import stand_in

X = np.random.default_rng(0).standard_normal((3, 600), "f4")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operation", "passes"),
    [
        (ms.project, ["totals", "offsets", "project"]),
        (ms.predict, ["predict", "offsets", "predict"]),
        (ms.logsumexp, ["loss", "offsets", "finish"]),
    ],
)
def test_a_long_row_is_split_and_a_reduction_reads_it_once(operation, passes, monkeypatch):
    kernels, x = stand_in(), np.random.default_rng(0).standard_normal(20_000, "f4")
    on_the_cpu = operation(x)
    monkeypatch.setattr(dispatch, "backend", lambda *arrays: kernels)
    np.testing.assert_allclose(operation(x), on_the_cpu, atol=1e-5)
    assert kernels.processor.card.driver.launched == passes


@pytest.mark.slow
@pytest.mark.parametrize("n", [128, 129, 601])
def test_lists_up_to_and_past_the_kernels_longest(n, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._backends.kernels.SORT_BAND", 1000)
    kernels = stand_in()
    assert_best(*kernels.topk(X, ScoreOptions(), n, True)[:2], reference.logits(X), "float32")
    assert kernels.processor.card.driver.launched == ["topk"] * (n <= 128)


@pytest.mark.slow
def test_explicit_prototypes_take_the_kernels_a_tile_at_a_time(monkeypatch):
    kernels, w = stand_in(), np.random.default_rng(1).standard_normal((50, 600), "f4")
    monkeypatch.setattr(dispatch, "backend", lambda *arrays: kernels)
    monkeypatch.setattr("maxsep_gpu._scoring.explicit.TILE", 20)
    assert_best(*ms.topk(X, 4, w), reference.logits(X, w), "float32")
    assert set(kernels.processor.card.driver.launched) == {"topk"}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["project", "predict"])
def test_offsets_pass_32_bits(kernel):
    """Only the last block runs, and the pointers are set so that its rows are the only ones that need to exist."""
    kernels, rows, k = stand_in(), 11 * 720_720 + 3, 600  # three rows in the last block, for up to 16 in each
    x, z, classes = kernels.memory.pack(X), kernels.memory.empty((3, k + 1), "f4"), kernels.memory.empty((3,), "i8")
    x_at, z_at, classes_at = (array.ctypes.data - (rows - 3) * array.strides[0] for array in (x, z, classes))
    scan = contract.Scan(x_at, rows, k, k + 1, k + 1, 1, 0, np.sqrt((k + 1) / k), 0, 0)
    kernels.processor.card.driver.last_blocks = 1
    results = contract.Output(z_at) if kernel == "project" else contract.Best(1, 0, classes_at, 0, 0)
    kernels.processor.run(kernel, "float32", scan, results)
    if kernel == "project":
        assert_close(z, reference.logits(X), "float32")
    else:
        np.testing.assert_array_equal(classes, reference.logits(X).argmax(axis=1))


def test_an_old_card_is_refused():
    with pytest.raises(RuntimeError, match=r"need compute capability 7\.5, and this GPU has 7\.0"):
        Card(SimpleNamespace(capability=(7, 0)))


def test_a_gpu_without_kernels_warns_once_and_says_why():
    with pytest.warns(RuntimeWarning, match=r"GPU 99 .* portable code.* The cause: \w+"):
        assert not adapters.has_kernels(99)
    with warnings.catch_warnings(action="error"):
        assert not adapters.has_kernels(99)
