"""The types that label readers return, and the parsing helpers that they share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

DONT_CARE = "###"
_MAX_COORDINATE = 1e7
_TEXT_KEYS = ("text", "transcription", "utf8_string")


class LabelError(ValueError):
    """Labels that cannot be read, or that cannot be matched to their images."""


class UnreadFileError(LabelError):
    """A file that cannot be read, and that need not stop other files from giving the labels."""


class Box(NamedTuple):
    """One labelled or detected box."""

    outline: np.ndarray
    """The (N, 2) points of a polygon."""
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
    size: tuple[float, float] | None = None
    """The width and height that the file declares for the image."""
    other_name: str | None = None
    """The name to try if no image is called `image`."""
    yolo: bool = False


def read_text(path: Path) -> str:
    """Read a label file as UTF-8, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError(f"{path}: not UTF-8 text: save it as UTF-8") from error


def peek_text(path: Path) -> str:
    """Return enough of a file in any encoding to tell its format by: ASCII comes out right."""
    return path.read_text(encoding="utf-8-sig", errors="ignore").replace("\0", "")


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
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise LabelError(f"{place}: {error}") from error


def declared_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return a width and height as numbers, or None where a tool left them empty or 0."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def is_set(flag: Any) -> bool:
    """Whether a flag is true, as any tool spells that."""
    return str(flag).strip().lower() in ("1", "1.0", "true")


def box_with_fields(outline: np.ndarray, fields: Mapping[str, Any], label: str = "") -> Box:
    """Return a box with the text, don't-care mark and score that its named fields give.

    Without a transcription among them, the text is ``label``, the name of the box's class.
    """
    fields = {name.lower(): value for name, value in fields.items() if value not in (None, "")}
    text = next((str(fields[key]) for key in _TEXT_KEYS if key in fields), label)
    flagged = any(is_set(fields.get(name)) for name in ("difficult", "ignore", "iscrowd"))
    score = float(fields["score"]) if "score" in fields else None
    return Box(outline, text, flagged or DONT_CARE in (text.strip(), label.strip()), score)


def polygon(coordinates: Sequence[Any] | np.ndarray) -> np.ndarray:
    """Return (N, 2) points, given x, y pairs or a flat list of their numbers."""
    numbers = np.array(coordinates, np.float64)
    if numbers.size < 6 or numbers.size % 2 or numbers.shape[1:] not in ((), (2,), (1, 2)):
        raise ValueError(f"a polygon needs three or more x, y pairs, not {coordinates!s:.80}")
    if not (np.abs(numbers) < _MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a number of pixels")
    return numbers.reshape(-1, 2)


def quad_from_edges(left: Any, top: Any, right: Any, bottom: Any) -> np.ndarray:
    """Return the (4, 2) quad of an axis-aligned box, given its four edges."""
    left, top, right, bottom = map(float, (left, top, right, bottom))
    if right < left or bottom < top:
        box = f"{left:g}, {top:g}, {right:g}, {bottom:g}"
        raise ValueError(f"the box {box} (left, top, right, bottom) has a negative size")
    return polygon([left, top, right, top, right, bottom, left, bottom])


def quad_from_size(left: Any, top: Any, width: Any, height: Any) -> np.ndarray:
    """Return the (4, 2) quad of an axis-aligned box, given its top left corner and its size."""
    return quad_from_edges(left, top, float(left) + float(width), float(top) + float(height))


def quad_from_centre(x: Any, y: Any, x_radius: Any, y_radius: Any) -> np.ndarray:
    """Return the (4, 2) quad of an axis-aligned box, given its centre and half of its size."""
    x, y, x_radius, y_radius = map(float, (x, y, x_radius, y_radius))
    return quad_from_edges(x - x_radius, y - y_radius, x + x_radius, y + y_radius)


def rotated(quad: np.ndarray, degrees: Any, pivot: np.ndarray | None = None) -> np.ndarray:
    """Turn a quad clockwise on the screen, about ``pivot`` or else about its centre."""
    if not (angle := float(degrees or 0)):
        return quad
    x, y = quad.mean(axis=0) if pivot is None else pivot
    return polygon(cv2.transform(quad[:, None], cv2.getRotationMatrix2D((x, y), -angle, 1)))


def quad_from_polygon(outline: np.ndarray) -> np.ndarray:
    """Return (4, 2) clockwise corners: a polygon's own if it has four, else its tightest box's."""
    points = outline.astype(np.float32)
    if len(points) == 5 and (points[0] == points[-1]).all():
        points = points[:-1]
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
