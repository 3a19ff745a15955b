"""Opening an image file by its content."""

from __future__ import annotations

import struct
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

from PIL import Image

from gpudetect.io.errors import ImageError, UnknownFormatError

_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "TIFF": "Tiff",
    "WEBP": "WebP",
    "BMP": "Bmp",
    "GIF": "Gif",
    "PPM": "Ppm",
    "JPEG2000": "Jpeg2K",
    "AVIF": "Avif",
}
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
SIGNATURE_BYTES = 132
"""Enough of a file's start to tell its format. DICOM's signature comes latest."""


def has_image_signature(prefix: bytes) -> bool:
    """Return whether a file that starts so is in a format that `open_image` reads or names."""
    return bool(_pillow_formats(prefix)) or _is_heif(prefix) or _is_dicom(prefix)


def open_image(file: BinaryIO) -> Image.Image:
    """Open an image without decoding it.

    Unlike `Image.open`, this says why a known format failed.
    """
    file.seek(0)
    prefix = file.read(SIGNATURE_BYTES)
    problem = None
    for name in _pillow_formats(prefix):
        file.seek(0)
        try:
            return Image.OPEN[name][0](file, "")
        except (SyntaxError, IndexError, struct.error) as error:
            problem = f"damaged or unsupported {name} file ({error})"
    if _is_heif(prefix):
        file.seek(0)
        return _open_heif(file)
    if _is_dicom(prefix):
        raise ImageError("DICOM is not read: pass its pixels as an array, or save them as PNG")
    if problem:
        raise ImageError(problem)
    raise UnknownFormatError("not an image in a known format" if prefix else "the file is empty")


def _pillow_formats(prefix: bytes) -> list[str]:
    names = []
    for name, plugin in _PLUGINS.items():
        import_module(f"PIL.{plugin}ImagePlugin")
        with suppress(IndexError, struct.error):
            if (accept := Image.OPEN[name][1]) and accept(prefix) is True:
                names.append(name)
    return names


def _is_heif(prefix: bytes) -> bool:
    return prefix[4:8] == b"ftyp" and prefix[8:12] in _HEIF_BRANDS


def _is_dicom(prefix: bytes) -> bool:
    return prefix[128:132] == b"DICM"


def _open_heif(file: BinaryIO) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise ImageError(
            "HEIC needs gpudetect's extra heic: in its clone, run pip install '.[heic]'"
        ) from error
    image: Image.Image = HeifImageFile(file)
    return image
