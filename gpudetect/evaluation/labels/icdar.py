"""ICDAR's rows: four edges, four corners or a longer polygon, and then the text."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gpudetect.evaluation.labels.boxes import DONT_CARE, Box, polygon, quad_from_edges
from gpudetect.evaluation.labels.rows import NUMBER, Row, unquoted
from gpudetect.evaluation.labels.shapes import (
    box_area,
    crosses_itself,
    is_parallelogram,
    longest_side,
)

_ZERO_PADDED = re.compile(r"0\d+")
_CTW_COORDINATES, _CTW_TEXT_MARK = 28, "####"
"""CTW1500 outlines a line with 14 points, and marks the start of its text."""


class Layout(NamedTuple):
    """What the rows of one file have in common."""

    corners: bool
    """Whether they hold corners, as in ICDAR 2015, and not edges, as in 2013."""
    transcribed: bool
    """Whether boxes have a text."""

    @classmethod
    def of(cls, rows: Collection[Row]) -> Layout:
        """Return the layout of a file's rows."""
        # Digits in a transcription can lengthen a row of edges, so half the rows must agree.
        corners = 2 * sum(len(row.fields) >= 6 for row in rows) >= len(rows)
        texts = [row.after(8) for row in rows if len(row.fields) in (8, 9)]
        return cls(corners, bool(texts) and all(texts))


def icdar_box(row: Row, layout: Layout) -> Box:
    """Read one row."""
    corners = layout.corners
    numbers, count = row.numbers, 8 if corners else 4
    if len(numbers) < count or (not corners and len(numbers) >= 8):
        expected = count if len(numbers) >= 4 else "4 or 8"
        raise ValueError(
            f"expected {expected} coordinates and then the text, not {row.line[:80]!r}"
        )
    if not corners:
        outline = quad_from_edges(*numbers[:4])
    elif (outline := _ctw_outline(numbers)).size:
        count = len(numbers)
    else:
        count = _coordinate_count(row, layout)
        outline = polygon(numbers[:count])
    text = unquoted(row.after(count))
    if outline.size == _CTW_COORDINATES:
        text = text.removeprefix(_CTW_TEXT_MARK)
    # ICDAR MLT puts the script before the text, and spreadsheets pad rows with separators.
    ignore = unquoted(text.rstrip(",;").rpartition(",")[2]) == DONT_CARE
    return Box(outline, text, ignore, _score(row.separator.split(text)))


def _score(fields: list[str]) -> float | None:
    """Return the first field if it is from 0 to 1, unless it starts a text such as "0,50"."""
    first = fields[0]
    is_number = NUMBER.fullmatch(first) and ("." in first or not any(fields[1:]))
    return float(first) if is_number and 0 <= float(first) <= 1 else None


def _ctw_outline(numbers: list[float]) -> np.ndarray:
    """Return the points of a row that holds a box's edges and then 14 offsets from its corner.

    CTW1500's first labels are like that. For any other row the result is empty.
    """
    if len(numbers) == 4 + _CTW_COORDINATES:
        points = polygon(numbers[4:]) + numbers[:2]
        if np.allclose([*points.min(axis=0), *points.max(axis=0)], numbers[:4], atol=2):
            return points
    return np.zeros((0, 2))


def _coordinate_count(row: Row, layout: Layout) -> int:
    """Return how many of a row's leading numbers are coordinates.

    Numbers after the eighth are more points, or the start of a text such as "12,50". They are
    points if they go on round the same shape. Raises `ValueError` where both readings are likely.
    """
    fields = row.fields
    if not any(map(_ZERO_PADDED.fullmatch, fields[:8])):
        fields = [*takewhile(lambda field: not _ZERO_PADDED.fullmatch(field), fields)]
    count = len(fields) // 2 * 2
    if count == 8:
        return 8
    points, rest = polygon(fields[:count]), row.after(count).rstrip(",; ")
    if rest.startswith(('"', DONT_CARE)) or (points[0] == points[-1]).all():
        return count
    if len(points) > 5 and not rest and box_area(points) > 2 * box_area(points[:-1]):
        points = points[:-1]  # A last point that lies astray is such a text.
    # Where spaces part the fields, a word may be the rest of "10 20 High Street".
    word_follows = bool(rest) and not row.spaced and not NUMBER.fullmatch(rest)
    is_polygon = _is_polygon(points, word_follows=word_follows)
    if is_polygon is None and count == 10 and not rest and layout.transcribed:
        return 8
    if is_polygon is None:
        raise ValueError(
            f"{row.after(8)[:40]!r} could be the text, or start with more points: "
            'put the text in quotes, and write "" for none'
        )
    return points.size if is_polygon else 8


def _is_polygon(points: np.ndarray, *, word_follows: bool) -> bool | None:
    """Whether five or more points are one outline, and not a box and numbers. None: in doubt."""
    quad = points[:4]
    starts_with_box = is_parallelogram(quad, 0.5)
    if (word_follows and len(points) > 5) or (len(points) > 7 and not starts_with_box):
        return True
    far = longest_side(points) > 1.5 * np.linalg.norm(np.ptp(quad, axis=0))
    if crosses_itself(points):
        return False if starts_with_box or far else None
    if not starts_with_box:
        return not far or (None if len(points) > 5 or word_follows else False)
    if box_area(points) < 1.25 * box_area(quad):
        return True if word_follows or len(points) > 5 else None
    if far or (len(points) == 5 and box_area(points) > 2 * box_area(quad)):
        return False if len(points) < 8 else None
    return None
