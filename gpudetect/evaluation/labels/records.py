"""Labels kept as JSON: COCO, PaddleOCR's Label.txt and gpudetect's own JSON lines."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from gpudetect.evaluation.labels.boxes import (
    DONT_CARE,
    Box,
    LabelError,
    Labels,
    errors_at,
    quad_from_polygon,
    quad_from_size,
    read_rows,
    read_text,
)

_PADDLE_ROW = re.compile(r"(.+?)\s+(\[\s*(?:[\[{].*|\]))")
_TEXT_KEYS = ("text", "transcription", "utf8_string")


def read_coco(path: Path) -> list[Labels]:
    """Return the labels in a COCO data set or result list, or none for other kinds of JSON."""
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise LabelError(f"{path}:{error.lineno}: bad JSON: {error.msg}") from error
    with errors_at(str(path)):
        if isinstance(data, dict) and {"images", "annotations"} <= data.keys():
            names = {str(image["id"]): str(image["file_name"]) for image in data["images"]}
            annotations = list(data["annotations"])
        elif isinstance(data, list) and all(isinstance(a, dict) and "image_id" in a for a in data):
            names, annotations = {str(item["image_id"]): "" for item in data}, data
        else:
            return []
    labels = {key: Labels(path, name, [], coco_id=key) for key, name in names.items()}
    for number, annotation in enumerate(annotations, 1):
        with errors_at(f"{path}: annotation {number}"):
            if (key := str(annotation["image_id"])) not in labels:
                raise ValueError(f"no image has the id {key}")
            labels[key].boxes.append(_coco_box(annotation))
    return list(labels.values())


def _coco_box(annotation: dict[str, Any]) -> Box:
    outline = annotation.get("segmentation")
    if outline and isinstance(outline, list):
        quad = quad_from_polygon(np.concatenate([np.ravel(part) for part in outline]).tolist())
    elif len(annotation["bbox"]) == 4:
        quad = quad_from_size(*annotation["bbox"])
    else:
        raise ValueError(f"bbox must be x, y, width and height, not {annotation['bbox']}")
    fields = (annotation.get("attributes") or {}) | annotation
    text = next((str(fields[key]) for key in _TEXT_KEYS if fields.get(key) is not None), "")
    ignore = _flag(fields, "iscrowd") or _flag(fields, "ignore") or text == DONT_CARE
    return Box(quad, text, ignore, _score(annotation))


def is_paddle(path: Path) -> bool:
    """Whether some row of a text file is a name and then a JSON list of boxes."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    return any(_PADDLE_ROW.fullmatch(line.strip()) for line in lines)


def read_paddle(path: Path) -> list[Labels]:
    """Read PaddleOCR's format: on each line an image's name, a tab and a JSON list of boxes."""
    labels = []
    for place, line in read_rows(path):
        with errors_at(place):
            if not (row := _PADDLE_ROW.fullmatch(line)):
                raise ValueError("expected an image's name, a tab and a JSON list of boxes")
            labels.append(Labels(path, row[1], [_paddle_box(box) for box in _json_row(row[2])]))
    return labels


def _paddle_box(box: Any) -> Box:
    if isinstance(box, list):
        return Box(quad_from_polygon(box))
    text = str(box.get("transcription") or "")
    ignore = text in (DONT_CARE, "*") or _flag(box, "difficult")
    return Box(quad_from_polygon(box["points"]), text, ignore, _score(box))


def read_jsonl(path: Path) -> list[Labels]:
    """Read the output of ``gpudetect detect``. An image that failed has no boxes."""
    labels = []
    for place, line in read_rows(path):
        with errors_at(place):
            record = _json_row(line)
            found = [] if "error" in record else record["detections"]
            boxes = [Box(quad_from_polygon(item["quad"]), score=_score(item)) for item in found]
            labels.append(Labels(path, str(record["source"]), boxes))
    return labels


def _json_row(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"bad JSON: {error.msg}") from error


def _flag(fields: dict[str, Any], name: str) -> bool:
    return str(fields.get(name)).lower() in ("1", "1.0", "true")


def _score(fields: dict[str, Any]) -> float | None:
    return None if fields.get("score") is None else float(fields["score"])
