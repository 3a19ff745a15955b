"""Pinned host memory, which must be left alone until the host has waited for its use."""

import ctypes
import threading
import weakref
from types import SimpleNamespace

import numpy as np

from tests.emulator.memory import garbage

UNREGISTERED, HOST = 0, 1


class Pinned:
    """``staged`` counts the bytes allocated, and ``downloaded`` those that kernels changed."""

    def __init__(self, cupy):
        self._cupy, self._lock = cupy, threading.Lock()
        self._live, self._mapped = weakref.WeakValueDictionary(), weakref.WeakValueDictionary()
        self.staged = self.downloaded = 0

    def allocate(self, size):
        block = (ctypes.c_uint8 * size).from_buffer_copy(garbage(size, self._cupy.rng))
        # Kernels write to a twin, so that the host sees nothing before it has waited.
        block.twin = np.frombuffer(block, np.uint8).copy()
        with self._lock:
            self._live[ctypes.addressof(block)] = self._mapped[block.twin.ctypes.data] = block
            self.staged += size
        return block

    def attributes(self, address):
        if (block := self._holding(address, 1)) is None:
            return SimpleNamespace(type=UNREGISTERED, devicePointer=0)
        offset = address - ctypes.addressof(block)
        return SimpleNamespace(type=HOST, devicePointer=block.twin.ctypes.data + offset)

    def upload(self, target, address, size):
        stream = self._cupy.stream
        stream.refuse_in_capture("a copy from the host")
        if (block := self._holding(address, size)) is None:
            raise ValueError("an asynchronous copy needs pinned memory")
        data, reference = ctypes.string_at(address, size), weakref.ref(block)

        def check():
            _alive(reference)
            if ctypes.string_at(address, size) != data:
                raise RuntimeError("pinned memory was changed while its upload was queued")

        stream.postpone(lambda: ctypes.memmove(target.ctypes.data, data, size))
        stream.on_arrival(check)

    def written(self, address):
        """Take note that a kernel was given this integer, in case it is a twin's address."""
        if (block := self._mapped.get(address)) is None:
            return
        reference = weakref.ref(block)

        def deliver():
            block = _alive(reference)
            host = np.frombuffer(block, np.uint8)
            self.downloaded += int((host != block.twin).sum())
            host[:] = block.twin

        self._cupy.stream.on_arrival(deliver)

    def _holding(self, address, size):
        with self._lock:
            blocks = list(self._live.items())
        return next((b for at, b in blocks if at <= address <= at + len(b) - size), None)


def _alive(reference):
    if (block := reference()) is None:
        raise RuntimeError("pinned memory was freed while the device could still use it")
    return block
