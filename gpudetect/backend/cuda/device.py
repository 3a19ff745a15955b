"""An open device: its compiled kernels, its streams and the constants that live on it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda.source import OPTIONS, assemble

BLOCK = 256
"""The threads in a block, in every launch."""
WARP = 32


class Device:
    """The device of this number, or else the current one. Any number of threads may share it."""

    def __init__(self, cupy: Any, number: int | None = None) -> None:
        self.cupy, runtime = cupy, cupy.cuda.runtime
        if (count := runtime.getDeviceCount()) == 0:
            raise RuntimeError("there is no CUDA device")
        if number is not None and not 0 <= number < count:
            raise RuntimeError(f"the devices here are {', '.join(map(str, range(count)))}")
        self.id: int = runtime.getDevice() if number is None else number
        self._card = runtime.getDeviceProperties(self.id)
        self.memory: int = self._card["totalGlobalMem"]
        with cupy.cuda.Device(self.id):
            self._module = cupy.RawModule(code=assemble(), options=OPTIONS)
            self._module.compile()
            # CuPy's own kernels need the CUDA headers, which ours do not: find out now.
            cupy.arange(2).sum().item()
        self._spare_streams: list[Any] = []
        self._kernels: dict[str, Any] = {}
        self._constants: dict[int, Array] = {}
        self._lock = threading.Lock()

    def describe(self) -> str:
        """The card's number, name, architecture and memory."""
        name, architecture = self._card["name"].decode(), "sm_{major}{minor}".format(**self._card)
        return f"GPU {self.id}: {name}, {architecture}, {self.memory / 2**30:.0f} GiB"

    @contextmanager
    def spare_stream(self) -> Iterator[Any]:
        """A stream that no other run is using. They are reused, as CuPy pools memory by stream."""
        with self._lock, self.cupy.cuda.Device(self.id):
            # A blocking stream would take turns with the default one, and overlap nothing.
            spare = self._spare_streams
            stream = spare.pop() if spare else self.cupy.cuda.Stream(non_blocking=True)
        try:
            yield stream
        finally:
            spare.append(stream)

    def launch(self, kernel: str, blocks: int, *arguments: Array | int | None) -> None:
        """Queue a kernel on the current stream, unless there is nothing for it to do.

        Device arrays must be contiguous. Integers, and the addresses of pinned memory, arrive as
        64 bits, and None as a null pointer.
        """
        if blocks == 0:
            return
        if kernel not in self._kernels:
            self._kernels[kernel] = self._module.get_function(kernel)
        values = tuple(np.int64(a) if isinstance(a, int | np.integer) else a for a in arguments)
        self._kernels[kernel]((int(blocks),), (BLOCK,), values)

    def constant(self, array: np.ndarray) -> Array:
        """The device's copy of a host array, which lasts as long as the array does."""
        with self._lock:
            if id(array) not in self._constants:
                # The copy is waited for, since other streams may read it at once.
                self._constants[id(array)] = self.cupy.asarray(array, order="C", blocking=True)
                weakref.finalize(array, self._constants.pop, id(array)).atexit = False
            return self._constants[id(array)]


def blocks_for(threads: int) -> int:
    """The blocks that give at least this many threads."""
    return -(-threads // BLOCK)
