"""The fake GPU's memory and streams. It records every use of memory, and objects to any that could race."""

import threading
import weakref
from dataclasses import dataclass, field

import numpy as np

from batcheig.backends.cuda.compiler import SOURCES

byte_bounds = getattr(np.lib, "array_utils", np).byte_bounds
POISON = 0xFF  # NaN in every float, -1 in every integer


class Misuse(BaseException):
    """What would be a crash or silent corruption on a GPU. No `except Exception` of the library may hide it."""


class OutOfMemoryError(MemoryError):
    pass


def require(holds, message):
    if not holds:
        raise Misuse(message)


class Stream:
    """Queued work runs as late as possible: when the host waits for it, or a later operation needs it."""

    def __init__(self, machine, device):
        self.machine, self.device = machine, device
        self.queue, self.issued, self.awaited = [], 0, 0
        self.ptr = id(self)
        machine.streams[self.ptr] = self

    def submit(self, work, reads=(), writes=()):
        """`reads` and `writes` are pairs of a block and a NumPy view of it."""
        with self.machine.lock:
            require(self.device == self.machine.thread.device, "a stream is used while another device is current")
            self.issued += 1
            for uses, writing in (reads, False), (writes, True):
                for block, view in uses:
                    block.use(self, view, writing)
            if work:
                self.queue.append(work)

    def drain(self):
        with self.machine.lock, np.errstate(all="ignore"):
            while self.queue:
                self.queue.pop(0)()

    def synchronize(self):
        with self.machine.lock:
            self.drain()
            self.awaited = self.issued

    def use(self):
        if self.machine.with_keeps_use and self.machine.thread.entered:
            raise RuntimeError("`use` is called inside a stream's `with` block")
        return self._make_current()

    def _make_current(self):
        require(self.device == self.machine.thread.device, "a stream of another device is made current")
        self.machine.thread.current[self.device] = self
        return self

    def __enter__(self):
        self.machine.thread.entered.append((self, self.machine.current_stream()))
        return self._make_current()

    def __exit__(self, *_):
        thread = self.machine.thread
        _, before = thread.entered.pop()
        enclosing = next((s for s, _ in reversed(thread.entered) if s.device == self.device), None)
        thread.current[self.device] = before if self.machine.with_keeps_use else enclosing


class Block:
    """One allocation: on a device, where it belongs to the stream that made it, or pinned, with no such stream."""

    size = 0

    def __init__(self, machine, memory, stream):
        self.machine, self.memory, self.stream, self.uses = machine, memory, stream, {}
        self.start = memory.ctypes.data
        self.end = self.start + memory.nbytes
        if stream:
            if machine.in_use + memory.nbytes > machine.memory_limit:
                raise OutOfMemoryError(f"Out of memory allocating {memory.nbytes:,} bytes")
            self.size = memory.nbytes
            machine.in_use += self.size
            machine.pooled = max(machine.pooled, machine.in_use)

    def in_flight(self):
        return [(stream, *use) for stream, use in self.uses.items() if use[0] > stream.awaited]

    def use(self, stream, view, writing):
        require(not self.stream or self.stream.device == stream.device, "memory of another device is used")
        low, high = (self.start, self.end) if stream is self.stream else byte_bounds(view)
        merged = stream.issued, low, high, writing
        for other, _, other_low, other_high, wrote in self.in_flight():
            if other is stream:
                merged = stream.issued, min(low, other_low), max(high, other_high), writing or wrote
            elif (writing or wrote) and low < other_high and other_low < high:
                raise Misuse("two streams race on the same memory")
        self.uses[stream] = merged

    def __del__(self):
        self.machine.in_use -= self.size
        if any(stream is not self.stream for stream, *_ in self.in_flight()):
            self.machine.complaints.append("memory is freed while a stream still uses it")


class _PerThread(threading.local):
    def __init__(self):
        self.device, self.entered, self.current = 0, [], {}


@dataclass
class Machine:
    version: int = 12004
    """Of cuSOLVER."""
    capabilities: tuple = (90, 90)
    """Of each device."""
    with_keeps_use: bool = False
    """In CuPy 14, leaving a stream's `with` forgets any `use`. Its successor keeps that, and forbids one inside."""
    memory_limit: float = np.inf
    handle_bytes: int = 0
    """What cuSOLVER and cuBLAS need free to start."""
    largest_batch: float = np.inf
    """The batched routines refuse more."""
    converges: object = None
    """A function of the matrix that cuSOLVER is given."""
    error: float = 0.0
    """Added to each of cuSOLVER's eigenvalues."""
    last_vector_factor: float = 1.0
    """Multiplies the last of cuSOLVER's eigenvectors, while `info` stays zero."""
    on_solve: object = None
    """Called from inside each cuSOLVER solver."""
    exact_sizes: tuple = (3,)
    """The n for which cuda-lanes gets a build of its own, as every n does on a GPU."""
    seed: int = 0
    """Of the order in which a block's threads run."""
    sources: object = SOURCES
    log: list = field(default_factory=list)
    """The solver calls and the copies, as (name, number of matrices or items)."""

    def __post_init__(self):
        self.lock, self.thread, self.in_use = threading.RLock(), _PerThread(), 0
        self.pooled = 0  # what CuPy has taken from the driver, in use or not
        self.idle_pinned = []  # the sizes of the blocks in CuPy's pinned pool
        self.streams, self.complaints, self.calls = {}, [], set()
        self.default_streams = [Stream(self, device) for device in range(2)]
        self.addressed = weakref.WeakValueDictionary()

    def current_stream(self):
        return self.thread.current.get(self.thread.device) or self.default_streams[self.thread.device]

    def has_room_for_a_handle(self):
        return self.in_use + self.handle_bytes <= self.memory_limit

    def empty_pinned(self, shape, dtype):
        memory = np.full(int(np.prod(shape)) * np.dtype(dtype).itemsize, POISON, np.uint8)
        block, size = Block(self, memory, None), 1 << max(9, (memory.nbytes - 1).bit_length())
        with self.lock:
            self.addressed[block.start] = block
            if size in self.idle_pinned:
                self.idle_pinned.remove(size)
        # The block lives as long as the caller's array does, and then its memory stays locked in the pool.
        array = np.frombuffer(memoryview(memory), dtype)
        weakref.finalize(array, lambda _: self.idle_pinned.append(size), block)
        return array.reshape(shape)

    def find(self, address, size, pinned=False):
        """The block and the bytes at a raw pointer, or None."""
        with self.lock:
            for block in list(self.addressed.values()):
                if block.start <= address < block.end and pinned == (block.stream is None):
                    require(address + size <= block.end, f"{size} bytes are needed beyond the end of an allocation")
                    return block, block.memory.ravel("K").view(np.uint8)[address - block.start :][:size]
        return None

    def at(self, address, dtype, count, pinned=False):
        found = self.find(address, count * np.dtype(dtype).itemsize, pinned)
        require(found, f"a pointer is not to live {'pinned' if pinned else 'device'} memory")
        return found[0], found[1].view(dtype)
