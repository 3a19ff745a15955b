"""A decoder's frames as upright arrays."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from gpudetect.video.containers import in_our_words

_own = threading.local()


class Turn(NamedTuple):
    """How stored pixels are shown: transposed or not, and then read forward (1) or back (-1)."""

    transposed: bool = False
    down: int = 1
    across: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Turn:
        """The quarter turn or mirroring that is nearest to the frame's display matrix."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        """The contiguous upright array, which is ``stored`` itself if that is one."""
        shown = cv2.transpose(stored) if self.transposed else stored
        if (axis := {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}.get(self[1:])) is not None:
            shown = cv2.flip(shown, axis)
        return np.ascontiguousarray(shown)


@dataclass(eq=False)
class Decoded:
    """`Pixels` in a decoder's own format."""

    frame: av.VideoFrame
    turn: Turn
    seconds: float
    """How long it is shown."""
    rate: Fraction
    """Its video's nominal frames a second."""
    aspect: Fraction | None
    """A stored pixel's width over its height, if known."""
    _rgb: np.ndarray | None = field(default=None, repr=False)

    @property
    def area(self) -> int:
        """See `Pixels`."""
        return self.frame.width * self.frame.height

    def rgb(self) -> np.ndarray:
        """See `Pixels`."""
        if self._rgb is None:
            self._rgb = self._array("rgb24")
        return self._rgb

    def searched(self, *, colour: bool) -> np.ndarray:
        """See `Pixels`. Grey is the luma plane, stretched to the full range."""
        return self.rgb() if colour else self._array("gray")

    def _array(self, layout: str) -> np.ndarray:
        with in_our_words():
            frame = converted(self.frame, format=layout, dst_color_range=ColorRange.JPEG)
        return self.turn(frame.to_ndarray())


def converted(frame: av.VideoFrame, **target: Any) -> av.VideoFrame:
    """`VideoFrame.reformat`, with a converter that each thread sets up once, not once a frame."""
    if not hasattr(_own, "reformatter"):
        _own.reformatter = VideoReformatter()
    return _own.reformatter.reformat(frame, threads=1, **target)


def planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of the planes of an 8-bit planar frame."""
    planes: tuple[Any, ...] = frame.planes
    return [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in planes]
