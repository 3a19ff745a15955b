"""COCO: a data set of its own, or a list of results for someone else's."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpudetect.writers.documents import Document
from gpudetect.writers.results import Outcome, Result, rounded, successes

_TEXT_CATEGORY = 1
_HEAD = (
    '{"info": {"description": "Text found by gpudetect"}, '
    f'"categories": [{{"id": {_TEXT_CATEGORY}, "name": "text"}}], "annotations": ['
)


class TruthIds(NamedTuple):
    """The ids that a ground-truth file gives to each source's image, and to the boxes' category."""

    images: Mapping[str, int | str]
    category: int | str


def data_set(outcomes: Iterable[Outcome]) -> Document:
    """Return a COCO data set with the category ``text``. Each quad is stored as a segmentation."""
    images: list[str] = []

    def pictures() -> Iterator[list[dict[str, Any]]]:
        for number, result in enumerate(successes(outcomes), 1):
            size = {"width": result.found.width, "height": result.found.height}
            image = {"id": number, "file_name": result.source, **result.position_fields, **size}
            images.append(json.dumps(image))
            yield _annotations(result, number, _TEXT_CATEGORY)

    return Document(
        _HEAD, _numbered_items(pictures()), lambda: f'], "images": [{", ".join(images)}]}}\n'
    )


def result_list(outcomes: Iterable[Outcome], truth: TruthIds) -> Document:
    """Return the bare list of annotations that pycocotools' ``COCO.loadRes`` takes."""
    pictures = (
        _annotations(result, truth.images[result.source], truth.category)
        for result in successes(outcomes)
    )
    return Document("[", _numbered_items(pictures), lambda: "]\n")


def _annotations(result: Result, image: int | str, category: int | str) -> list[dict[str, Any]]:
    quads = result.found.quads
    (ax, ay), (bx, by) = (quads[:, 2] - quads[:, 0]).T, (quads[:, 3] - quads[:, 1]).T
    columns = (
        rounded(np.hstack([quads.min(axis=1), np.ptp(quads, axis=1)]), 2),
        rounded(quads.reshape(-1, 1, 8), 2),
        rounded(np.abs(ax * by - ay * bx) / 2, 2),
        rounded(result.found.scores, 4),
    )
    return [
        {
            "image_id": image,
            "category_id": category,
            "bbox": box,
            "segmentation": outline,
            "area": area,
            "iscrowd": 0,
            "score": score,
            **track,
        }
        for box, outline, area, score, track in zip(*columns, result.track_fields, strict=True)
    ]


def _numbered_items(pictures: Iterable[list[dict[str, Any]]]) -> Iterator[str]:
    """Yield each picture's annotations as the next items of one JSON list, with ids from 1."""
    count = 0
    for boxes in pictures:
        yield "".join(
            (", " if number > 1 else "") + json.dumps({"id": number} | annotation)
            for number, annotation in enumerate(boxes, count + 1)
        )
        count += len(boxes)
