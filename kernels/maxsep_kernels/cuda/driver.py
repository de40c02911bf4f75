"""The calls of the CUDA driver API that load and launch a kernel, in the primary context that CuPy and torch use."""

from typing import Any

from cuda.bindings import driver as cu

from .build import entry


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0] != cu.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the CUDA driver reports {result[0].name}")
    return result[-1]


class Driver:
    """One GPU, by its number among the visible ones."""

    def __init__(self, number: int) -> None:
        _checked(cu.cuInit(0))
        device, attribute = _checked(cu.cuDeviceGet(number)), cu.CUdevice_attribute
        major, minor, self.multiprocessors = (
            _checked(cu.cuDeviceGetAttribute(name, device))
            for name in (
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            )
        )
        self.capability, self.context = (major, minor), _checked(cu.cuDevicePrimaryCtxRetain(device))

    def load(self, image: bytes) -> Any:
        _checked(cu.cuCtxPushCurrent(self.context))
        try:
            return _checked(cu.cuModuleGetFunction(_checked(cu.cuModuleLoadData(image)), entry(image)))
        finally:
            cu.cuCtxPopCurrent()

    def launch(self, function: Any, blocks: int, threads: int, stream: int, arguments: int) -> None:
        """`arguments` is the address of an array of pointers, one to each argument. The driver copies them at once."""
        _checked(cu.cuCtxPushCurrent(self.context))
        try:
            _checked(cu.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, 0))
        finally:
            cu.cuCtxPopCurrent()
