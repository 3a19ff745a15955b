"""Pinned host memory, which must be left alone until the host has waited for its use.

The device works on a twin of each block. The host sees what it wrote only after a wait.
"""

import ctypes
import threading
import weakref
from types import SimpleNamespace

import numpy as np

from tests.emulator.memory import FENCE, fenced, garbage, is_intact

UNREGISTERED, HOST = 0, 1


class Pinned:
    """``staged`` counts the bytes allocated."""

    def __init__(self, cupy):
        self._cupy, self._lock = cupy, threading.Lock()
        self._live, self._mapped = weakref.WeakValueDictionary(), weakref.WeakValueDictionary()
        self.staged = 0

    def allocate(self, size):
        block = (ctypes.c_uint8 * size).from_buffer_copy(garbage(size, self._cupy.rng))
        block.twin = np.ndarray(size, np.uint8, fenced(size, self._cupy.rng), FENCE)
        with self._lock:
            self._live[ctypes.addressof(block)] = self._mapped[block.twin.ctypes.data] = block
            self.staged += size
        return block

    def attributes(self, address):
        if (block := self._holding(address, 1)) is None:
            return SimpleNamespace(type=UNREGISTERED, devicePointer=0)
        offset = address - ctypes.addressof(block)
        return SimpleNamespace(type=HOST, devicePointer=block.twin.ctypes.data + offset)

    def is_mapped(self, address):
        return address in self._mapped

    def lend(self, address):
        """Hand the block whose twin is at this address to the device, until the host waits."""
        block = self._mapped[address]
        block.twin[:] = np.frombuffer(block, np.uint8)
        before, reference = bytes(block), weakref.ref(block)

        def deliver():
            block = _untouched(reference, before)
            if not is_intact(block.twin):
                raise RuntimeError("a kernel wrote outside its pinned memory")
            np.frombuffer(block, np.uint8)[:] = block.twin

        self._cupy.stream.on_arrival(deliver)

    def upload(self, target, address, size):
        block, stream = self._required(address, size), self._cupy.stream
        data, before, reference = ctypes.string_at(address, size), bytes(block), weakref.ref(block)
        stream.postpone(lambda: ctypes.memmove(target.ctypes.data, data, size))
        stream.on_arrival(lambda: _untouched(reference, before))

    def download(self, source, address, size):
        twin = self._required(address, size).twin
        self.lend(twin.ctypes.data)
        self._cupy.stream.postpone(
            lambda: ctypes.memmove(twin.ctypes.data, source.ctypes.data, size)
        )

    def _required(self, address, size):
        if (block := self._holding(address, size)) is None:
            raise ValueError("an asynchronous copy needs pinned memory")
        return block

    def _holding(self, address, size):
        with self._lock:
            blocks = list(self._live.items())
        return next((b for at, b in blocks if at <= address <= at + len(b) - size), None)


def _untouched(reference, before):
    if (block := reference()) is None:
        raise RuntimeError("pinned memory was freed while the device could still use it")
    if bytes(block) != before:
        raise RuntimeError("pinned memory was changed while the device could still use it")
    return block
