"""Writing a video, with each frame at its own time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from gpudetect.io.errors import EncodingError
from gpudetect.io.outputs import Outputs
from gpudetect.threads import Chores
from gpudetect.video.formats import LAYOUTS, Layout
from gpudetect.video.pixels import Decoded, converted, planes_of

_TICK = Fraction(1, 90_000)
_LEAST_STEP = Fraction(1, 1000)
"""Seconds between two frames, since Matroska counts in milliseconds."""
_COLOUR_TAGS = "colorspace", "color_range", "color_primaries", "color_trc"
_RGB_SPACE = 0
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def upright_copy(pixels: Decoded) -> av.VideoFrame:
    """A new 8-bit YUV frame that holds the upright picture, its colour tags, and nothing else."""
    source = _as_yuv(pixels.frame)
    planes = [pixels.turn(plane) for plane in planes_of(source)]
    height, width = planes[0].shape
    frame = av.VideoFrame(width, height, source.format.name)
    for target, plane in zip(planes_of(frame), planes, strict=True):
        target[:] = plane
    return _tagged(frame, source, _COLOUR_TAGS)


def from_rgb(rgb: np.ndarray, like: Decoded) -> av.VideoFrame:
    """An 8-bit YUV frame of RGB pixels that came from ``like``."""
    frame = _as_yuv(av.VideoFrame.from_numpy_buffer(rgb, "rgb24"))
    return _tagged(frame, like.frame, _COLOUR_TAGS[2:])


def _as_yuv(frame: av.VideoFrame) -> av.VideoFrame:
    # H.264 takes odd sides only with colour at full resolution.
    layout = "yuv444p" if frame.width % 2 or frame.height % 2 else "yuv420p"
    if frame.format.name == layout:
        return frame
    rgb = frame.format.is_rgb or frame.format.has_palette or frame.colorspace == _RGB_SPACE
    return converted(
        frame,
        format=layout,
        dst_colorspace=Colorspace.ITU709 if rgb else None,
        dst_color_range=ColorRange.MPEG,
        interpolation=_EXACT,
    )


def _tagged(target: av.VideoFrame, source: av.VideoFrame, tags: tuple[str, ...]) -> av.VideoFrame:
    for tag in tags:
        setattr(target, tag, getattr(source, tag))
    return target


class VideoWriter:
    """Encodes on a thread of its own. Frames of another size are scaled to the first one's."""

    def __init__(
        self, container: OutputContainer, layout: Layout, quality: int, chores: Chores
    ) -> None:
        """``quality`` is from 1 to 100."""
        self.container, self.layout, self._chores = container, layout, chores
        if layout.video == "libx264":
            options = {"crf": str(round(51 - 0.35 * quality)), "preset": "veryfast"}
        else:
            options = {"crf": str(round(63 - 0.42 * quality)), "cpu-used": "5", "row-mt": "1"}
        stream = container.add_stream(layout.video, options=options)
        assert isinstance(stream, av.VideoStream)
        self._stream, self._tick = stream, _TICK
        self._next: int | None = None
        self._early: list[Callable[[], object]] = []

    def write(self, frame: av.VideoFrame, time: float, like: Decoded) -> None:
        """Queue a frame that was made from ``like``. It always comes after the one before."""
        if self._next is None:
            self._start(frame, like)
        frame.pts, frame.time_base = max(round(time / self._tick), self._next or 0), self._tick
        frame.duration = max(round(like.seconds / self._tick), 1)
        self._next = frame.pts + math.ceil(_LEAST_STEP / self._tick)
        self.later(partial(self._encode, frame))

    def later(self, work: Callable[[], object]) -> None:
        """Queue work on the container. It waits for the first frame, which the header describes."""
        self._early.append(work)
        if self._next is not None:
            for waiting in self._early:
                self._chores.add(waiting)
            self._early.clear()

    def finish(self) -> None:
        """Queue the frames that the encoder still holds."""
        self.later(partial(self._encode, None))

    def _start(self, first: av.VideoFrame, like: Decoded) -> None:
        encoder, rate = self._stream.codec_context, like.rate.limit_denominator(1001)
        if self.layout.muxer == "avi":  # It has no timestamps, but a slot for each tick.
            self._tick = 1 / rate
        encoder.framerate, encoder.time_base, self._stream.time_base = rate, self._tick, self._tick
        encoder.width, encoder.height, encoder.pix_fmt = (
            first.width,
            first.height,
            first.format.name,
        )
        # With frames out of order, MP4 gets the length of a variable-rate video wrong.
        encoder.max_b_frames, encoder.thread_type = 0, "AUTO"
        for tag in _COLOUR_TAGS:
            setattr(encoder, tag, getattr(first, tag))
        if like.aspect:
            encoder.sample_aspect_ratio = 1 / like.aspect if like.turn.transposed else like.aspect

    def _encode(self, frame: av.VideoFrame | None) -> None:
        self.container.mux(self._stream.encode(frame))


@contextmanager
def open_video(path: Path, outputs: Outputs, quality: int) -> Iterator[VideoWriter]:
    """A video in the format that the suffix names. It appears when the block ends well."""
    layout = LAYOUTS[path.suffix.lower()]
    with outputs.open(path) as file:
        container = av.open(file, "w", format=layout.muxer)
        try:
            with Chores(1) as chores:
                writer = VideoWriter(container, layout, quality, chores)
                yield writer
                writer.finish()
            container.close()
        except av.FFmpegError as error:
            raise EncodingError(f"{path}: cannot be encoded ({error.strerror})") from None
        finally:
            with suppress(av.FFmpegError, OSError):
                container.close()
