"""Device memory, made to show up the mistakes that fresh NumPy memory forgives."""

import math
import weakref
from types import SimpleNamespace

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
        self.cupy, self.blocks = cupy, weakref.WeakValueDictionary()
        self.used = self.peak = 0
        self.limit = math.inf

    def allocate(self, shape, dtype, strides=None):
        """A NumPy array of garbage from the current allocator, and what keeps it allocated."""
        dtype, allocator = np.dtype(dtype), self.cupy.context.allocators[-1]
        size = math.prod(np.atleast_1d(shape).tolist()) * dtype.itemsize
        lease = allocator(size) if allocator else Memory(self, size)
        block = self.owner(lease).block
        if dtype.kind == "b" and not self.cupy.stream.is_capturing():
            block[FENCE:-FENCE] &= 1
        return np.ndarray(shape, dtype, block, FENCE, strides), lease

    def owner(self, lease):
        """The object whose end frees a lease's memory."""
        return lease if isinstance(lease, Lease) else self.blocks[lease.ptr]


class Lease:
    """A share of the heap, for as long as this lives."""

    size = 0

    def __init__(self, heap, size):
        self._heap, self.device_id = heap, heap.cupy.device_id
        if heap.used + size > heap.limit:
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        self.size = size
        heap.used += size
        heap.peak = max(heap.peak, heap.used)

    def __del__(self):
        self._heap.used -= self.size


class Memory(Lease):
    """`cupy.cuda.Memory`: garbage between fences."""

    def __init__(self, heap, size):
        super().__init__(heap, size)
        self.block = Fenced(size + 2 * FENCE, np.uint8)
        self.block[:FENCE] = self.block[-FENCE:] = FENCE_BYTE
        self.block[FENCE:-FENCE] = garbage(size, heap.cupy.rng)
        self.ptr = self.block.ctypes.data + FENCE
        heap.blocks[self.ptr] = self


def unowned_memory(ptr, size, owner, device_id):
    return SimpleNamespace(ptr=ptr, size=size, owner=owner, device_id=device_id)


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id


class MemoryPool:
    """Hands a block out again as soon as its array is gone, as CuPy's does within a stream."""

    def __init__(self, allocator):
        self._allocator, self._idle = allocator, []

    def malloc(self, size):
        fitting = (i for i, block in enumerate(self._idle) if size <= block.size <= 2 * size)
        index = next(fitting, None)
        block = self._allocator(size).mem if index is None else self._idle.pop(index)
        pointer = MemoryPointer(block, 0)
        weakref.finalize(pointer, self._idle.append, block).atexit = False
        return pointer

    def free_all_blocks(self):
        self._idle.clear()
