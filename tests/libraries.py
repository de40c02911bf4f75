"""The array libraries that tests run on, and moving values to and from them."""

import importlib
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from maxsep_gpu._core.arrays import device, library, to_numpy

CHOSEN_GPU = os.environ.get("MAXSEP_TEST_GPU") or "0"
if CHOSEN_GPU not in ("0", "1", "simulated"):
    raise pytest.UsageError(f"MAXSEP_TEST_GPU must be 0, 1 or simulated, got {CHOSEN_GPU!r}")
ON_GPU = CHOSEN_GPU == "1"  # a real one
SIMULATED = CHOSEN_GPU == "simulated"  # CuPy on the simulated GPUs of tests/rig/simulator
WITH_CUPY = ON_GPU or SIMULATED
CPU_BACKENDS = ["numpy", "torch", "jax", "strict"]
GPU_BACKENDS = ["cupy"] * WITH_CUPY + ["torch-cuda"] * ON_GPU
MODULES = {"jax": "jax.numpy", "strict": "array_api_strict", "torch-cuda": "torch"}

# For tests of many operations, each of which JAX would compile. array-api-strict runs the same portable code.
without_jax = pytest.mark.parametrize(
    "lib", [name for name in CPU_BACKENDS + GPU_BACKENDS if name != "jax"], indirect=True
)


def need(module):
    """Import an optional package, or skip the test."""
    return pytest.importorskip(module, reason=f"needs the optional package {module}")


@dataclass(frozen=True)
class Library:
    """An array module and a device of it. array-api-strict is on a device that refuses to mix with NumPy."""

    name: str
    xp: Any
    device: Any

    @classmethod
    def load(cls, name):
        xp = need(MODULES.get(name, name))
        if name == "jax":
            for setting in ("jax_enable_x64", "jax_disable_most_optimizations"):  # the second shortens compilation
                importlib.import_module("jax").config.update(setting, True)
        where = {"torch-cuda": "cuda:0"}.get(name)
        return cls(name, xp, xp.Device("device1") if name == "strict" else where)

    def array(self, values, dtype=None):
        """NumPy values as an array of this library; `dtype` is a name such as 'float32'."""
        options = {} if self.device is None else {"device": self.device}
        array = self.xp.asarray(np.array(values), **options)
        if dtype is None:
            return array
        if self.name.startswith("torch"):
            return array.to(getattr(self.xp, dtype))
        return self.xp.astype(array, getattr(self.xp, dtype)) if self.name == "strict" else array.astype(dtype)

    def numpy(self, array):
        """A result's values, once it is known to have stayed in this library and on this device."""
        probe = self.array([0.0])
        assert (library(array), device(array)) == (library(probe), device(probe))
        return to_numpy(array)
