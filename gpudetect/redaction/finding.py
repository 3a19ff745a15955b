"""Finding what to hide: a lenient detector looks at a picture, and at altered views of it."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from math import inf
from typing import Any, NamedTuple

import cv2
import numpy as np

from gpudetect.detector import Detector
from gpudetect.io.arrays import frame_from_pixels
from gpudetect.io.conversion import has_alpha
from gpudetect.io.roi import Roi, check_roi, cropped
from gpudetect.redaction import views
from gpudetect.redaction.boxes import boxes_of, support, without_enclosed
from gpudetect.redaction.doubt import costs, least_scores
from gpudetect.redaction.motion import motion_picture
from gpudetect.redaction.propagation import Sighting, propagated
from gpudetect.threads import ordered_map
from gpudetect.video.pictures import Picture

_LENIENCE = 1.0
"""The logit taken off the thresholds of the early stages, which cause most misses."""
_MOST_NEEDED = 0.2
"""The sum of its views' scores at which a box in a still is hidden however large it is."""
_ENLARGEMENT, _SMALL_TEXT = 2, 20
"""Text of up to this many pixels is also looked for in an enlarged view."""
_DOT_REDUCTIONS = 2, 4
_BAND_PIXELS, _BAND_OVERLAP = 2**22, 128
"""The views of a large picture are made a band of rows at a time, to bound memory."""


class View(NamedTuple):
    """Pixels to search. A point in them is ``point * scale + (0, top)`` in the picture."""

    pixels: np.ndarray
    scale: float = 1.0
    top: int = 0
    tallest: float = inf
    """The height, in the picture, of the largest text that is wanted from this view."""


class Finder:
    """A `BoxSource` that detects.

    Args:
        detector: Its model, backend, gamma and heights are used, but not its threshold.
        threshold: The least score of a small box. Larger ones need more.
        roi: The part of each picture to search.
    """

    def __init__(self, detector: Detector, threshold: float, roi: Roi | None = None) -> None:
        check_roi(roi)
        model, self._roi, self._heights = detector.model.lenient(_LENIENCE), roi, detector.heights
        self._detector = Detector(
            model, detector.backend, threshold=threshold, gamma=detector.gamma
        )
        self.threshold = threshold

    def in_still(self, picture: Picture) -> np.ndarray:
        """See `BoxSource.in_still`."""
        return self.in_array(picture.pixels.for_detection(colour=True))

    def in_array(self, pixels: np.ndarray) -> np.ndarray:
        """The `BOX` records to hide in a still. Views that find the same text add up its score."""
        found = self.candidates(pixels)
        boxes, size = np.concatenate(found), (pixels.shape[1], pixels.shape[0])
        evidence = sum(support(boxes["rect"], view) for view in found)
        needed = least_scores(costs(boxes["rect"], size), self.threshold, _MOST_NEEDED)
        return without_enclosed(
            _surest_first(boxes[np.maximum(evidence, boxes["score"]) >= needed])
        )

    def in_frames(self, pictures: Iterable[Picture]) -> Generator[np.ndarray, None, None]:
        """See `BoxSource.in_frames`."""
        with closing(ordered_map(self._sighting, pictures)) as sightings:
            yield from propagated(sightings, self.threshold)

    def candidates(self, pixels: np.ndarray, *, interlaced: bool = False) -> list[np.ndarray]:
        """The `BOX` records of each view of an array of any depth."""
        return [self._search(*each) for each in self._views(pixels, interlaced)]

    def _sighting(self, picture: Picture) -> Sighting:
        assert picture.time is not None
        pixels = picture.pixels.for_detection(colour=True)
        frame: Any = getattr(picture.pixels, "frame", None)
        found = self.candidates(pixels, interlaced=bool(frame and frame.interlaced_frame))
        boxes = without_enclosed(_surest_first(np.concatenate(found)), mutually=True)
        small = motion_picture(frame_from_pixels(np, pixels).pixels)
        size = pixels.shape[1], pixels.shape[0]
        return Sighting(picture.time, size, small, boxes, picture.damaged)

    def _views(
        self, pixels: np.ndarray, interlaced: bool
    ) -> Iterator[tuple[View, tuple[int, int]]]:
        """Each view, and the corner of the region that it shows."""
        layers = [pixels]
        if has_alpha(pixels) and np.ptp(pixels[..., -1]):
            layers.append(pixels[..., :-1])  # Transparency may hide text that is still there.
        for layer in layers:
            part = cropped(frame_from_pixels(np, layer), self._roi)
            corner = (part.crop.left, part.crop.top) if part.crop else (0, 0)
            yield from ((view, corner) for view in _views_of(part.pixels, interlaced))

    def _search(self, view: View, corner: tuple[int, int]) -> np.ndarray:
        lowest, highest = self._heights or (0, inf)
        detector, highest = self._detector, min(highest, view.tallest)
        if lowest > highest:
            return boxes_of(np.zeros((0, 4, 2)), 0)
        heights = lowest / view.scale, highest / view.scale
        options: dict[str, Any] = {"threshold": self.threshold, "gamma": detector.gamma}
        found = Detector(detector.model, detector.backend, heights=heights, **options)(view.pixels)
        return boxes_of(found.quads * view.scale + (corner[0], corner[1] + view.top), found.scores)


def _surest_first(boxes: np.ndarray) -> np.ndarray:
    return boxes[np.argsort(-boxes["score"], kind="stable")]


def _views_of(pixels: np.ndarray, interlaced: bool) -> Iterator[View]:
    yield View(pixels)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    yield from (View(views.with_dots_joined(grey, factor), factor) for factor in _DOT_REDUCTIONS)
    grey = views.with_shade_lifted(grey)
    if interlaced:
        yield from map(View, views.fields(grey))
    step = max(_BAND_PIXELS // grey.shape[1], 2 * _BAND_OVERLAP)
    for top in range(0, max(len(grey) - _BAND_OVERLAP, 1), step):
        band = grey[top : top + step + _BAND_OVERLAP]
        yield View(views.without_rules(band), 1, top)
        yield View(views.enlarged(band, _ENLARGEMENT), 1 / _ENLARGEMENT, top, _SMALL_TEXT)
