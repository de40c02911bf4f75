"""The calls of the CUDA driver API that load and launch a kernel, in the primary context that CuPy and torch use."""

from typing import Any

from cuda.bindings import driver as cu

from .build import entry

# What a driver answers when it is older than the toolkit that made a kernel, or than the bindings that call it.
TOO_OLD = (
    "INVALID_IMAGE",
    "NO_BINARY_FOR_GPU",
    "UNSUPPORTED_PTX_VERSION",
    "CALL_REQUIRES_NEWER_DRIVER",
    "SYSTEM_DRIVER_MISMATCH",
    "COMPAT_NOT_SUPPORTED_ON_DEVICE",
)
REMEDIES = {
    **dict.fromkeys(
        TOO_OLD,
        "it may be too old for the CUDA packages: update it (CUDA 13 needs release 580, and CUDA 12 release 525), "
        "or install the package's cuda12 extra in place of cuda13",
    ),
    "OUT_OF_MEMORY": "free some of the GPU's memory",
    "NO_DEVICE": "check nvidia-smi and CUDA_VISIBLE_DEVICES",
}


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0] != cu.CUresult.CUDA_SUCCESS:
        remedy = REMEDIES.get(result[0].name.removeprefix("CUDA_ERROR_"))
        raise RuntimeError(f"the CUDA driver reports {result[0].name}" + (f"; {remedy}" if remedy else ""))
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

    def launch(self, function: Any, blocks: int, threads: int, shared: int, stream: int, arguments: int) -> None:
        """`arguments` is the address of an array of pointers, one to each argument. The driver copies them at once."""
        _checked(cu.cuCtxPushCurrent(self.context))
        try:
            _checked(cu.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, arguments, 0))
        finally:
            cu.cuCtxPopCurrent()
