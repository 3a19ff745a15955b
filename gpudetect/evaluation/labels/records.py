"""Labels kept as JSON: telling whole files apart, and the formats with a record on each line."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from gpudetect.evaluation.labels.boxes import (
    Box,
    LabelError,
    Labels,
    UnreadFileError,
    box_with_fields,
    declared_size,
    errors_at,
    peek_text,
    polygon,
    read_rows,
    read_text,
)
from gpudetect.evaluation.labels.coco import read_coco
from gpudetect.evaluation.labels.label_studio import read_label_studio
from gpudetect.evaluation.labels.labelme import read_labelme

_PADDLE_ROW = re.compile(r"(.+?)\s+(\[\s*(?:[\[{].*|\]))")
_TELLING_KEYS = [
    ("images", "file_name"),
    ("image_id", "bbox"),
    ("shapes", "points"),
    ("result", "original_width"),
    ("result", "from_name"),
]
"""A file that does not parse is taken for damaged labels if it has both keys of a pair."""


def read_json(path: Path) -> list[Labels]:
    """Return the labels in a file of COCO, LabelMe or Label Studio, and none for other JSON."""
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise _unparsed(path, f"{path}:{error.lineno}: bad JSON: {error.msg}") from error
    except LabelError as error:
        raise _unparsed(path, str(error)) from error
    except (RecursionError, ValueError) as error:
        raise _unparsed(path, f"{path}: bad JSON: {error}") from error
    return read_coco(path, data) or read_labelme(path, data) or read_label_studio(path, data)


def _unparsed(path: Path, message: str) -> LabelError:
    text = peek_text(path)
    damaged_labels = any(all(f'"{key}"' in text for key in keys) for keys in _TELLING_KEYS)
    return LabelError(message) if damaged_labels else UnreadFileError(message)


def is_paddle(path: Path) -> bool:
    """Whether some row of a text file is a name and then a JSON list of boxes."""
    lines = peek_text(path).split("\n")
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
        return Box(polygon(box))
    read = box_with_fields(polygon(box["points"]), box)
    return read._replace(ignore=read.ignore or read.text == "*")


def read_jsonl(path: Path) -> list[Labels]:
    """Read the output of ``gpudetect detect``. An image that failed has no boxes."""
    labels = []
    for place, line in read_rows(path):
        with errors_at(place):
            record = _json_row(line)
            found = [] if "error" in record else record["detections"]
            boxes = [box_with_fields(polygon(item["quad"]), item) for item in found]
            size = declared_size(record.get("width"), record.get("height"))
            labels.append(Labels(path, str(record["source"]), boxes, size=size))
    return labels


def _json_row(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"bad JSON: {error.msg}") from error
