"""Propagating masks along their tracks, into the frames where the text was missed."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gpudetect.pipeline.geometry import HEIGHT
from gpudetect.redaction.masks import Mask, padded_corners
from gpudetect.video.tracking import displacement, quads_to_rects

if TYPE_CHECKING:
    from gpudetect.detections import Detections

Size = tuple[int, int]

MAX_EXTENSION = 1.0
"""The most seconds by which a mask extends before its track's first box and after its last."""
_EXTENSION_PER_BOX = 0.2
"""Seconds of extension for each box of a track, up to `MAX_EXTENSION`."""
_MIN_FRAMES = 2
"""The least extension in frames, however long they last."""
_WINDOW = 0.3
"""A mask covers all boxes within this many seconds, so finding half a plate hides all of it."""
_GROWTH_RATE = 1.0
"""How fast a mask grows with the time from its nearest box, in text heights per second."""
_DIAGONALS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def _displacements(times: np.ndarray, rect: np.ndarray) -> np.ndarray:
    """Return the shifts between a track's boxes. Its median speed corrects for partial boxes."""
    from scipy.ndimage import median_filter

    steps, expected = np.maximum(np.diff(times), 1e-3)[:, None], rect[:-1].copy()
    usual = steps * median_filter(displacement(rect[:-1], rect[1:]) / steps, (7, 1))
    expected[:, :2] += usual
    return usual + displacement(expected, rect[1:])


class _Trajectory:
    """The boxes of one track, and how it moved."""

    def __init__(self, rows: np.ndarray, size: Size, frames: np.ndarray) -> None:
        """``rows`` hold a time and a rectangle each. ``frames`` are the times of all frames."""
        self.times, self.rect, self.size = rows[:, 0], rows[:, 1:], size
        self.offsets = np.vstack([(0, 0), np.cumsum(_displacements(self.times, self.rect), axis=0)])
        extension = min(_EXTENSION_PER_BOX * len(rows), MAX_EXTENSION)
        before = max(frames.searchsorted(self.times[0]) - _MIN_FRAMES, 0)
        after = min(frames.searchsorted(self.times[-1]) + _MIN_FRAMES, len(frames) - 1)
        self.start = min(self.times[0] - extension, frames[before])
        self.end = max(self.times[-1] + extension, frames[after])

    def mask(self, time: float, size: Size, padding: float) -> Mask:
        """Return the convex hull of the nearby boxes, each moved to its position at ``time``."""
        times = self.times
        clamped = float(np.clip(time, times[0], times[-1]))
        first = min(times.searchsorted(clamped - _WINDOW), times.searchsorted(clamped, "right") - 1)
        last = max(times.searchsorted(clamped + _WINDOW, "right") - 1, times.searchsorted(clamped))
        near = slice(first, last + 1)
        times, offsets, rect = times[near], self.offsets[near], self.rect[near]

        here = np.array([np.interp(clamped, times, axis) for axis in offsets.T])
        corners = padded_corners(rect, padding) + (here - offsets)[:, None]
        if time != clamped and times[-1] > times[0]:
            # Beyond its ends, the text may have stopped, or gone on at the speed it had.
            velocity = (offsets[-1] - offsets[0]) / (times[-1] - times[0])
            corners = np.concatenate([corners, corners + velocity * (time - clamped)])
        height = float(rect[:, HEIGHT].max())
        margin = _GROWTH_RATE * height * min(np.abs(times - time).min(), MAX_EXTENSION)
        points = corners.reshape(-1, 1, 2) + margin * _DIAGONALS
        hull = cv2.convexHull(points.reshape(-1, 2).astype(np.float32))[:, 0]
        scale = np.divide(size, self.size)  # A video may change its resolution.
        return Mask(hull * scale, height * scale.max())


class MaskPropagator:
    """Takes the tracked boxes of a whole video, and then gives the masks of each frame."""

    def __init__(self, frames: Iterable[tuple[float, Detections]], padding: float) -> None:
        """``frames`` are (time, tracked boxes) pairs in order. Only 56 bytes per box are kept."""
        boxes: dict[tuple[int, Size], array[float]] = {}
        times = array("d")
        for time, found in frames:
            times.append(time)
            assert found.tracks is not None
            for track, rect in zip(found.tracks.tolist(), quads_to_rects(found.quads), strict=True):
                key = track, (found.width, found.height)
                boxes.setdefault(key, array("d")).extend((time, *rect.tolist()))
        self.frames, every = len(times), np.frombuffer(times)
        paths = (
            _Trajectory(np.frombuffer(rows).reshape(-1, 7), size, every)
            for (_, size), rows in boxes.items()
        )
        self._upcoming = sorted(paths, key=attrgetter("start"), reverse=True)
        self._current: list[_Trajectory] = []
        self._padding = padding

    def masks(self, time: float, size: Size) -> list[Mask]:
        """Return the masks of a frame of this (width, height). Call it in order of time."""
        while self._upcoming and self._upcoming[-1].start <= time:
            self._current.append(self._upcoming.pop())
        self._current = [path for path in self._current if time <= path.end]
        return [path.mask(time, size, self._padding) for path in self._current]
