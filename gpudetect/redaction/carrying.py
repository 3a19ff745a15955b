"""Carrying masks along their tracks, into the frames where the text was missed."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gpudetect.geometry import HEIGHT
from gpudetect.redaction.masks import Mask, padded
from gpudetect.video.tracking import movement, rectangles_of

if TYPE_CHECKING:
    from gpudetect.detections import Detections

Size = tuple[int, int]

CARRY = 1.0
"""Seconds for which a mask comes before its text is first found, and stays after it is last."""
_GLIMPSE = 0.2
"""The same for text that one frame shows. Each further frame adds as much, up to `CARRY`."""
_LEAST_FRAMES = 2
"""And for this many frames, however long they last."""
_NEARBY = 0.3
"""Boxes within this many seconds all count, so a frame that finds half a plate hides all of it."""
_SPREAD = 1.0
"""Heights a second by which a mask grows away from its nearest box, as its place gets less sure."""
_DIAGONALS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def _moves(times: np.ndarray, rect: np.ndarray) -> np.ndarray:
    """The shifts from box to box. The usual speed tells which end of a partial box is true."""
    from scipy.ndimage import median_filter

    steps, expected = np.maximum(np.diff(times), 1e-3)[:, None], rect[:-1].copy()
    usual = steps * median_filter(movement(rect[:-1], rect[1:]) / steps, (7, 1))
    expected[:, :2] += usual
    return usual + movement(expected, rect[1:])


class _Path:
    """The boxes of one track, and how it moved."""

    def __init__(self, rows: np.ndarray, size: Size, frames: np.ndarray) -> None:
        """``rows`` hold a time and a rectangle each. ``frames`` are the times of all frames."""
        self.times, self.rect, self.size = rows[:, 0], rows[:, 1:], size
        self.way = np.vstack([(0, 0), np.cumsum(_moves(self.times, self.rect), axis=0)])
        carry = min(_GLIMPSE * len(rows), CARRY)
        before = max(frames.searchsorted(self.times[0]) - _LEAST_FRAMES, 0)
        after = min(frames.searchsorted(self.times[-1]) + _LEAST_FRAMES, len(frames) - 1)
        self.start = min(self.times[0] - carry, frames[before])
        self.end = max(self.times[-1] + carry, frames[after])

    def mask(self, time: float, size: Size, padding: float) -> Mask:
        """The hull of the nearby boxes, each moved to where its text is at this time."""
        times = self.times
        within = float(np.clip(time, times[0], times[-1]))
        first = min(times.searchsorted(within - _NEARBY), times.searchsorted(within, "right") - 1)
        last = max(times.searchsorted(within + _NEARBY, "right") - 1, times.searchsorted(within))
        near = slice(first, last + 1)
        times, way, rect = times[near], self.way[near], self.rect[near]

        here = np.array([np.interp(within, times, axis) for axis in way.T])
        corners = padded(rect, padding) + (here - way)[:, None]
        if time != within and times[-1] > times[0]:
            # Beyond its ends, the text may have stopped, or gone on at the speed it had.
            velocity = (way[-1] - way[0]) / (times[-1] - times[0])
            corners = np.concatenate([corners, corners + velocity * (time - within)])
        height = float(rect[:, HEIGHT].max())
        doubt = _SPREAD * height * min(np.abs(times - time).min(), CARRY)
        points = corners.reshape(-1, 1, 2) + doubt * _DIAGONALS
        hull = cv2.convexHull(points.reshape(-1, 2).astype(np.float32))[:, 0]
        scale = np.divide(size, self.size)  # A video may change its resolution.
        return Mask(hull * scale, height * scale.max())


class Carrier:
    """Is shown every frame's boxes first, and then gives every frame's masks."""

    def __init__(self, frames: Iterable[tuple[float, Detections]], padding: float) -> None:
        """``frames`` are times in order, with tracked boxes. Only 56 bytes a box are kept."""
        boxes: dict[tuple[int, Size], array[float]] = {}
        times = array("d")
        for time, found in frames:
            times.append(time)
            assert found.tracks is not None
            for track, rect in zip(found.tracks.tolist(), rectangles_of(found.quads), strict=True):
                key = track, (found.width, found.height)
                boxes.setdefault(key, array("d")).extend((time, *rect.tolist()))
        self.frames, every = len(times), np.frombuffer(times)
        paths = (
            _Path(np.frombuffer(rows).reshape(-1, 7), size, every)
            for (_, size), rows in boxes.items()
        )
        self._coming = sorted(paths, key=attrgetter("start"), reverse=True)
        self._current: list[_Path] = []
        self._padding = padding

    def masks(self, time: float, size: Size) -> list[Mask]:
        """The masks of a frame of this width and height, no earlier than the last one asked for."""
        while self._coming and self._coming[-1].start <= time:
            self._current.append(self._coming.pop())
        self._current = [path for path in self._current if time <= path.end]
        return [path.mask(time, size, self._padding) for path in self._current]
