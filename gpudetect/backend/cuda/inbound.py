"""Frames on their way to the device, from the host, another stream or another device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.transfers import Upload
from gpudetect.planes import Frame
from gpudetect.table import Array


class Handed(NamedTuple):
    """A caller's frame and, if it is on a device, the event after which it may be read."""

    frame: Frame
    ready: Any = None


def hand_over(device: Device, frame: Frame) -> Handed:
    """Take a frame. One on a device is complete when that device's current stream gets here."""
    if isinstance(frame.pixels, np.ndarray):
        return Handed(frame)
    with frame.pixels.device:
        return Handed(frame, device.mark())


class Inbound:
    """Brings frames over on the device's copy stream, beside whatever it is computing.

    Keep this until the work on the frames is done: their memory belongs to the copy stream, which
    would reuse it at once.
    """

    def __init__(self, device: Device, handed: Sequence[Handed]) -> None:
        self._device, self._handed = device, handed
        self._pixels = [frame.pixels for frame, _ in handed]
        self._events, pageable = [], []
        with device.copy_stream:
            for index, (frame, ready) in enumerate(handed):
                if device.holds(frame.pixels):
                    self._events.append(ready)
                elif ready is not None or self._is_pinned(frame.pixels):
                    self._pixels[index] = self._copied(frame.pixels, ready)
                else:
                    pageable.append(index)
            if pageable:
                self._upload = Upload(device, [self._pixels[index] for index in pageable])
                for index, array in zip(pageable, self._upload.arrays, strict=True):
                    self._pixels[index] = array
            if len(self._events) < len(handed):
                self._events.append(device.mark())

    def receive(self) -> list[Frame]:
        """The frames on the device. The current stream waits for them, and the host does not."""
        stream = self._device.current_stream()
        for event in self._events:
            stream.wait_event(event)
        pairs = zip(self._handed, self._pixels, strict=True)
        return [frame._replace(pixels=pixels) for (frame, _), pixels in pairs]

    def _is_pinned(self, array: np.ndarray) -> bool:
        runtime = self._device.cupy.cuda.runtime
        kind = runtime.pointerGetAttributes(array.ctypes.data).type
        return kind == runtime.memoryTypeHost and array.flags.c_contiguous

    def _copied(self, source: Array, ready: Any) -> Array:
        """A copy straight from pinned memory, or from another device once it is ``ready``."""
        copy = self._device.cupy.empty(source.shape, source.dtype)
        if ready is None:
            copy.data.copy_from_host_async(source.ctypes.data, source.nbytes)
        else:
            self._device.copy_stream.wait_event(ready)
            copy.data.copy_from_device_async(source.data, source.nbytes)
        return copy
