"""The loss table: the fraction of the true boxes that can still be found after each stage."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpudetect.evaluation.areas import areas, covered_fractions, fraction, intersections
from gpudetect.evaluation.datasets import Sample

if TYPE_CHECKING:
    from gpudetect.pipeline.trace import Stage

_MIN_HEIGHT = 1 / 3


def survivors(sample: Sample, stages: Sequence[Stage]) -> dict[str, np.ndarray]:
    """Return, for each stage's name, which true boxes its kept candidates still cover, as bools.

    Lines must cover half of a box's area. Regions count when they lie mostly inside the box and
    have a third of its height, and together they must span half of its length.
    """
    true = sample.quads[~sample.ignore].astype(np.float64)
    return {
        stage.name: covered_fractions(true, stage.kept) >= 0.5
        if stage.lines
        else _spanned_fractions(true, stage.kept) >= 0.5
        for stage in stages
    }


def loss_table(images: Iterable[dict[str, np.ndarray]]) -> dict[str, float]:
    """Pool the images' `survivors` into a fraction for each stage. Empty if there is no text."""
    pooled: dict[str, list[bool]] = {}
    for image in images:
        for name, alive in image.items():
            pooled.setdefault(name, []).extend(alive)
    return {name: float(np.mean(alive)) for name, alive in pooled.items() if alive}


def _spanned_fractions(true: np.ndarray, regions: np.ndarray) -> np.ndarray:
    inside = fraction(intersections(true, regions), areas(regions)) > 0.5
    return np.array([_span(box, regions[mine]) for box, mine in zip(true, inside, strict=True)])


def _span(box: np.ndarray, regions: np.ndarray) -> float:
    """Return the fraction of the box's longer side that is spanned by regions tall enough."""
    if not len(regions):
        return 0.0
    sides = (box[1] - box[0] + box[2] - box[3]) / 2, (box[3] - box[0] + box[2] - box[1]) / 2
    side = max(sides, key=lambda vector: float(vector @ vector))
    length = float(np.linalg.norm(side))
    along, across = side / length, np.array([-side[1], side[0]]) / length

    centred = regions - box.mean(axis=0)
    tall = np.ptp(centred @ across, axis=1) >= _MIN_HEIGHT * areas(box)[0] / length
    reach = np.clip(centred[tall] @ along, -length / 2, length / 2)
    # The union of intervals is the same however their sorted starts and ends are paired.
    starts, ends = np.sort(reach.min(axis=1)), np.sort(reach.max(axis=1))
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    return round(float((ends - starts).sum()) / length, 9)
