"""Opening an image file by its content."""

from __future__ import annotations

import struct
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

from PIL import Image

from gpudetect.io.errors import ImageError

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


def open_image(file: BinaryIO) -> Image.Image:
    """Open an image without decoding it.

    Unlike `Image.open`, this says why a known format failed.
    """
    file.seek(0)
    prefix = file.read(16)
    problem = "not an image in a known format" if prefix else "the file is empty"
    for name, plugin in _PLUGINS.items():
        import_module(f"PIL.{plugin}ImagePlugin")
        factory, accept = Image.OPEN[name]
        with suppress(IndexError, struct.error):
            if accept and accept(prefix) is True:
                file.seek(0)
                try:
                    return factory(file, "")
                except SyntaxError as error:
                    problem = f"damaged or unsupported {name} file ({error})"
    if prefix[4:8] == b"ftyp" and prefix[8:12] in _HEIF_BRANDS:
        file.seek(0)
        return _open_heif(file)
    raise ImageError(problem)


def _open_heif(file: BinaryIO) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise ImageError(
            "HEIC needs gpudetect's extra heic: pip install 'gpudetect[heic]'"
        ) from error
    image: Image.Image = HeifImageFile(file)
    return image
