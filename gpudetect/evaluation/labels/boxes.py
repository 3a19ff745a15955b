"""The types that label readers return, and the parsing helpers that they share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

DONT_CARE = "###"
_MAX_COORDINATE = 1e7


class LabelError(ValueError):
    """Labels that cannot be read, or that cannot be matched to their images."""


class Box(NamedTuple):
    """One labelled or detected box."""

    quad: np.ndarray
    text: str = ""
    ignore: bool = False
    score: float | None = None


class Labels(NamedTuple):
    """The boxes that one file gives for one image."""

    file: Path
    image: str
    """The image's name, perhaps with folders and perhaps without its suffix."""
    boxes: list[Box]
    relative: bool = False
    """Whether coordinates are fractions of the image's width and height."""
    coco_id: str | None = None


def read_text(path: Path) -> str:
    """Read a label file as UTF-8, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError(f"{path}: not UTF-8 text: save it as UTF-8") from error


def read_rows(path: Path) -> list[tuple[str, str]]:
    """Return a (``file:line``, text) pair for each line that holds more than separators."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(f"{path}:{number}", line.strip()) for number, line in lines if line.strip(",; \t")]


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Turn parsing errors in the block into a `LabelError` whose message starts with ``place``."""
    try:
        yield
    except KeyError as error:
        raise LabelError(f"{place}: {error} is missing") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise LabelError(f"{place}: {error}") from error


def quad_from_edges(left: Any, top: Any, right: Any, bottom: Any) -> np.ndarray:
    """Return the (4, 2) quad of an axis-aligned box, given its four edges."""
    left, top, right, bottom = map(float, (left, top, right, bottom))
    if right < left or bottom < top:
        box = f"{left:g}, {top:g}, {right:g}, {bottom:g}"
        raise ValueError(f"the box {box} (left, top, right, bottom) has a negative size")
    return quad_from_polygon([left, top, right, top, right, bottom, left, bottom])


def quad_from_size(left: Any, top: Any, width: Any, height: Any) -> np.ndarray:
    """Return the (4, 2) quad of an axis-aligned box, given its top left corner and its size."""
    return quad_from_edges(left, top, float(left) + float(width), float(top) + float(height))


def quad_from_polygon(coordinates: Sequence[Any]) -> np.ndarray:
    """Return (4, 2) clockwise corners: a polygon's own if it has four, else its tightest box's."""
    numbers = np.array(coordinates, np.float64).ravel()
    if len(numbers) < 6 or len(numbers) % 2:
        raise ValueError(f"a polygon needs three or more x, y pairs, not {len(numbers)} numbers")
    if not (np.abs(numbers) < _MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a number of pixels")
    points = numbers.reshape(-1, 2).astype(np.float32)
    if len(points) != 4:
        points = cv2.boxPoints(cv2.minAreaRect(points)).astype(np.float32)
        points = np.roll(points, -int(points.sum(axis=1).argmin()), axis=0)
    # Of the ways around four points from the first, the largest is clockwise and never crosses.
    orders = points[_CORNER_ORDERS].astype(np.float64)
    ahead = orders[:, [1, 2, 3, 0]]
    areas = (orders[..., 0] * ahead[..., 1] - orders[..., 1] * ahead[..., 0]).sum(axis=1)
    turns = np.sign(_cross_products(points))
    crossed = turns.sum() == 0
    return points[_CORNER_ORDERS[areas.argmax() if crossed else int(areas[0] < 0)]]


_CORNER_ORDERS = np.array(
    [[0, 1, 2, 3], [0, 3, 2, 1], [0, 1, 3, 2], [0, 2, 3, 1], [0, 2, 1, 3], [0, 3, 1, 2]]
)


def _cross_products(points: np.ndarray) -> np.ndarray:
    sides = points[[1, 2, 3, 0]] - points
    ahead = sides[[1, 2, 3, 0]]
    return sides[:, 0] * ahead[:, 1] - sides[:, 1] * ahead[:, 0]
