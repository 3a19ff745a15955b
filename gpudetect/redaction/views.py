"""Altered copies of a picture, in which the detector finds text that it misses in the original."""

from __future__ import annotations

import cv2
import numpy as np

_CELL, _LIGHT_WINDOW = 8, 9
"""The light is judged in cells of this many pixels, over squares of this many cells."""
_LIFTED_TO, _MAX_GAIN = 128, 8
_RULE_LENGTH, _RULE_THICKNESS, _RULE_CONTRAST = 37, 5, 30
_DOT_BLUR = 0.9


def with_shade_lifted(grey: np.ndarray) -> np.ndarray:
    """Brighten each dark area by its own gain, so that contrast counts against the local light.

    The light is a morphological closing: it passes over dark strokes, and keeps a shadow's edge.
    """
    height, width = grey.shape
    brightest = cv2.dilate(grey, _box(_CELL, _CELL), anchor=(0, 0))[::_CELL, ::_CELL]
    light = cv2.morphologyEx(brightest, cv2.MORPH_CLOSE, _box(_LIGHT_WINDOW, _LIGHT_WINDOW))
    if light.min() >= _LIFTED_TO:
        return grey
    light = cv2.blur(light.clip(_LIFTED_TO // _MAX_GAIN, _LIFTED_TO), (3, 3))
    light = cv2.resize(light, None, None, _CELL, _CELL, cv2.INTER_LINEAR)[:height, :width]
    return cv2.divide(grey, light, scale=_LIFTED_TO)


def without_rules(grey: np.ndarray) -> np.ndarray:
    """Erase thin lines that are about level, and keep the strokes that cross them.

    A form's rule or a strike-through joins a line's letters into one region that is no letter.
    """
    cleaned = grey.copy()
    # The gap between two dark lines is itself a bright one, so only the rarer kind is erased.
    surroundings = cv2.blur(grey, (_RULE_LENGTH, _RULE_LENGTH))
    for invert in (False, True):
        dark = cv2.bitwise_not(grey) if invert else grey
        thickened = cv2.erode(dark, _box(1, 3))  # So that a slight slope does not break a line.
        long = cv2.morphologyEx(thickened, cv2.MORPH_CLOSE, _box(_RULE_LENGTH, 1))
        thin = cv2.morphologyEx(long, cv2.MORPH_BLACKHAT, _box(1, _RULE_THICKNESS + 4))
        filled = cv2.morphologyEx(dark, cv2.MORPH_CLOSE, _box(1, _RULE_THICKNESS))
        filled = cv2.bitwise_not(filled) if invert else filled
        nearer = cv2.absdiff(filled, surroundings) < cv2.absdiff(grey, surroundings)
        rule = ((thin > _RULE_CONTRAST) & nearer).view(np.uint8)
        cv2.copyTo(filled, rule, cleaned)
    return cleaned


def with_dots_joined(grey: np.ndarray, factor: int) -> np.ndarray:
    """Reduced and blurred, so that the dots of an inkjet or of an LED sign make strokes."""
    size = [-(-side // factor) for side in grey.shape[::-1]]
    return cv2.GaussianBlur(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), (0, 0), _DOT_BLUR)


def enlarged(grey: np.ndarray, factor: float) -> np.ndarray:
    """Enlarged, so that letters of a few pixels can be told apart."""
    return cv2.resize(grey, None, None, factor, factor, cv2.INTER_CUBIC)


def fields(grey: np.ndarray) -> list[np.ndarray]:
    """The two fields of an interlaced frame at its size. What moves is legible only in these."""
    return [cv2.resize(grey[row::2], grey.shape[::-1]) for row in range(min(len(grey), 2))]


def _box(width: int, height: int) -> np.ndarray:
    return np.ones((height, width), np.uint8)
