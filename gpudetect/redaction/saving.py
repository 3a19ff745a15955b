"""Encoding redacted images, in the format that the output's suffix names."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin, TiffImagePlugin

from gpudetect.io import ImageError, load_rgb
from gpudetect.io.arrays import frame_from_pixels
from gpudetect.io.conversion import to_uint8
from gpudetect.io.errors import OutputError
from gpudetect.io.limit import translate_pillow_limit
from gpudetect.io.pdf.units import PageSize
from gpudetect.io.pdf.writing import write_pdf

FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIF"),
    **dict.fromkeys((".pbm", ".pgm", ".pnm", ".ppm"), "PPM"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".gif": "GIF",
    ".bmp": "BMP",
    ".jp2": "JPEG2000",
    ".pdf": "PDF",
}

_WITHOUT_ALPHA = "BMP", "JPEG", "PPM"
_DEEP_GREY = "JPEG2000", "PNG", "PPM", "TIFF"
_BILEVEL = "BMP", "PNG", "PPM", "TIFF"
_LOSSY = "AVIF", "HEIF", "JPEG", "WEBP"


@dataclass
class OutputPage:
    """The pixels and metadata of one image, page or animation frame. See `Pixels`."""

    pixels: np.ndarray
    bilevel: bool = False
    milliseconds: int | None = None
    """For how long it is shown, in an animation."""
    tags: dict[str, Any] = field(default_factory=dict)
    """Any of Pillow's ``dpi``, ``exif``, ``icc_profile``, ``loop`` and ``xmp``."""
    number: int | None = None
    """Counted from 1, in a file of several pages."""
    size: PageSize | None = None
    """That of a PDF's page."""

    @property
    def area(self) -> int:
        """See `Pixels`."""
        return self.pixels.shape[0] * self.pixels.shape[1]

    def rgb(self) -> np.ndarray:
        """See `Pixels`."""
        return load_rgb(frame_from_pixels(np, self.pixels).pixels)

    def for_detection(self, *, colour: bool) -> np.ndarray:
        """See `Pixels`. They keep their depth and their transparency."""
        return self.pixels


def write_pages(pages: Iterable[OutputPage], file: BinaryIO, form: str, quality: int) -> None:
    """Write one image, or a PDF or TIFF whose pages are encoded one by one."""
    if form == "PDF":
        write_pdf(file, map(_as_pdf_page, pages), quality)
        return
    encoded = io.BytesIO()  # A TIFF's writer reads back what it wrote.
    if form == "TIFF":
        with TiffImagePlugin.AppendingTiffWriter(encoded) as tiff:
            for page in pages:
                save(to_pillow(page, form), tiff, form, save_options(page, form, quality))
                tiff.newFrame()
    else:
        (page,) = pages
        save(to_pillow(page, form), encoded, form, save_options(page, form, quality))
    file.write(encoded.getbuffer())


def _as_pdf_page(page: OutputPage) -> tuple[np.ndarray, PageSize]:
    if page.size is None:
        raise ImageError("is not a PDF: write it as an image")
    return page.pixels, page.size


def to_pillow(page: OutputPage, form: str) -> Image.Image:
    """Build a Pillow image from the pixels alone, so that no metadata of the input can leak."""
    pixels = page.pixels
    deep = pixels.ndim == 2 and (
        form == "TIFF" or (form in _DEEP_GREY and pixels.dtype.kind != "f")
    )
    if form in _WITHOUT_ALPHA and not deep:
        pixels = frame_from_pixels(np, pixels).pixels
    elif not deep:
        pixels = to_uint8(np, pixels)
    elif pixels.dtype.itemsize > 1 and pixels.dtype.kind != "f" and pixels.max() < 2**16:
        pixels = pixels.astype(np.uint16)
    image = Image.fromarray(pixels)
    if page.bilevel and form in _BILEVEL:
        return image.convert("1", dither=Image.Dither.NONE)
    return image.convert("RGBA") if image.mode == "LA" and form != "PNG" else image


def save_options(page: OutputPage, form: str, quality: int) -> dict[str, Any]:
    """Return the options with which Pillow writes a page's quality and metadata."""
    options = dict(page.tags)
    if form in _LOSSY:
        options["quality"] = quality
    if form == "HEIF":  # Its scale is far steeper than JPEG's: a phone's own files are near 50.
        options |= {"quality": round(0.7 * quality), "enc_params": {"preset": "veryfast"}}
    xmp = options.get("xmp")
    if form == "PNG" and xmp:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp.decode())
    if form == "TIFF":
        tags = Image.Exif()
        tags.load(options.pop("exif", b""))
        tags.update({TiffImagePlugin.XMP: xmp} if xmp else {})
        # Pillow compresses through libtiff, which cannot write the GPS and camera IFDs.
        compression = "group4" if page.bilevel else "tiff_adobe_deflate"
        options |= {"tiffinfo": tags, "compression": None if tags else compression}
    return options


@translate_pillow_limit()  # Pillow applies its limit when it crops an animation's frames.
def save(image: Image.Image, file: Any, form: str, options: dict[str, Any]) -> None:
    """Like ``image.save``, but raises `ImageError`."""
    try:
        if form == "HEIF":
            _heif().from_pillow(image).save(file, **options)
        else:
            image.save(file, form, **options)
    except OutputError:
        raise
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ImageError(f"cannot be written as {form} ({error})") from error


def _heif() -> Any:
    try:
        import pillow_heif
    except ImportError as error:
        raise ImageError("install gpudetect's extra heic") from error
    return pillow_heif
