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
from gpudetect.io.arrays import plain_frame
from gpudetect.io.decode import page_pixels
from gpudetect.io.frames import opened, tiff_pages
from gpudetect.io.tones import eight_bit
from gpudetect.redaction import metadata
from gpudetect.redaction.carrying import Carrier
from gpudetect.redaction.covering import cover
from gpudetect.redaction.masks import Mask, masks_of
from gpudetect.redaction.saving import ANIMATED, Sheet, encode_animation, encode_pages
from gpudetect.video.tracking import Tracker, rectangles_of

if TYPE_CHECKING:
    from gpudetect.detections import Detections
    from gpudetect.detector import Detector
    from gpudetect.redaction.settings import Redaction

_SHORTEST_FRAME = 20
"""Milliseconds. A frame that claims less counts as this long when masks are carried."""


def redacted_file(path: Path, form: str, detector: Detector, how: Redaction) -> bytes:
    """The content of the redacted file, in Pillow's format ``form``. Raises `ImageError`."""
    with closing(_sheets(path, form, how)) as rest:
        first = next(rest)
        if first.milliseconds is None:
            return encode_pages(_hidden(first, rest, detector, how), form, how.quality)
        frames = [first, *rest]
    _hide_in_animation(frames, detector, how)
    return encode_animation(frames, form, how.quality)


def _hidden(
    first: Sheet, rest: Iterator[Sheet], detector: Detector, how: Redaction
) -> Iterator[Sheet]:
    for sheet in chain([first], rest):
        hide_text(sheet.pixels, detector, how)
        yield sheet


def _sheets(path: Path, form: str, how: Redaction) -> Generator[Sheet, None, None]:
    """The pages or frames, if ``form`` can hold them all."""
    with opened(path) as (image, file):
        frames = getattr(image, "n_frames", 1) if image.format in ANIMATED else 1
        if frames > 1:
            if form not in ANIMATED:
                raise ImageError("is animated: write it as GIF, PNG, WebP or AVIF")
            loop = _loop(image, form)
            # An animated PNG may start with a picture that is no part of the animation.
            for index in range(bool(image.info.get("default_image")), frames):
                sheet = _sheet(image, file, index, how)
                milliseconds = round(image.info.get("duration", 0))
                yield replace(sheet, milliseconds=milliseconds, tags=sheet.tags | loop)
            return
        pages = tiff_pages(image) if image.format == "TIFF" else [image.tell()]
        if len(pages) > 1 and form != "TIFF":
            raise ImageError(f"has {len(pages)} pages: write it as a TIFF")
        for index in pages:
            yield _sheet(image, file, index, how)


def hide_text(pixels: np.ndarray, detector: Detector, how: Redaction) -> None:
    """Find the text in an array, and overwrite it."""
    _cover(pixels, masks_of(rectangles_of(_find(pixels, detector).quads), how.padding), how)


def _hide_in_animation(sheets: list[Sheet], detector: Detector, how: Redaction) -> None:
    lengths = [max(sheet.milliseconds or 0, _SHORTEST_FRAME) / 1000 for sheet in sheets]
    times, tracker = list(accumulate(lengths[:-1], initial=0.0)), Tracker()

    def tracked() -> Iterator[tuple[float, Detections]]:
        for time, sheet in zip(times, sheets, strict=True):
            found = _find(sheet.pixels, detector)
            yield time, replace(found, tracks=tracker.update(found, time)[0])

    carrier = Carrier(tracked(), how.padding)
    for time, sheet in zip(times, sheets, strict=True):
        height, width = sheet.pixels.shape[:2]
        _cover(sheet.pixels, carrier.masks(time, (width, height)), how)


def _find(pixels: np.ndarray, detector: Detector) -> Detections:
    """The text that shows and, where there is transparency, the text that it hides."""
    views = [plain_frame(np, pixels).pixels]
    if not _has_alpha(pixels) or np.ptp(pixels[..., -1]) == 0:
        return detector(views[0])
    shown, bare = detector.batch([*views, pixels[..., :-1]])
    columns = "quads", "scores", "ids", "parents"
    both: dict[str, Any] = {
        name: np.concatenate([getattr(shown, name), getattr(bare, name)]) for name in columns
    }
    return replace(shown, **both)


def _cover(pixels: np.ndarray, masks: list[Mask], how: Redaction) -> None:
    ink = [0] * (pixels.shape[2] - 1) + [255] if _has_alpha(pixels) else 0
    cover(pixels, masks, how.style, ink)


def _sheet(image: Image.Image, file: BinaryIO, index: int, how: Redaction) -> Sheet:
    pixels = page_pixels(image, file, index)
    if pixels.ndim == 3:
        pixels = eight_bit(np, pixels)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="))
    if _has_alpha(pixels) and pixels[..., -1].any():
        pixels[pixels[..., -1] == 0] = 0  # An eraser often leaves the colours of what it erased.
    grey = pixels.ndim == 2 or pixels.shape[2] == 2
    tags = {"dpi": metadata.dpi_of(image), "icc_profile": metadata.profile_of(image, grey=grey)}
    if how.keep_metadata:
        exif = metadata.exif_of(image)
        tags |= {"exif": exif.tobytes() if exif else None, "xmp": metadata.xmp_of(image)}
    kept = {name: value for name, value in tags.items() if value}
    return Sheet(pixels, image.mode == "1", tags=kept)


def _loop(image: Image.Image, form: str) -> dict[str, int]:
    """A GIF plays once if it names no count, and the other formats play for ever."""
    if "loop" in image.info:
        return {"loop": image.info["loop"]}
    if image.format == "GIF":
        return {} if form == "GIF" else {"loop": 1}
    return {"loop": 0}


def _has_alpha(pixels: np.ndarray) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)
