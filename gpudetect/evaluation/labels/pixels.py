"""Placing labels on their image's pixels, which must be the pixels that they were drawn on."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpudetect.evaluation.labels.boxes import LabelError, Labels, quad_from_polygon
from gpudetect.io import ImageError
from gpudetect.io.frames import image_size, open_source


def pixel_quads(labels: Labels, image: Path) -> np.ndarray:
    """Return the boxes as (N, 4, 2) float32 clockwise corners in the upright image.

    Raises:
        LabelError: The labels declare a size that is not the image's.
    """
    outlines = [box.outline for box in labels.boxes]
    if outlines and (labels.relative or labels.size):
        size = _checked_size(labels, image)
        outlines = [outline * size for outline in outlines] if labels.relative else outlines
    return np.array([*map(quad_from_polygon, outlines)], np.float32).reshape(-1, 4, 2)


def _checked_size(labels: Labels, image: Path) -> tuple[float, float]:
    """Return the image's upright size, or the declared one if the image cannot be read."""
    try:
        width, height = size = image_size(image)
    except ImageError:
        if labels.size is None:
            raise
        return labels.size  # A damaged image fails alone, when its pixels are read.
    if labels.size is None or labels.size == size:
        return size
    declared_width, declared_height = declared = labels.size
    # Fractions hold for a resized copy, whose sides were rounded to whole pixels.
    skew = abs(declared_width * height - declared_height * width)
    if labels.relative and skew <= max(*declared, *size):
        return size
    with open_source(image) as (stored, _):
        turned = stored.size == declared
    # Some tools declare the stored size for boxes on the upright image, and some mean it.
    advice = (
        "once its EXIF rotation is applied. If the boxes were drawn on the upright image, swap the "
        "declared width and height. If not, remove the image's EXIF orientation"
        if turned
        else "pixels. Use the image that was labelled, or correct the size and the boxes"
    )
    raise LabelError(
        f"{labels.file}: declares the size {declared_width:g}x{declared_height:g}, "
        f"but {image} is {width}x{height} {advice}"
    )
