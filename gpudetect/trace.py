"""What each stage of the pipeline kept and dropped in one image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpudetect.detections import Detections, Level


class Stage(NamedTuple):
    """The candidates after one stage, as (N, 4, 2) quads in the image's pixels."""

    name: str
    kept: np.ndarray
    dropped: np.ndarray
    lines: bool
    """Whether the candidates are whole lines, not regions."""


@dataclass(frozen=True)
class Trace:
    """One image's way through the pipeline, for `gpudetect explain` and `gpudetect eval`."""

    polarity: np.ndarray
    """(H, W) uint8: the full-size segmentation, 1 on dark regions and 2 on bright ones."""
    stages: list[Stage]
    found: dict[Level, Detections]
