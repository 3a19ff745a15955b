"""Text files that label one image, with a box on each line: ICDAR 2013, ICDAR 2015 and YOLO."""

from __future__ import annotations

import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from gpudetect.evaluation.labels.boxes import (
    DONT_CARE,
    Box,
    Labels,
    errors_at,
    quad_from_edges,
    quad_from_polygon,
    read_rows,
)

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SEPARATORS = [re.compile(pattern) for pattern in (r"\s*,\s*", r"\s*;\s*", r"\s+")]
_MAX_YOLO_COORDINATE = 1.5
"""YOLO's coordinates are fractions of the image, and a box may hang over its edge."""


class _Row(NamedTuple):
    line: str
    separator: re.Pattern[str]
    numbers: list[float]
    """The fields up to the first that is not a number."""


def read_boxes(path: Path, image: str) -> Labels:
    """Read one file. All its rows must be of one form."""
    placed = {place: _split(line) for place, line in read_rows(path)}
    yolo = any(map(_is_yolo, placed.values()))
    # Digits in a transcription can lengthen a row of ICDAR 2013, so half the rows must agree.
    long = sum(len(row.numbers) >= 6 for row in placed.values())
    count = 8 if 2 * long >= len(placed) else 4
    boxes = []
    for place, row in placed.items():
        with errors_at(place):
            boxes.append(_yolo(row) if yolo else _icdar(row, count))
    return Labels(path, image, boxes, relative=yolo)


def _split(line: str) -> _Row:
    """Split a line at whichever separator gives the most leading numbers."""
    readings = [
        _Row(line, separator, [*map(float, takewhile(_NUMBER.fullmatch, separator.split(line)))])
        for separator in _SEPARATORS
    ]
    return max(readings, key=lambda row: len(row.numbers))


def _is_yolo(row: _Row) -> bool:
    fractions = [abs(number) for number in row.numbers[1:]]
    if row.separator is not _SEPARATORS[-1] or len(fractions) < 4:
        return False
    return row.numbers[0].is_integer() and 0 < max(fractions) <= _MAX_YOLO_COORDINATE


def _icdar(row: _Row, count: int) -> Box:
    line, separator, numbers = row
    if len(numbers) < count or (count == 4 and len(numbers) >= 8):
        expected = count if len(numbers) >= 4 else "4 or 8"
        raise ValueError(f"expected {expected} coordinates and then the text, not {line[:80]!r}")
    text = "".join(separator.split(line, maxsplit=count)[count:])
    if len(text) >= 2 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('\\"', '"')
    quad = quad_from_polygon(numbers[:8]) if count == 8 else quad_from_edges(*numbers[:4])
    score = float(text) if _NUMBER.fullmatch(text) and 0 <= float(text) <= 1 else None
    # ICDAR MLT puts the script before the text, and spreadsheets pad rows with separators.
    return Box(quad, text, text.rstrip(",;").rpartition(",")[2] == DONT_CARE, score)


def _yolo(row: _Row) -> Box:
    if not _is_yolo(row):
        raise ValueError(f"expected a class and coordinates from 0 to 1, not {row.line[:80]!r}")
    fractions = row.numbers[1:]
    score = fractions.pop() if len(fractions) % 2 else None
    if len(fractions) > 4:
        return Box(quad_from_polygon(fractions), score=score)
    x, y, width, height = fractions
    return Box(
        quad_from_edges(x - width / 2, y - height / 2, x + width / 2, y + height / 2), score=score
    )
