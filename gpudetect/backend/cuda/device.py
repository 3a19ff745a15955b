"""An open device: its compiled kernels, its streams and the constants that live on it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from gpudetect.backend.cuda.source import OPTIONS, assemble
from gpudetect.table import Array

BLOCK = 256
"""The threads in a block, in every launch."""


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
            # A blocking stream would take turns with the default one, and overlap nothing.
            self.copy_stream = cupy.cuda.Stream(non_blocking=True)
        self._kernels: dict[str, Any] = {}
        self._constants: dict[int, Array] = {}
        self._lock = threading.Lock()

    def describe(self) -> str:
        """The card's number, name, architecture and memory."""
        name, architecture = self._card["name"].decode(), "sm_{major}{minor}".format(**self._card)
        return f"GPU {self.id}: {name}, {architecture}, {self.memory / 2**30:.0f} GiB"

    def holds(self, array: Array) -> bool:
        """Whether an array is in this device's memory."""
        return not isinstance(array, np.ndarray) and array.device.id == self.id

    def current_stream(self) -> Any:
        """The calling thread's stream on this device, whichever device is current."""
        return self.cupy.cuda.get_current_stream(self.id)

    @contextmanager
    def working_on(self, stream: Any) -> Iterator[None]:
        """Make this device and one of its streams current, and `drain` them after an error."""
        try:
            with self.cupy.cuda.Device(self.id), stream:
                yield
        except BaseException:
            self.drain(stream)
            raise

    def drain(self, stream: Any) -> None:
        """Wait for abandoned work, which must end before its memory is let go."""
        # A device that has failed raises again here, and the first error is the one to report.
        with suppress(RuntimeError), self.cupy.cuda.Device(self.id):
            self.copy_stream.synchronize()
            stream.synchronize()

    def mark(self) -> Any:
        """An event after all that is queued on the current device's current stream."""
        event = self.cupy.cuda.Event(disable_timing=True)
        event.record()
        return event

    def launch(self, kernel: str, blocks: int, *arguments: Array | int | None) -> None:
        """Queue a kernel on the current stream, unless there is nothing for it to do.

        Device arrays must be contiguous. Integers arrive as 64 bits, None as a null pointer, and a
        host array of one element as a struct.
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
