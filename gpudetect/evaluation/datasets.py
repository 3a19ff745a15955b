"""Loading labelled images, and other detectors' results for them, in any supported format."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpudetect.evaluation.labels.boxes import LabelError, Labels
from gpudetect.evaluation.labels.markup import read_xml
from gpudetect.evaluation.labels.matching import ImageIndex
from gpudetect.evaluation.labels.records import is_paddle, read_coco, read_jsonl, read_paddle
from gpudetect.evaluation.labels.text import read_boxes
from gpudetect.io.frames import image_size
from gpudetect.io.listing import files_under, is_image_name

__all__ = ["Found", "LabelError", "Sample", "load_dataset", "load_results"]

log = logging.getLogger("gpudetect")

_TRUTH_PREFIX, _RESULT_PREFIX = "gt_", "res_"
_FORMS = "ICDAR text or XML, Pascal VOC, YOLO, COCO or PaddleOCR's Label.txt"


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
        LabelError: There are no labels, or one is bad, or it has no image.
    """
    root = Path(folder)
    files = _files(root)
    images = list(filter(is_image_name, files)) if root.is_dir() else _images_near(root)
    index = ImageIndex(images)
    chosen: dict[Path, Labels] = {}
    for file in files:
        if file == root or not (file.name.startswith(_RESULT_PREFIX) or file.suffix == ".jsonl"):
            for labels in _read(file, index, _TRUTH_PREFIX):
                if labels.image:
                    image = _image_of(labels, index)
                    chosen[image] = _resolve_duplicate(chosen.get(image, labels), labels, image)
    if not chosen:
        raise LabelError(f"{root}: found no labelled images ({_FORMS})")

    if any(labels.relative for labels in chosen.values()):
        # YOLO gives an image without objects no file.
        chosen = {image: chosen.get(image, Labels(root, "", [])) for image in images}
    elif root.is_dir() and len(chosen) < len(images):
        log.warning("%s: left out %d images without labels", root, len(images) - len(chosen))
    return [_sample(image, chosen[image]) for image in images if image in chosen]


def load_results(path: str | os.PathLike[str], samples: Sequence[Sample]) -> list[Found]:
    """Read a detector's boxes for each sample, from a file or a folder of files.

    An image that is not mentioned has no boxes, and a box without a score gets 1.
    """
    index = ImageIndex(sample.image for sample in samples)
    by_id = {sample.coco_id: sample.image for sample in samples}
    chosen: dict[Path, Labels] = {}
    for file in _files(Path(path)):
        for labels in (
            ()
            if file.name.startswith(_TRUTH_PREFIX) and file != Path(path)
            else _read(file, index, _RESULT_PREFIX)
        ):
            image = index.find(labels.image, file) if labels.image else by_id.get(labels.coco_id)
            if image is None:
                name = labels.image or f"image {labels.coco_id}"
                log.warning("%s: %s is not in the data set", file, name)
            else:
                chosen[image] = _resolve_duplicate(chosen.get(image, labels), labels, image)
    if not chosen:
        raise LabelError(f"{path}: found no results for these images (jsonl, {_FORMS})")
    found = []
    for sample in samples:
        labels = chosen.get(sample.image, Labels(Path(path), "", []))
        scores = [1 if box.score is None else box.score for box in labels.boxes]
        found.append(Found(_quads(labels, sample.image), np.array(scores, np.float32)))
    return found


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    return files_under(path) if path.is_dir() else [path]


def _images_near(file: Path) -> list[Path]:
    """The images under a label file's folder, or, if it has none, under the folder above."""
    inside = list(filter(is_image_name, files_under(file.parent)))
    return inside or list(filter(is_image_name, files_under(file.absolute().parent.parent)))


def _read(file: Path, index: ImageIndex, prefix: str) -> Iterator[Labels]:
    """Yield the labels in a file, or nothing if it is not a label file."""
    suffix = file.suffix.lower()
    if suffix == ".xml":
        yield from read_xml(file)
    elif suffix == ".json":
        yield from read_coco(file)
    elif suffix == ".jsonl":
        yield from read_jsonl(file)
    elif suffix == ".txt" and is_paddle(file):
        yield from read_paddle(file)
    elif suffix == ".txt":
        stem = file.stem
        names = stem, stem.removeprefix(prefix), stem.removesuffix("_gt").removesuffix("_GT")
        name = next((name for name in names if index.find(name, file)), None)
        if name or stem.startswith(prefix):
            yield read_boxes(file, name or stem.removeprefix(prefix))


def _image_of(labels: Labels, index: ImageIndex) -> Path:
    if (image := index.find(labels.image, labels.file)) is None:
        raise LabelError(f"{labels.file}: found no image named {labels.image}")
    return image


def _resolve_duplicate(first: Labels, second: Labels, image: Path) -> Labels:
    """Return whichever of two label sets has more transcriptions. Their boxes must agree."""
    if first is not second:
        one, other = _quads(first, image), _quads(second, image)
        if one.shape != other.shape or not np.allclose(one, other, atol=1):
            raise LabelError(
                f"{first.file} and {second.file} give different boxes for {image}: "
                "name the file to use, or keep one set in the folder"
            )
    return max(first, second, key=lambda labels: sum(bool(box.text) for box in labels.boxes))


def _quads(labels: Labels, image: Path) -> np.ndarray:
    quads = np.array([box.quad for box in labels.boxes], np.float32).reshape(-1, 4, 2)
    return quads * np.array(image_size(image), np.float32) if labels.relative else quads


def _sample(image: Path, labels: Labels) -> Sample:
    texts = [box.text for box in labels.boxes]
    ignore = np.array([box.ignore for box in labels.boxes], bool)
    return Sample(image, _quads(labels, image), texts, ignore, labels.coco_id)
