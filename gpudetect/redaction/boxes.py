"""Boxes to hide, as scored rectangles, and how they overlap."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import RECT_FIELD, columns_of
from gpudetect.pipeline.graphs import overlapping_pairs
from gpudetect.video.tracking import quads_to_rects

Size = tuple[int, int]
"""A width and a height."""

BOX = np.dtype([RECT_FIELD, ("score", np.float32)])

_SLACK_ALONG, _SLACK_ACROSS = 0.4, 0.15
"""By how many of its heights one box may stick out of another. A mask's padding is wider."""


class Overlaps(NamedTuple):
    """Pairs of a row of ``a`` and a row of ``b``, and the share of each that is in the other."""

    a: np.ndarray
    b: np.ndarray
    a_inside: np.ndarray
    b_inside: np.ndarray


def boxes_of(quads: np.ndarray, scores: np.ndarray | float) -> np.ndarray:
    """The `BOX` records of (N, 4, 2) quads, each grown if need be to hold all four corners."""
    boxes, rect = np.empty(len(quads), BOX), columns_of(quads_to_rects(quads))
    x, y = quads.T
    along, down = geometry.offsets(geometry.Rect(x, y, 0, 0, 1, 0), rect)
    extent = geometry.Box(along.min(axis=0), down.min(axis=0), along.max(axis=0), down.max(axis=0))
    boxes["rect"], boxes["score"] = geometry.rows_of(geometry.from_local(rect, extent)), scores
    boxes["rect"][:, 2:4] = boxes["rect"][:, 2:4].clip(1)
    return boxes


def quads_of(boxes: np.ndarray) -> np.ndarray:
    """The (N, 4, 2) corners of `BOX` records."""
    return geometry.corners(columns_of(boxes["rect"]))


def overlaps(a: np.ndarray, b: np.ndarray) -> Overlaps:
    """The overlapping pairs of two sets of (N, 6) rectangles."""
    first, second = _near_pairs(np.concatenate([a, b])).T
    across = (first < len(a)) & (second >= len(a))
    i, j = first[across], second[across] - len(a)
    one, other = columns_of(a[i]), columns_of(b[j])
    return Overlaps(i, j, geometry.share_inside(one, other), geometry.share_inside(other, one))


def support(rects: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each rectangle, the most that any `BOX` gives it: its score times the share it covers."""
    i, j, inside, _ = overlaps(rects, boxes["rect"])
    return largest_by(i, boxes["score"][j] * inside, len(rects))


def largest_by(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` rows, the largest of the values that are its own, or 0."""
    largest = np.zeros(count, np.float32)
    np.maximum.at(largest, rows, values)
    return largest


def enclosed(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Whether each rectangle is within its counterpart, or so nearly that one mask hides both."""
    frame, own = columns_of(outer), columns_of(inner)
    box, height = geometry.to_local(own, frame), np.minimum(own.height, frame.height)
    along = np.maximum(-box.left, box.right) <= frame.length / 2 + _SLACK_ALONG * height
    return along & (np.maximum(-box.top, box.bottom) <= frame.height / 2 + _SLACK_ACROSS * height)


def without_enclosed(boxes: np.ndarray, *, mutually: bool = False) -> np.ndarray:
    """The `BOX` records, less those that an earlier one which stays has `enclosed`.

    With ``mutually``, a box is dropped only if it encloses that one too.
    """
    first, second = _near_pairs(boxes["rect"]).T
    within = enclosed(boxes["rect"][second], boxes["rect"][first])
    if mutually:
        within &= enclosed(boxes["rect"][first], boxes["rect"][second])
    kept = np.ones(len(boxes), bool)
    for outer, inner in sorted(zip(first[within].tolist(), second[within].tolist(), strict=True)):
        kept[inner] &= not kept[outer]
    return boxes[kept]


def _near_pairs(rects: np.ndarray) -> np.ndarray:
    search = np.zeros((len(rects), 5), np.int64)
    search[:, :4] = np.floor(geometry.rows_of(geometry.bounds(columns_of(rects)))) + (0, 0, 1, 1)  # noqa: RUF005
    return overlapping_pairs(search)
