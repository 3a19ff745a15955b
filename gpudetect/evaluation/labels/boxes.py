"""What every label reader gives, and the checks that they share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

DONT_CARE = "###"
_FARTHEST = 1e7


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
    """Whether coordinates are shares of the image's width and height."""
    coco_id: str | None = None


def read_text(path: Path) -> str:
    """A label file's text."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError(f"{path}: not UTF-8 text: save it as UTF-8") from error


def rows(path: Path) -> list[tuple[str, str]]:
    """The lines that hold more than separators, each after its place, ``file:line``."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(f"{path}:{number}", line.strip()) for number, line in lines if line.strip(",; \t")]


@contextmanager
def at(place: str) -> Iterator[None]:
    """Report any fault in the data as a `LabelError` that names its place."""
    try:
        yield
    except KeyError as error:
        raise LabelError(f"{place}: {error} is missing") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise LabelError(f"{place}: {error}") from error


def upright(left: Any, top: Any, right: Any, bottom: Any) -> np.ndarray:
    """The quad of an upright box."""
    left, top, right, bottom = map(float, (left, top, right, bottom))
    if right < left or bottom < top:
        box = f"{left:g}, {top:g}, {right:g}, {bottom:g}"
        raise ValueError(f"the box {box} (left, top, right, bottom) has a negative size")
    return polygon([left, top, right, top, right, bottom, left, bottom])


def sized(left: Any, top: Any, width: Any, height: Any) -> np.ndarray:
    """The quad of an upright box given by its corner and size."""
    return upright(left, top, float(left) + float(width), float(top) + float(height))


def polygon(coordinates: Sequence[Any]) -> np.ndarray:
    """(4, 2) clockwise corners: a polygon's own if it has four, else its tightest rectangle's."""
    numbers = np.array(coordinates, np.float64).ravel()
    if len(numbers) < 6 or len(numbers) % 2:
        raise ValueError(f"a polygon needs three or more x, y pairs, not {len(numbers)} numbers")
    if not (np.abs(numbers) < _FARTHEST).all():
        raise ValueError("a coordinate is not a number of pixels")
    points = numbers.reshape(-1, 2).astype(np.float32)
    if len(points) != 4:
        points = cv2.boxPoints(cv2.minAreaRect(points)).astype(np.float32)
        points = np.roll(points, -int(points.sum(axis=1).argmin()), axis=0)
    # Of the ways around four points from the first, the largest is clockwise and never crosses.
    ways = points[_WAYS_AROUND].astype(np.float64)
    ahead = ways[:, [1, 2, 3, 0]]
    areas = (ways[..., 0] * ahead[..., 1] - ways[..., 1] * ahead[..., 0]).sum(axis=1)
    turns = np.sign(_turns(points))
    crossed = turns.sum() == 0
    return points[_WAYS_AROUND[areas.argmax() if crossed else int(areas[0] < 0)]]


_WAYS_AROUND = np.array(
    [[0, 1, 2, 3], [0, 3, 2, 1], [0, 1, 3, 2], [0, 2, 3, 1], [0, 2, 1, 3], [0, 3, 1, 2]]
)


def _turns(points: np.ndarray) -> np.ndarray:
    sides = points[[1, 2, 3, 0]] - points
    ahead = sides[[1, 2, 3, 0]]
    return sides[:, 0] * ahead[:, 1] - sides[:, 1] * ahead[:, 0]
