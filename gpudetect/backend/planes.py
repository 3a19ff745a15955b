"""The layout of a batch: every frame, channel and pyramid level packed in one buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.arrays import Array

ROW_ALIGNMENT = 16
"""Rows start on multiples of this many bytes, so that kernels can use wide accesses."""


class Crop(NamedTuple):
    """The corner of a part of an image, and the size of the whole image."""

    left: int
    top: int
    image_width: int
    image_height: int


class Exposure(NamedTuple):
    """A stretch of a frame's levels: each becomes ``(level - black) * gain``, before clipping."""

    black: int
    gain: int
    """At most 16."""
    colour: bool
    """Whether the colour channels are searched too."""


class Frame(NamedTuple):
    """uint8 pixels, (H, W) or (H, W, 3): on the host, or C-contiguous on the device."""

    pixels: Array
    bgr: bool = False
    crop: Crop | None = None
    """Where the pixels lie in their image, if they are only a part of it."""
    ready: Any = None
    """For pixels on a GPU: the CUDA event after which they may be read."""
    exposure: Exposure | None = None

    @property
    def area(self) -> int:
        """The width times the height."""
        return self.pixels.shape[0] * self.pixels.shape[1]


class Channel(NamedTuple):
    """One 8-bit channel of a colour frame, defined in integers.

    With ``s`` the sums of red, green and blue over blocks of ``n = 4**first_level`` pixels, a
    pixel of the channel's first plane is ``clip(((weights @ s + 128 n) // 256 n) + offset, 0,
    255)``. A grey frame counts as three equal colours. ``first_level`` is 0 or 1.
    """

    weights: tuple[int, int, int]
    offset: int
    first_level: int

    def mixture(self, frame: Frame) -> tuple[int, ...]:
        """The weights in the order of a frame's bytes, and the offset, under its exposure."""
        black, gain, _ = frame.exposure or (0, 1, True)
        weights = [weight * gain for weight in self.weights[:: -1 if frame.bgr else 1]]
        return *weights, self.offset - black * sum(weights) // 256


CHANNELS = {
    "grey": Channel((77, 150, 29), 0, 0),
    "red-green": Channel((256, -256, 0), 128, 1),
    "blue-yellow": Channel((-128, -128, 256), 128, 1),
}


PLANE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "offset",
            "pitch",
            "width",
            "height",
            "frame",
            "channel",
            "scale",
            "first",
            "last",
        )
    ],
    align=True,
)
"""One image in the buffer: its pixel (x, y) is at ``offset + y * pitch + x``.

It is ``scale`` times smaller than its frame. ``first`` and ``last`` are the largest and the
smallest plane of its pyramid. Each plane after the first is ``(a + b + c + d + 2) // 4`` over the
2x2 blocks of the one before, whose last odd row or column is left out.
"""


@dataclass(frozen=True, eq=False)
class Planes:
    """The planes of a batch, ordered by frame, then channel, then level."""

    info: np.ndarray
    """A `PLANE` record for each."""
    channels: tuple[Channel, ...]
    size: int
    """The length of the buffer, in pixels."""

    @staticmethod
    def for_frames(
        frames: Sequence[Frame], channels: Sequence[Channel], smallest_side: int
    ) -> Planes:
        """Lay out pyramids that halve while both sides stay at least ``smallest_side``.

        Every frame has its first channel at full size, however small it is. A grey frame has
        that channel only, since the others would be flat.
        """
        shapes = (
            f.pixels.shape[: 2 if f.exposure and not f.exposure.colour else 3] for f in frames
        )
        return _lay_out(tuple(shapes), tuple(channels), smallest_side)

    def first_of_frames(self) -> np.ndarray:
        """The number of each frame's first plane, and then the number of planes."""
        frame = self.info["frame"]
        return frame.searchsorted(np.arange(frame[-1] + 2))

    def view(self, buffer: Array, index: int) -> Array:
        """One plane of a buffer, as an (H, W) view."""
        offset, pitch, width, height = self.info[index].item()[:4]
        return buffer[offset : offset + pitch * height].reshape(height, pitch)[:, :width]


@lru_cache(maxsize=16)
def _lay_out(
    shapes: tuple[tuple[int, ...], ...], channels: tuple[Channel, ...], smallest_side: int
) -> Planes:
    planes: list[tuple[int, ...]] = []
    offset = 0
    for frame, (height, width, *depth) in enumerate(shapes):
        top = max((min(width, height) // smallest_side).bit_length() - 1, 0)
        for number, channel in enumerate(channels if depth else channels[:1]):
            first, last = len(planes), len(planes) + top - channel.first_level
            for level in range(channel.first_level, top + 1):
                w, h = width >> level, height >> level
                pitch = -(-w // ROW_ALIGNMENT) * ROW_ALIGNMENT
                planes.append((offset, pitch, w, h, frame, number, 1 << level, first, last))
                offset += pitch * h
    return Planes(np.array(planes, PLANE), channels, offset)
