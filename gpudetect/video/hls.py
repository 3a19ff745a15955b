"""Fetching the playlists, keys and segments that FFmpeg's HLS demuxer asks for."""

from __future__ import annotations

import io
import logging
import re
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

import av

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import translate_ffmpeg_errors
from gpudetect.video.downloads import Client, Download, NotFoundError

log = logging.getLogger("gpudetect")

_SIGNATURE = b"#EXTM3U"
_MAX_PLAYLIST_BYTES = 2**26
_ADDRESS = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]+', re.MULTILINE)
_ENCRYPTED = "crypto+"


def is_playlist(download: Download) -> bool:
    """Return whether an unread download is an HLS playlist."""
    return download.peek(len(_SIGNATURE)) == _SIGNATURE


def read_playlist(download: Download) -> io.BytesIO:
    """Return a playlist with absolute addresses, since FFmpeg cannot see a redirection."""
    with closing(download):
        text = download.peek(_MAX_PLAYLIST_BYTES).decode(errors="replace")
    text = _ADDRESS.sub(lambda address: urljoin(download.location, address[0]), text)
    playlist = io.BytesIO(text.encode())
    playlist.name = download.name  # FFmpeg asks for it again by this name while it is live.
    return playlist


class PartOpener:
    """The ``io_open`` of PyAV for one HLS source, whose ``name`` is for warnings."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name

    def __call__(self, url: str, _flags: int, options: dict[str, str]) -> Download | io.BytesIO:
        """Open a part. One that is missing is skipped, and any other failure ends the reading."""
        try:
            if not self._client.failed:
                return self._open(url, options)
        except NotFoundError as error:
            log.warning("%s: a part of its playlist is skipped: %s", self._name, error)
        except VideoError:
            self._client.failed = True
            raise
        return io.BytesIO()

    def _open(self, url: str, options: dict[str, str]) -> Download | io.BytesIO:
        start, end = int(options.get("offset", 0)), int(options.get("end_offset", 0)) or None
        download = Download(self._client, url.removeprefix(_ENCRYPTED), start, end)
        if url.startswith(_ENCRYPTED):
            return _decrypted(download, options["key"], options["iv"])
        return read_playlist(download) if is_playlist(download) else download


def _decrypted(segment: Download, key: str, iv: str) -> io.BytesIO:
    """Decrypt AES-128 with FFmpeg's ``crypto`` protocol, which reads only from an address."""
    options = {"key": key, "iv": iv}
    with closing(segment), TemporaryDirectory() as folder, translate_ffmpeg_errors():
        with (path := Path(folder, "segment")).open("wb") as file:
            shutil.copyfileobj(segment, file)
        with av.open(f"crypto+file:{path}", "r", "data", container_options=options) as container:
            return io.BytesIO(b"".join(map(bytes, container.demux())))
