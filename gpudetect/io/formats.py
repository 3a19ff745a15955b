"""Opening an image file by its content."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from gpudetect.io.errors import ImageError, UnknownFormatError

if TYPE_CHECKING:
    from gpudetect.io.pdf.document import Pdf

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
_PDF_HEADER = re.compile(rb"[^\0]{0,1024}%PDF-\d")
"""Viewers allow text before it. Zero bytes there mean an archive or a video that holds a PDF."""
SIGNATURE_BYTES = 1030
"""Enough of a file's start to tell its format. PDF's signature can come latest."""


def has_image_signature(prefix: bytes) -> bool:
    """Return whether a file that starts so is a PDF, or one that `open_image` reads or names."""
    others = _is_heif, _is_dicom, _is_archive, has_pdf_signature
    return bool(_pillow_formats(prefix)) or any(matches(prefix) for matches in others)


def has_pdf_signature(prefix: bytes) -> bool:
    """Return whether a file that starts so is a PDF, and not an image that mentions one."""
    return bool(_PDF_HEADER.match(prefix)) and not _pillow_formats(prefix)


def is_pdf(file: BinaryIO) -> bool:
    """Return whether a seekable file starts as a PDF does."""
    file.seek(0)
    return has_pdf_signature(file.read(SIGNATURE_BYTES))


def open_pdf(file: BinaryIO) -> Pdf:
    """Open a PDF without rendering it."""
    try:
        from gpudetect.io.pdf.document import Pdf
    except ImportError as error:
        raise _missing_extra("PDF") from error
    return Pdf(file)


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
    # These are named, or FFmpeg would play the JPEGs in them as a video.
    if has_pdf_signature(prefix):
        raise ImageError("is a PDF, and an image is needed here")
    if _is_archive(prefix):
        raise ImageError("is a tar or zip archive: unpack it, or give it to gpudetect batch")
    if b"%PDF-" in prefix:
        raise ImageError("holds a PDF in a wrapper, such as a signature: take it out first")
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


def _is_archive(prefix: bytes) -> bool:
    return prefix.startswith(b"PK\x03\x04") or prefix[257:262] == b"ustar"


def _open_heif(file: BinaryIO) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise _missing_extra("HEIC") from error
    image: Image.Image = HeifImageFile(file)
    return image


def _missing_extra(form: str) -> ImageError:
    extra = form.lower()
    return ImageError(
        f"{form} needs gpudetect's extra {extra}: in its clone, run pip install '.[{extra}]'"
    )
