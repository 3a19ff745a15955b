"""An open device: its compiled kernels and the constants that live on it."""

from __future__ import annotations

import threading
import weakref
from typing import Any

import numpy as np

from gpudetect.backend.cuda.source import OPTIONS, assemble
from gpudetect.table import Array

BLOCK = 256
"""The threads in a block, in every launch."""


class Device:
    """The device that is current when this is made. Any number of threads may share it."""

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        if cupy.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("there is no CUDA device")
        self.id: int = cupy.cuda.runtime.getDevice()
        self._module = cupy.RawModule(code=assemble(), options=OPTIONS)
        self._module.compile()
        # CuPy's own kernels need the CUDA headers, which ours do not: find out now.
        cupy.arange(2).sum().item()
        self._kernels: dict[str, Any] = {}
        self._constants: dict[int, Array] = {}
        self._lock = threading.Lock()

    def describe(self) -> str:
        """The card's name, architecture and memory."""
        card = self.cupy.cuda.runtime.getDeviceProperties(self.id)
        memory = card["totalGlobalMem"] / 2**30
        return f"{card['name'].decode()}, sm_{card['major']}{card['minor']}, {memory:.0f} GiB"

    def launch(self, kernel: str, blocks: int, *arguments: Array | int | None) -> None:
        """Queue a kernel on the current stream, unless there is nothing for it to do.

        Arrays must be contiguous. Integers arrive as 64 bits, and None as a null pointer.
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
