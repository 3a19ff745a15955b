"""The layout of a batch: every frame, channel and pyramid level packed in one buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpudetect.table import Array

ROW_ALIGNMENT = 16
"""Rows start on multiples of this many bytes, so that kernels can use wide accesses."""


class Frame(NamedTuple):
    """C-contiguous uint8 pixels, (H, W) or (H, W, 3), on the host or on the device."""

    pixels: Array
    bgr: bool = False


class Channel(NamedTuple):
    """One 8-bit view of a colour frame, defined in integers.

    With ``s`` the sums of red, green and blue over blocks of ``n = 4**first_level`` pixels, a
    pixel of the channel's first plane is ``clip(((weights @ s + 128 n) // 256 n) + offset, 0,
    255)``. A grey frame counts as three equal colours. ``first_level`` is 0 or 1.
    """

    weights: tuple[int, int, int]
    offset: int
    first_level: int


CHANNELS = {
    "grey": Channel((77, 150, 29), 0, 0),
    "red-green": Channel((256, -256, 0), 128, 1),
    "blue-yellow": Channel((-128, -128, 256), 128, 1),
}


class Plane(NamedTuple):
    """One image in the buffer: pixel (x, y) is at ``offset + y * pitch + x``.

    Level ``k + 1`` is ``(a + b + c + d + 2) // 4`` over the 2x2 blocks of level ``k``, which is
    the plane before it. A last odd row or column is left out.
    """

    offset: int
    pitch: int
    width: int
    height: int
    frame: int
    level: int
    channel: int
    last: int
    """The index of the smallest plane of the same frame and channel."""


@dataclass(frozen=True)
class Planes:
    """The planes of a batch, ordered by frame, then channel, then level."""

    planes: tuple[Plane, ...]
    channels: tuple[Channel, ...]
    size: int
    """The length of the buffer, in pixels."""

    @classmethod
    def for_frames(
        cls, frames: Sequence[Frame], channels: Sequence[Channel], smallest_side: int
    ) -> Planes:
        """Lay out pyramids that halve while both sides stay at least ``smallest_side``.

        Every frame has its first channel at full size, however small it is. A grey frame has
        that channel only, since the others would be flat.
        """
        planes: list[Plane] = []
        offset = 0
        for index, frame in enumerate(frames):
            height, width = frame.pixels.shape[:2]
            top = max((min(width, height) // smallest_side).bit_length() - 1, 0)
            for number, channel in enumerate(channels if frame.pixels.ndim == 3 else channels[:1]):
                last = len(planes) + top - channel.first_level
                for level in range(channel.first_level, top + 1):
                    w, h = width >> level, height >> level
                    pitch = -(-w // ROW_ALIGNMENT) * ROW_ALIGNMENT
                    planes.append(Plane(offset, pitch, w, h, index, level, number, last))
                    offset += pitch * h
        return cls(tuple(planes), tuple(channels), offset)

    def as_array(self) -> np.ndarray:
        """(P, 8) int64, a row a plane, in the order of `Plane`'s fields."""
        return np.array(self.planes, dtype=np.int64)

    def view(self, buffer: Array, index: int) -> Array:
        """One plane of a buffer, as an (H, W) view."""
        plane = self.planes[index]
        rows = buffer[plane.offset : plane.offset + plane.pitch * plane.height]
        return rows.reshape(plane.height, plane.pitch)[:, : plane.width]
