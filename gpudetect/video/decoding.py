"""A recording, frame for frame, up to its end or its first damage."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import in_our_words, main_stream
from gpudetect.video.pictures import Picture
from gpudetect.video.pixels import Decoded, Turn
from gpudetect.video.sources import Input

USUAL_RATE = Fraction(25)
"""Frames a second, where a video does not say."""
_SLACK = 0.2
"""Seconds by which a sound file may fall short of the length in its header."""
_CANNOT_SEEK = "its index may be at its end, on a server that cannot seek: download it first"
RESTART = 0.25
"""A step back of this many seconds means that the timestamps began again."""


def _fraction(ratio: Any) -> Fraction | None:
    """PyAV 19 has a type of its own for ratios."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


class Timeline:
    """Numbers a video stream's frames, and gives each its time and its turn."""

    def __init__(self, stream: av.VideoStream, zero: float | None) -> None:
        """``zero`` is the timestamp, in seconds, of time 0. By default the first frame has it."""
        self.rate = _fraction(stream.guessed_rate) or USUAL_RATE
        self.count, self.time, self.next_time = 0, 0.0, 0.0
        self._tick, self._zero = _fraction(stream.time_base) or 1 / self.rate, zero
        self._aspect = _fraction(stream.sample_aspect_ratio)
        self._rotation: int | None = None
        self._turn = Turn()

    def stamp(self, frame: av.VideoFrame) -> float:
        """The time that the frame would have if it came next."""
        if (ticks := frame.best_effort_timestamp) is None:
            return self.next_time
        stamp = float(ticks * self._tick)
        if self._zero is None or stamp - self._zero < self.time - RESTART:
            self._zero = stamp - self.next_time
        return max(stamp - self._zero, self.time)

    def add(self, frame: av.VideoFrame) -> Decoded:
        """Count a frame, and set `time` to its own."""
        self.count, self.time = self.count + 1, self.stamp(frame)
        seconds = float(frame.duration * self._tick or 1 / self.rate)
        self.next_time = self.time + seconds
        # Reading side data ties a frame into a cycle, which only the garbage collector frees.
        if frame.rotation != self._rotation:
            self._rotation, self._turn = frame.rotation, Turn.of(frame)
        return Decoded(frame, self._turn, seconds, self.rate, self._aspect)


class Recording:
    """The pictures of an opened file, or of a URL that has an end."""

    def __init__(self, container: InputContainer, origin: Input) -> None:
        self.container, self.origin = container, origin
        self.stream = main_stream(container)
        self.stream.codec_context.thread_type = "AUTO"
        self.zero = max(container.start_time or 0, 0) / av.time_base
        self.timeline = Timeline(self.stream, self.zero)
        self._layout = container.format.name.partition(",")[0]
        self._length = (container.duration or 0) / av.time_base

    def pictures(
        self, others: Callable[[av.Packet], None] = lambda _: None
    ) -> Generator[Picture, None, None]:
        """Every frame. ``others`` is given the packets of the other streams as they pass."""
        timeline = self.timeline
        try:
            for frame in self._frames(others):
                if frame.is_corrupt:
                    raise VideoError("a frame could not be decoded whole")
                pixels = timeline.add(frame)
                share = min(timeline.next_time / self._length, 1) if self._length else 0
                yield Picture(self.origin, pixels, None, timeline.count - 1, timeline.time, share)
        except VideoError as error:
            if self.origin.kind == "url" and self._layout == "mov" and not timeline.count:
                raise VideoError(_CANNOT_SEEK) from None
            place = f"after {timeline.count} frames, at {timeline.next_time:.2f} s"
            raise VideoError(f"damaged {place} ({error})") from None
        if not timeline.count:
            raise VideoError("holds no frame that can be decoded")

    def _frames(self, others: Callable[[av.Packet], None]) -> Iterator[av.VideoFrame]:
        packets, keyed = self._packets(), False
        while True:
            try:
                packet = next(packets, None)
            except VideoError:
                # The decoder still holds sound frames. They count up to the first that is missing.
                for frame in self._decode(None):
                    if (
                        self.timeline.stamp(frame)
                        > self.timeline.next_time + 0.5 / self.timeline.rate
                    ):
                        break
                    yield frame
                raise
            if packet is None:
                yield from self._decode(None)
                return
            if packet.stream_index != self.stream.index:
                others(packet)
                continue
            keyed = keyed or packet.is_keyframe or bool(self.timeline.count)
            try:
                yield from self._decode(packet)
            except VideoError:
                if keyed:  # A cut from a broadcast starts with frames that lack their key frame.
                    raise

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        with in_our_words():
            return self.stream.codec_context.decode(packet)

    def _packets(self) -> Iterator[av.Packet]:
        """Raises `VideoError` at a cut, which FFmpeg takes for the end."""
        layout = self._layout
        count, end, longest_step = 0, 0.0, 0.0
        with in_our_words():
            for packet in self.container.demux():
                video = packet.stream_index == self.stream.index
                # Transport streams that were joined are marked at the seam, and decode well.
                if video and packet.is_corrupt and layout != "mpegts":
                    raise VideoError("the file is cut short")
                if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                    reach = float((ticks + (packet.duration or 0)) * packet.time_base)
                    longest_step = max(longest_step, reach - end) if count > 1 else 0
                    end = max(end, reach)
                if packet.size:
                    count += video
                    yield packet
        promised = {
            "avi": float(self.stream.frames * (self.stream.time_base or 0)),
            "flv": self._length,
            "matroska": self._length,
        }
        if end + longest_step + _SLACK < promised.get(layout, 0) or (
            layout == "mov" and count < len(self.stream.index_entries)
        ):
            raise VideoError("the file is cut short")
