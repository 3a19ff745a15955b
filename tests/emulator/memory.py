"""Device and pinned memory, made to show up the mistakes that fresh NumPy memory forgives."""

import ctypes
import math
import weakref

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


def allocate(shape, dtype, rng):
    """An array of garbage, between fences."""
    dtype = np.dtype(dtype)
    size = math.prod(np.atleast_1d(shape).tolist()) * dtype.itemsize
    block = Fenced(size + 2 * FENCE, np.uint8)
    block[:FENCE] = block[-FENCE:] = FENCE_BYTE
    block[FENCE:-FENCE] = garbage(size, rng) & (1 if dtype.kind == "b" else 255)
    return np.ndarray(shape, dtype, block, FENCE)


def is_intact(array):
    """Whether the fences round an array's allocation, if it has any, are untouched."""
    while isinstance(array, np.ndarray):
        if isinstance(array, Fenced):
            return array.is_intact()
        array = array.base
    return True


class Pinned:
    """Pinned memory, and the copies that a real stream might not have made yet."""

    def __init__(self, rng):
        self._rng = rng
        self._live = weakref.WeakValueDictionary()
        self._pending = []

    def allocate(self, size):
        block = (ctypes.c_uint8 * size).from_buffer_copy(garbage(size, self._rng))
        self._live[ctypes.addressof(block)] = block
        return block

    def copy(self, device, host, size, *, to_host):
        """Uploads happen at once and are checked later. Downloads arrive only at `settle`."""
        block = self._live.get(host)
        if block is None or size > len(block):
            raise ValueError("an asynchronous copy needs pinned memory")
        data = ctypes.string_at(device if to_host else host, size)
        if not to_host:
            ctypes.memmove(device, data, size)
        self._pending.append((weakref.ref(block), data, to_host))

    def settle(self):
        pending, self._pending = self._pending, []
        for reference, data, to_host in pending:
            if (block := reference()) is None:
                raise RuntimeError("pinned memory was freed while a copy was queued")
            if to_host:
                ctypes.memmove(block, data, len(data))
            elif ctypes.string_at(block, len(data)) != data:
                raise RuntimeError("pinned memory was changed while its upload was queued")
