"""Reading any supported image, from a file or from memory, as a `Frame`."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from gpudetect.backend.planes import Frame
from gpudetect.io.arrays import array_frame
from gpudetect.io.decode import decode_page, pillow_frame, upright_size
from gpudetect.io.errors import ImageError
from gpudetect.io.formats import is_pdf, open_image, open_pdf
from gpudetect.io.limit import check_size, translate_pillow_limit
from gpudetect.io.pdf.units import PageSize, check_dpi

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

FILES = (str, os.PathLike, bytes, bytearray, memoryview, SupportsRead)


class Page(NamedTuple):
    """One page of a PDF or TIFF, or the picture of any other file."""

    frame: Frame
    number: int | None
    """Counted from 1 in a file of several pages, and None in any other file."""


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
    if not isinstance(image, np.ndarray) and isinstance(image, FILES):  # That test is slow.
        with closing(read_sized_pages(image)) as pages:
            page, _ = next(pages)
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


def read_pages(source: File, dpi: float | None = None) -> Iterator[Page]:
    """Yield every page of a PDF or TIFF, or the one picture of any other file, each on demand.

    ``dpi`` is the resolution at which a PDF is rendered. By default it is 200, and a scanned page
    has its own.

    Raises:
        ImageError: The file cannot be read. For a bad page of a PDF, it comes after the good ones.
    """
    with closing(read_sized_pages(source, dpi, skip_bad=True)) as pages:
        for page, _ in pages:
            yield page


def read_sized_pages(
    source: File, dpi: float | None = None, *, skip_bad: bool = False
) -> Generator[tuple[Page, PageSize | None], None, None]:
    """Like `read_pages`, with each page's size if it is a PDF's.

    Unless ``skip_bad`` is true, the first bad page raises the error at once.
    """
    check_dpi(dpi)
    with open_file(source) as file:
        if is_pdf(file):
            yield from pdf_pages(file, _name(source), dpi, skip_bad=skip_bad)
            return
        image = open_image(file)
        pages = tiff_pages(image) if image.format == "TIFF" else [image.tell()]
        for number, index in enumerate(pages, 1):
            yield Page(decode_page(image, file, index), number if len(pages) > 1 else None), None


def pdf_pages(
    file: BinaryIO, name: str, dpi: float | None, *, skip_bad: bool = False
) -> Iterator[tuple[Page, PageSize]]:
    """Yield the pages of a PDF that `open_file` has opened. See `read_sized_pages`."""
    pdf = open_pdf(file)
    if pdf.attachment_count:
        log.warning("%s: skipped the files attached to it: %d", name, pdf.attachment_count)
    failures: list[tuple[int, ImageError]] = []
    for number in range(1, pdf.page_count + 1):
        try:
            pixels, size = pdf.render(number - 1, dpi)
        except ImageError as error:
            failures.append((number, error))
            if not skip_bad:
                break
        else:
            yield Page(Frame(pixels, False), number if pdf.page_count > 1 else None), size
    if failures:
        (number, first), *others = failures
        more = f" (and {len(others)} more of its pages failed)" if others else ""
        raise type(first)(f"page {number}: {first}{more}") from first


def is_pdf_file(path: Path) -> bool:
    """Return whether a regular file that can be read is there, and starts as a PDF does."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return is_pdf(file)
    return False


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
    with open_file(source) as file:
        yield open_image(file), file


@contextmanager
def open_file(source: File) -> Iterator[BinaryIO]:
    """Yield the source as a seekable file. Any error in the block becomes an `ImageError`."""
    with _as_image_error(_name(source)), _open(source) as raw:
        yield raw if raw.seekable() else io.BytesIO(raw.read())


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
