"""What the CUDA extras install."""

import importlib.metadata
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]


def requirement(extra, prefix):
    return next(Requirement(line) for line in PROJECT["optional-dependencies"][extra] if line.startswith(prefix))


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_a_driver_is_all_that_a_fit_needs(extra, simulator):
    """The extras that we ask of CuPy bring cuBLAS and cuSOLVER, going by the metadata of the simulator's CuPy."""
    brought = {
        library
        for name in requirement(extra, "cupy").extras
        for needed in map(Requirement, importlib.metadata.requires("cupy-cuda13x"))
        if needed.marker and needed.marker.evaluate({"extra": name})
        for library in needed.extras
    }
    assert {"cublas", "cusolver", "nvrtc"} <= brought


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_numba_cuda_stays_at_the_release_whose_internals_we_use(extra):
    assert list(requirement(extra, "numba-cuda").specifier.filter(["0.30.3", "0.30.4", "0.31.0"])) == ["0.30.4"]
