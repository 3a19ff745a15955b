"""Converting PyAV's frames to upright arrays."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from gpudetect.video.containers import translate_ffmpeg_errors
from gpudetect.video.matrices import RARE_MATRICES, to_rgb

_ANY_MATRIX = {"src_colorspace": Colorspace.ITU601, "dst_colorspace": Colorspace.ITU601}
"""For conversions that must leave the matrix alone. FFmpeg takes grey for BT.601's luma."""
_thread_local = threading.local()


class Orientation(NamedTuple):
    """How to display stored pixels: transpose them or not, then flip each axis marked -1."""

    transposed: bool = False
    down: int = 1
    across: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Orientation:
        """Return the quarter turn or mirroring that is nearest to the frame's display matrix."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        """Return the upright, contiguous array.

        It is ``stored`` itself if nothing has to change.
        """
        shown = cv2.transpose(stored) if self.transposed else stored
        if (axis := {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}.get(self[1:])) is not None:
            shown = cv2.flip(shown, axis)
        return np.ascontiguousarray(shown)


@dataclass(eq=False)
class DecodedFrame:
    """A video frame in its decoder's pixel format. It implements `Pixels`."""

    frame: av.VideoFrame
    orientation: Orientation
    seconds: float
    """How long it is shown."""
    rate: Fraction
    """The video's nominal frames per second."""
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

    def for_detection(self, *, colour: bool) -> np.ndarray:
        """See `Pixels`. Grey is the luma plane, stretched to the full range."""
        return self.rgb() if colour else self._array("gray")

    def _array(self, pixel_format: str) -> np.ndarray:
        with translate_ffmpeg_errors():
            frame = reformat(self.frame, format=pixel_format, dst_color_range=ColorRange.JPEG)
        return self.orientation(frame.to_ndarray())


def reformat(frame: av.VideoFrame, **target: Any) -> av.VideoFrame:
    """Like `VideoFrame.reformat`, but faster, and it also takes the rarer colour matrices.

    Raises `VideoError` if RGB is asked for from a matrix that has no conversion.
    """
    if frame.colorspace not in RARE_MATRICES:
        return _swscale(frame, **target)
    if av.VideoFormat(target["format"]).is_rgb:
        return _swscale(_rare_to_rgb(frame), **target)
    # Between YUV formats the matrix takes no part, and stays what it was.
    converted = _swscale(frame, **target | _ANY_MATRIX)
    converted.colorspace = frame.colorspace
    return converted


def _swscale(frame: av.VideoFrame, **target: Any) -> av.VideoFrame:
    if not hasattr(_thread_local, "reformatter"):
        _thread_local.reformatter = VideoReformatter()
    return _thread_local.reformatter.reformat(frame, threads=1, **target)


def _rare_to_rgb(frame: av.VideoFrame) -> av.VideoFrame:
    planar = _swscale(frame, format="yuv444p", **_ANY_MATRIX)
    full_range = planar.color_range == ColorRange.JPEG
    rgb = to_rgb(
        np.dstack(frame_planes(planar)),
        frame.colorspace,
        frame.color_primaries,
        full_range=full_range,
    )
    return av.VideoFrame.from_numpy_buffer(rgb, "rgb24")


def frame_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Return a writable (H, W) uint8 view of each plane of an 8-bit planar frame."""
    planes: tuple[Any, ...] = frame.planes
    return [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in planes]


class FrameCopier:
    """Copies frames to memory of their own, with all their properties and side data."""

    def __init__(self) -> None:
        self._layout: tuple[int, int, str] | None = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Return the copy."""
        if (layout := (frame.width, frame.height, frame.format.name)) != self._layout:
            self._layout, self._graph = layout, av.filter.Graph()
            self._graph.threads = 1
            source = self._graph.add_buffer(None, *layout, time_base=frame.time_base or Fraction(1))
            self._graph.link_nodes(source, self._graph.add("copy"), self._graph.add("buffersink"))
        self._graph.vpush(frame)
        return self._graph.vpull()
