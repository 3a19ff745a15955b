"""How well redaction hides licence plates, with RapidOCR's recogniser as the judge.

A plate counts as read before if the recogniser is sure of at least four characters in its true box,
and as read after if half of those still come out. Its characters are found in the true box by
Otsu's threshold, without the detector.
"""

from __future__ import annotations

import tempfile
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import get_args

import av
import cv2
import numpy as np
from rapidocr import RapidOCR

from benchmarks.common import parser, print_table
from gpudetect import Detector, redact
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.io import load_rgb
from gpudetect.redaction.covering import cover
from gpudetect.redaction.detection import THRESHOLD_SHIFT, high_recall_detector
from gpudetect.redaction.masks import masks_from_rects
from gpudetect.redaction.settings import PADDING, THRESHOLD, Style
from gpudetect.video.tracking import quads_to_rects

STYLES = get_args(Style)
_SURE, _LEAST_CHARACTERS = 0.8, 4


class Judge:
    """PP-OCR's recogniser, pointed at a plate."""

    def __init__(self) -> None:
        self._engine = RapidOCR(params={"Global.log_level": "error"})

    def read(self, rgb: np.ndarray, box: np.ndarray, sure: float = 0.0) -> str:
        """The letters and digits in an upright box, if their score is at least ``sure``."""
        left, top, right, bottom = box.clip(0).astype(int)
        bgr = rgb[top:bottom, left:right, ::-1].copy()
        result = self._engine(bgr, use_det=False, use_cls=False)
        text = result.txts[0] if result.txts and result.scores[0] >= sure else ""
        return "".join(filter(str.isalnum, text)).upper()

    def leaks(self, before: str, rgb: np.ndarray, box: np.ndarray) -> bool:
        """Whether half of what was read before can still be read."""
        blocks = SequenceMatcher(None, before, self.read(rgb, box)).get_matching_blocks()
        return 2 * sum(block.size for block in blocks) >= len(before)


def characters(rgb: np.ndarray, box: np.ndarray) -> np.ndarray:
    """(H, W) bool: the boxes of a plate's characters or, if few are found, its whole middle."""
    left, top, right, bottom = box.clip(0).astype(int)
    grey = cv2.cvtColor(rgb[top:bottom, left:right], cv2.COLOR_RGB2GRAY)
    (height, width), found = grey.shape, []
    for polarity in cv2.THRESH_BINARY, cv2.THRESH_BINARY_INV:
        ink = cv2.threshold(grey, 0, 1, polarity | cv2.THRESH_OTSU)[1]
        stats = cv2.connectedComponentsWithStats(ink, connectivity=4)[2][1:, :4]
        sized = [s for s in stats if 0.3 * height <= s[3] <= 0.9 * height and s[2] <= 1.2 * s[3]]
        found = max(found, sized, key=len)
    if len(found) < _LEAST_CHARACTERS:
        found = [(width // 20, height // 5, width * 9 // 10, height * 3 // 5)]
    area = np.zeros(rgb.shape[:2], bool)
    for x, y, across, down in found:
        area[top + y : top + y + down, left + x : left + x + across] = True
    return area


def plates(folder: Path) -> list[tuple[Path, np.ndarray]]:
    """Each image, and the upright box of its plate."""
    return [
        (sample.image, np.append(sample.quads[0].min(axis=0), sample.quads[0].max(axis=0)))
        for sample in load_dataset(folder)
    ]


def coverage(
    title: str, images: list[tuple[np.ndarray, np.ndarray]], *choices: list[float]
) -> None:
    """What the masks cover, for each lenience, threshold and padding among the ``choices``."""
    leniences, thresholds, paddings = choices
    shares: dict[tuple[float, ...], list[tuple[float, float]]] = {}
    for lenience, threshold in product(leniences, thresholds):
        detector = high_recall_detector(Detector(), threshold, lenience)
        for rgb, wanted in images:
            rect = quads_to_rects(detector(rgb).quads)
            for padding in paddings:
                masked = np.zeros(rgb.shape[:2], np.uint8)
                cover(masked, masks_from_rects(rect, padding), "fill", 1)
                share = masked[wanted].mean(), masked.mean()
                shares.setdefault((lenience, threshold, padding), []).append(share)
    rows = []
    for settings, values in shares.items():
        letters, image = np.transpose(values)
        hidden = f"{(letters >= 0.95).sum()} of {len(letters)}"
        rows.append([*settings, hidden, f"{np.median(image):.1%}", f"{image.mean():.1%}"])
    header = "Lenience", "Threshold", "Padding", "95% of characters masked"
    print_table(title, (*header, "Median image masked", "Mean"), rows)


def labelled(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each image, and where its plate's characters are."""
    return [(rgb := load_rgb(path), characters(rgb, box)) for path, box in plates(folder)]


def harder(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Three copies of each: far, tilted and blurred, and dark. The model knows the originals."""
    random, copies = np.random.default_rng(0), []
    for (rgb, wanted), (_, box) in zip(labelled(folder), plates(folder), strict=True):
        for height, tilt, blur, light in (20, 0, 0.1, 1), (30, 20, 1.2, 1), (26, 0, 0.1, 0.35):
            scale = min(height / (box[3] - box[1]), 1)
            both = np.dstack([rgb, wanted * np.uint8(255)])
            both = cv2.resize(both, None, None, scale, scale, cv2.INTER_AREA)
            centre = ((box[:2] + box[2:]) * scale / 2).tolist()
            turn = cv2.getRotationMatrix2D(centre, random.uniform(-tilt, tilt), 1)
            both = cv2.warpAffine(both, turn, both.shape[1::-1])
            image = cv2.GaussianBlur(both[..., :3], (0, 0), blur) * light
            image = image + random.normal(20, 3, image.shape) * (light < 1)
            copies.append((image.clip(0, 255).astype(np.uint8), both[..., 3] > 127))
    return copies


def stills(folder: Path, judge: Judge, scratch: Path) -> None:
    """What can be read in the files that `redact` writes."""
    read = [(path, box, judge.read(load_rgb(path), box, _SURE)) for path, box in plates(folder)]
    read = [plate for plate in read if len(plate[2]) >= _LEAST_CHARACTERS]
    rows = []
    for style in STYLES:
        written = redact([path for path, _, _ in read], scratch / style, style=style)
        pairs = zip(written, read, strict=True)
        leaks = sum(judge.leaks(text, load_rgb(path), box) for path, (_, box, text) in pairs)
        rows.append([style, len(read), leaks])
    print_table("Plates that the recogniser reads", ("Style", "Before", "After"), rows)


def video(path: Path, judge: Judge, scratch: Path) -> None:
    """The main plate, taken in each frame as the box nearest to where PP-OCR last found it."""
    tracks, plate, engine = [], [], RapidOCR(params={"Global.log_level": "error"})
    centre = np.array([531, 390])
    for found in Detector().stream(path, images=True):
        left, top = (centre - (160, 80)).astype(int)
        around = found.image[top : top + 160, left : left + 320, ::-1].copy()
        quads = getattr(engine(around, use_cls=False, use_rec=False), "boxes", None)
        if quads is not None:
            quad = min(
                quads + np.array([left, top]), key=lambda q: np.hypot(*q.mean(axis=0) - centre)
            )
            centre, box = quad.mean(axis=0), np.append(quad.min(axis=0), quad.max(axis=0))
        plate.append((box, judge.read(found.image, box, _SURE)))
        inside = ((found.xyxy[:, :2] <= centre) & (centre <= found.xyxy[:, 2:])).all(axis=1)
        tracks.extend(found.tracks[inside].tolist())
    rows, before = [], sum(len(text) >= _LEAST_CHARACTERS for _, text in plate)
    number = max((text for _, text in plate), key=[text for _, text in plate].count)
    for style in STYLES:
        (written,) = redact(path, scratch / f"{style}.mp4", style=style)
        with av.open(written) as container:
            frames = (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))
            pairs = zip(frames, plate, strict=True)
            after = sum(judge.leaks(number, rgb, box) for rgb, (box, _) in pairs)
        rows.append([style, len(plate), len(tracks), len(set(tracks)), before, after])
    header = "Style", "Frames", "Found in", "Track ids", "Read before", "Read after"
    print_table(f"The plate {number} in {path.name}", header, rows)


def main() -> None:
    """Run it."""
    options = parser(__doc__)
    options.add_argument("--tune", action="store_true", help="try other settings, on train")
    arguments = options.parse_args()
    if arguments.tune:
        choices = [0, 1, 2], [0.02, 0.2], [0.25, 0.4, 0.55]
        coverage("Harder copies of train/plates", harder(arguments.data / "train/plates"), *choices)
        return
    defaults = [THRESHOLD_SHIFT], [THRESHOLD], [PADDING]
    coverage("Masks on dev/plates", labelled(arguments.data / "dev/plates"), *defaults)
    with tempfile.TemporaryDirectory() as scratch:
        judge = Judge()
        stills(arguments.data / "dev/plates", judge, Path(scratch))
        video(arguments.data / "media/video/plate.mp4", judge, Path(scratch))


if __name__ == "__main__":
    main()
