"""Copying a video's audio into another file."""

from __future__ import annotations

import logging
from collections import defaultdict
from functools import partial
from typing import Any

import av

from gpudetect.io.errors import VideoError
from gpudetect.video.decoding import RESTART_SECONDS, Recording
from gpudetect.video.edits import SoundEdits
from gpudetect.video.encoding import VideoWriter

log = logging.getLogger("gpudetect")

_SAMPLE_RATE = 48_000
_BIT_RATE_PER_CHANNEL = 96_000


class _TimestampShifter:
    """Shifts an audio stream's timestamps to start with the video, and keeps them increasing."""

    def __init__(self, start_time: float) -> None:
        self._start_time = start_time
        self._last: int | None = None

    def shift(self, packet: av.Packet) -> None:
        if packet.dts is None:
            return
        tick = packet.time_base
        stamp = packet.dts - round(self._start_time / tick)
        if self._last is not None and stamp <= self._last:
            if (self._last - stamp) * tick > RESTART_SECONDS:
                self._start_time -= float((self._last + (packet.duration or 1) - stamp) * tick)
            stamp = max(packet.dts - round(self._start_time / tick), self._last + 1)
        packet.pts = packet.dts = self._last = stamp


def _silence(like: av.AudioFrame, seconds: float) -> av.AudioFrame:
    """Return a silent frame to stand in place of another."""
    frame = av.AudioFrame(like.format, like.layout, max(round(seconds * like.sample_rate), 1))
    frame.sample_rate, frame.pts, frame.time_base = like.sample_rate, like.pts, like.time_base
    zero = b"\x80" if like.format.name.startswith("u8") else b"\0"
    for plane in frame.planes:
        plane.update(zero * plane.buffer_size)
    return frame


class AudioCopier:
    """Copies each audio stream unchanged, or else transcodes it.

    It is transcoded if the output cannot hold its codec, or if an edit list skips some of it:
    packets hold the sound that was cut, and only a decoder leaves out exactly that. The last packet
    before a cut is left out of a copy, and is silent in transcoded sound.
    """

    def __init__(self, recording: Recording, writer: VideoWriter) -> None:
        self._writer = writer
        self._targets: dict[int, av.AudioStream] = {}
        self._copied: set[int] = set()
        self._edits: dict[int, SoundEdits] = {}
        self._undecodable = self._refused = 0
        self._shifters: dict[int, _TimestampShifter] = defaultdict(
            partial(_TimestampShifter, recording.start_time)
        )
        streams = recording.container.streams.audio
        known = [stream for stream in streams if stream.codec_context]
        if streams and not known:
            raise VideoError("its sound is in a codec that FFmpeg does not know")
        if len(known) < len(streams):
            log.warning("%s: a sound track in an unknown codec is left out", recording.origin.name)
        for stream in known:
            # A transport stream may announce sound that never comes.
            if stream.codec_context.sample_rate:
                target = self._targets[stream.index] = self._add_output_stream(stream)
                target.disposition = stream.disposition
                target.metadata.update({"language": stream.language} if stream.language else {})

    def add(self, packet: av.Packet) -> None:
        """Write a packet of the input if it is audio, and ignore it otherwise."""
        index = packet.stream_index
        if index not in self._targets:
            return
        seconds_to_cut = self._edits[index].seconds_to_cut(packet)
        if index not in self._copied:
            if not packet.is_discard:
                self._shifters[index].shift(packet)
            self._transcode(packet.stream, packet, seconds_to_cut)
        elif seconds_to_cut is None:
            self._shifters[index].shift(packet)
            packet.stream = self._targets[index]
            self._writer.enqueue(partial(self._mux, packet))

    def finish(self, recording: Recording) -> None:
        """Flush the decoders and encoders of the transcoded streams."""
        for index in self._targets.keys() - self._copied:
            self._transcode(recording.container.streams[index], None)
            self._writer.enqueue(partial(self._encode, self._targets[index], None))
        self._writer.enqueue(partial(self._report_damage, recording.origin.name))

    def _report_damage(self, name: str) -> None:
        if count := self._undecodable + self._refused:
            log.warning("%s: damaged packets of sound are left out: %d", name, count)

    def _mux(self, packet: av.Packet) -> None:
        try:
            self._writer.container.mux(packet)
        except (av.InvalidDataError, av.PatchWelcomeError):  # The muxer parses its header.
            self._refused += 1

    def _add_output_stream(self, stream: av.AudioStream) -> av.AudioStream:
        container, form = self._writer.container, self._writer.form
        edits = self._edits[stream.index] = SoundEdits(stream)
        if stream.codec_context.codec.canonical_name in form.copied and not edits.skips:
            self._copied.add(stream.index)
            return container.add_stream_from_template(stream)
        # Only AAC's encoder is given more than two channels: the others refuse many layouts.
        channels = stream.codec_context.channels
        if not (form.audio == "aac" and channels in (6, 8)):
            channels = min(channels, 2)
        target = container.add_stream(
            form.audio,
            _SAMPLE_RATE,
            layout=f"{channels}c",
            bit_rate=_BIT_RATE_PER_CHANNEL * channels,
        )
        assert isinstance(target, av.AudioStream)
        return target

    def _transcode(
        self, stream: Any, packet: av.Packet | None, seconds_to_cut: float | None = None
    ) -> None:
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._undecodable += 1
            return
        if seconds_to_cut is not None:
            frames = [_silence(frame, seconds_to_cut) for frame in frames[:1]]
        for frame in frames:
            self._writer.enqueue(partial(self._encode, self._targets[stream.index], frame))

    def _encode(self, target: av.AudioStream, frame: av.AudioFrame | None) -> None:
        self._writer.container.mux(target.encode(frame))
