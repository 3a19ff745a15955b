"""gpudetect's limit on the size of an image, and its relation to Pillow's.

Pillow's decoders apply a limit of their own, `PIL.Image.MAX_IMAGE_PIXELS`, which by default is
lower than ours. That setting guards the whole process, so the library leaves it alone and reports
when it refuses a file. Only our commands and workers raise it, with `pillow_limit`.
"""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from gpudetect.io.errors import TooLargeError

MAX_PIXELS = 2**28
"""Larger images are refused from their header, before any pixel is decoded."""
PILLOW_LIMIT = 2 * MAX_PIXELS
"""The `Image.MAX_IMAGE_PIXELS` at which every format is read up to `MAX_PIXELS`.

AVIF's decoder is given half of the setting. `None` would do too, but then nothing would bound the
GIF frames and TIFF tiles that Pillow allocates before we see their size.
"""

_lock = threading.Lock()
_settings: list[int | None] = []
"""Pillow's setting before the first open `pillow_limit` block, then that of each open block."""


def check_size(size: tuple[int, int]) -> None:
    """Raise `TooLargeError` if an image of this width and height has over `MAX_PIXELS` pixels."""
    if size[0] * size[1] > MAX_PIXELS:
        raise _over_our_limit(f"{size[0]}x{size[1]} pixels")


@contextmanager
def pillow_limit(pixels: int | None = PILLOW_LIMIT) -> Iterator[None]:
    """Set `Image.MAX_IMAGE_PIXELS` for the whole process, until the block ends.

    Blocks may end in any order, as jobs that share a Dask worker do. The last one to end restores
    the original setting.
    """
    with _lock:
        if not _settings:
            _settings.append(Image.MAX_IMAGE_PIXELS)
        _settings.append(pixels)
        Image.MAX_IMAGE_PIXELS = pixels
    try:
        yield
    finally:
        with _lock:
            del _settings[_settings.index(pixels, 1)]
            Image.MAX_IMAGE_PIXELS = _settings[-1]
            if len(_settings) == 1:
                _settings.clear()


@contextmanager
def translate_pillow_limit() -> Iterator[None]:
    """Turn a refusal by Pillow's limit into `TooLargeError`.

    Pillow's warning counts as a refusal where the program has made it an error.
    """
    try:
        yield
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        # Pillow gives the size only in its message, and only as a number of pixels.
        count = re.search(r"\((\d+) pixels\)", str(error))
        size = f"{count[1]} pixels" if count else "its size"
        if max(int(count[1]) if count else 0, Image.MAX_IMAGE_PIXELS or 0) > MAX_PIXELS:
            raise _over_our_limit(size) from error
        raise _over_pillows_limit(size) from error


def load_within_limit(image: Image.Image) -> None:
    """Call ``image.load()``, and raise `TooLargeError` if Pillow's limit stops AVIF's decoder.

    From Pillow 13.1 that decoder is given half of the limit, and fails above it as on damage.
    Only another decoder can tell which it was.
    """
    try:
        image.load()
    except RuntimeError as error:
        limit = Image.MAX_IMAGE_PIXELS
        over = limit is not None and image.width * image.height > limit // 2
        if image.format == "AVIF" and over and not _is_damaged_avif(image):
            size = f"{image.width}x{image.height} pixels, which AVIF counts twice,"
            raise _over_pillows_limit(size) from error
        raise


def _is_damaged_avif(image: Image.Image) -> bool:
    """Return whether FFmpeg, too, fails to decode the file of an AVIF image."""
    import av

    if (file := getattr(image, "fp", None)) is None:
        return True  # Pillow lets go of the file once it has decoded a frame of this size.
    file.seek(0)
    options = {"max_pixels": str(MAX_PIXELS)}
    try:
        with av.open(io.BytesIO(file.read()), "r", "mov", options) as container:
            for packet in container.demux(*container.streams.video):
                packet.decode()
    except av.FFmpegError:
        return True
    return False


def _over_our_limit(size: str) -> TooLargeError:
    return TooLargeError(f"{size} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _over_pillows_limit(size: str) -> TooLargeError:
    return TooLargeError(
        f"{size} is over Pillow's limit in this program ({Image.MAX_IMAGE_PIXELS} pixels): set "
        f"PIL.Image.MAX_IMAGE_PIXELS = {PILLOW_LIMIT} to read up to gpudetect's own limit of "
        f"{MAX_PIXELS // 10**6} megapixels"
    )
