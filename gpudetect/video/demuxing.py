"""Reading a recording's packets past damage, and noticing the losses that FFmpeg passes over."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import av
from av.container import InputContainer

from gpudetect.video.containers import translate_ffmpeg_errors

_DURATION_TOLERANCE = 0.2
"""Seconds by which an intact file may fall short of the duration in its header."""
_MAX_FAILED_READS = 1000
"""After this many in a row, the demuxer is taken to be stuck."""
_MAX_HEADER_BYTES = 128
"""More than lies between two packets of an intact Matroska, AVI or FLV file, as a rule."""
_MARK_LEAD = 2
"""A loss in a transport stream is marked up to this many video packets before its own."""
_LONGEST_LOSS = 1.0
"""A transport stream that leaps more seconds than this to a key frame is two joined recordings."""
_MAX_HELD_PACKETS = 1000


class MarkedPacket(NamedTuple):
    """A packet, and what is known of damage to the video around it."""

    packet: av.Packet
    after_loss: bool = False
    """Whether video was lost just before it."""
    incomplete: bool = False
    """Whether some of it may be missing."""


class _FrameClock:
    """Finds the gaps in a video stream's timestamps."""

    def __init__(self, *, stores_dts: bool = True) -> None:
        self._stores_dts = stores_dts
        self._dts_due = self._pts_due = inf

    def missing_before(self, packet: av.Packet) -> float:
        """Take the next packet, and return the seconds of video that are missing before it."""
        dts, pts, duration = packet.dts, packet.pts, packet.duration
        if dts is None or not duration:
            return 0
        gap = dts - self._dts_due
        self._dts_due = dts + duration
        if pts is not None:
            # Matroska stores no DTS, and FFmpeg's guess shows a gap only some packets later.
            if packet.is_keyframe and not self._stores_dts:
                gap = max(gap, pts - self._pts_due)
            end = pts + duration
            self._pts_due = end if packet.is_keyframe else max(self._pts_due, end)
        return float(gap * packet.time_base) if gap > duration / 2 else 0


class Demuxer:
    """Iterates over the packets of all streams, as `MarkedPacket`.

    Attributes:
        name: FFmpeg's name for the container's format.
        duration: The seconds that the container declares, or 0.
        cut_short: Whether the end is missing. It is known once all packets have been read.
    """

    def __init__(
        self,
        container: InputContainer,
        video: av.VideoStream,
        demux: Callable[[], Iterator[av.Packet]],
    ) -> None:
        self.name = container.format.name.partition(",")[0]
        self.duration = (container.duration or 0) / av.time_base
        self.cut_short = False
        self._demux, self._video = demux, video
        self._count, self._end, self._longest_step = 0, 0.0, 0.0

    def __iter__(self) -> Iterator[MarkedPacket]:
        packets = self._read()
        if self.name in ("hls", "mpegts"):
            yield from self._with_transport_losses(packets)
        else:
            yield from self._with_file_losses(packets)
        self.cut_short |= self._ends_early()

    def _read(self) -> Iterator[MarkedPacket]:
        """Yield the packets that FFmpeg can read."""
        failures, lost = 0, False
        with translate_ffmpeg_errors():
            while failures < _MAX_FAILED_READS:
                try:
                    for packet in self._demux():
                        self._measure(packet)
                        if packet.size:
                            video = self._is_video(packet)
                            yield MarkedPacket(packet, lost and video)
                            failures, lost = 0, lost and not video
                    break
                except av.InvalidDataError:
                    failures, lost = failures + 1, True
        self.cut_short |= lost

    def _with_transport_losses(self, packets: Iterator[MarkedPacket]) -> Iterator[MarkedPacket]:
        """Mark where a transport stream's counter skips, but for seams between joined streams.

        FFmpeg marks a seam too, always `_MARK_LEAD` packets before the new part's key frame.
        """
        held: deque[MarkedPacket] = deque()
        ahead = reach = 0
        clock, at_seam = _FrameClock(), False

        def release() -> MarkedPacket:
            nonlocal ahead, reach
            packet, after_loss, _ = held.popleft()
            if not self._is_video(packet):
                return MarkedPacket(packet)
            ahead, reach = ahead - 1, reach - 1
            if packet.is_corrupt and not (ahead == _MARK_LEAD and at_seam):
                reach = _MARK_LEAD
            return MarkedPacket(packet, after_loss, incomplete=reach > 0)

        for marked in packets:
            held.append(marked)
            if self._is_video(packet := marked.packet):
                ahead, missing = ahead + 1, clock.missing_before(packet)
                at_seam = packet.is_keyframe and not 0 < missing <= _LONGEST_LOSS
            while ahead > _MARK_LEAD or len(held) > _MAX_HELD_PACKETS:
                yield release()
        while held:
            yield release()

    def _with_file_losses(self, packets: Iterator[MarkedPacket]) -> Iterator[MarkedPacket]:
        """Leave out incomplete packets, and mark where FFmpeg skipped both bytes and time."""
        resynchronises = self.name in ("avi", "flv", "matroska")
        position, clock = None, _FrameClock(stores_dts=self.name != "matroska")
        incomplete = skipped = False
        for packet, after_loss, _ in packets:
            if resynchronises and packet.pos is not None:
                skipped |= position is not None and packet.pos > position + _MAX_HEADER_BYTES
                position = packet.pos + packet.size
                position += sum(extra.data_size for extra in packet.iter_sidedata())
            if not self._is_video(packet):
                yield MarkedPacket(packet)
            elif packet.is_corrupt:
                incomplete = True
            else:
                late = clock.missing_before(packet) > 0
                yield MarkedPacket(packet, after_loss or incomplete or (skipped and late))
                incomplete = skipped = False
        self.cut_short |= incomplete

    def _is_video(self, packet: av.Packet) -> bool:
        return packet.stream_index == self._video.index

    def _measure(self, packet: av.Packet) -> None:
        if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
            reach = float((ticks + (packet.duration or 0)) * packet.time_base)
            step = reach - self._end if self._count > 1 else 0
            self._longest_step, self._end = max(self._longest_step, step), max(self._end, reach)
        self._count += bool(packet.size) and self._is_video(packet)

    def _ends_early(self) -> bool:
        if self.name == "mov":
            return self._count < len(self._video.index_entries)
        declared = {
            "avi": float(self._video.frames * (self._video.time_base or 0)),
            "flv": self.duration,
            "matroska": self.duration,
        }
        return self._end + self._longest_step + _DURATION_TOLERANCE < declared.get(self.name, 0)
