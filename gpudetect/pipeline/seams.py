"""Joining the text of two overlapping halves of a frame.

Each half answers for its own side of the seam. What lies across the seam is found in both, whole
or cut short, and the two finds are made one: lines first, then their words, then their characters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import COS, LENGTH, Box, Rect
from gpudetect.pipeline.graphs import connected_components, overlapping_pairs
from gpudetect.pipeline.merging import concatenated, levels_of
from gpudetect.pipeline.text import LINE, Text

_LEAST_SHARE = 0.5
_LEAST_COSINE = 0.9
_MAX_HEIGHT_RATIO = 2.0
"""Two finds are of one thing if they overlap, run the same way, and are of about one height."""
_PARALLEL = 0.1
"""The sine of the angle within which a rectangle runs along the seam."""


class Seam(NamedTuple):
    """The line on which coordinate ``axis`` is ``at``. Both halves reach ``margin`` past it."""

    axis: int
    at: int
    margin: int


def join_at_seam(first: Text, second: Text, seam: Seam) -> Text:
    """One text from those before and after a seam, which are in the same coordinates."""
    both = concatenated([first, second])
    levels: list[np.ndarray] = []
    row_of, was_joined = np.zeros(0, np.int64), np.zeros(0, bool)
    for records, of_first in zip(levels_of(both), levels_of(first), strict=False):
        is_second = np.arange(len(records)) >= len(of_first)
        bounds = geometry.bounds(geometry.columns_of(records["rect"]))
        low, high = bounds[seam.axis] - seam.at, bounds[seam.axis + 2] - seam.at
        kept, parent = np.where(is_second, high > 0, low < 0), np.zeros(len(records), np.int64)
        if levels:
            parent = records["parent"] = row_of[records["parent"]]
            # A parent that only one half found keeps its children on both sides.
            kept = (parent >= 0) & (kept | ~np.append(was_joined, False)[parent])
        near = (kept & (low < seam.margin) & (high > -seam.margin)).nonzero()[0]
        pairs = near[_found_twice(records["rect"][near], is_second[near], parent[near], seam)]
        joined, row_of, was_joined = _join(records, kept, pairs)
        levels.append(joined)
    lines, words, *characters = levels
    return Text(lines, words, characters[0] if characters else None, both.tiles.owned_by(row_of))


def _found_twice(
    rects: np.ndarray, is_second: np.ndarray, parent: np.ndarray, seam: Seam
) -> np.ndarray:
    """(P, 2): the rectangles of one parent, from different halves, that show the same thing."""
    seen = _seen_by_both(geometry.columns_of(rects.astype(np.float64)), seam)
    boxes = np.floor(np.column_stack([*geometry.bounds(seen), parent])).astype(np.int64)
    pairs = overlapping_pairs(boxes + np.array([0, 0, 1, 1, 0]))
    a, b = (Rect(*(column[rows] for column in seen)) for rows in pairs.T)
    return pairs[
        (is_second[pairs[:, 0]] != is_second[pairs[:, 1]])
        & (np.maximum(geometry.share_inside(a, b), geometry.share_inside(b, a)) > _LEAST_SHARE)
        & (np.abs(a.cos * b.cos + a.sin * b.sin) > _LEAST_COSINE)
        & (np.maximum(a.height, b.height) < _MAX_HEIGHT_RATIO * np.minimum(a.height, b.height))
    ]


def _seen_by_both(rect: Rect, seam: Seam) -> Rect:
    """Each rectangle cut to the length of it that lies in the overlap."""
    slope, half = rect[COS + seam.axis], rect.length / 2
    crosses = np.abs(slope) > _PARALLEL
    edges = np.array([[-seam.margin], [seam.margin]]) + seam.at - rect[seam.axis]
    ends = np.sort(edges / np.where(crosses, slope, 1), axis=0).clip(-half, half)
    start, stop = np.where(crosses, ends, [-half, half])
    return geometry.from_local(rect, Box(start, -rect.height / 2, stop, rect.height / 2))


def _join(
    records: np.ndarray, kept: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ``kept`` records, with each group that ``pairs`` connect made into its longest.

    Also returns each old record's new row, or -1, and which of the new ones were joined.
    """
    paired, nodes = np.unique(pairs.ravel(), return_inverse=True)
    group, groups = connected_components(
        len(paired), nodes.reshape(-1, 2), np.ones(len(pairs), bool)
    )
    heir, was_joined = np.arange(len(records)), np.zeros(len(records), bool)
    for number in range(groups):
        rows = paired[group == number]
        rects = records["rect"][rows]
        longest = heir[rows] = rows[rects[:, LENGTH].argmax()]
        was_joined[longest] = True
        records["rect"][longest] = _enclosing(rects)
        if records.dtype == LINE:
            growth = records["rect"][longest, LENGTH] / rects[:, LENGTH].max()
            records["evidence"][longest] *= growth
            records["score"][longest] = np.average(records["score"][rows], weights=rects[:, LENGTH])
    stays = kept & (heir == np.arange(len(records)))
    return records.compress(stays), (stays.cumsum() * stays - 1)[heir], was_joined[stays]


def _enclosing(rects: np.ndarray) -> Rect:
    """A rectangle round the pieces of a line, which points about the way that the longest does."""
    pieces = geometry.columns_of(rects.astype(np.float64))
    axis = geometry.load(rects[pieces.length.argmax()])

    def along(frame: Rect) -> Rect:
        left, top, right, bottom = geometry.to_local(pieces, frame)
        return geometry.from_local(frame, Box(left.min(), top.min(), right.max(), bottom.max()))

    # A small error in one piece's direction would make a long line tall. Centres show it better.
    u, v = geometry.offsets(pieces, axis)
    if np.ptp(u) < axis.height or (rects[:, COS:] == rects[0, COS:]).all():
        return along(axis)
    slope = (v[u.argmax()] - v[u.argmin()]) / np.ptp(u)
    return min(along(axis), along(geometry.sloped(axis, slope)), key=lambda rect: rect.height)
