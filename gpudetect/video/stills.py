"""Telling a still image at a URL from a video, with the one request that fetches either."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlsplit

from gpudetect.io.errors import TooLargeError
from gpudetect.io.formats import SIGNATURE_BYTES, has_image_signature
from gpudetect.io.listing import is_video_name
from gpudetect.video.downloads import Download

JPEG_START = b"\xff\xd8\xff"
_MOST_JPEGS_IN_A_PHOTO = 16
"""With its thumbnails, depth maps and so on. More, end to end, are Motion JPEG."""
_FIRST_READ, _MAX_BYTES = 2**16, 2**31


def still_image(download: Download) -> bytes | None:
    """Return the whole body if it is an image. Otherwise it can still be read from its start."""
    data = download.peek(SIGNATURE_BYTES)
    if not has_image_signature(data):
        return None
    jpeg = data.startswith(JPEG_START)
    named_as_video = is_video_name(Path(urlsplit(download.location).path))
    if jpeg and named_as_video and download.content_type != "image/jpeg":
        return None
    wanted = _FIRST_READ
    while len(data := download.peek(wanted)) == wanted:
        if jpeg and data.count(JPEG_START) > _MOST_JPEGS_IN_A_PHOTO:
            return None
        if wanted >= _MAX_BYTES:
            raise TooLargeError(f"an image of over {_MAX_BYTES // 2**30} GB is not downloaded")
        wanted *= 2
    return data
