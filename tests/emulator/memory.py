"""Device memory, made to show up the mistakes that fresh NumPy memory forgives."""

import math
import threading

import numpy as np

FENCE = 256
FENCE_BYTE = 0xA5
_GARBAGE = np.random.default_rng(0).integers(1, 256, 2**16, np.uint8)


class Fenced(np.ndarray):
    """An allocation, with `FENCE` bytes at each end that nothing may write."""

    def is_intact(self):
        raw = self.view(np.ndarray)
        return (raw[:FENCE] == FENCE_BYTE).all() and (raw[-FENCE:] == FENCE_BYTE).all()


def garbage(size, rng):
    return np.resize(_GARBAGE[rng.integers(1024) :][:size], size)


def fenced(size, rng):
    """Garbage between two fences."""
    block = Fenced(size + 2 * FENCE, np.uint8)
    block[:FENCE] = block[-FENCE:] = FENCE_BYTE
    block[FENCE:-FENCE] = garbage(size, rng)
    return block


def is_intact(array):
    """Whether the fences round an array's allocation, if it has any, are untouched."""
    while isinstance(array, np.ndarray):
        if isinstance(array, Fenced):
            return array.is_intact()
        array = array.base
    return True


class Heap:
    """The bytes ``used`` now and at their ``peak``, which may not pass a ``limit``."""

    def __init__(self, cupy):
        self.cupy, self.lock = cupy, threading.RLock()
        self.used = self.peak = 0
        self.limit = math.inf

    def allocate(self, shape, dtype):
        """A NumPy array of garbage, and what keeps it allocated."""
        size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        lease, block = Lease(self, size), fenced(size, self.cupy.rng)
        if np.dtype(dtype).kind == "b":
            block[FENCE:-FENCE] &= 1
        return np.ndarray(shape, dtype, block, FENCE), lease


class Lease:
    """A share of the heap, for as long as this lives."""

    size = 0

    def __init__(self, heap, size):
        self._heap, self.device_id = heap, heap.cupy.device_id
        with heap.lock:
            if heap.used + size > heap.limit:
                raise MemoryError(f"Out of memory allocating {size:,} bytes")
            self.size = size
            heap.used += size
            heap.peak = max(heap.peak, heap.used)

    def __del__(self):
        with self._heap.lock:
            self._heap.used -= self.size
