"""Loading labelled images, and other detectors' results for them, in any supported format."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpudetect.evaluation.labels.boxes import LabelError, Labels
from gpudetect.evaluation.labels.folder import LabelFiles
from gpudetect.evaluation.labels.matching import ImageIndex
from gpudetect.evaluation.labels.pixels import pixel_quads
from gpudetect.io.listing import files_under, is_image_name

__all__ = ["Found", "LabelError", "Sample", "load_dataset", "load_results"]

log = logging.getLogger("gpudetect")

_FORMS = "ICDAR, Pascal VOC, YOLO, COCO, CVAT, LabelMe, Label Studio or PaddleOCR's Label.txt"


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its ground-truth boxes."""

    image: Path
    quads: np.ndarray
    """(N, 4, 2) float32 clockwise corners, in the upright image's pixels."""
    texts: list[str]
    ignore: np.ndarray
    """(N,) bool: the don't-care boxes."""
    coco_id: str | None = None


class Found(NamedTuple):
    """The (N, 4, 2) quads and (N,) scores that a detector found in one image."""

    quads: np.ndarray
    scores: np.ndarray

    def at_least(self, threshold: float) -> Found:
        """Return the boxes whose score is at least ``threshold``."""
        kept = self.scores >= threshold
        return Found(self.quads[kept], self.scores[kept])


def load_dataset(folder: str | os.PathLike[str]) -> list[Sample]:
    """Return the labelled images in a folder and its subfolders, in natural order.

    Where a folder holds several sets of labels, ``folder`` may be the one label file to use.

    Raises:
        LabelError: There are no labels, or one is bad, or it has no image or does not fit it.
    """
    root = Path(folder)
    files = _files(root)
    images = list(filter(is_image_name, files)) if root.is_dir() else _images_near(root)
    index = ImageIndex(images)
    label_files = LabelFiles(root, files, index, truth=True)
    chosen: dict[Path, Labels] = {}
    for labels in label_files.read():
        if labels.image:
            if (image := _image_of(labels, index)) is None:
                raise LabelError(f"{labels.file}: found no image named {labels.image}")
            chosen[image] = _resolve_duplicate(chosen.get(image, labels), labels, image)
    unlabelled = [image for image in images if image not in chosen]
    for file in label_files.unmatched:
        problem = f"{file}: holds boxes, but found no image named {file.stem}"
        if unlabelled:
            raise LabelError(f"{problem}, and {unlabelled[0]} has no labels: rename or remove it")
        log.warning("%s; skipped", problem)
    label_files.report_unread(found_labels=bool(chosen))
    if not chosen:
        raise LabelError(f"{root}: found no labelled images ({_FORMS})")

    if root.is_dir() and any(labels.yolo for labels in chosen.values()):
        # YOLO gives an image without objects no file.
        for bare in sorted({each.parent for each in unlabelled} - {each.parent for each in chosen}):
            log.warning("%s: no image here has labels, so all count as without text", bare)
        chosen |= {image: Labels(root, "", []) for image in unlabelled}
    elif root.is_dir() and unlabelled:
        log.warning("%s: left out %d images without labels", root, len(unlabelled))
    return [_sample(image, chosen[image]) for image in images if image in chosen]


def load_results(path: str | os.PathLike[str], samples: Sequence[Sample]) -> list[Found]:
    """Read a detector's boxes for each sample, from a file or a folder of files.

    An image that is not mentioned has no boxes, and a box without a score gets 1.
    """
    index = ImageIndex(sample.image for sample in samples)
    by_id = {sample.coco_id: sample.image for sample in samples}
    result_files = LabelFiles(Path(path), _files(Path(path)), index, truth=False)
    chosen: dict[Path, Labels] = {}
    for labels in result_files.read():
        image = _image_of(labels, index) if labels.image else by_id.get(labels.coco_id)
        if image is None:
            name = labels.image or f"image {labels.coco_id}"
            log.warning("%s: %s is not in the data set", labels.file, name)
        else:
            chosen[image] = _resolve_duplicate(chosen.get(image, labels), labels, image)
    for file in result_files.unmatched:
        log.warning("%s: %s is not in the data set", file, file.stem)
    result_files.report_unread(found_labels=bool(chosen))
    if not chosen:
        raise LabelError(f"{path}: found no results for these images (jsonl, {_FORMS})")
    found = []
    for sample in samples:
        labels = chosen.get(sample.image, Labels(Path(path), "", []))
        scores = [1 if box.score is None else box.score for box in labels.boxes]
        found.append(Found(pixel_quads(labels, sample.image), np.array(scores, np.float32)))
    return found


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    return files_under(path) if path.is_dir() else [path]


def _images_near(file: Path) -> list[Path]:
    """The images under a label file's folder, or, if it has none, under the folder above."""
    inside = list(filter(is_image_name, files_under(file.parent)))
    return inside or list(filter(is_image_name, files_under(file.absolute().parent.parent)))


def _image_of(labels: Labels, index: ImageIndex) -> Path | None:
    image = index.find(labels.image, labels.file)
    return image or (index.find(labels.other_name, labels.file) if labels.other_name else None)


def _resolve_duplicate(first: Labels, second: Labels, image: Path) -> Labels:
    """Return whichever of two label sets has more transcriptions. Their boxes must agree."""
    if first is not second:
        one, other = pixel_quads(first, image), pixel_quads(second, image)
        if one.shape != other.shape or not np.allclose(one, other, atol=1):
            if first.file == second.file:
                raise LabelError(
                    f"{first.file}: labels {image} twice, with different boxes: keep one"
                )
            raise LabelError(
                f"{first.file} and {second.file} give different boxes for {image}: "
                "name the file to use, or keep one set in the folder"
            )
    return max(first, second, key=lambda labels: sum(bool(box.text) for box in labels.boxes))


def _sample(image: Path, labels: Labels) -> Sample:
    texts = [box.text for box in labels.boxes]
    ignore = np.array([box.ignore for box in labels.boxes], bool)
    return Sample(image, pixel_quads(labels, image), texts, ignore, labels.coco_id)
