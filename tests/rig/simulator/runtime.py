"""The part of the CUDA runtime and driver that CuPy uses: devices, memory, streams, events and graphs."""

import ctypes
import functools
import struct

from .exports import Int, IntOut, Out, export
from .machine import INVALID_DEVICE, INVALID_HANDLE, NOT_READY, REFUSED_IN_CAPTURE, CudaError, Stream, machine

CAPABILITY, MULTIPROCESSORS, WARP, MOST_THREADS = (9, 0), 132, 32, 1024
ATTRIBUTES = {1: MOST_THREADS, 10: WARP, 16: MULTIPROCESSORS, 75: CAPABILITY[0], 76: CAPABILITY[1], 115: 1}
ERRORS = {
    2: b"cudaErrorMemoryAllocation",
    101: b"cudaErrorInvalidDevice",
    400: b"cudaErrorInvalidResourceHandle",
    700: b"cudaErrorIllegalAddress",
    900: b"cudaErrorStreamCaptureUnsupported",
}


def submit(handle, work):
    """Queue work on a stream, which must belong to the current device."""
    stream = machine.stream(handle)
    if stream.device is not machine.device:
        raise CudaError(INVALID_HANDLE, f"a stream of GPU {stream.device.number} was used on the other GPU")
    stream.submit(work)


@export("cuInit", "cuModuleUnload", "cuFuncSetAttribute", "cudaGetLastError", "cudaGraphUpload")
@export("cudaStreamDestroy", "cudaEventDestroy", "cudaGraphDestroy", "cudaGraphExecDestroy")
def succeed():
    pass


@export("cudaGetErrorName", "cudaGetErrorString")
@functools.cache
def error_text(status: Int):
    text = ERRORS.get(status, b"cudaError%d" % status)
    address = machine.pinned.allocate(len(text) + 1)
    return ctypes.memmove(address, text, len(text) + 1)


@export("cuGetErrorName", "cuGetErrorString")
def driver_error_text(status: Int, text: Out):
    text[0] = error_text(status)


# Devices


@export("cudaRuntimeGetVersion", "cudaDriverGetVersion", "cuDriverGetVersion")
def get_version(version: IntOut):
    version[0] = 13000


@export()
def cudaGetDeviceCount(count: IntOut):
    count[0] = len(machine.devices)


@export()
def cudaGetDevice(number: IntOut):
    number[0] = machine.device.number


@export()
def cudaSetDevice(number: Int):
    if not 0 <= number < len(machine.devices):
        raise CudaError(INVALID_DEVICE)
    machine.thread.number = number


@export()
def cuCtxGetCurrent(context: Out):
    context[0] = machine.device.number + 1


@export()
def cudaDeviceGetAttribute(value: IntOut, attribute: Int):
    value[0] = ATTRIBUTES.get(attribute, 0)


@export()
def cudaGetDeviceProperties(properties):
    """The name, the warp's size and the most threads of a block, at their offsets in cudaDeviceProp."""
    fields = struct.pack("308s i 8x i 676x", b"Simulated GPU", WARP, MOST_THREADS)
    ctypes.memmove(properties, fields, len(fields))


@export()
def cudaDeviceCanAccessPeer(answer: IntOut):
    answer[0] = False  # so that CuPy refuses an array of the other device


@export()
def cudaDeviceSynchronize():
    machine.count_wait()
    machine.device.synchronize()


# Memory


@export()
def cudaMemGetInfo(free: Out, total: Out):
    memory = machine.device.memory
    free[0], total[0] = memory.capacity - memory.used, memory.capacity


@export("cudaMalloc", "cudaMallocAsync")
def allocate(address: Out, size):
    address[0] = machine.device.memory.allocate(size)


@export()
def cudaHostAlloc(address: Out, size):
    address[0] = machine.pinned.allocate(size)


@export("cudaFree", "cudaFreeHost")
def free(address):
    """As on a GPU, the work that is pending finishes first."""
    if address:
        owner = machine.owner(address)
        for device in [owner] if owner else machine.devices:
            for stream in device.streams:
                stream.run(stream.submitted)
        (owner.memory if owner else machine.pinned).free(address)


@export()
def cudaFreeAsync(address, stream):
    if machine.stream(stream).captured is None:  # a graph keeps the memory that it allocated
        machine.stream(stream).submit(lambda: machine.owner(address).memory.free(address))


@export()
def cudaPointerGetAttributes(attributes, address):
    owner = machine.owner(address)
    kind, number = (2, owner.number) if owner else (int(address in machine.pinned), 0)
    ctypes.memmove(attributes, struct.pack("iiQQ", kind, number, address, address), 24)


def is_pageable(address):
    return not machine.owner(address) and address not in machine.pinned


@export()
def cudaMemcpyAsync(target, source, size, kind, stream):
    """A copy from pageable memory reads it at once, and one to pageable memory waits."""
    data = ctypes.string_at(source, size) if is_pageable(source) else source
    machine.stream(stream).submit(lambda: ctypes.memmove(target, data, size))
    if is_pageable(target):
        machine.stream(stream).synchronize()  # not counted, since its caller must wait too


@export()
def cudaMemcpy(target, source, size):
    cudaStreamSynchronize(0)
    ctypes.memmove(target, source, size)


@export()
def cudaMemcpyPeerAsync(target, target_device, source, source_device, size, stream):
    machine.stream(stream).submit(lambda: ctypes.memmove(target, source, size))


@export()
def cudaMemsetAsync(address, byte: Int, size, stream):
    machine.stream(stream).submit(lambda: ctypes.memset(address, byte, size))


# Streams and events


@export("cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def create_stream(stream: Out, non_blocking: Int):
    stream[0] = machine.register(Stream(machine.device, blocking=not non_blocking))


@export()
def cudaStreamGetFlags(stream, non_blocking: IntOut):
    non_blocking[0] = not machine.stream(stream).blocking


@export()
def cudaStreamSynchronize(stream):
    machine.count_wait()
    machine.stream(stream).synchronize()


@export()
def cudaStreamQuery(stream):
    return NOT_READY if machine.stream(stream).queue else 0


@export("cudaEventCreate", "cudaEventCreateWithFlags")
def create_event(event: Out):
    """An event is a stream, and the position in it that was last recorded."""
    event[0] = machine.register((machine.device.default_stream, 0))


@export()
def cudaEventRecord(event, stream):
    machine.stream(stream).submit(lambda: None)
    machine.handles[event] = machine.stream(stream), machine.stream(stream).submitted


@export()
def cudaEventQuery(event):
    stream, position = machine.handles[event]
    return NOT_READY if stream.finished < position else 0


@export()
def cudaEventSynchronize(event):
    machine.count_wait()
    Stream.run(*machine.handles[event])


@export()
def cudaStreamWaitEvent(stream, event):
    machine.stream(stream).submit(functools.partial(Stream.run, *machine.handles[event]))


# Graphs


@export()
def cudaStreamIsCapturing(stream, status: IntOut):
    status[0] = machine.stream(stream).captured is not None


@export()
def cudaStreamBeginCapture(stream):
    if machine.stream(stream) is machine.device.default_stream:
        raise CudaError(REFUSED_IN_CAPTURE)
    machine.stream(stream).captured = []


@export()
def cudaStreamEndCapture(stream, graph: Out):
    graph[0] = machine.register(machine.stream(stream).captured)
    machine.stream(stream).captured = None


@export("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags")
def instantiate(executable: Out, graph):
    executable[0] = graph


@export()
def cudaGraphLaunch(graph, stream):
    for work in machine.handles[graph]:
        submit(stream, work)
