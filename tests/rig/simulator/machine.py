"""Two simulated GPUs. Work stays in its stream until something waits for it, so a missing wait gives a wrong result."""

import bisect
import contextlib
import ctypes
import gc
import mmap
import sys
import threading
import traceback
from collections import Counter, deque
from pathlib import Path

INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE, INVALID_HANDLE = 1, 2, 101, 400
NOT_READY, ILLEGAL_ADDRESS, REFUSED_IN_CAPTURE = 600, 700, 900
MAP_NORESERVE = 0x4000
PACKAGE = str(Path(__file__).resolve().parents[3] / "maxsep_gpu")


class CudaError(Exception):
    """Becomes the status that a CUDA function returns."""

    def __init__(self, status, reason=""):
        super().__init__(reason)
        self.status = status


class Memory:
    """A range of addresses, each handed out only once, so that a pointer to freed memory is always recognised."""

    SPAN = 2**37

    def __init__(self, capacity):
        self.pages = mmap.mmap(-1, self.SPAN, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE)
        self.start = self.next = ctypes.addressof(ctypes.c_char.from_buffer(self.pages))
        self.capacity, self.used = capacity, 0
        self.addresses, self.sizes = [], {}  # of every block so far, and of those not yet freed

    def __contains__(self, address):
        return 0 <= address - self.start < self.SPAN

    def allocate(self, size):
        if self.used + size > self.capacity:
            raise CudaError(OUT_OF_MEMORY)
        address = self.next
        self.next += (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        self.used += size
        self.addresses.append(address)
        self.sizes[address] = size
        ctypes.memset(address, 0xFF, size)  # NaN in every float type, and -1 as an index
        return address

    def free(self, address):
        size = self.sizes.pop(address)
        self.used -= size
        self.pages.madvise(mmap.MADV_DONTNEED, address - self.start, size)

    def is_allocated(self, address):
        block = self.addresses[bisect.bisect(self.addresses, address) - 1]
        return block in self.sizes and address <= block + self.sizes[block]


class Stream:
    def __init__(self, device, blocking):
        self.device, self.blocking = device, blocking
        self.queue, self.submitted, self.finished = deque(), 0, 0
        self.captured = None  # the work of the graph that is being captured
        device.streams.append(self)

    def submit(self, work):
        if self.captured is not None:
            self.captured.append(work)
            return
        # The default stream and the blocking streams of a device wait for each other.
        default = self.device.default_stream
        for other in self.device.streams if self is default else [default] * self.blocking:
            if other is not self and other.blocking:
                if other.captured is not None:
                    raise CudaError(REFUSED_IN_CAPTURE)
                if other.queue:
                    self.enqueue(other.mark())
        self.enqueue(work)

    def enqueue(self, work):
        self.queue.append(work)
        self.submitted += 1

    def mark(self):
        """A function that runs what has been submitted so far."""
        position = self.submitted
        return lambda: self.run(position)

    def run(self, position):
        """A fault discards the rest, which may write to host memory that its caller is about to free."""
        try:
            while self.finished < position and self.queue:
                self.queue.popleft()()
                self.finished += 1
        except BaseException:
            self.queue.clear()
            self.finished = self.submitted
            raise

    def synchronize(self):
        if self.captured is not None:
            raise CudaError(REFUSED_IN_CAPTURE)
        self.submit(lambda: None)  # so that it also waits for the streams that it is ordered after
        self.run(self.submitted)


class Device:
    def __init__(self, number):
        self.number, self.memory, self.streams = number, Memory(capacity=2**32), []
        self.default_stream = Stream(self, blocking=True)

    def synchronize(self):
        for stream in list(self.streams):
            if stream.queue or stream.captured is not None:
                stream.synchronize()


class Machine:
    """What a test may read and set; the `simulator` fixture gives it.

    Attributes:
        waits: How often the host has waited for a stream, an event or a device.
        launches: For each of our CUDA kernels that has run, its name and the number of its device.
    """

    def __init__(self):
        self.devices, self.pinned = [Device(0), Device(1)], Memory(capacity=2**33)
        self.waits, self.waiters, self.launches = 0, [], []
        self.handles, self.lock, self.thread = {}, threading.RLock(), threading.local()

    @property
    def device(self):
        """The current device, which belongs to the thread."""
        return self.devices[getattr(self.thread, "number", 0)]

    def count_wait(self):
        self.waits += 1
        ours = [frame for frame in traceback.walk_stack(sys._getframe()) if PACKAGE in frame[0].f_code.co_filename]
        self.waiters.append(" < ".join(f"{Path(frame.f_code.co_filename).name}:{line}" for frame, line in ours[:3]))

    def waits_of(self, call):
        """Return how often a call waits at each place in the package. A place is a line and two of its callers."""
        self.waiters.clear()
        call()
        return Counter(self.waiters)

    def register(self, value):
        """A new handle for a stream, an event, a graph, a module or a function."""
        handle = 16 * (len(self.handles) + 1)
        self.handles[handle] = value
        return handle

    def stream(self, handle):
        return self.handles[handle] if handle > 2 else self.device.default_stream  # 1 and 2 name default streams too

    def owner(self, address):
        """The device whose memory holds an address, or None for the host's."""
        return next((device for device in self.devices if address in device.memory), None)

    def check_address(self, address, device):
        """Refuse a pointer to another device's memory, or to memory that was freed."""
        owner = self.owner(address)
        if owner and not (owner is device and owner.memory.is_allocated(address)):
            problem = "that was freed" if owner is device else f"of GPU {owner.number}"
            raise CudaError(ILLEGAL_ADDRESS, f"work on GPU {device.number} points to memory {problem}")

    @contextlib.contextmanager
    def full(self, number=0, spare=0):
        """Leave a device `spare` bytes, with nothing in CuPy's pool, as if another process held the rest."""
        import cupy

        gc.collect()  # or CuPy's own collection, when it runs out, would free the pool of an earlier test
        memory, allocator = self.devices[number].memory, cupy.cuda.get_allocator()
        capacity, memory.capacity = memory.capacity, memory.used + spare
        cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)  # the default pool has room between its live arrays
        try:
            yield
        finally:
            cupy.cuda.set_allocator(allocator)
            memory.capacity = capacity


machine = Machine()
