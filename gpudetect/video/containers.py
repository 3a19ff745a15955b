"""Opening a file, URL or camera with FFmpeg, as that and nothing else."""

from __future__ import annotations

import errno
import ssl
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from gpudetect.io.errors import VideoError
from gpudetect.io.limit import MAX_PIXELS
from gpudetect.video.sources import Input

TIMEOUT = 10.0
"""Seconds of silence after which a connection counts as broken."""

# FFmpeg also takes playlists and name patterns, which lead to other files, and shows text as video.
_FILE = {
    "protocol_whitelist": "file",
    "format_whitelist": "asf,avi,dhav,dv,flv,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,"
    "mpegts,mpegvideo,mpjpeg,mxf,nut,obu,ogg,yuv4mpegpipe",
}
_NETWORK = {
    "protocol_whitelist": "crypto,http,httpproxy,https,rtmp,rtmps,rtp,srt,tcp,tls,udp",
    "pattern_type": "none",
    "rtsp_flags": "prefer_tcp",
    "tls_verify": "1",
    "analyzeduration": "1000000",
    "fpsprobesize": "0",
}
# Cameras write tags that are not UTF-8. PyAV 18 must be told to take them, and 19 cannot be told.
_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_UNTRUSTED = "no secure connection: if its certificate is its own, name it in SSL_CERT_FILE"
_UNKNOWN = "not an image or video in a known format, or cut short before its index"

# Each protocol takes its own of the options above, and PyAV 19 warns of the rest.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def open_container(origin: Input) -> InputContainer:
    """The opened input. Raises `VideoError`."""
    location = origin.location
    settings: dict[str, Any] = {"timeout": TIMEOUT}
    if origin.kind == "camera":
        if sys.platform != "linux":
            raise VideoError("cameras are read on Linux only: serve this one as a stream")
        settings["format"] = "v4l2"
    elif origin.kind == "url":
        authorities = ssl.get_default_verify_paths().cafile
        settings["container_options"] = _NETWORK | ({"ca_file": authorities} if authorities else {})
    else:
        location, settings = f"file:{Path(location).absolute()}", {"container_options": _FILE}
    with in_our_words():
        try:
            return av.open(location, "r", **settings, **_TAGS)
        except (av.InvalidDataError, av.ArgumentError, av.EOFError):
            raise VideoError(_UNKNOWN) from None
        except OSError as error:
            if error.errno == errno.EIO and location.startswith(("https:", "rtmps:", "rtsps:")):
                raise VideoError(_UNTRUSTED) from None
            raise


def moving_streams(container: InputContainer) -> list[av.VideoStream]:
    """The video streams that are not cover pictures or thumbnails."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & stills]


def main_stream(container: InputContainer) -> av.VideoStream:
    """The largest of `moving_streams`."""
    if not (videos := moving_streams(container)):
        raise VideoError("holds no video")
    if not (known := [stream for stream in videos if stream.codec_context]):
        raise VideoError("its video is in a codec that FFmpeg cannot decode")
    stream = max(known, key=area_of)
    stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
    return stream


def area_of(stream: av.VideoStream) -> int:
    """The pixels of a frame."""
    return stream.codec_context.width * stream.codec_context.height


def is_recording(container: InputContainer) -> bool:
    """Whether what a URL serves has an end."""
    if container.format.name in ("dash", "hls", "rtsp"):
        return bool(container.duration)
    if container.format.name == "mpjpeg":
        return False
    return bool(container.size) or any(stream.frames for stream in container.streams.video)


@contextmanager
def in_our_words() -> Iterator[None]:
    """Turn FFmpeg's errors, which quote the URL with its password, into `VideoError`."""
    try:
        yield
    except av.ExitError:
        raise VideoError(f"no answer for {TIMEOUT:g} seconds") from None
    except av.FFmpegError as error:
        raise VideoError(error.strerror) from None
