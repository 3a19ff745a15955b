"""How sure a box must be to be hidden. Doubt costs in proportion to the area that it hides."""

from __future__ import annotations

import numpy as np

from gpudetect.pipeline.geometry import HEIGHT
from gpudetect.redaction.boxes import Size
from gpudetect.redaction.masks import padded
from gpudetect.redaction.settings import PADDING

_CHEAP_SHARE = 0.002
_CHEAP_HEIGHT = 20
"""A box is cheap if its mask is this small, or its text this few pixels high."""


def costs(rects: np.ndarray, size: Size) -> np.ndarray:
    """What hiding each of (N, 6) rectangles would cost, where 1 is the most that is cheap."""
    mask = padded(rects, PADDING)
    share, height = mask.length * mask.height / (size[0] * size[1]), rects[:, HEIGHT]
    return np.minimum(share / _CHEAP_SHARE, (height / _CHEAP_HEIGHT) ** 4)


def least_scores(cost: np.ndarray, threshold: float, most: float) -> np.ndarray:
    """The score needed at each cost: ``threshold`` if it is cheap, rising to ``most``."""
    return np.maximum(np.minimum(threshold * cost, most), threshold)
