"""YOLO's rows, in fractions of the image.

As Ultralytics writes them, a row is a class, a shape, perhaps a score, and perhaps a track's id.
The shape is a box (centre and size), a polygon, or a box and the key points of a pose. Nothing in a
row says which, so it is told from the set's YAML file or else from the numbers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpudetect.evaluation.labels.boxes import Box, peek_text, polygon, quad_from_centre
from gpudetect.evaluation.labels.rows import Row
from gpudetect.evaluation.labels.shapes import crosses_itself, is_parallelogram, is_spike

_MAX_FRACTION = 1.5
"""A box may hang over the image's edge."""
_INTEGER = re.compile(r"-?\d+")
_KEY_POINT_SHAPE = re.compile(r"^kpt_shape:[\s\[-]*(\d+)[\s,-]+(\d+)", re.MULTILINE)
_POLYGON_TASK = re.compile(r"^task:\W*(segment|obb)\b", re.MULTILINE)


def declared_pose_length(path: Path) -> int | None:
    """Return how many numbers of key points a YAML file gives each row, or None if it is silent."""
    text = peek_text(path)
    if shape := _KEY_POINT_SHAPE.search(text):
        return int(shape[1]) * int(shape[2])
    return 0 if _POLYGON_TASK.search(text) else None


def is_yolo(row: Row) -> bool:
    """Whether a row starts with a class and four fractions."""
    numbers = _without_leading_id(row).numbers
    if len(numbers) < 5 or not numbers[0].is_integer():
        return False
    fractions = np.abs(numbers[1:5])
    # Whole numbers are pixels, unless they are all that the row has: a box round the whole image.
    return fractions.max() <= _MAX_FRACTION and bool(
        (fractions % 1).any() or (row.spaced and 0 < np.abs(numbers[1:]).max() <= 1)
    )


def could_be_yolo_in_pixels(row: Row) -> bool:
    """Whether a row is as likely a class and a box in pixels as four edges and a number's text."""
    numbers = row.numbers
    whole_row = row.spaced and len(numbers) == 5 and not row.after(5)
    return whole_row and len(row.fields[0]) == 1 and numbers[4] > 1


def yolo_box(row: Row, pose_length: int | None) -> Box:
    """Read one row. ``pose_length`` is from `declared_pose_length`."""
    if not is_yolo(row):
        raise ValueError(f"expected a class and coordinates from 0 to 1, not {row.line[:80]!r}")
    fields = _without_leading_id(row).fields[1:]
    numbers = np.array(fields, np.float64)
    if pose_length and 0 <= len(fields) - 4 - pose_length <= 2:
        return _centred_box(numbers, fields[4 + pose_length :])
    poses = list(_poses(numbers, fields)) if pose_length is None else []
    if pose := next(filter(_Pose.is_certain, poses), None):
        return _centred_box(numbers, pose.tail)
    count = _shape_length(numbers, fields)
    if count == 4:
        return _centred_box(numbers, fields[4:])
    points = polygon(numbers[:count])
    if np.abs(points).max() > _MAX_FRACTION:
        raise ValueError(f"expected a polygon's coordinates from 0 to 1, not {row.line[:80]!r}")
    if any(pose.is_inside() for pose in poses) and not _is_sound(points):
        raise ValueError(
            "this could be a polygon, or a box with key points: "
            "put 'task: segment' or 'kpt_shape: [points, 2 or 3]' in a data.yaml beside the labels"
        )
    return Box(points, score=_score(fields[count:]))


def _is_sound(points: np.ndarray) -> bool:
    """Whether a polygon could go round text. A pose cannot: its box's size is a stray point."""
    if len(points) == 3 or is_spike(points, 1):
        return False
    return len(points) == 4 or not crosses_itself(points)


def _without_leading_id(row: Row) -> Row:
    """Drop the track's id that JDE and FairMOT put between the class and the box."""
    fields = row.fields
    has_id = len(fields) == 6 and _INTEGER.fullmatch(fields[1]) and "." in fields[2]
    return row._replace(fields=[fields[0], *fields[2:]]) if has_id else row


def _centred_box(numbers: np.ndarray, tail: list[str]) -> Box:
    x, y, width, height = numbers[:4]
    return Box(quad_from_centre(x, y, width / 2, height / 2), score=_score(tail))


def _is_id(field: str) -> bool:
    return bool(_INTEGER.fullmatch(field)) and int(field) != 0


def _is_tail(tail: list[str]) -> bool:
    """Whether the fields can end a row: an optional score, and then an optional id."""
    scores = tail[:-1] if tail and _is_id(tail[-1]) else tail
    return len(scores) <= 1 and all(0 <= float(score) <= 1 for score in scores)


def _score(tail: list[str]) -> float | None:
    if not _is_tail(tail):
        raise ValueError(f"expected a score from 0 to 1 or a track's id, not {' '.join(tail)!r}")
    return float(tail[0]) if tail and not _is_id(tail[0]) else None


def _shape_length(numbers: np.ndarray, fields: list[str]) -> int:
    """Return how many numbers belong to a box or polygon, and not to its score and id."""
    count = len(fields)
    if count % 2:
        return count - 1
    if count == 4 or not _is_id(fields[-1]):
        return count
    if fields[-1] != "1" or count == 6:
        return count - 2
    if count == 8:
        return count
    # The last pair is a score and track 1, or a point of a polygon on the image's bottom edge.
    points = numbers.reshape(-1, 2)
    others = points[:-1]
    if count == 10 and is_parallelogram(others, 0.01):
        return count - 2
    near_bottom = 1 - others[:, 1].max() <= np.ptp(others[:, 1]) / 2
    is_point = near_bottom and not is_spike(points, -1) and not crosses_itself(points)
    return count if is_point else count - 2


class _Pose(NamedTuple):
    """One way to read a row as a box with key points."""

    offsets: np.ndarray
    """(N, 2): each visible key point from the box's centre. The box's edges are at -1 and 1."""
    flags: np.ndarray
    """Every key point's visibility, if the row has a third number for each."""
    tail: list[str]

    def is_inside(self) -> bool:
        """Whether there are visible key points, and all lie in the box or just outside it."""
        return len(self.offsets) > 0 and bool((np.abs(self.offsets) <= 1.2).all())

    def is_certain(self) -> bool:
        """Whether the visibilities, or key points on all edges of the box, rule out a polygon."""
        if len(self.flags) and np.isin(self.flags, (0, 1, 2)).all():
            # A polygon has 0 and 1 on the image's edge, and a row may end in track 2.
            inner_two = 2 in (self.flags if self.tail else self.flags[:-1])
            alone = len(self.flags) == 1 and not self.tail
            if inner_two or (self.is_inside() and (alone or len(self.flags) > 2)):
                return True
        if not self.is_inside():
            return False
        return bool(min(*self.offsets.max(axis=0), *-self.offsets.min(axis=0)) >= 0.9)


def _poses(numbers: np.ndarray, fields: list[str]) -> Iterator[_Pose]:
    """Yield each reading of a row as a pose that its length allows."""
    centre, size = numbers[:2], numbers[2:4]
    for end in range(len(fields), len(fields) - 3, -1):
        for columns in (3, 2):
            if end > 4 and (end - 4) % columns == 0 and _is_tail(fields[end:]) and size.min() > 0:
                table = numbers[4:end].reshape(-1, columns)
                points, flags = table[:, :2], table[:, 2:]
                visible = (points > 0).any(axis=1) & (flags > 0).all(axis=1)
                yield _Pose(2 * (points[visible] - centre) / size, flags.ravel(), fields[end:])
