"""The formats made of JSON: JSON lines, COCO and PaddleOCR's Label.txt."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpudetect.io.names import printable
from gpudetect.writers.results import Failure, Outcome, rounded, rounded_to_int, successes


def jsonl(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """Yield a line of JSON for each image, page, frame or failure."""
    for outcome in outcomes:
        if isinstance(outcome, Failure):
            yield json.dumps(outcome._asdict()) + "\n"
            continue
        found = outcome.found
        quads, scores = rounded(found.quads, 2), rounded(found.scores, 4)
        boxes = zip(quads, scores, outcome.track_fields, strict=True)
        record = {
            "source": outcome.source,
            **outcome.position_fields,
            "width": found.width,
            "height": found.height,
            "detections": [{"quad": quad, "score": score} | track for quad, score, track in boxes],
        }
        yield json.dumps(record) + "\n"


def coco(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """Yield a COCO data set with the category ``text``. Each quad is stored as a segmentation."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, result in enumerate(successes(outcomes), 1):
        found = result.found
        size = {"width": found.width, "height": found.height}
        images.append({"id": number, "file_name": result.source, **result.position_fields, **size})
        quads = found.quads
        (ax, ay), (bx, by) = (quads[:, 2] - quads[:, 0]).T, (quads[:, 3] - quads[:, 1]).T
        columns = (
            rounded(np.hstack([quads.min(axis=1), np.ptp(quads, axis=1)]), 2),
            rounded(quads.reshape(-1, 1, 8), 2),
            rounded(np.abs(ax * by - ay * bx) / 2, 2),
            rounded(found.scores, 4),
        )
        for box, outline, area, score, track in zip(*columns, result.track_fields, strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "bbox": box,
                    "segmentation": outline,
                    "area": area,
                    "iscrowd": 0,
                    "score": score,
                    **track,
                }
            )
    dataset = {
        "info": {"description": "Text found by gpudetect"},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "text"}],
    }
    yield json.dumps(dataset) + "\n"


def paddle(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """Yield a line for each image: its name, a tab and its boxes, with empty transcriptions."""
    for result in successes(outcomes):
        quads, scores = rounded_to_int(result.found.quads), rounded(result.found.scores, 4)
        boxes = [
            {"transcription": "", "points": quad, "difficult": False, "score": score}
            | result.position_fields
            | track
            for quad, score, track in zip(quads, scores, result.track_fields, strict=True)
        ]
        yield f"{printable(result.source)}\t{json.dumps(boxes)}\n"
