import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from .libraries import CPU_BACKENDS, GPU_BACKENDS, SIMULATED, WITH_CUPY, Library
from .rig import simulator as simulated_gpus

# The first example of a test may compile a kernel, so no deadline can hold.
relaxed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, derandomize=True, **relaxed)
settings.register_profile("long", max_examples=500, **relaxed)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

if SIMULATED:
    simulated_gpus.install()

# JAX compiles each operation anew for every shape, which makes it the slowest by far.
LIBRARIES = [pytest.param(name, marks=[pytest.mark.slow] * (name == "jax")) for name in CPU_BACKENDS + GPU_BACKENDS]


@pytest.fixture(scope="session", params=LIBRARIES)
def lib(request):
    """Each array library in turn."""
    return Library.load(request.param)


@pytest.fixture(params=["cupy"])
def cupy():
    """The CuPy module, on a real GPU or on the simulated GPUs. The parameter puts "cupy" in the test's id."""
    if not WITH_CUPY:
        pytest.skip("needs a GPU and MAXSEP_TEST_GPU=1, or MAXSEP_TEST_GPU=simulated")
    return Library.load("cupy").xp


@pytest.fixture
def two_gpus(cupy):
    """The CuPy module, where it has devices 0 and 1."""
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs a GPU beside the first")
    return cupy


@pytest.fixture
def simulator(cupy):
    """The controls of the simulated GPUs: see `Machine`. Its counts start from nothing."""
    if not SIMULATED:
        pytest.skip("needs a GPU that is simulated: MAXSEP_TEST_GPU=simulated")
    from .rig.simulator.machine import machine

    for device in machine.devices:
        device.synchronize()
    machine.waits, machine.launches = 0, []
    return machine


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("MAXSEP_DATA"):
        pytest.skip("needs the data folder: set MAXSEP_DATA (docs/architecture.md says how to make the data)")
    return Path(os.environ["MAXSEP_DATA"])


@pytest.fixture(scope="session")
def banking77(data_folder):
    with np.load(data_folder / "banking77.npz") as arrays:
        return dict(arrays)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))


def forbid_skip(report):
    """With MAXSEP_NO_SKIPS=1, as in CI, only a test that needs a GPU or the data folder may skip."""
    forbidden = report.skipped and not hasattr(report, "wasxfail") and os.environ.get("MAXSEP_NO_SKIPS") == "1"
    if forbidden and not re.search("needs (a GPU|the data folder)", str(report.longrepr)):
        report.outcome = "failed"
        report.longrepr = f"skips are forbidden here: {report.longrepr}"
    return report
