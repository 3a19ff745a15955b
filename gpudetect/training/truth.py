"""What is known of the text in a training picture."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import COS, HEIGHT, LENGTH, SIN, Rect, columns_of

if TYPE_CHECKING:
    from gpudetect.evaluation.datasets import Sample

DRAWN, WORD, LINE, LOOSE, IGNORE = range(5)
"""What a box is, from the most to the least informative: a synthetic word, a photographed word,
a line of unknown words, a roomy box round text, or something not to be learnt from."""


@dataclass(frozen=True)
class Truth:
    """The boxes of one picture."""

    quads: np.ndarray
    """(N, 4, 2), with the text running from the first corner to the second."""
    kind: np.ndarray
    line: np.ndarray
    """(N,) a number that the boxes of one line share."""
    complete: bool = True
    """Whether all text has a box, so that the rest is background."""
    characters: np.ndarray = field(default_factory=lambda: np.zeros((0, 4, 2), np.float32))
    """The quads of single characters, where they are known."""

    @classmethod
    def blank(cls) -> Truth:
        """The truth of a picture without text."""
        return cls(np.zeros((0, 4, 2), np.float32), np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def of(cls, sample: Sample, kind: int, *, complete: bool) -> Truth:
        """The truth of a labelled photograph whose boxes are of this kind."""
        quads = sample.quads.copy()
        rect = rects_of(quads)
        # A tall box holds a column, unless it holds a character or two.
        long_text = np.array([len(text) > 2 for text in sample.texts], bool)
        column = long_text & (rect[:, HEIGHT] > 1.5 * rect[:, LENGTH])
        quads[column] = np.roll(quads[column], -1, axis=1)
        spaced = np.array([" " in text.strip() for text in sample.texts], bool)
        kinds = np.where(sample.ignore, IGNORE, np.where(spaced & (kind == WORD), LINE, kind))
        return cls(quads, kinds, _lines(rects_of(quads), kinds == WORD), complete)

    @property
    def rects(self) -> np.ndarray:
        """The boxes as rectangles."""
        return rects_of(self.quads)

    def warped(self, homography: np.ndarray) -> Truth:
        """The truth of the picture after a 3x3 transform, which may mirror it."""

        def move(quads: np.ndarray) -> np.ndarray:
            if len(quads) == 0:
                return quads
            moved = cv2.perspectiveTransform(quads.astype(np.float32), homography)
            return moved[:, [1, 0, 3, 2]] if np.linalg.det(homography) < 0 else moved

        return replace(self, quads=move(self.quads), characters=move(self.characters))

    def __add__(self, other: Truth) -> Truth:
        return Truth(
            np.concatenate([self.quads, other.quads]),
            np.concatenate([self.kind, other.kind]),
            np.concatenate([self.line, other.line + self.line.max(initial=0) + 1]),
            self.complete,
            np.concatenate([self.characters, other.characters]),
        )


def kind_of_boxes(samples: list[Sample]) -> int:
    """WORD for a set with transcriptions, LINE for one whose labels are a few class names."""
    texts = [t for s in samples for t, ignore in zip(s.texts, s.ignore, strict=True) if not ignore]
    return WORD if len(set(texts)) > max(len(texts) // 10, 3) else LINE


def rects_of(quads: np.ndarray) -> np.ndarray:
    """The rectangles nearest to (N, 4, 2) quads, pointing from the first corner to the second."""
    along = (quads[:, 1] - quads[:, 0] + quads[:, 2] - quads[:, 3]) / 2
    side = (quads[:, 3] - quads[:, 0] + quads[:, 2] - quads[:, 1]) / 2
    length = np.maximum(np.hypot(*along.T), 1e-3)
    cos, sin = along.T / length
    height = np.maximum(np.abs(side[:, 1] * cos - side[:, 0] * sin), 1e-3)
    x, y = quads.mean(axis=1).T
    return geometry.rows_of(Rect(x, y, length, height, cos, sin))


def all_offsets(rect: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, M) `geometry.offsets` of every rectangle, or (x, y) point, in every frame."""
    points = Rect(rect[:, :1], rect[:, 1:2], 0, 0, 1, 0)
    return geometry.offsets(points, columns_of(frames))


def _lines(rect: np.ndarray, joinable: np.ndarray) -> np.ndarray:
    """Words are of one line when they are in step, alike in height and close."""
    u, v = np.abs(all_offsets(rect, rect))
    taller = np.maximum.outer(rect[:, HEIGHT], rect[:, HEIGHT])
    shorter = np.minimum.outer(rect[:, HEIGHT], rect[:, HEIGHT])
    gap = u - np.add.outer(rect[:, LENGTH], rect[:, LENGTH]) / 2
    parallel = np.outer(rect[:, COS], rect[:, COS]) + np.outer(rect[:, SIN], rect[:, SIN]) > 0.95
    linked = parallel & (v < 0.45 * taller) & (taller < 2 * shorter) & (gap < 1.2 * taller)
    linked &= np.outer(joinable, joinable)
    return np.asarray(connected_components(linked, directed=False)[1], np.int64)
