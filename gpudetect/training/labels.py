"""Labels for regions and lines, derived from the true boxes of words."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import HEIGHT, LENGTH, columns_of

TEXT, BACKGROUND, UNKNOWN = 1, 0, -1


def shares(rect: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(N, M): the share of each rectangle inside each frame."""
    return geometry.share_inside(columns_of(rect[:, None]), columns_of(frames))


def label_regions(
    rect: np.ndarray, polarity: np.ndarray, words: np.ndarray, ignore: np.ndarray
) -> np.ndarray:
    """TEXT, BACKGROUND or UNKNOWN for each region.

    A region is text when 85% of its box lies in a word, its height is 0.45 to 1.3 of the word's,
    and it has the word's dominant polarity. Others that are half inside a word are unknown.
    """
    inside = shares(rect, words)
    ratio = rect[:, HEIGHT, None] / words[:, HEIGHT]
    fits = (inside >= 0.85) & (ratio >= 0.45) & (ratio <= 1.3) & ~ignore
    size = rect[:, LENGTH] * rect[:, HEIGHT]
    dominant = np.where(np.where(polarity == DARK, size, -size) @ fits >= 0, DARK, BRIGHT)
    text = (fits & (polarity[:, None] == dominant)).any(axis=1)
    return np.where(text, TEXT, np.where((inside >= 0.5).any(axis=1), UNKNOWN, BACKGROUND))


def label_lines(rect: np.ndarray, true_share: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """TEXT for lines of mostly true letters, and BACKGROUND for those with none.

    The latter include the counters and haloes of real text, but nothing on an ignored box.
    """
    background = (true_share == 0) & (shares(rect, ignored).sum(axis=1) < 0.3)
    return np.where(true_share >= 0.5, TEXT, np.where(background, BACKGROUND, UNKNOWN))
