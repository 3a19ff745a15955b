"""Redacting an image file: every page of a TIFF, and every frame of an animation."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from PIL import Image

from gpudetect.io import ImageError
from gpudetect.io.arrays import frame_from_pixels
from gpudetect.io.conversion import to_uint8
from gpudetect.io.decode import page_pixels
from gpudetect.io.frames import open_source, tiff_pages
from gpudetect.redaction import metadata
from gpudetect.redaction.covering import cover
from gpudetect.redaction.masks import Mask, masks_from_rects
from gpudetect.redaction.propagation import MaskPropagator
from gpudetect.redaction.saving import ANIMATED, OutputPage, encode_animation, encode_pages
from gpudetect.video.tracking import Tracker, quads_to_rects

if TYPE_CHECKING:
    from gpudetect.detections import Detections
    from gpudetect.detector import Detector
    from gpudetect.redaction.settings import RedactionSettings

_SHORTEST_FRAME = 20
"""The least duration of a frame, in milliseconds, for tracking and propagating masks."""


def redact_image_file(
    path: Path, form: str, detector: Detector, settings: RedactionSettings
) -> bytes:
    """Return the redacted file's bytes, in Pillow's format ``form``. Raises `ImageError`."""
    with closing(_read_pages(path, form, settings)) as rest:
        first = next(rest)
        if first.milliseconds is None:
            return encode_pages(
                _redact_pages(first, rest, detector, settings), form, settings.quality
            )
        frames = [first, *rest]
    _hide_in_animation(frames, detector, settings)
    return encode_animation(frames, form, settings.quality)


def _redact_pages(
    first: OutputPage, rest: Iterator[OutputPage], detector: Detector, settings: RedactionSettings
) -> Iterator[OutputPage]:
    for page in chain([first], rest):
        hide_text(page.pixels, detector, settings)
        yield page


def _read_pages(
    path: Path, form: str, settings: RedactionSettings
) -> Generator[OutputPage, None, None]:
    """Yield the file's pages or frames. Raises `ImageError` if ``form`` cannot hold them all."""
    with open_source(path) as (image, file):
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
        for index in indices:
            yield _read_page(image, file, index, settings)


def hide_text(pixels: np.ndarray, detector: Detector, settings: RedactionSettings) -> None:
    """Detect the text in an array, and overwrite it in place."""
    _cover(
        pixels,
        masks_from_rects(quads_to_rects(_detect(pixels, detector).quads), settings.padding),
        settings,
    )


def _hide_in_animation(
    pages: list[OutputPage], detector: Detector, settings: RedactionSettings
) -> None:
    lengths = [max(page.milliseconds or 0, _SHORTEST_FRAME) / 1000 for page in pages]
    times, tracker = list(accumulate(lengths[:-1], initial=0.0)), Tracker()

    def tracked() -> Iterator[tuple[float, Detections]]:
        for time, page in zip(times, pages, strict=True):
            found = _detect(page.pixels, detector)
            yield time, replace(found, tracks=tracker.update(found, time)[0])

    propagator = MaskPropagator(tracked(), settings.padding)
    for time, page in zip(times, pages, strict=True):
        height, width = page.pixels.shape[:2]
        _cover(page.pixels, propagator.masks(time, (width, height)), settings)


def _detect(pixels: np.ndarray, detector: Detector) -> Detections:
    """Detect the visible text, and also any text that transparency hides."""
    variants = [frame_from_pixels(np, pixels).pixels]
    if not _has_alpha(pixels) or np.ptp(pixels[..., -1]) == 0:
        return detector(variants[0])
    shown, without_alpha = detector.batch([*variants, pixels[..., :-1]])
    columns = "quads", "scores", "ids", "parents"
    both: dict[str, Any] = {
        name: np.concatenate([getattr(shown, name), getattr(without_alpha, name)])
        for name in columns
    }
    return replace(shown, **both)


def _cover(pixels: np.ndarray, masks: list[Mask], settings: RedactionSettings) -> None:
    fill = [0] * (pixels.shape[2] - 1) + [255] if _has_alpha(pixels) else 0
    cover(pixels, masks, settings.style, fill)


def _read_page(
    image: Image.Image, file: BinaryIO, index: int, settings: RedactionSettings
) -> OutputPage:
    pixels = page_pixels(image, file, index)
    if pixels.ndim == 3:
        pixels = to_uint8(np, pixels)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="))
    if _has_alpha(pixels) and pixels[..., -1].any():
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


def _has_alpha(pixels: np.ndarray) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)
