"""Opening files, URLs and cameras with FFmpeg, limited to the protocols that each one needs."""

from __future__ import annotations

import errno
import ssl
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from gpudetect.io.errors import VideoError
from gpudetect.io.limit import MAX_PIXELS
from gpudetect.video.downloads import TIMEOUT
from gpudetect.video.sources import Input

# FFmpeg also takes playlists and name patterns, which lead to other files, and shows text as video.
_FILE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "asf,avi,dhav,dv,flv,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,"
    "mpegts,mpegvideo,mpjpeg,mxf,nut,obu,ogg,yuv4mpegpipe",
}
_NETWORK_OPTIONS = {
    "protocol_whitelist": "crypto,http,httpproxy,https,rtmp,rtmps,rtp,srt,tcp,tls,udp",
    "pattern_type": "none",
    "rtsp_flags": "prefer_tcp",
    "tls_verify": "1",
    "analyzeduration": "1000000",
    "fpsprobesize": "0",
}
_REMOTE_FILE_OPTIONS = _NETWORK_OPTIONS | {
    "protocol_whitelist": "rtp,udp",  # For an SDP file. All else is fetched by us.
    "http_persistent": "0",
    "http_multiple": "0",
}
_UNTRUSTED = "no secure connection: if its certificate is its own, name it in SSL_CERT_FILE"
_NO_PROTOCOL = (
    "this build of PyAV lacks the {} protocol: relay the stream as RTSP or UDP, "
    "or build PyAV against an FFmpeg that has it"
)
_UNKNOWN = "not an image or video in a known format, or cut short before its index"

# Each protocol takes its own of the options above, and PyAV warns of the rest.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def open_container(origin: Input) -> InputContainer:
    """Open a video file, a camera, or a URL that is not HTTP. Raises `VideoError`."""
    location = origin.location
    settings: dict[str, Any] = {"timeout": TIMEOUT}
    if origin.kind == "camera":
        if sys.platform != "linux":
            raise VideoError("cameras are read on Linux only: serve this one as a stream")
        settings["format"] = "v4l2"
    elif origin.kind == "url":
        authorities = ssl.get_default_verify_paths().cafile
        settings["container_options"] = _NETWORK_OPTIONS | (
            {"ca_file": authorities} if authorities else {}
        )
    else:
        location = f"file:{Path(location).absolute()}"
        settings = {"container_options": _FILE_OPTIONS}
    with translate_ffmpeg_errors():
        try:
            return _open(location, settings)
        except av.ProtocolNotFoundError:
            raise VideoError(_NO_PROTOCOL.format(location.partition(":")[0].upper())) from None
        except OSError as error:
            if error.errno == errno.EIO and location.startswith(("rtmps:", "rtsps:")):
                raise VideoError(_UNTRUSTED) from None
            raise


def open_remote_file(
    file: object, form: str | None = None, open_part: Callable[..., object] | None = None
) -> InputContainer:
    """Open a binary file whose bytes come from a server. Raises `VideoError`.

    ``form`` is FFmpeg's name for its format, if known. ``open_part`` opens what a playlist names.
    """
    settings = {"timeout": TIMEOUT, "container_options": _REMOTE_FILE_OPTIONS}
    with translate_ffmpeg_errors():
        return _open(file, settings | {"format": form, "io_open": open_part})


def _open(source: Any, settings: dict[str, Any]) -> InputContainer:
    try:
        return av.open(source, "r", **settings)
    except (av.InvalidDataError, av.ArgumentError, av.EOFError):
        raise VideoError(_UNKNOWN) from None


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams, without cover pictures and thumbnails."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & stills]


def main_stream(container: InputContainer) -> av.VideoStream:
    """Return the video stream with the largest frames. Raises `VideoError` if there is none."""
    if not (videos := video_streams(container)):
        raise VideoError("holds no video")
    if not (known := [stream for stream in videos if stream.codec_context]):
        raise VideoError("its video is in a codec that FFmpeg cannot decode")
    stream = max(known, key=frame_area)
    stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
    return stream


def frame_area(stream: av.VideoStream) -> int:
    """Return the number of pixels in one frame of the stream."""
    return stream.codec_context.width * stream.codec_context.height


@contextmanager
def translate_ffmpeg_errors() -> Iterator[None]:
    """Turn FFmpeg's errors into `VideoError`, leaving out the URL, which may hold a password."""
    try:
        yield
    except av.ExitError:
        raise VideoError(f"no answer for {TIMEOUT:g} seconds") from None
    except av.FFmpegError as error:
        raise VideoError(error.strerror) from None
