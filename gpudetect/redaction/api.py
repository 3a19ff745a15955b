"""`gpudetect.redact` and `gpudetect.redact_image`."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpudetect.detector import Detector
from gpudetect.io import ImageLike, load_rgb
from gpudetect.io.outputs import Outputs
from gpudetect.io.roi import Roi
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.redaction.box_files import BoxFile
from gpudetect.redaction.files import Redactor, StrPath, plan_tasks
from gpudetect.redaction.finding import Finder
from gpudetect.redaction.images import cover_array
from gpudetect.redaction.masks import masks_from_rects
from gpudetect.redaction.settings import PADDING, QUALITY, THRESHOLD, RedactionSettings, Style

if TYPE_CHECKING:
    import numpy as np

log = logging.getLogger("gpudetect")


def redact(
    source: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    style: Style = "fill",
    padding: float = PADDING,
    quality: int = QUALITY,
    keep_metadata: bool = False,
    detector: Detector | None = None,
    threshold: float = THRESHOLD,
    roi: Roi | None = None,
    dpi: float | None = None,
    boxes: StrPath | None = None,
    save_boxes: StrPath | None = None,
) -> list[Path]:
    """Write copies of images, PDFs, videos or folders with their text hidden. Return their paths.

    Args:
        source: A file or a folder, or several.
        output: A folder or, for a single input, a file whose suffix names the format.
        style: ``fill``, ``mosaic`` or ``blur``.
        padding: The margin above and below each box, in text heights. Its ends get more.
        quality: From 1 to 100, for video, PDF and lossy images.
        keep_metadata: Keep the GPS, camera and panorama tags. Thumbnails are never kept.
        detector: Its model, backend, gamma and heights are used, but not its threshold.
        threshold: The minimum score of a small line to hide. Larger ones need more.
        roi: The part of each picture to search, (left, top, right, bottom).
        dpi: The resolution for PDF pages. The default is 200, and for a scanned page its own.
        boxes: A file of JSON lines, as ``detect`` writes, whose boxes to hide. Nothing is detected.
        save_boxes: A file in which to save the boxes that are hidden, in that form.

    Raises:
        ImageError: A file failed, and has no output. The others were done first.
    """
    settings = RedactionSettings(style, padding, quality, keep_metadata)
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    tasks = plan_tasks(sources, output, dpi)
    inputs = [task.origin for task in tasks]
    outputs = Outputs([*(origin.location for origin in inputs), *([Path(boxes)] if boxes else [])])
    finder = BoxFile(Path(boxes), inputs) if boxes else _finder(detector, threshold, roi)
    saved = Path(save_boxes) if save_boxes else None
    redactor = Redactor(finder, settings, outputs, save_boxes=saved)
    ends = list(redactor.run(tasks))
    for line in redactor.summary.lines():
        log.info("%s", line)
    for end in ends:
        if end.damage:
            log.warning("%s: %s", end.origin.name, end.damage)
    errors = [end.error for end in ends if end.error]
    for error in errors[1:]:
        log.warning("%s", error)
    if errors:
        raise errors[0]
    return [task.path for task in tasks]


def redact_image(
    image: ImageLike,
    *,
    style: Style = "fill",
    padding: float = PADDING,
    channels: str = "rgb",
    detector: Detector | None = None,
    threshold: float = THRESHOLD,
    roi: Roi | None = None,
) -> np.ndarray:
    """Return an RGB copy of an image with its text hidden. The arguments are those of `redact`."""
    settings = RedactionSettings(style, padding)
    pixels = load_rgb(image, channels).copy()
    rects = _finder(detector, threshold, roi).in_array(pixels)["rect"]
    cover_array(pixels, masks_from_rects(rects, settings.padding), settings.style)
    return pixels


def _finder(detector: Detector | None, threshold: float, roi: Roi | None) -> Finder:
    return Finder(detector or Detector(_default_model()), threshold, roi)


@cache
def _default_model() -> Model:
    return Model.load(DEFAULT_MODEL)
