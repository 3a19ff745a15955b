"""Encoding redacted pictures, in the format that a suffix names."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin, TiffImagePlugin

from gpudetect.io import ImageError
from gpudetect.io.arrays import plain_frame
from gpudetect.io.limit import translate_pillow_limit
from gpudetect.io.tones import eight_bit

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
}
ANIMATED = "AVIF", "GIF", "PNG", "WEBP"

_OPAQUE = "BMP", "JPEG", "PPM"
_DEEP_GREY = "JPEG2000", "PNG", "PPM", "TIFF"
_BILEVEL = "BMP", "PNG", "PPM", "TIFF"
_LOSSY = "AVIF", "HEIF", "JPEG", "WEBP"


@dataclass
class Sheet:
    """A page or an animation's frame, and all that is written with it."""

    pixels: np.ndarray
    bilevel: bool = False
    milliseconds: int | None = None
    """For how long it is shown, in an animation."""
    tags: dict[str, Any] = field(default_factory=dict)
    """Any of Pillow's ``dpi``, ``exif``, ``icc_profile``, ``loop`` and ``xmp``."""


def encode_pages(sheets: Iterable[Sheet], form: str, quality: int) -> bytes:
    """A file of one picture, or a TIFF of any number, of which one at a time is in memory."""
    file = io.BytesIO()
    if form != "TIFF":
        (sheet,) = sheets
        _save(_image(sheet, form), file, form, _options(sheet, form, quality))
        return file.getvalue()
    with TiffImagePlugin.AppendingTiffWriter(file) as pages:
        for sheet in sheets:
            _save(_image(sheet, form), pages, form, _options(sheet, form, quality))
            pages.newFrame()
    return file.getvalue()


def encode_animation(sheets: Sequence[Sheet], form: str, quality: int) -> bytes:
    """A file that shows each sheet for its time."""
    file, (first, *rest) = io.BytesIO(), (_image(sheet, form) for sheet in sheets)
    options = _options(sheets[0], form, quality) | {"save_all": True, "append_images": rest}
    options["duration"] = [sheet.milliseconds for sheet in sheets]
    if form == "GIF":
        options["disposal"] = 2  # Each frame is whole, so the last must not show through it.
    _save(first, file, form, options)
    return file.getvalue()


def _image(sheet: Sheet, form: str) -> Image.Image:
    """A new image, which knows nothing of the input but its pixels."""
    pixels = sheet.pixels
    deep = pixels.ndim == 2 and (
        form == "TIFF" or (form in _DEEP_GREY and pixels.dtype.kind != "f")
    )
    if form in _OPAQUE and not deep:
        pixels = plain_frame(np, pixels).pixels
    elif not deep:
        pixels = eight_bit(np, pixels)
    elif pixels.dtype.itemsize > 1 and pixels.dtype.kind != "f" and pixels.max() < 2**16:
        pixels = pixels.astype(np.uint16)
    image = Image.fromarray(pixels)
    if sheet.bilevel and form in _BILEVEL:
        return image.convert("1", dither=Image.Dither.NONE)
    return image.convert("RGBA") if image.mode == "LA" and form != "PNG" else image


def _options(sheet: Sheet, form: str, quality: int) -> dict[str, Any]:
    options = dict(sheet.tags)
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
        # Pillow compresses through libtiff, which cannot write the folders of GPS and camera tags.
        packing = "group4" if sheet.bilevel else "tiff_adobe_deflate"
        options |= {"tiffinfo": tags, "compression": None if tags else packing}
    return options


@translate_pillow_limit()  # Pillow applies its limit when it crops an animation's frames.
def _save(image: Image.Image, file: Any, form: str, options: dict[str, Any]) -> None:
    try:
        if form == "HEIF":
            _heif().from_pillow(image).save(file, **options)
        else:
            image.save(file, form, **options)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ImageError(f"cannot be written as {form} ({error})") from error


def _heif() -> Any:
    try:
        import pillow_heif
    except ImportError as error:
        raise ImageError("install gpudetect's extra heic") from error
    return pillow_heif
