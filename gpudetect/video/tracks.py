"""Summaries of tracks: when each piece of text was seen, and its sharpest crop."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from gpudetect.detections import Detections
from gpudetect.writers.results import rounded

_OCR_HEIGHT = 48
"""Crops are compared at the size at which OCR engines read them."""


@dataclass
class Track:
    """One piece of text in a video. ``frame``, ``quad`` and ``score`` belong to its best crop."""

    id: int
    first_frame: int | None
    first_time: float | None
    last_frame: int | None = None
    last_time: float | None = None
    frames: int = 0
    """The number of frames in which it was found."""
    merit: float = -1.0
    """The best crop's sharpness times its score, which is how the best one is chosen."""
    frame: int | None = None
    quad: Any = None
    score: float = 0.0
    crop: Any = None
    """The best crop, as a straightened RGB array."""

    def record(self) -> dict[str, Any]:
        """Return the fields that ``--tracks`` writes, ready for JSON."""
        return {
            "track": self.id,
            "first_frame": self.first_frame,
            "last_frame": self.last_frame,
            "first_time": self.first_time and round(self.first_time, 6),
            "last_time": self.last_time and round(self.last_time, 6),
            "frames": self.frames,
            "frame": self.frame,
            "quad": rounded(self.quad, 2),
            "score": round(self.score, 4),
        }


class Tracks:
    """Collects a `Track` for each track id of one video."""

    def __init__(self) -> None:
        self._open: dict[int, Track] = {}

    def add(self, found: Detections) -> None:
        """Update the tracks with one frame from ``Detector.stream(..., images=True)``."""
        if found.tracks is None or found.image is None:
            raise ValueError("tracks need the frames of a video, streamed with images=True")
        boxes = zip(found.quads, found.scores.tolist(), found.crops(found.image), strict=True)
        for number, (quad, score, crop) in zip(found.tracks.tolist(), boxes, strict=True):
            track = self._open.setdefault(number, Track(number, found.frame, found.time))
            track.last_frame, track.last_time = found.frame, found.time
            track.frames += 1
            if (merit := sharpness(crop) * score) > track.merit:
                track.merit, track.frame, track.quad = merit, found.frame, quad
                track.score, track.crop = score, crop

    def pop(self, ids: Iterable[int] | None = None) -> list[Track]:
        """Remove and return the tracks with these ids, or all of them."""
        return [self._open.pop(number) for number in list(self._open if ids is None else ids)]


def sharpness(crop: np.ndarray) -> float:
    """Return the gradient energy of an RGB crop, after scaling it to the height used for OCR.

    It is a sum, so a whole sign beats a part of it. A distant sign is enlarged, and so scores as a
    blurred one does. The weaker of the two directions counts, since motion blurs only one.
    """
    scale = _OCR_HEIGHT / min(crop.shape[:2])
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    grey = cv2.resize(
        cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), None, None, scale, scale, interpolation
    )
    return min(cv2.norm(edges, cv2.NORM_L2SQR) for edges in cv2.spatialGradient(grey))
