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
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.redaction.detection import high_recall_detector
from gpudetect.redaction.files import Redactor, StrPath, plan_tasks
from gpudetect.redaction.images import hide_text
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
) -> list[Path]:
    """Write copies of images, videos or folders with their text hidden, and return their paths.

    Args:
        source: A file or a folder, or several.
        output: A folder or, for a single input, a file whose suffix names the format.
        style: ``fill``, ``mosaic`` or ``blur``.
        padding: The margin above and below each box, in text heights. Its ends get more.
        quality: From 1 to 100, for video and for lossy images.
        keep_metadata: Keep the GPS, camera and panorama tags. Thumbnails are never kept.
        detector: Its model, backend, gamma and heights are used, but not its threshold.
        threshold: The minimum score of a line to hide.

    Raises:
        ImageError: A file failed, and has no output. The others were done first.
    """
    settings = RedactionSettings(style, padding, quality, keep_metadata)
    tasks = plan_tasks([source] if isinstance(source, str | os.PathLike) else list(source), output)
    outputs = Outputs(task.origin.location for task in tasks)
    ends = Redactor(_redaction_detector(detector, threshold), settings, outputs).run(tasks)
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
) -> np.ndarray:
    """Return an RGB copy of an image with its text hidden. The arguments are those of `redact`."""
    settings = RedactionSettings(style, padding)
    pixels = load_rgb(image, channels).copy()
    hide_text(pixels, _redaction_detector(detector, threshold), settings)
    return pixels


def _redaction_detector(detector: Detector | None, threshold: float) -> Detector:
    return high_recall_detector(detector or Detector(_default_model()), threshold)


@cache
def _default_model() -> Model:
    return Model.load(DEFAULT_MODEL)
