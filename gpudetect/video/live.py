"""Reading a camera or live stream: dropping frames to keep up, and reconnecting when it breaks."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Generator
from threading import Condition, Event, Thread
from time import monotonic
from typing import NamedTuple

import av
from av.format import Flags

from gpudetect.io.errors import VideoError
from gpudetect.threads import JOIN_TIMEOUT
from gpudetect.video.connections import Connection
from gpudetect.video.containers import frame_area, main_stream, translate_ffmpeg_errors
from gpudetect.video.damage import TolerantDecoder
from gpudetect.video.decoding import Timeline
from gpudetect.video.pictures import Picture
from gpudetect.video.replays import ReplayFilter
from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_POLL = 0.1
_SKIP_TO_KEYFRAME_PACKETS = 8
"""With more packets than this queued, a new key frame replaces the whole queue."""
_MAX_PACKETS = 1000
"""With more than this, any new packet does, since some cameras never send a key frame."""
_ONE_THREAD_PIXELS = 1920 * 1088
"""Only larger frames use frame threading, as each thread adds a frame of latency."""


class _QueuedPacket(NamedTuple):
    packet: av.Packet
    number: int
    """Counted from 0 over all connections."""
    decoder: TolerantDecoder
    timeline: Timeline
    arrival: float | None
    """Seconds from the start to its arrival, in a format without timestamps, as MJPEG is."""


class LiveSource:
    """Decodes a live source, retrying a broken connection for up to ``reconnect`` seconds.

    A thread receives packets without pause. So they queue up here, where they can be dropped, and
    not in the network's buffers.

    An HTTP source that gives the same packets twice, from start to end, is a file, and ends.
    """

    def __init__(self, origin: Input, reconnect: float, stop: Event) -> None:
        self._origin, self._reconnect, self._stop = origin, reconnect, stop
        self._queue: deque[_QueuedPacket] = deque()
        self._condition, self._closed = Condition(), Event()
        self._error: Exception | None = None
        self._replays, self._ended = ReplayFilter(), False
        self._received, self._began = 0, monotonic()

    def pictures(self, connection: Connection) -> Generator[Picture, None, None]:
        """Yield the frames of the opened source, and of each later connection to it."""
        thread = Thread(target=self._receive, args=(connection,), daemon=True)
        thread.start()
        number, expected, time = 0, 0, 0.0
        try:
            while queued := self._next():
                if queued.number > expected:
                    queued.decoder.note_loss()
                number += queued.number - expected
                expected, timeline, packet = queued.number + 1, queued.timeline, queued.packet
                for frame, damaged in queued.decoder.decode(packet, incomplete=packet.is_corrupt):
                    pixels = timeline.add(frame)
                    time = max(time, queued.arrival or timeline.time)
                    yield Picture(
                        self._origin, pixels, None, number, time, live=True, damaged=damaged
                    )
                    number += 1
        finally:
            self._closed.set()
            thread.join(JOIN_TIMEOUT)

    def _next(self) -> _QueuedPacket | None:
        with self._condition:
            while not self._stop.is_set():
                if self._queue:
                    return self._queue.popleft()
                if self._error:
                    raise self._error
                if self._ended:
                    break
                self._condition.wait(_POLL)
        return None

    def _receive(self, connection: Connection | None) -> None:
        name = self._origin.name
        last_received, pause = monotonic(), _FIRST_PAUSE
        try:
            while True:
                before, cause = self._received, "the stream ended"
                try:
                    with (
                        connection or Connection(self._origin) as opened,
                        translate_ffmpeg_errors(),
                    ):
                        self._read_packets(opened, reconnected=connection is None)
                    self._ended = self._replays.repeated_all()
                except VideoError as error:
                    cause = str(error)
                if self._closed.is_set() or self._ended:
                    return
                if connection or self._received > before:
                    last_received, pause = monotonic(), _FIRST_PAUSE
                    if self._reconnect:
                        log.warning("%s: %s; reconnecting", name, cause)
                if monotonic() - last_received >= self._reconnect:
                    raise VideoError(f"lost, and not back in {self._reconnect:g} s ({cause})")
                if self._closed.wait(pause):
                    return
                connection, pause = None, min(2 * pause, _LONGEST_PAUSE)
        except Exception as error:
            self._error = error

    def _read_packets(self, connection: Connection, *, reconnected: bool) -> None:
        container = connection.container
        stream = main_stream(container)
        context, timeline = stream.codec_context, Timeline(stream, None)
        context.thread_type = "AUTO" if frame_area(stream) > _ONE_THREAD_PIXELS else "SLICE"
        decoder = TolerantDecoder(context)
        if reconnected:
            timeline.time = timeline.next_time = monotonic() - self._began
        untimed = Flags.no_timestamps in Flags(container.format.flags)
        self._replays.restart()
        for packet in connection.packets():
            if self._closed.is_set():
                return
            if packet.stream_index != stream.index or not packet.size:
                continue
            if self._origin.is_http and self._replays.is_repeat(packet):
                continue
            if reconnected:
                log.warning("%s: reconnected", self._origin.name)
                reconnected = False
            arrival = monotonic() - self._began if untimed else None
            with self._condition:
                if len(self._queue) > (
                    _SKIP_TO_KEYFRAME_PACKETS if packet.is_keyframe else _MAX_PACKETS
                ):
                    self._queue.clear()
                self._queue.append(
                    _QueuedPacket(packet, self._received, decoder, timeline, arrival)
                )
                self._received += 1
                self._condition.notify()
