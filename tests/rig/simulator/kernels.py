"""Kernels on the simulated GPUs. g++ builds CuPy's from their source, and the rig runs the compiled code of ours."""

import ctypes
import functools
import re
from pathlib import Path

import numpy as np

from ..host import HostCard, host_kernel
from .exports import SITE, Int, IntOut, Out, address_of, build, export
from .linalg import view
from .machine import INVALID_HANDLE, INVALID_VALUE, CudaError, machine
from .runtime import CAPABILITY, MOST_THREADS, MULTIPROCESSORS, submit

HERE = Path(__file__).parent
CUPY_HEADERS = ["carray.cuh", "float16.cuh", "bfloat16.cuh", "atomics.cuh", "math_constants.h"]
# Every kernel defines the same names, which must not be shared between their libraries.
GXX = ["g++", "-std=c++17", "-w", "-fpermissive", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-pipe"]
LARGE_GRID = 2**19  # threads, from which optimising a kernel takes less time than it saves


def copy_arguments(pointers, sizes):
    """A launch reads its arguments at once. Returns a new array of pointers, which keeps the copies alive."""
    addresses = (ctypes.c_uint64 * len(sizes)).from_address(pointers)
    copies = [ctypes.string_at(address, size) for address, size in zip(addresses, sizes, strict=True)]
    return (ctypes.c_char_p * len(sizes))(*copies)


# CuPy's kernels


@functools.cache
def grid():
    for name in ("libm.so.6", "libstdc++.so.6"):
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    command = ["gcc", "-O2", "-shared", "-fPIC", "-fcf-protection=none", "-xc"]
    return ctypes.CDLL(str(build(command, (HERE / "grid.c").read_text())), ctypes.RTLD_GLOBAL)


def without_includes(source):
    return re.sub(r"#include.*", "", source)


@functools.cache
def prelude(optimisation):
    """device.h and CuPy's headers, precompiled once: parsing them takes longer than building a kernel does."""
    headers = [without_includes((SITE / "cupy/_core/include/cupy" / name).read_text()) for name in CUPY_HEADERS]
    source = "\n".join([(HERE / "device.h").read_text(), *headers])
    return build([*GXX, optimisation, "-xc++-header"], source, ".h.gch").with_suffix("")


@functools.cache
def cupy_kernel(source, name, optimisation):
    """A kernel's entry point, and the sizes of its parameters."""
    source = re.sub(r"extern __shared__ (.*)\[\]", r"static \1[49152]", without_includes(source))
    source += f"""
        #pragma GCC visibility push(default)
        extern "C" int sizes(int *out) {{ return parameter_sizes({name}, out); }}
        extern "C" void enter(void **arguments) {{ call_kernel({name}, arguments); }}"""
    command = [*GXX, optimisation, "-include", str(prelude(optimisation)), "-shared", "-nostdlib", "-xc++"]
    grid()
    library, sizes = ctypes.CDLL(str(build(command, source))), (ctypes.c_int * 64)()
    return library.enter, sizes[: library.sizes(sizes)]


@export()
def cuModuleLoadData(module: Out, source: ctypes.c_char_p):
    module[0] = machine.register(source.decode())


@export()
def cuModuleGetFunction(function: Out, module, name: ctypes.c_char_p):
    function[0] = machine.register((machine.device, machine.handles[module], name.decode()))


@export()
def cuFuncGetAttribute(value: IntOut, attribute: Int):
    value[0] = MOST_THREADS if attribute == 0 else 0


@export()
def cuLaunchKernel(
    function, blocks: Int, y: Int, z: Int, threads: Int, block_y: Int, block_z, shared, stream, pointers
):
    device, source, name = machine.handles[function]
    if device is not machine.device:
        raise CudaError(INVALID_HANDLE, f"{name} was loaded on the other GPU")
    if blocks < 1 or not 0 < threads <= MOST_THREADS or (y, z, block_y) != (1, 1, 1):
        raise CudaError(INVALID_VALUE, f"{name} has a grid that is empty, too large or not one-dimensional")
    entry, sizes = cupy_kernel(source, name, "-O1" if blocks * threads >= LARGE_GRID else "-O0")
    arguments, in_fibers = copy_arguments(pointers, sizes), bool(re.search(r"__sync|_sync\(", source))
    submit(stream, lambda: grid().grid_run(entry, arguments, blocks, threads, in_fibers))


def replace_cupys_compiler():
    """A module's image becomes its source. Thrust's sorts, which the wheel holds as GPU code, become NumPy's."""
    import cupy

    def load_source(source, *arguments, **options):
        module = cupy.cuda.function.Module()
        module.load(source.encode())
        return module

    def rows(address, shape, dtype):
        return view(address, [int(np.prod(shape[:-1])), shape[-1]], [shape[-1], 1], dtype)

    def queue(work):
        with machine.lock:
            submit(cupy.cuda.get_current_stream().ptr, work)

    def sort(dtype, data, keys, shape):
        queue(rows(data, shape, dtype).sort)

    def argsort(dtype, out, data, keys, shape):
        order, values = rows(out, shape, "int64"), rows(data, shape, dtype)
        queue(lambda: np.copyto(order, values.argsort(kind="stable")))

    cupy.cuda.compiler._compile_module_with_cache = load_source
    cupy.cuda.thrust.sort, cupy.cuda.thrust.argsort = sort, argsort


# Our kernels


class SimulatedDriver:
    """Queues a launch of one of our kernels on a simulated GPU."""

    capability, multiprocessors = CAPABILITY, MULTIPROCESSORS

    def __init__(self, number):
        if not 0 <= number < len(machine.devices):
            raise RuntimeError(f"there is no GPU {number}")
        self.device = machine.devices[number]

    def load(self, image):
        return image

    def launch(self, function, blocks, threads, shared, stream, arguments):
        name, dtype, constant = function
        with machine.lock:
            kernel = host_kernel(name, dtype, str)
            pointers = copy_arguments(arguments, [8] * kernel.parameters)
            words = ctypes.cast(pointers, ctypes.POINTER(Out))

            def work():
                for i in range(kernel.parameters):
                    machine.check_address(words[i][0], self.device)
                kernel.run(constant, range(blocks), threads, shared, address_of(pointers), False)
                machine.launches.append((name, self.device.number))

            queue = machine.handles[stream] if stream > 2 else self.device.default_stream
            if queue.device is not self.device or not 0 < blocks < 2**31:
                raise RuntimeError("the launch has an empty grid, or a stream of the other GPU")
            queue.submit(work)


def replace_our_driver():
    from maxsep_gpu._backends import adapters
    from maxsep_kernels.cuda import driver

    driver.Driver, adapters.Card = SimulatedDriver, HostCard
