"""Our limit on an image's size, in place of Pillow's.

Pillow's is lower than a phone's largest photographs, and its decoders apply it themselves. Its
one public setting, `MAX_IMAGE_PIXELS`, also guards the other threads of the user's program. So
that is left alone, and the check that reads it is replaced for our own calls only.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from PIL import Image

from gpudetect.io.errors import TooLargeError

MAX_PIXELS = 2**28
"""Larger images are refused from their header, before any pixel is decoded."""

_ours = ContextVar("ours", default=False)
_pillows_check = Image._decompression_bomb_check


def admit(size: tuple[int, int]) -> None:
    """Refuse a width and height that are too large."""
    if size[0] * size[1] > MAX_PIXELS:
        raise TooLargeError(
            f"{size[0]}x{size[1]} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels"
        )


@contextmanager
def our_limit() -> Iterator[None]:
    """Pillow applies our limit in this block. Do not yield in it: the caller would inherit it."""
    token = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(token)


def limit_avif(image: Any) -> None:
    """From Pillow 13.1, AVIF's decoder is not checked but handed half of `MAX_IMAGE_PIXELS`."""
    if image.width * image.height > (Image.MAX_IMAGE_PIXELS or 2 * MAX_PIXELS) // 2:
        image._decoder = _AvifDecoder(image._decoder)


class _AvifDecoder:
    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder

    def get_frame(self, index: int, *limit: int) -> Any:
        return self._decoder.get_frame(index, *[MAX_PIXELS] * len(limit))


def _check(size: tuple[int, int], **options: Any) -> None:
    if _ours.get():
        admit(size)
    else:
        _pillows_check(size, **options)


Image._decompression_bomb_check = _check
