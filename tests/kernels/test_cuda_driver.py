"""The driver's calls, on a model of the driver API that keeps its rules."""

from types import SimpleNamespace

import pytest

from ..libraries import need

IMAGE = b"\0.nv.constant0.name\0"


@pytest.fixture
def driver():
    need("cuda.bindings")
    return need("maxsep_kernels.cuda.driver")


@pytest.fixture
def cuda(driver, monkeypatch):
    """A function runs only in the context that loaded it. `refusal` makes loading fail."""
    Result, state = driver.cu.CUresult, SimpleNamespace(contexts=["the caller's"], ran=[], refusal=None)
    ok, attributes = Result.CUDA_SUCCESS, {"MAJOR": 8, "MINOR": 6, "COUNT": 40}

    def launch(function, blocks, _y, _z, threads, _ty, _tz, shared, stream, arguments, _extra):
        if function[0] != state.contexts[-1]:
            return (Result.CUDA_ERROR_INVALID_HANDLE,)
        return ok, state.ran.append((function, blocks, threads, shared, stream, arguments))

    calls = SimpleNamespace(
        CUresult=Result,
        CUdevice_attribute=driver.cu.CUdevice_attribute,
        cuInit=lambda flags: (ok,),
        cuDeviceGet=lambda number: (ok, number),
        cuDeviceGetAttribute=lambda name, device: (ok, attributes[name.name.rpartition("_")[2]]),
        cuDevicePrimaryCtxRetain=lambda device: (ok, f"GPU {device}"),
        cuCtxPushCurrent=lambda context: (ok, state.contexts.append(context)),
        cuCtxPopCurrent=lambda: (ok, state.contexts.pop()),
        cuModuleLoadData=lambda image: (getattr(Result, state.refusal) if state.refusal else ok, state.contexts[-1]),
        cuModuleGetFunction=lambda module, name: (ok, (module, name)),
        cuLaunchKernel=launch,
    )
    monkeypatch.setattr(driver, "cu", calls)
    return state


def test_a_kernel_runs_on_its_own_gpu_and_the_callers_context_returns(driver, cuda):
    first, second = driver.Driver(0), driver.Driver(1)
    assert (second.capability, second.multiprocessors) == ((8, 6), 40)
    second.launch(second.load(IMAGE), 7, 32, 4096, 0x1234, 0x5678)
    assert cuda.ran == [(("GPU 1", b"name"), 7, 32, 4096, 0x1234, 0x5678)]
    with pytest.raises(RuntimeError, match="CUDA_ERROR_INVALID_HANDLE"):
        first.launch(second.load(IMAGE), 1, 32, 0, 0, 0)
    assert cuda.contexts == ["the caller's"]


@pytest.mark.parametrize("name", ["INVALID_IMAGE", "NO_BINARY_FOR_GPU", "CALL_REQUIRES_NEWER_DRIVER"])
def test_an_old_driver_is_told_what_to_do(driver, cuda, name):
    cuda.refusal = f"CUDA_ERROR_{name}"
    with pytest.raises(RuntimeError, match=f"{name}; it may be too old .* update it .* cuda12 extra"):
        driver.Driver(0).load(IMAGE)
    assert cuda.contexts == ["the caller's"]


def test_every_remedy_is_for_an_error_that_exists(driver):
    assert {f"CUDA_ERROR_{name}" for name in driver.REMEDIES} <= set(driver.cu.CUresult.__members__)
