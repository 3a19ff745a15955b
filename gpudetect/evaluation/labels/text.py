"""Text files that label one image, with a box on each line: ICDAR's or YOLO's."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from gpudetect.evaluation.labels.boxes import LabelError, Labels, errors_at, peek_text, read_rows
from gpudetect.evaluation.labels.icdar import Layout, icdar_box
from gpudetect.evaluation.labels.rows import split_row
from gpudetect.evaluation.labels.yolo import could_be_yolo_in_pixels, is_yolo, yolo_box


def row_form(path: Path) -> Literal["yolo", "icdar"] | None:
    """Tell from its first row which boxes a file seems to hold, if any."""
    row = split_row(peek_text(path).strip().partition("\n")[0].strip())
    if is_yolo(row):
        return "yolo"
    return "icdar" if len(row.fields) >= 4 else None


def read_boxes(path: Path, image: str, pose_length: int | None) -> Labels:
    """Read one file. All its rows must be of one form. ``pose_length`` is for `yolo_box`."""
    placed = {place: split_row(line) for place, line in read_rows(path)}
    rows = placed.values()
    if rows and all(map(could_be_yolo_in_pixels, rows)):
        raise LabelError(
            f"{path}: five bare numbers could be YOLO in pixels, or four edges and a text: "
            "give YOLO's from 0 to 1, or put the text in quotes"
        )
    yolo, layout = any(map(is_yolo, rows)), Layout.of(rows)
    boxes = []
    for place, row in placed.items():
        with errors_at(place):
            boxes.append(yolo_box(row, pose_length) if yolo else icdar_box(row, layout))
    return Labels(path, image, boxes, relative=yolo, yolo=yolo)
