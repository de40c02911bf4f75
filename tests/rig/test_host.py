"""The rig notices the faults that it is there to find."""

import re

import numpy as np
import pytest

from maxsep_gpu._backends.interface import ScoreOptions

from .. import reference
from ..reference import assert_close
from .host import stand_in

pytestmark = pytest.mark.slow
X = np.random.default_rng(0).standard_normal((3, 600), "f4")


def check_project(kernels):
    assert_close(kernels.project(X, ScoreOptions()), reference.logits(X), "float32")


def without_barriers(ir):
    return re.sub(r"(?m)^\s*call void @\"?llvm\.nvvm\.bar\.warp\.sync.*", "", ir)


@pytest.mark.parametrize("backwards", [False, True])
def test_the_rig_notices_a_missing_barrier(backwards):
    check_project(stand_in(backwards=backwards))
    with pytest.raises(AssertionError, match="off by"):
        check_project(stand_in(backwards=backwards, mutate=without_barriers))


def test_the_rig_notices_a_write_out_of_bounds():
    kernels = stand_in()
    allocate = kernels.memory.empty
    kernels.memory.empty = lambda shape, dtype: allocate((3 * 601 - 1,) if shape == (3, 601) else shape, dtype)
    with pytest.raises(AssertionError, match="out of bounds"):
        kernels.project(X, ScoreOptions())


@pytest.mark.parametrize("stream", [0x7F00_0000_1234, 0])
def test_the_rig_notices_a_wrong_stream(stream):
    """x is filled by work that waits on the first stream; only a launch on that one sees the values."""
    kernels = stand_in(stream)
    x = kernels.memory.empty(X.shape, "float32")
    kernels.processor.card.driver.pending[0x7F00_0000_1234].append(lambda: np.copyto(x, X))
    assert np.allclose(kernels.project(x, ScoreOptions()), reference.logits(X), atol=1e-5) == bool(stream)


def test_the_rig_notices_a_missing_wait_for_a_copy():
    with pytest.raises(AssertionError, match="off by"):
        check_project(stand_in(mutate=lambda ir: re.sub(r"(?m)^.*cp\.async\.wait_group.*", "", ir)))
