"""Text files that label one image, a box a line: ICDAR 2013, ICDAR 2015 and YOLO."""

from __future__ import annotations

import re
from pathlib import Path

from gpudetect.evaluation.labels.boxes import DONT_CARE, Box, Labels, at, polygon, rows, upright

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_LARGEST_SHARE = 1.5
"""YOLO's coordinates are shares of the image, and a box may hang over its edge."""


def read_boxes(path: Path, image: str) -> Labels:
    """Read one file. All its rows must be of one form."""
    lines = rows(path)
    leading = [_leading_numbers(line) for _, line in lines]
    yolo = any(map(_is_yolo, leading))
    # Digits in a transcription can lengthen a row of ICDAR 2013, so half the rows must agree.
    count = 8 if 2 * sum(len(numbers) >= 6 for numbers in leading) >= len(lines) else 4
    boxes = []
    for (place, line), numbers in zip(lines, leading, strict=True):
        with at(place):
            boxes.append(_yolo(line, numbers) if yolo else _icdar(line, numbers, count))
    return Labels(path, image, boxes, relative=yolo)


def _leading_numbers(line: str) -> list[float]:
    numbers = []
    for field in _SEPARATOR.split(line):
        if not _NUMBER.fullmatch(field):
            break
        numbers.append(float(field))
    return numbers


def _is_yolo(numbers: list[float]) -> bool:
    shares = [abs(number) for number in numbers[1:]]
    return len(shares) >= 4 and numbers[0].is_integer() and 0 < max(shares) <= _LARGEST_SHARE


def _icdar(line: str, numbers: list[float], count: int) -> Box:
    if len(numbers) < count or (count == 4 and len(numbers) >= 8):
        raise ValueError(f"expected {count} coordinates and then the text, not {line[:80]!r}")
    text = "".join(_SEPARATOR.split(line, maxsplit=count)[count:])
    if len(text) >= 2 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('\\"', '"')
    quad = polygon(numbers[:8]) if count == 8 else upright(*numbers[:4])
    score = float(text) if _NUMBER.fullmatch(text) and 0 <= float(text) <= 1 else None
    # ICDAR MLT puts the script before the text, and spreadsheets pad rows with commas.
    return Box(quad, text, text.rstrip(",;").rpartition(",")[2] == DONT_CARE, score)


def _yolo(line: str, numbers: list[float]) -> Box:
    if not _is_yolo(numbers):
        raise ValueError(f"expected a class and coordinates from 0 to 1, not {line[:80]!r}")
    shares = numbers[1:]
    score = shares.pop() if len(shares) % 2 else None
    if len(shares) > 4:
        return Box(polygon(shares), score=score)
    x, y, width, height = shares
    return Box(upright(x - width / 2, y - height / 2, x + width / 2, y + height / 2), score=score)
