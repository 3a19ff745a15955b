"""Decoding a recorded video frame by frame, up to its end or its first damage."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import main_stream, translate_ffmpeg_errors
from gpudetect.video.pictures import Picture
from gpudetect.video.pixels import DecodedFrame, Orientation
from gpudetect.video.sources import Input

DEFAULT_FRAME_RATE = Fraction(25)
"""Frames per second, for a video that does not state its rate."""
_DURATION_TOLERANCE = 0.2
"""Seconds by which an intact file may fall short of the duration in its header."""
_CANNOT_SEEK = "its index may be at its end, on a server that cannot seek: download it first"
RESTART_SECONDS = 0.25
"""A timestamp that goes back by more than this means that the timestamps have restarted."""


def _fraction(ratio: Any) -> Fraction | None:
    """Convert a PyAV ratio, which has its own type from version 19. Zero or unset gives None."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


class Timeline:
    """Counts a video stream's frames, and works out the time and orientation of each."""

    def __init__(self, stream: av.VideoStream, start_time: float | None) -> None:
        """``start_time`` is the timestamp, in seconds, of time 0. None means the first frame's."""
        self.rate = _fraction(stream.guessed_rate) or DEFAULT_FRAME_RATE
        self.count, self.time, self.next_time = 0, 0.0, 0.0
        self._time_base, self._start_time = _fraction(stream.time_base) or 1 / self.rate, start_time
        self._aspect = _fraction(stream.sample_aspect_ratio)
        self._rotation: int | None = None
        self._orientation = Orientation()

    def time_of(self, frame: av.VideoFrame) -> float:
        """Return the time in seconds that the frame would have if it were added next."""
        if (ticks := frame.best_effort_timestamp) is None:
            return self.next_time
        stamp = float(ticks * self._time_base)
        if self._start_time is None or stamp - self._start_time < self.time - RESTART_SECONDS:
            self._start_time = stamp - self.next_time
        return max(stamp - self._start_time, self.time)

    def add(self, frame: av.VideoFrame) -> DecodedFrame:
        """Count a frame, set `time` to its time, and return it with its display properties."""
        self.count, self.time = self.count + 1, self.time_of(frame)
        seconds = float(frame.duration * self._time_base or 1 / self.rate)
        self.next_time = self.time + seconds
        # Reading side data ties a frame into a cycle, which only the garbage collector frees.
        if frame.rotation != self._rotation:
            self._rotation, self._orientation = frame.rotation, Orientation.of(frame)
        return DecodedFrame(frame, self._orientation, seconds, self.rate, self._aspect)


class Recording:
    """The decoder of an opened video file, or of a URL that is not live."""

    def __init__(self, container: InputContainer, origin: Input) -> None:
        self.container, self.origin = container, origin
        self.stream = main_stream(container)
        self.stream.codec_context.thread_type = "AUTO"
        self.start_time = max(container.start_time or 0, 0) / av.time_base
        self.timeline = Timeline(self.stream, self.start_time)
        self._demuxer = container.format.name.partition(",")[0]
        self._duration = (container.duration or 0) / av.time_base

    def pictures(
        self, on_other_packet: Callable[[av.Packet], None] = lambda _: None
    ) -> Generator[Picture, None, None]:
        """Yield every frame, and pass the other streams' packets to ``on_other_packet``."""
        timeline = self.timeline
        try:
            for frame in self._frames(on_other_packet):
                if frame.is_corrupt:
                    raise VideoError("a frame could not be decoded whole")
                pixels = timeline.add(frame)
                share = min(timeline.next_time / self._duration, 1) if self._duration else 0
                yield Picture(self.origin, pixels, None, timeline.count - 1, timeline.time, share)
        except VideoError as error:
            if self.origin.kind == "url" and self._demuxer == "mov" and not timeline.count:
                raise VideoError(_CANNOT_SEEK) from None
            place = f"after {timeline.count} frames, at {timeline.next_time:.2f} s"
            raise VideoError(f"damaged {place} ({error})") from None
        if not timeline.count:
            raise VideoError("holds no frame that can be decoded")

    def _frames(self, on_other_packet: Callable[[av.Packet], None]) -> Iterator[av.VideoFrame]:
        packets, seen_keyframe = self._packets(), False
        while True:
            try:
                packet = next(packets, None)
            except VideoError:
                # The decoder still holds intact frames. They count up to the first that is missing.
                for frame in self._decode(None):
                    if (
                        self.timeline.time_of(frame)
                        > self.timeline.next_time + 0.5 / self.timeline.rate
                    ):
                        break
                    yield frame
                raise
            if packet is None:
                yield from self._decode(None)
                return
            if packet.stream_index != self.stream.index:
                on_other_packet(packet)
                continue
            seen_keyframe = seen_keyframe or packet.is_keyframe or bool(self.timeline.count)
            try:
                yield from self._decode(packet)
            except VideoError:
                if (
                    seen_keyframe
                ):  # A cut from a broadcast starts with frames that lack their key frame.
                    raise

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        with translate_ffmpeg_errors():
            return self.stream.codec_context.decode(packet)

    def _packets(self) -> Iterator[av.Packet]:
        """Yield the packets.

        Raises `VideoError` if the file is truncated, which FFmpeg does not.
        """
        demuxer = self._demuxer
        count, end, longest_step = 0, 0.0, 0.0
        with translate_ffmpeg_errors():
            for packet in self.container.demux():
                video = packet.stream_index == self.stream.index
                # Transport streams that were joined are marked at the seam, and decode well.
                if video and packet.is_corrupt and demuxer != "mpegts":
                    raise VideoError("the file is cut short")
                if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                    reach = float((ticks + (packet.duration or 0)) * packet.time_base)
                    longest_step = max(longest_step, reach - end) if count > 1 else 0
                    end = max(end, reach)
                if packet.size:
                    count += video
                    yield packet
        declared = {
            "avi": float(self.stream.frames * (self.stream.time_base or 0)),
            "flv": self._duration,
            "matroska": self._duration,
        }
        if end + longest_step + _DURATION_TOLERANCE < declared.get(demuxer, 0) or (
            demuxer == "mov" and count < len(self.stream.index_entries)
        ):
            raise VideoError("the file is cut short")
