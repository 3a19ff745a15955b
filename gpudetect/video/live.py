"""A source that does not wait: it is read without pause, and opened again when it breaks."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from threading import Condition, Event, Thread
from time import monotonic
from typing import NamedTuple

import av
from av.container import InputContainer
from av.format import Flags

from gpudetect.io.errors import VideoError
from gpudetect.threads import PARTING_SECONDS
from gpudetect.video.containers import area_of, in_our_words, main_stream, open_container
from gpudetect.video.decoding import Timeline
from gpudetect.video.pictures import Picture
from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_POLL = 0.1
_BACKLOG = 8
"""With more packets than this waiting for the decoder, it jumps to the next key frame."""
_MOST_PACKETS = 1000
"""And with this many it jumps at once, since some cameras never send a key frame."""
_ONE_THREAD_PIXELS = 1920 * 1088
"""Only larger frames are decoded several at once, as each thread delays them by a frame."""


class _Waiting(NamedTuple):
    packet: av.Packet
    number: int
    """Counted from 0 over all connections."""
    decoder: av.VideoCodecContext
    timeline: Timeline
    arrival: float | None
    """Stands for the time in a format that has none, such as Motion JPEG."""


class Live:
    """One thread receives packets, so that the backlog is here and can be dropped."""

    def __init__(self, origin: Input, reconnect: float, stop: Event) -> None:
        self._origin, self._reconnect, self._stop = origin, reconnect, stop
        self._waiting: deque[_Waiting] = deque()
        self._change, self._closed = Condition(), Event()
        self._error: Exception | None = None
        self._received, self._began = 0, monotonic()

    def pictures(self, container: InputContainer) -> Generator[Picture, None, None]:
        """The frames of the opened source, and of each later connection to it."""
        thread = Thread(target=self._receive, args=(container,), daemon=True)
        thread.start()
        number, expected, time = 0, 0, 0.0
        try:
            while waiting := self._next():
                number += waiting.number - expected
                expected, timeline = waiting.number + 1, waiting.timeline
                frames = []
                with suppress(av.FFmpegError):  # Packets get lost, and the next key frame mends it.
                    frames = waiting.decoder.decode(waiting.packet)
                for frame in frames:
                    pixels = timeline.add(frame)
                    time = max(time, waiting.arrival or timeline.time)
                    yield Picture(self._origin, pixels, None, number, time, live=True)
                    number += 1
        finally:
            self._closed.set()
            thread.join(PARTING_SECONDS)

    def _next(self) -> _Waiting | None:
        with self._change:
            while not self._stop.is_set():
                if self._waiting:
                    return self._waiting.popleft()
                if self._error:
                    raise self._error
                self._change.wait(_POLL)
        return None

    def _receive(self, container: InputContainer | None) -> None:
        name = self._origin.name
        heard, pause = monotonic(), _FIRST_PAUSE
        try:
            while True:
                before, cause = self._received, "the stream ended"
                try:
                    with container or open_container(self._origin) as opened, in_our_words():
                        self._pump(opened, again=container is None)
                except VideoError as error:
                    cause = str(error)
                if self._closed.is_set():
                    return
                if container or self._received > before:
                    heard, pause = monotonic(), _FIRST_PAUSE
                    if self._reconnect:
                        log.warning("%s: %s; reconnecting", name, cause)
                if monotonic() - heard >= self._reconnect:
                    raise VideoError(f"lost, and not back in {self._reconnect:g} s ({cause})")
                if self._closed.wait(pause):
                    return
                container, pause = None, min(2 * pause, _LONGEST_PAUSE)
        except Exception as error:
            self._error = error

    def _pump(self, container: InputContainer, *, again: bool) -> None:
        stream = main_stream(container)
        decoder, timeline = stream.codec_context, Timeline(stream, None)
        decoder.thread_type = "AUTO" if area_of(stream) > _ONE_THREAD_PIXELS else "SLICE"
        if again:
            timeline.time = timeline.next_time = monotonic() - self._began
        untimed = Flags.no_timestamps in Flags(container.format.flags)
        for packet in container.demux(stream):
            if self._closed.is_set():
                return
            if not packet.size:
                continue
            if again:
                log.warning("%s: reconnected", self._origin.name)
                again = False
            arrival = monotonic() - self._began if untimed else None
            with self._change:
                if len(self._waiting) > (_BACKLOG if packet.is_keyframe else _MOST_PACKETS):
                    self._waiting.clear()
                self._waiting.append(_Waiting(packet, self._received, decoder, timeline, arrival))
                self._received += 1
                self._change.notify()
