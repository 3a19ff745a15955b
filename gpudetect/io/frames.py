"""Reading any supported image, from a file or from memory, as a `Frame`."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from gpudetect.backend.planes import Frame
from gpudetect.io.arrays import array_frame
from gpudetect.io.decode import decode_page, pillow_frame, upright_size
from gpudetect.io.errors import ImageError
from gpudetect.io.formats import open_image
from gpudetect.io.limit import check_size, translate_pillow_limit

log = logging.getLogger("gpudetect")


class SupportsDLPack(Protocol):
    """An array of CuPy, PyTorch, JAX or any other library that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...


@runtime_checkable
class SupportsRead(Protocol):
    """A file that is open in binary mode, a `BytesIO`, or the like."""

    def read(self) -> bytes:
        """Return all the bytes that remain."""


File: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | SupportsRead
ImageLike: TypeAlias = File | Image.Image | np.ndarray | SupportsDLPack

_FILES = (str, os.PathLike, bytes, bytearray, memoryview, SupportsRead)


class Page(NamedTuple):
    """One page of a TIFF, or the picture of any other file."""

    frame: Frame
    number: int | None
    """Counted from 1 in a TIFF of several pages, and None in any other file."""


def load_frame(image: ImageLike, channels: str = "rgb") -> Frame:
    """Read a file, a Pillow image or an array as an upright, opaque, 8-bit frame.

    A file is a path, bytes, or an open binary file, which is read from its start and left open.
    ``channels``, ``rgb`` or ``bgr``, is the order of an array's colours. A device array stays on
    the device, and a contiguous uint8 array is not copied. Of a file with several pages this is
    the first: `read_pages` gives them all.

    Raises:
        ImageError: The image is missing, damaged, too large or ambiguous.
    """
    if channels not in ("rgb", "bgr"):
        raise ValueError(f"channels must be 'rgb' or 'bgr', not {channels!r}")
    if isinstance(image, _FILES):
        page = next(read_pages(image))
        if page.number:
            log.warning("%s: using the first page; see gpudetect.io.read_pages", _name(image))
        return page.frame
    if isinstance(image, Image.Image):
        with _as_image_error(getattr(image, "filename", "") or "Pillow image"):
            return pillow_frame(image)
    return array_frame(image, bgr=channels == "bgr")


def load_rgb(image: ImageLike, channels: str = "rgb") -> np.ndarray:
    """Return the image as (H, W, 3) uint8 RGB on the host. It may share memory with ``image``."""
    frame = load_frame(image, channels)
    pixels = frame.pixels if isinstance(frame.pixels, np.ndarray) else frame.pixels.get()
    if pixels.ndim == 2:
        return np.repeat(pixels[..., None], 3, axis=2)
    return np.ascontiguousarray(pixels[..., ::-1]) if frame.bgr else pixels


def read_pages(source: File) -> Iterator[Page]:
    """Yield every page of a TIFF, or the one picture of any other file, decoding each on demand."""
    with open_source(source) as (image, file):
        pages = tiff_pages(image) if image.format == "TIFF" else [image.tell()]
        for number, index in enumerate(pages, 1):
            yield Page(decode_page(image, file, index), number if len(pages) > 1 else None)


def image_size(source: File) -> tuple[int, int]:
    """Return the upright width and height. Only a PNG is decoded for it: its EXIF may come last."""
    with open_source(source) as (image, _):
        check_size(image.size)
        return upright_size(image)


def tiff_pages(image: Image.Image) -> list[int]:
    """Return the indices of a TIFF's pages, without thumbnails and reduced copies."""
    return [
        index
        for index, page in enumerate(ImageSequence.Iterator(image))
        if index == 0 or not page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
    ]


def _name(source: File) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if name and isinstance(name, str | os.PathLike) else "image bytes"


def _open(source: File) -> BinaryIO:
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    return io.BytesIO(_read_whole(source) if isinstance(source, SupportsRead) else source)


def _read_whole(file: Any) -> bytes:
    """Read a caller's file from its start, as Pillow does, and put its position back."""
    if getattr(file, "closed", False):
        raise ImageError("the file is closed")
    if isinstance(file, io.TextIOBase) or not getattr(file, "readable", lambda: True)():
        raise ImageError("the file must be open for reading in binary mode, 'rb'")
    if not getattr(file, "seekable", lambda: False)():
        return file.read()
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


@contextmanager
def open_source(source: File) -> Iterator[tuple[Image.Image, BinaryIO]]:
    """Yield the undecoded image and its file. Any error in the block becomes an `ImageError`."""
    with _as_image_error(_name(source)), _open(source) as raw:
        file = raw if raw.seekable() else io.BytesIO(raw.read())
        yield open_image(file), file


@contextmanager
def _as_image_error(name: str) -> Iterator[None]:
    """Turn any failure into an `ImageError` of one line that starts with the image's name."""
    try:
        with translate_pillow_limit():
            yield
    except ImageError as error:
        raise type(error)(f"{name}: {error}") from error
    except Exception as error:  # Decoders report damage with every kind of exception.
        detail = " ".join(str(error).split()) or type(error).__name__
        cause = getattr(error, "strerror", None) or f"damaged or truncated image ({detail})"
        raise ImageError(f"{name}: {cause}") from error
