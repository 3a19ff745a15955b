"""Encoding a video file, keeping each frame's timestamp."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.codec.context import Flags
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from gpudetect.io.errors import EncodingError, OutputError
from gpudetect.io.outputs import Outputs, RecordFile
from gpudetect.threads import BoundedExecutor
from gpudetect.video.formats import CONTAINER_FORMATS, ContainerFormat
from gpudetect.video.interlacing import (
    FieldOrder,
    convert_fields,
    upright_field_order,
    with_field_order,
)
from gpudetect.video.pixels import DecodedFrame, frame_planes, reformat

_TIME_BASE = Fraction(1, 90_000)
_MIN_STEP = Fraction(1, 1000)
"""The least time between two frames, in seconds. Matroska counts in milliseconds."""
_COLOUR_TAGS = "colorspace", "color_range", "color_primaries", "color_trc"
_RGB_SPACE = 0
_FIELD_ORDERS = {"tff": 4, "bff": 5}
"""FFmpeg's AV_FIELD_TB and AV_FIELD_BT, which its own program writes for H.264."""
_FRAGMENTED = {
    "movflags": "delay_moov+default_base_moof",
    "frag_duration": "1000000",
    "flush_packets": "1",
}
"""An MP4 in pieces of one second, each with its own index, in place of one index at the end."""
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def upright_copy(pixels: DecodedFrame) -> av.VideoFrame:
    """Return an upright 8-bit YUV copy of a frame, with its colour tags and no other metadata."""
    source = _as_yuv(pixels.frame, pixels)
    planes = [pixels.orientation(plane) for plane in frame_planes(source)]
    height, width = planes[0].shape
    frame = av.VideoFrame(width, height, source.format.name)
    for target, plane in zip(frame_planes(frame), planes, strict=True):
        target[:] = plane
    return _copy_tags(frame, source, _COLOUR_TAGS)


def upright_rgb(pixels: DecodedFrame) -> np.ndarray:
    """Like ``pixels.rgb()``, but each field of an interlaced frame keeps its own colours."""
    if pixels.frame.interlaced_frame:
        with suppress(av.FFmpegError):  # FFmpeg's scaler refuses rare colour matrices.
            return pixels.orientation(convert_fields(pixels.frame, "rgb24").to_ndarray())
    return pixels.rgb()


def from_rgb(rgb: np.ndarray, original: DecodedFrame) -> av.VideoFrame:
    """Convert an RGB array to an 8-bit YUV frame, with the colour tags of ``original``."""
    frame = _as_yuv(av.VideoFrame.from_numpy_buffer(rgb, "rgb24"), original)
    return _copy_tags(frame, original.frame, _COLOUR_TAGS[2:])


def _as_yuv(frame: av.VideoFrame, original: DecodedFrame) -> av.VideoFrame:
    interlaced = original.frame.interlaced_frame
    # H.264 halves the colour's resolution only where the sides are even, in each field too.
    # Fields that are to become columns would share their colours.
    full = frame.width % 2 or frame.height % (4 if interlaced else 2)
    pixel_format = (
        "yuv444p" if full or (interlaced and original.orientation.transposed) else "yuv420p"
    )
    if frame.format.name == pixel_format:
        return frame
    rgb = frame.format.is_rgb or frame.format.has_palette or frame.colorspace == _RGB_SPACE
    if interlaced:
        matrix = {"out_color_matrix": "bt709"} if rgb else {}
        return convert_fields(frame, pixel_format, None, out_range="tv", **matrix)
    return reformat(
        frame,
        format=pixel_format,
        dst_colorspace=Colorspace.ITU709 if rgb else None,
        dst_color_range=ColorRange.MPEG,
        interpolation=_EXACT,
    )


def _copy_tags(
    target: av.VideoFrame, source: av.VideoFrame, tags: tuple[str, ...]
) -> av.VideoFrame:
    for tag in tags:
        setattr(target, tag, getattr(source, tag))
    return target


class VideoWriter:
    """Encodes frames on a background thread.

    All are scaled to the size of the first, and the video is interlaced if the first is.
    """

    def __init__(
        self,
        container: OutputContainer,
        form: ContainerFormat,
        quality: int,
        executor: BoundedExecutor,
        commit: Callable[[], object] | None = None,
    ) -> None:
        """``quality`` is from 1 to 100.

        ``commit`` is for a live run. It is called after each frame, and no frame is held back.
        """
        self._commit = commit
        self.container, self.form, self._executor = container, form, executor
        if form.video == "libx264":
            options = {"crf": str(round(51 - 0.35 * quality)), "preset": "veryfast"}
            options |= {"tune": "zerolatency"} if commit else {}
        else:
            options = {"crf": str(round(63 - 0.42 * quality)), "cpu-used": "5", "row-mt": "1"}
        stream = container.add_stream(form.video, options=options)
        assert isinstance(stream, av.VideoStream)
        self._stream, self._time_base = stream, _TIME_BASE
        self._next_pts: int | None = None
        self._field_order: FieldOrder | None = None
        self._deferred: list[Callable[[], object]] = []

    def write(self, frame: av.VideoFrame, time: float, original: DecodedFrame) -> None:
        """Queue a frame that was made from ``original``, to be shown at ``time`` seconds.

        The time is moved forward if need be, so that the frame comes after the previous one.
        """
        if self._next_pts is None:
            self._start(frame, original)
        frame = self._with_fields(frame, original)
        frame.pts = max(round(time / self._time_base), self._next_pts or 0)
        frame.time_base = self._time_base
        frame.duration = max(round(original.seconds / self._time_base), 1)
        self._next_pts = frame.pts + math.ceil(_MIN_STEP / self._time_base)
        self.enqueue(partial(self._encode, frame))

    def enqueue(self, work: Callable[[], object]) -> None:
        """Queue a call on the encoding thread, to run once the first frame has set the header."""
        self._deferred.append(work)
        if self._next_pts is not None:
            for waiting in self._deferred:
                self._executor.submit(waiting)
            self._deferred.clear()

    def finish(self) -> None:
        """Queue the flushing of the encoder."""
        self.enqueue(partial(self._encode, None))

    def _start(self, first: av.VideoFrame, original: DecodedFrame) -> None:
        encoder, rate = self._stream.codec_context, original.rate.limit_denominator(1001)
        if self.form.muxer == "avi":  # It has no timestamps, but a slot for each tick.
            self._time_base = 1 / rate
        encoder.framerate = rate
        encoder.time_base = self._time_base
        self._stream.time_base = self._time_base
        encoder.width = first.width
        encoder.height = first.height
        encoder.pix_fmt = first.format.name
        # With frames out of order, MP4 gets the length of a variable-rate video wrong.
        encoder.max_b_frames, encoder.thread_type = 0, "AUTO"
        for tag in _COLOUR_TAGS:
            setattr(encoder, tag, getattr(first, tag))
        # H.264 cannot hold two fields of different heights.
        self._field_order = None if first.height % 2 else upright_field_order(original)
        if self._field_order:
            encoder.flags |= Flags.interlaced_dct | Flags.interlaced_me
            encoder.field_order = _FIELD_ORDERS[self._field_order]
            if self.form.video == "libx264":
                encoder.options["x264-params"] = f"{self._field_order}=1"
        if original.aspect:
            encoder.sample_aspect_ratio = (
                1 / original.aspect if original.orientation.transposed else original.aspect
            )

    def _with_fields(self, frame: av.VideoFrame, original: DecodedFrame) -> av.VideoFrame:
        """Fit an interlaced frame to the encoder, which would blend its fields, and flag it."""
        encoder, order = self._stream.codec_context, upright_field_order(original)
        size = encoder.width, encoder.height
        if order and (frame.width, frame.height, frame.format.name) != (*size, encoder.pix_fmt):
            frame = convert_fields(frame, str(encoder.pix_fmt), size)
        return with_field_order(frame, order or self._field_order) if self._field_order else frame

    def _encode(self, frame: av.VideoFrame | None) -> None:
        self.container.mux(self._stream.encode(frame))
        if self._commit:
            self._commit()


class _Fragments:
    """Collects what the muxer writes, so that the file grows by whole fragments only."""

    def __init__(self, file: RecordFile) -> None:
        self._file, self._pending = file, list[bytes]()

    def write(self, content: bytes) -> None:
        self._pending.append(bytes(content))

    def commit(self) -> None:
        if content := b"".join(self._pending):
            self._file.append(content)
            self._pending.clear()


@contextmanager
def open_video(path: Path, outputs: Outputs, quality: int) -> Iterator[VideoWriter]:
    """Yield a writer of the format that the suffix names.

    The file appears if the block succeeds. That of a live run is there from the start, and can be
    played up to its last second however the run ends.
    """
    form = CONTAINER_FORMATS[path.suffix.lower()]
    with ExitStack() as stack:
        sink: Any
        if outputs.live:
            sink = _Fragments(stack.enter_context(outputs.open_records(path)))
            commit, options = sink.commit, dict(_FRAGMENTED)
        else:
            sink, commit, options = stack.enter_context(outputs.open(path)), None, {}
        container = av.open(sink, "w", format=form.muxer, container_options=options)
        try:
            with BoundedExecutor(1) as executor:
                writer = VideoWriter(container, form, quality, executor, commit)
                yield writer
                writer.finish()
            container.close()
            if commit:
                commit()
        except av.FFmpegError as error:
            raise EncodingError(f"{path}: cannot be encoded ({error.strerror})") from None
        finally:
            with suppress(av.FFmpegError, OSError, OutputError):
                container.close()
