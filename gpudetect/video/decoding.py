"""Decoding a recorded video frame by frame, going on past damage."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import main_stream
from gpudetect.video.damage import MarkedFrame, TolerantDecoder, mark_b_frames
from gpudetect.video.demuxing import Demuxer
from gpudetect.video.pictures import Damage, Picture
from gpudetect.video.pixels import DecodedFrame, FrameCopier, Orientation
from gpudetect.video.sources import Input

DEFAULT_FRAME_RATE = Fraction(25)
"""Frames per second, for a video that does not state its rate."""
_CANNOT_SEEK = "its index may be at its end, on a server that cannot seek: download it first"
RESTART_SECONDS = 0.25
"""A timestamp that goes back by more than this means that the timestamps have restarted."""


def _fraction(ratio: Any) -> Fraction | None:
    """Convert a PyAV ratio, which has its own type. Zero or unset gives None."""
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
    """The decoder of an opened video file, or of a URL that is not live.

    Every reading of a file gives the same frames and pixels, however it is damaged. That takes
    decoding on one thread. With ``threaded`` it is faster, and the same only for an intact file.
    ``packets`` stands in for the container's ``demux``, if some were read already.
    """

    def __init__(
        self,
        container: InputContainer,
        origin: Input,
        *,
        threaded: bool = False,
        packets: Callable[[], Iterator[av.Packet]] | None = None,
    ) -> None:
        self.container, self.origin, self._threaded = container, origin, threaded
        self.stream = main_stream(container)
        self.stream.codec_context.thread_type = "AUTO"
        self.stream.codec_context.thread_count = 0 if threaded else 1
        self.start_time = max(container.start_time or 0, 0) / av.time_base
        self.timeline = Timeline(self.stream, self.start_time)
        self._demuxer = Demuxer(container, self.stream, packets or container.demux)
        self._decoder = TolerantDecoder(self.stream.codec_context)
        self._copy = FrameCopier()
        self._damaged_frames = 0
        self._first_damage: float | None = None
        self._loss_time = 0.0

    @property
    def damage(self) -> Damage | None:
        """What was wrong with the part that has been read, if anything."""
        start, cut_short = self._first_damage, self._demuxer.cut_short
        if start is None and not cut_short:
            return None
        return Damage(start, self._damaged_frames, self.timeline.count, cut_short)

    def pictures(
        self, on_other_packet: Callable[[av.Packet], None] = lambda _: None
    ) -> Generator[Picture, None, None]:
        """Yield every frame that can be decoded, and pass on the other streams' packets.

        Raises `VideoError` if there is none, or if the disk or the network fails.
        """
        timeline, duration = self.timeline, self._demuxer.duration
        try:
            for frame, damaged in mark_b_frames(self._frames(on_other_packet)):
                pixels = timeline.add(frame)
                self._damaged_frames += damaged
                if damaged and self._first_damage is None:
                    self._first_damage = timeline.time
                share = min(timeline.next_time / duration, 1) if duration else 0
                number, time = timeline.count - 1, timeline.time
                yield Picture(self.origin, pixels, None, number, time, share, damaged=damaged)
        except VideoError as error:
            place = f"after {timeline.count} frames, at {timeline.next_time:.2f} s"
            raise VideoError(f"cannot be read {place} ({error})") from None
        if not timeline.count:
            remote_mp4 = self.origin.kind == "url" and self._demuxer.name == "mov"
            raise VideoError(_CANNOT_SEEK if remote_mp4 else "holds no frame that can be decoded")

    def _frames(self, on_other_packet: Callable[[av.Packet], None]) -> Iterator[MarkedFrame]:
        for packet, after_loss, incomplete in self._demuxer:
            if packet.stream_index != self.stream.index:
                on_other_packet(packet)
                continue
            if not self._decoder.found_damage:
                self._loss_time = self.timeline.next_time
            if after_loss:
                self._decoder.note_loss()
            yield from self._decode(packet, incomplete=incomplete)
        yield from self._decode(None)
        if self._decoder.found_damage and self._first_damage is None:
            self._first_damage = self._loss_time

    def _decode(self, packet: av.Packet | None, *, incomplete: bool = False) -> list[MarkedFrame]:
        frames = self._decoder.decode(packet, incomplete=incomplete)
        if self._threaded:
            return frames
        # What a decoder cannot decode keeps the old contents of a buffer that it reuses. If frames
        # left in those buffers, the old contents would depend on when our caller dropped them.
        return [MarkedFrame(self._copy(frame), damaged) for frame, damaged in frames]
