"""One connection to a video source, and whether that source is a recording or live."""

from __future__ import annotations

import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from tempfile import TemporaryFile
from time import monotonic
from typing import Self

import av
from av.container import InputContainer
from av.format import Flags

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import main_stream, open_container, open_remote_file
from gpudetect.video.downloads import Client, Download
from gpudetect.video.hls import PartOpener, is_playlist, read_playlist
from gpudetect.video.sources import Input
from gpudetect.video.stills import JPEG_START

_PACE_WINDOW, _LIVE_PACE = 1.0, 1.5
"""A source is live if in so many seconds it sends no more than so many seconds of video."""
_LONGEST_BACKLOG, _LARGEST_BACKLOG = 120.0, 2**26
"""More seconds and bytes of video than a live server sends at once to a new viewer."""
_MP4_HEADER_BYTES = 4096


class Connection:
    """An opened file, URL or camera. ``download`` is an HTTP source's request, if already made.

    Attributes:
        container: What FFmpeg has opened.
        read_ahead: The packets that `is_recording` had to take from it.
    """

    def __init__(self, origin: Input, download: Download | None = None) -> None:
        self._origin, self._size_known = origin, False
        self.read_ahead: deque[av.Packet] = deque()
        with ExitStack() as opened:
            if origin.is_http:
                download = download or Download(Client(origin.location), origin.location)
                container = self._open_download(opened.enter_context(closing(download)), opened)
            else:
                container = open_container(origin)
            self.container: InputContainer = opened.enter_context(container)
            main_stream(container)  # A source without video is an error at once.
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def packets(self) -> Iterator[av.Packet]:
        """Yield the packets that are still to be read."""
        while self.read_ahead:
            yield self.read_ahead.popleft()
        yield from self.container.demux()

    def is_recording(self) -> bool:
        """Return whether the source has an end, so that every frame is to be read."""
        container, form = self.container, self.container.format.name
        if self._origin.kind != "url":
            return self._origin.kind != "camera"
        if form in ("dash", "hls", "rtsp"):
            return bool(container.duration)
        if form == "mpjpeg":
            return self._size_known
        if self._size_known or any(stream.frames for stream in container.streams.video):
            return True
        if form.startswith(("flv", "matroska")) and container.duration:
            return self._origin.is_http
        return self._origin.is_http and self._outruns_the_clock()

    def _open_download(self, download: Download, opened: ExitStack) -> InputContainer:
        if is_playlist(download):
            parts = PartOpener(download.client, self._origin.name)
            return open_remote_file(read_playlist(download), "hls", parts)
        if download.content_type == "multipart/x-mixed-replace":
            return open_remote_file(download, "mpjpeg")
        self._size_known = download.size is not None
        if download.peek(len(JPEG_START)) == JPEG_START:  # FFmpeg takes seconds to be sure.
            return open_remote_file(download, "mjpeg")
        if download.seekable() or not _has_index_last(download):
            return open_remote_file(download)
        copy = opened.enter_context(TemporaryFile())  # noqa: SIM115
        try:
            shutil.copyfileobj(download, copy)
            copy.seek(0)
        except OSError as error:
            raise VideoError(f"cannot be saved to a temporary file ({error.strerror})") from None
        return open_remote_file(copy)

    def _outruns_the_clock(self) -> bool:
        """Read ahead until the video ends, comes in real time, or is too far ahead to be live."""
        video = main_stream(self.container)
        timed = Flags.no_timestamps not in Flags(self.container.format.flags)
        arrivals = deque([(monotonic(), 0.0)])
        size, seconds, last = 0, 0.0, None
        try:
            for packet in self.container.demux():
                self.read_ahead.append(packet)
                size += packet.size
                if timed and packet.stream_index == video.index and packet.dts is not None:
                    step = 0 if last is None else float((packet.dts - last) * packet.time_base)
                    seconds, last = seconds + min(max(step, 0), _PACE_WINDOW), packet.dts
                if seconds > _LONGEST_BACKLOG or size > _LARGEST_BACKLOG:
                    return True
                arrivals.append((now := monotonic(), seconds))
                while arrivals[1][0] <= now - _PACE_WINDOW:
                    arrivals.popleft()
                waited, gained = now - arrivals[0][0], seconds - arrivals[0][1]
                if waited >= _PACE_WINDOW and gained <= _LIVE_PACE * waited:
                    return False
        except (av.FFmpegError, VideoError):
            return False
        return True


def _has_index_last(download: Download) -> bool:
    """Return whether it is an MP4 file whose frames come before the index that describes them."""
    if download.peek(8)[4:] != b"ftyp":
        return False
    before, frames, _ = download.peek(_MP4_HEADER_BYTES).partition(b"mdat")
    return bool(frames) and b"moov" not in before
