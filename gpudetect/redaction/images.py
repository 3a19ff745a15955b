"""Redacting an image file: every page of a PDF or TIFF, and every frame of an animation."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import Image

from gpudetect.io import ImageError
from gpudetect.io.conversion import has_alpha, to_uint8
from gpudetect.io.decode import page_pixels
from gpudetect.io.formats import is_pdf, open_image, open_pdf
from gpudetect.io.frames import open_file, pdf_pages, tiff_pages
from gpudetect.redaction import metadata
from gpudetect.redaction.animations import ANIMATED, write_animation
from gpudetect.redaction.covering import cover
from gpudetect.redaction.masks import Mask
from gpudetect.redaction.reading import BoxSource, with_boxes
from gpudetect.redaction.saving import OutputPage, write_pages
from gpudetect.threads import ordered_map
from gpudetect.video.pictures import Picture

if TYPE_CHECKING:
    from gpudetect.redaction.account import FileAccount
    from gpudetect.redaction.settings import RedactionSettings, Style
    from gpudetect.video.sources import Input

_SHORTEST_FRAME = 20
"""The least duration of a frame, in milliseconds, for propagating masks."""


def redact_image_file(
    origin: Input,
    file: BinaryIO,
    form: str,
    source: BoxSource,
    settings: RedactionSettings,
    account: FileAccount,
) -> None:
    """Write the redacted image to ``file``, in one of the `FORMATS`. Raises `ImageError`."""

    def hidden(picture: Picture, boxes: np.ndarray) -> OutputPage:
        page = picture.pixels
        assert isinstance(page, OutputPage)
        height, width = page.pixels.shape[:2]
        cover_array(page.pixels, account.masks(picture, (width, height), boxes), settings.style)
        return page

    def with_own_boxes(page: OutputPage) -> tuple[Picture, np.ndarray]:
        picture = Picture(origin, page, page.number)
        return picture, source.in_still(picture)

    with closing(_read_pages(origin, form, settings)) as rest:
        pages = chain([first := next(rest)], rest)
        if first.milliseconds is None:
            with closing(ordered_map(with_own_boxes, pages)) as stills:
                write_pages(starmap(hidden, stills), file, form, settings.quality)
            return
        with (
            closing(_read_pages(origin, form, settings)) as ahead,
            closing(
                with_boxes(source, _as_frames(origin, ahead), _as_frames(origin, pages))
            ) as frames,
        ):
            write_animation(starmap(hidden, frames), file, form, settings.quality)


def has_several_pictures(path: Path) -> bool:
    """Return whether a regular file has several pages or frames. A bad file has not."""
    if os.path.isfile(path):  # noqa: PTH113
        with suppress(ImageError), open_file(path) as file:
            if is_pdf(file):
                return open_pdf(file).page_count > 1
            image = open_image(file)
            return image.format in ("TIFF", *ANIMATED) and getattr(image, "is_animated", False)
    return False


def cover_array(pixels: np.ndarray, masks: list[Mask], style: Style) -> None:
    """Overwrite the masked parts of an image in place. A fill is opaque."""
    cover(pixels, masks, style, [0] * (pixels.shape[2] - 1) + [255] if has_alpha(pixels) else 0)


def _as_frames(origin: Input, pages: Iterable[OutputPage]) -> Iterator[Picture]:
    milliseconds = 0
    for number, page in enumerate(pages):
        yield Picture(origin, page, frame=number, time=milliseconds / 1000)
        milliseconds += max(page.milliseconds or 0, _SHORTEST_FRAME)


def _read_pages(
    origin: Input, form: str, settings: RedactionSettings
) -> Generator[OutputPage, None, None]:
    """Yield the file's pages or frames. Raises `ImageError` if ``form`` cannot hold them all."""
    with open_file(origin.location) as file:
        if is_pdf(file):
            yield from _read_pdf(origin, file, form)
            return
        image = open_image(file)
        frames = getattr(image, "n_frames", 1) if image.format in ANIMATED else 1
        if frames > 1:
            if form not in ANIMATED:
                raise ImageError("is animated: write it as GIF, PNG, WebP or AVIF")
            loop = _loop(image, form)
            # An animated PNG may start with a picture that is no part of the animation.
            for index in range(bool(image.info.get("default_image")), frames):
                page = _read_page(image, file, index, settings)
                milliseconds = round(image.info.get("duration", 0))
                yield replace(page, milliseconds=milliseconds, tags=page.tags | loop)
            return
        indices = tiff_pages(image) if image.format == "TIFF" else [image.tell()]
        if len(indices) > 1 and form != "TIFF":
            raise ImageError(f"has {len(indices)} pages: write it as a TIFF")
        for number, index in enumerate(indices, 1):
            page = _read_page(image, file, index, settings)
            yield replace(page, number=number if len(indices) > 1 else None)


def _read_pdf(origin: Input, file: BinaryIO, form: str) -> Iterator[OutputPage]:
    for (frame, number), size in pdf_pages(file, origin.name, origin.dpi):
        if number and form not in ("PDF", "TIFF"):
            raise ImageError("has several pages: write it as a PDF or a TIFF")
        tags = {"dpi": size.dpi(frame.pixels.shape)}
        yield OutputPage(frame.pixels, tags=tags, number=number, size=size)


def _read_page(
    image: Image.Image, file: BinaryIO, index: int, settings: RedactionSettings
) -> OutputPage:
    pixels = page_pixels(image, file, index)
    if pixels.ndim == 3:
        pixels = to_uint8(np, pixels)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="))
    if has_alpha(pixels) and pixels[..., -1].any():
        pixels[pixels[..., -1] == 0] = 0  # An eraser often leaves the colours of what it erased.
    grey = pixels.ndim == 2 or pixels.shape[2] == 2
    tags = {
        "dpi": metadata.read_dpi(image),
        "icc_profile": metadata.safe_icc_profile(image, grey=grey),
    }
    if settings.keep_metadata:
        exif = metadata.safe_exif(image)
        tags |= {"exif": exif.tobytes() if exif else None, "xmp": metadata.safe_xmp(image)}
    kept = {name: value for name, value in tags.items() if value}
    return OutputPage(pixels, image.mode == "1", tags=kept)


def _loop(image: Image.Image, form: str) -> dict[str, int]:
    """Return the ``loop`` option. Without one a GIF plays once, and other formats play for ever."""
    if "loop" in image.info:
        return {"loop": image.info["loop"]}
    if image.format == "GIF":
        return {} if form == "GIF" else {"loop": 1}
    return {"loop": 0}
