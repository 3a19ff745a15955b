"""Carrying a video's sound into another file."""

from __future__ import annotations

import logging
from collections import defaultdict
from functools import partial
from typing import Any

import av

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import in_our_words
from gpudetect.video.decoding import RESTART, Recording
from gpudetect.video.encoding import VideoWriter

log = logging.getLogger("gpudetect")

_RATE = 48_000
_BITS_A_CHANNEL = 96_000


class _Clock:
    """Moves a stream's packets to the video's time, and keeps them in order."""

    def __init__(self, zero: float) -> None:
        self._zero = zero
        self._last: int | None = None

    def move(self, packet: av.Packet) -> None:
        if packet.dts is None:
            return
        tick = packet.time_base
        stamp = packet.dts - round(self._zero / tick)
        if self._last is not None and stamp <= self._last:
            if (self._last - stamp) * tick > RESTART:
                self._zero -= float((self._last + (packet.duration or 1) - stamp) * tick)
            stamp = max(packet.dts - round(self._zero / tick), self._last + 1)
        packet.pts = packet.dts = self._last = stamp


class Sound:
    """Copies each audio stream as it is or, if the container cannot hold it, encodes it anew."""

    def __init__(self, recording: Recording, writer: VideoWriter) -> None:
        self._writer = writer
        self._targets: dict[int, av.AudioStream] = {}
        self._copied: set[int] = set()
        self._clocks: dict[int, _Clock] = defaultdict(partial(_Clock, recording.zero))
        streams = recording.container.streams.audio
        known = [stream for stream in streams if stream.codec_context]
        if streams and not known:
            raise VideoError("its sound is in a codec that FFmpeg does not know")
        if len(known) < len(streams):
            log.warning("%s: a sound track in an unknown codec is left out", recording.origin.name)
        for stream in known:
            # A transport stream may announce sound that never comes.
            if stream.codec_context.sample_rate:
                target = self._targets[stream.index] = self._target(stream)
                target.disposition = stream.disposition
                target.metadata.update({"language": stream.language} if stream.language else {})

    def add(self, packet: av.Packet) -> None:
        """Take a packet of any of the input's streams. Those that are not sound are dropped."""
        index = packet.stream_index
        if index not in self._targets:
            return
        self._clocks[index].move(packet)
        if index in self._copied:
            packet.stream = self._targets[index]
            self._writer.later(partial(self._writer.container.mux, packet))
        else:
            self._recode(packet.stream, packet)

    def finish(self, recording: Recording) -> None:
        """Write what the decoders and encoders still hold."""
        for index in self._targets.keys() - self._copied:
            self._recode(recording.container.streams[index], None)
            self._writer.later(partial(self._encode, self._targets[index], None))

    def _target(self, stream: av.AudioStream) -> av.AudioStream:
        container, layout = self._writer.container, self._writer.layout
        if stream.codec_context.codec.canonical_name in layout.copied:
            self._copied.add(stream.index)
            return container.add_stream_from_template(stream)
        # Only AAC's encoder is given more than two channels: the others refuse many layouts.
        channels = stream.codec_context.channels
        if not (layout.audio == "aac" and channels in (6, 8)):
            channels = min(channels, 2)
        target = container.add_stream(
            layout.audio, _RATE, layout=f"{channels}c", bit_rate=_BITS_A_CHANNEL * channels
        )
        assert isinstance(target, av.AudioStream)
        return target

    def _recode(self, stream: Any, packet: av.Packet | None) -> None:
        with in_our_words():
            frames = stream.codec_context.decode(packet)
        for frame in frames:
            self._writer.later(partial(self._encode, self._targets[stream.index], frame))

    def _encode(self, target: av.AudioStream, frame: av.AudioFrame | None) -> None:
        self._writer.container.mux(target.encode(frame))
