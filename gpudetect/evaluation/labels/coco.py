"""COCO data sets and result lists."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from gpudetect.evaluation.labels.boxes import (
    Labels,
    box_with_fields,
    declared_size,
    errors_at,
    polygon,
    quad_from_size,
    rotated,
)


def read_coco(path: Path, data: Any) -> list[Labels]:
    """Return the labels in parsed JSON, or none if it is not COCO with boxes.

    A result list names no images: its labels have only their `coco_id`.
    """
    if _is_data_set(data):
        labels, annotations = _images(path, data["images"]), data["annotations"]
    elif _has_boxes(data):
        with errors_at(str(path)):
            keys = [str(annotation["image_id"]) for annotation in data]
        labels, annotations = {key: Labels(path, "", [], coco_id=key) for key in keys}, data
    else:
        return []
    for number, annotation in enumerate(annotations, 1):
        with errors_at(f"{path}: annotation {number}"):
            if (key := str(annotation["image_id"])) not in labels:
                raise ValueError(f"no image has the id {key}")
            fields = (annotation.get("attributes") or {}) | annotation
            labels[key].boxes.append(box_with_fields(_outline(annotation), fields))
    return list(labels.values())


def _is_data_set(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(data.get("images"), list):
        return False
    if data.get("annotations") == []:
        return any(isinstance(image, dict) and "file_name" in image for image in data["images"])
    return _has_boxes(data.get("annotations"))


def _has_boxes(annotations: Any) -> bool:
    return isinstance(annotations, list) and any(
        isinstance(each, dict) and "image_id" in each and each.keys() & {"bbox", "segmentation"}
        for each in annotations
    )


def _images(path: Path, images: list[Any]) -> dict[str, Labels]:
    labels: dict[str, Labels] = {}
    for number, image in enumerate(images, 1):
        with errors_at(f"{path}: image {number}"):
            key, name = str(image["id"]), str(image["file_name"])
            if key in labels and labels[key].image != name:
                raise ValueError(f"{labels[key].image} and {name} have the same id, {key}")
            size = declared_size(image.get("width"), image.get("height"))
            labels[key] = Labels(path, name, [], coco_id=key, size=size)
    return labels


def _outline(annotation: dict[str, Any]) -> np.ndarray:
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, list) and any(segmentation):
        return polygon(np.concatenate([np.ravel(part) for part in segmentation]).tolist())
    if len(annotation["bbox"]) != 4:
        raise ValueError(f"bbox must be x, y, width and height, not {annotation['bbox']}")
    quad = quad_from_size(*annotation["bbox"])
    if segmentation and isinstance(segmentation, dict):
        return quad  # The box encloses a mask, which is already turned.
    for name in ("rotation", "angle"):
        if float(annotation.get(name) or 0):
            raise ValueError(
                f"COCO defines no {name!r}, so its unit and pivot are unknown: "
                "give the corners in 'segmentation'"
            )
    # CVAT exports the box as it was before it was turned about its centre.
    return rotated(quad, (annotation.get("attributes") or {}).get("rotation"))
