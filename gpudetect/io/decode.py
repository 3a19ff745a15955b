"""Decoding an opened Pillow image to upright pixels."""

from __future__ import annotations

import struct
import sys
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from gpudetect.backend.planes import Frame
from gpudetect.io.arrays import frame_from_pixels
from gpudetect.io.formats import open_image
from gpudetect.io.limit import check_size, load_within_limit

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SWAPPED_BYTE_ORDER = {
    "16B": "16L",
    "16L": "16B",
    "16N": "16B" if sys.byteorder == "little" else "16L",
}
_LARGEST_14_BIT = 2**6 - 1
"""The largest high byte of a sample that leaves two of its 16 bits unused."""


def pillow_frame(image: Image.Image) -> Frame:
    """Convert a Pillow image to a frame, without changing the image."""
    return frame_from_pixels(np, _upright_pixels(image))


def decode_page(image: Image.Image, file: BinaryIO, index: int) -> Frame:
    """Decode page ``index`` of an image that `open_image` opened from ``file``, and stay on it."""
    return frame_from_pixels(np, page_pixels(image, file, index))


def page_pixels(image: Image.Image, file: BinaryIO, index: int) -> np.ndarray:
    """Like `decode_page`, but return an array that keeps its alpha and, if grey, its depth."""
    check_size(image.size)  # Seeking may decode the frames on the way.
    image.seek(index)
    check_size(image.size)
    low_bytes = _low_byte_tiles(image)
    pixels = _upright_pixels(image)
    if low_bytes and pixels[..., :3].max() <= _LARGEST_14_BIT:
        reopened = open_image(file)
        reopened.seek(index)
        reopened.tile = low_bytes  # type: ignore[attr-defined]
        pixels = pixels.astype(np.uint16) << 8 | _upright_pixels(reopened)
    return pixels


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the width and height after the EXIF orientation is applied."""
    # Pillow has already turned a TIFF's size.
    turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
    return (image.height, image.width) if turned else image.size


def _upright_pixels(image: Image.Image) -> np.ndarray:
    load_within_limit(image)
    if (transpose := _UPRIGHT.get(_orientation(image))) is not None:
        image = image.transpose(transpose)
    if image.mode.startswith("I"):
        return np.asarray(image)
    if image.mode == "F":
        # Pillow's own float images run to 255, and scientific ones to 1.
        pixels = np.asarray(image)
        counts = np.isfinite(pixels).all() and pixels.max() >= 2
        return np.rint(pixels).astype(np.int64) if counts else pixels
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):
        return 1


def _low_byte_tiles(image: Image.Image) -> list[Any]:
    """Return Pillow tiles that decode the low bytes of 16-bit colour, or none for other images.

    Pillow itself keeps only the high bytes.
    """
    tiles = []
    for tile in getattr(image, "tile", ()):
        layout, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)
        mode, _, order = str(layout).partition(";")
        if mode not in ("RGB", "RGBA") or order not in _SWAPPED_BYTE_ORDER:
            return []
        layout = f"{mode};{_SWAPPED_BYTE_ORDER[order]}"
        tiles.append(tile._replace(args=(layout, *rest) if rest else layout))
    return tiles
