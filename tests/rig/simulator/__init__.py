"""The simulator: the real CuPy wheel on two simulated GPUs, with our compiled CUDA kernels doing the scoring.

    machine.py   the devices, their memory, and streams that run only when they are waited for
    exports.py   how CuPy's calls of NVIDIA's C libraries reach Python functions
    runtime.py   the CUDA runtime and driver
    linalg.py    cuBLAS and cuSOLVER, by NumPy and SciPy
    kernels.py   CuPy's own kernels, built by g++ (device.h, grid.c), and ours, run by the rig

MAXSEP_TEST_GPU=simulated installs it for a pytest run. It needs x86-64 Linux, g++ and the CuPy of `CUPY`.
docs/gpu.md says what it proves, and what it cannot.
"""

import importlib.metadata
import os
import sys

CUPY = "cupy-cuda13x", "14.2.0"  # the simulator relies on this wheel's symbols and private modules


def install():
    """Put the simulated GPUs behind CuPy and behind this package's kernels. CuPy must not be imported yet."""
    found = importlib.metadata.version(CUPY[0])
    if found != CUPY[1] or "cupy" in sys.modules:
        raise RuntimeError("the simulator needs {}=={}, not yet imported; found {}".format(*CUPY, found))
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB is compiled into the wheel, for real GPUs only

    from . import exports, kernels, linalg, runtime  # noqa: F401  (importing them exports their functions)

    exports.link()
    kernels.replace_cupys_compiler()
    kernels.replace_our_driver()
