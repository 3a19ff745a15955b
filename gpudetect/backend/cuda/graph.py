"""One batch's work, recorded as a CUDA graph, with the memory that it runs in."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpudetect import fusion
from gpudetect.backend.batches import Work
from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.fused import forms_on
from gpudetect.backend.cuda.outputs import Download, Outputs
from gpudetect.backend.cuda.recordable import RecordablePrimitives
from gpudetect.backend.cuda.transfers import Packing, Parcels, Upload
from gpudetect.planes import Frame
from gpudetect.table import Array


class Graph:
    """``work`` on frames of these shapes, with tables of the capacities in ``guesses``.

    The work must have run before, so that its constants are on the device. Threads may share this.
    """

    def __init__(
        self, device: Device, work: Work, frames: Sequence[Frame], guesses: Mapping[str, int]
    ) -> None:
        cuda, packing = device.cupy.cuda, Packing([frame.pixels for frame in frames])
        self._device, self._memory, self._lock = device, _Memory(device.cupy), threading.Lock()
        self._input = self._memory.array((packing.size,), np.dtype(np.uint8))
        pairs = zip(frames, packing.views(self._input), strict=True)
        inputs = [frame._replace(pixels=pixels) for frame, pixels in pairs]

        batch = _Recording(device, guesses, self._memory)
        pool, stream = cuda.MemoryPool(self._memory.allocate), cuda.Stream(non_blocking=True)
        with stream, cuda.using_allocator(pool.malloc):
            stream.begin_capture()
            try:
                with fusion.using(forms_on(device)):
                    self._outputs = Outputs(batch, work(batch, inputs))
            except BaseException:
                with suppress(RuntimeError):
                    stream.end_capture()
                raise
            self._graph = stream.end_capture()
        pool.free_all_blocks()

        for kept, array in batch.postponed:
            kept[...] = device.cupy.asarray(array, blocking=True)
        self._free = device.mark()

    def replay(self, frames: Sequence[Frame]) -> Download:
        """Queue the work on frames that are on the device, and the download of its results."""
        device, uploads = self._device, []

        def upload(array: np.ndarray) -> Array:
            uploads.append(Upload(device, [array]))
            return uploads[-1].arrays[0]

        sources = [frame.pixels for frame in frames]
        parcels = Parcels(device, sources, [None] * len(sources), upload)
        with self._lock:
            # Every replay uses the same memory, and the last may have been on another stream.
            device.current_stream().wait_event(self._free)
            try:
                parcels.send(self._input.data.ptr)
                self._graph.launch()
                download = self._outputs.download()
            finally:
                self._free = device.mark()
        download.held += self, parcels, uploads
        return download


class _Memory:
    """Device memory that lasts as long as this does.

    A graph holds bare addresses, so nothing else may be given them. A pool only borrows these
    blocks: one that owned them would free its idle ones when memory ran short.
    """

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._blocks: list[Any] = []

    def allocate(self, size: int) -> Any:
        cuda = self._cupy.cuda
        self._blocks.append(block := cuda.Memory(size))
        return cuda.MemoryPointer(cuda.UnownedMemory(block.ptr, size, None, block.device_id), 0)

    def array(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """An array that no other array ever overlaps."""
        with self._cupy.cuda.using_allocator(self.allocate):
            return self._cupy.empty(shape, dtype)


class _Recording(RecordablePrimitives):
    """Uploads cannot be recorded, so each gets a place that is filled once, after the capture."""

    def __init__(self, device: Device, guesses: Mapping[str, int], memory: _Memory) -> None:
        super().__init__(device, lambda name, _: guesses[name])
        self._memory = memory
        self.postponed: list[tuple[Array, np.ndarray]] = []

    def upload(self, array: np.ndarray) -> Array:
        kept = self._memory.array(array.shape, array.dtype)
        self.postponed.append((kept, array.copy()))
        return kept.copy()  # which the work is free to change
