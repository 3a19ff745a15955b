"""LabelMe's JSON, a file for each image."""

from __future__ import annotations

import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from gpudetect.evaluation.labels.boxes import (
    Labels,
    box_with_fields,
    declared_size,
    errors_at,
    polygon,
    quad_from_centre,
    quad_from_edges,
)

_WITHOUT_AREA = ("line", "linestrip", "point", "points")


def read_labelme(path: Path, data: Any) -> list[Labels]:
    """Return the labels in parsed JSON, or none if it is not LabelMe's."""
    if not (isinstance(data, dict) and "imagePath" in data and "shapes" in data):
        return []
    with errors_at(str(path)):
        shapes, written = list(data["shapes"]), str(data["imagePath"])
        size = declared_size(data.get("imageWidth"), data.get("imageHeight"))
    boxes = []
    for number, shape in enumerate(shapes, 1):
        with errors_at(f"{path}: shape {number}"):
            fields = (shape.get("flags") or {}) | {"text": shape.get("description")} | shape
            boxes.append(box_with_fields(_outline(shape), fields, str(shape.get("label") or "")))
    # The name inside goes stale when files are renamed, so the file's own name comes first.
    name = written if PureWindowsPath(written).stem == path.stem else path.stem
    return [Labels(path, name, boxes, size=size, other_name=written)]


def _outline(shape: dict[str, Any]) -> np.ndarray:
    kind, points = shape.get("shape_type"), shape["points"]
    if kind in _WITHOUT_AREA:
        raise ValueError(f"the shape {kind!r} encloses no text: draw a rectangle or a polygon")
    if kind == "circle":
        centre, rim = points
        radius = math.dist(centre, rim)
        return quad_from_centre(centre[0], centre[1], radius, radius)
    if kind in ("rectangle", "mask") and len(points) == 2:
        # The two corners are in the order in which they were drawn.
        (left, top), (right, bottom) = np.sort(np.array(points, np.float64), axis=0)
        return quad_from_edges(left, top, right, bottom)
    return polygon(points)
