"""Label Studio's JSON export: a list of tasks, with coordinates in percent of the image."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from gpudetect.evaluation.labels.boxes import (
    Box,
    Labels,
    UnreadFileError,
    box_with_fields,
    declared_size,
    errors_at,
    polygon,
    quad_from_centre,
    quad_from_size,
    rotated,
)
from gpudetect.io.listing import is_image_name

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""What Label Studio puts before the name of an uploaded file."""


def read_label_studio(path: Path, data: Any) -> list[Labels]:
    """Return the labels in parsed JSON, or none if it is not Label Studio's export of regions.

    A task that nobody has annotated gives no labels, and predictions are not labels.
    """
    tasks = data if isinstance(data, list) else [data]
    if any(map(_is_json_min, tasks)):
        raise UnreadFileError(
            f"{path}: Label Studio's JSON-MIN does not tie texts to boxes: export as JSON"
        )
    if not any(map(_has_regions, tasks)):
        return []
    labels = []
    for number, task in enumerate(tasks, 1):
        with errors_at(f"{path}: task {number}"):
            done = [each for each in _annotations(task) if not each.get("was_cancelled")]
            chosen = [each for each in done if each.get("ground_truth")] or done
            labels += [_labels(path, _image_name(task["data"]), each["result"]) for each in chosen]
    return labels


def _dicts(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    return _dicts(task.get("annotations") or task.get("completions"))


def _is_json_min(task: Any) -> bool:
    values = task.values() if isinstance(task, dict) and "annotation_id" in task else ()
    return any("original_width" in region for value in values for region in _dicts(value))


def _has_regions(task: Any) -> bool:
    annotations = _annotations(task) if isinstance(task, dict) and "data" in task else []
    return any(_is_region(part) for each in annotations for part in _dicts(each.get("result")))


def _is_region(part: dict[str, Any]) -> bool:
    """Whether a part of a result marks a place in the image, unlike a choice or a relation."""
    value = part.get("value")
    return isinstance(value, dict) and bool(value.keys() & {"x", "points", "rle", "vertices"})


def _image_name(data: dict[str, Any]) -> PurePosixPath:
    """Return the path in a task's one image URL: of an upload, a local file or a bucket."""
    urls = [urlsplit(value) for value in data.values() if isinstance(value, str)]
    paths = [parse_qs(url.query).get("d", [unquote(url.path)])[0] for url in urls]
    images = {PurePosixPath(path) for path in paths if is_image_name(Path(path))}
    if len({image.name for image in images}) != 1:
        raise ValueError(f"'data' must name one image, not {len(images)}")
    return max(images, key=lambda image: (len(image.parts), image))


def _labels(path: Path, image: PurePosixPath, result: list[dict[str, Any]]) -> Labels:
    # A region's shape, class and transcription are separate parts with one id.
    regions: dict[Any, dict[str, Any]] = defaultdict(dict)
    size = None
    for number, part in enumerate(result):
        if _is_region(part):
            regions[part.get("id", number)] |= part["value"]
            size = size or declared_size(part.get("original_width"), part.get("original_height"))
    boxes = [_box(region, size) for region in regions.values()]
    uploaded = _UPLOAD_PREFIX.sub("", image.name)
    return Labels(path, str(image), boxes, relative=True, size=size, other_name=uploaded)


def _box(region: dict[str, Any], size: tuple[float, float] | None) -> Box:
    classes = [name for key in region if key.endswith("labels") for name in region[key]]
    text = region.get("text") or ""
    fields = {"text": text if isinstance(text, str) else " ".join(text)}
    return box_with_fields(_outline(region, size) / 100, fields, classes[0] if classes else "")


def _outline(region: dict[str, Any], size: tuple[float, float] | None) -> np.ndarray:
    if "points" in region:
        return polygon(region["points"])
    if "radiusX" in region:
        quad = quad_from_centre(*(region[key] for key in ("x", "y", "radiusX", "radiusY")))
    elif "height" in region:
        quad = quad_from_size(*(region[key] for key in ("x", "y", "width", "height")))
    else:
        raise ValueError("key points, vectors and brush strokes are not read: draw a rectangle")
    if not region.get("rotation"):
        return quad
    if size is None:
        raise KeyError("original_width")
    # The angle holds in pixels, not in percent, and the shape turns about its x and y.
    pivot = np.array([region["x"], region["y"]], np.float64)
    return rotated(quad * size, region["rotation"], pivot * size) / size
