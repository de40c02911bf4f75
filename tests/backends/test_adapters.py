"""Arrays of every layout, and a GPU on which the kernels cannot be built."""

import functools

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._backends import adapters

from .. import reference
from ..reference import assert_close

LAYOUTS = {
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[..., ::-1].copy()[..., ::-1],
    "column order": np.asfortranarray,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned and read-only": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("k", [9, 300])
def test_any_numpy_layout(layout, k, monkeypatch):
    monkeypatch.setattr("maxsep_kernels.cpu.processor.Cpu.block", 100)
    rng = np.random.default_rng(0)
    x, bias, labels = rng.standard_normal((40, k), "f4"), rng.standard_normal(k + 1, "f4"), rng.integers(k, size=40)
    for function in (ms.project, ms.predict, ms.logsumexp, lambda x, bias: ms.topk(x, 3, bias=bias)):
        np.testing.assert_array_equal(function(layout(x), bias=layout(bias)), function(x, bias=bias))
    np.testing.assert_array_equal(ms.backproject(layout(x)), ms.backproject(x))
    assert ms.cross_entropy(layout(x), layout(labels)) == ms.cross_entropy(x, labels)


def test_strided_and_broadcast_input(lib):
    x = np.random.default_rng(0).standard_normal((6, 80))
    assert_close(lib.numpy(ms.project(lib.array(x.T).T[::2, 1:])), reference.logits(x[::2, 1:]), "float64")
    repeated = lib.xp.broadcast_to(lib.array(x[0]), (3, 80))
    assert_close(lib.numpy(ms.project(repeated)), reference.logits(x[[0, 0, 0]]), "float64")


def test_the_address_of_any_numpy_array():
    writable = np.arange(6.0)
    for array in (writable, writable[2:], writable[:0], np.broadcast_to(writable, (1, 6)), np.zeros((), "int64")):
        assert adapters.NumpyMemory().pointer(array) == array.ctypes.data


def test_portable_code_takes_over_if_a_kernel_cannot_be_built(cupy, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("libnvvm.so is missing")

    monkeypatch.setattr(adapters.Card, "image", fail)
    monkeypatch.setattr(adapters, "_card", functools.cache(adapters._card.__wrapped__))
    x = cupy.asarray([[1.0, 0], [-1, -1]])
    with pytest.warns(RuntimeWarning, match="portable code.*libnvvm.so is missing"):
        assert ms.predict(x).tolist() == [0, 2]
    assert_close(ms.project(x).get(), reference.logits(x.get()), "float64")  # and no second warning
