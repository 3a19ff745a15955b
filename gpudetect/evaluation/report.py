"""Computing every metric of a run, at one threshold or over a range of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import Found, Sample
from gpudetect.evaluation.metrics import Pair, Score

Run = dict[str, list[Found]]
"""For each level, such as ``word``, the detections in each sample."""

AS_GIVEN = "given"
"""The level of another detector's results, which may be words or lines. Every metric applies."""
_THRESHOLDS = 24


class Metric(NamedTuple):
    """A metric, and the levels of boxes to which it applies."""

    title: str
    compute: Callable[[Sequence[Pair]], Score | float]
    levels: tuple[str, ...]


METRICS = {
    "icdar2003": Metric("ICDAR 2003", metrics.icdar2003, ("word",)),
    "deteval": Metric("DetEval", metrics.deteval, ("word",)),
    "iou": Metric("IoU", metrics.iou, ("word", "line")),
    "coverage": Metric("coverage", metrics.coverage, ("line",)),
    "located": Metric("located", metrics.located, ("line",)),
    "boxes_per_image": Metric("boxes per image", metrics.boxes_per_image, ("line",)),
}


def score_run(
    samples: Sequence[Sample], run: Run, threshold: float = -np.inf
) -> dict[str, dict[str, Score | float]]:
    """Return ``{level: {metric: score}}`` for the boxes that score at least ``threshold``."""
    scores = {}
    for level, found in run.items():
        kept = [each.at_least(threshold).quads for each in found]
        pairs = list(zip(samples, kept, strict=True))
        scores[level] = {
            name: metric.compute(pairs)
            for name, metric in METRICS.items()
            if level in (*metric.levels, AS_GIVEN)
        }
    return scores


def curves(samples: Sequence[Sample], run: Run) -> dict[str, list[Score]]:
    """Return each metric's precision-recall curve by its title, in order of rising threshold."""
    seen = np.concatenate([each.scores for found in run.values() for each in found])
    if not len(seen):
        return {}
    # Most candidates score near 0, so even steps are added to the steps through their ranks.
    ranks = np.quantile(seen, np.linspace(0, 1, _THRESHOLDS // 2), method="lower")
    steps = np.linspace(seen.min(), seen.max(), _THRESHOLDS // 2)
    points: dict[str, list[Score]] = {}
    for threshold in np.unique(np.append(ranks, steps)):
        for level, scores in score_run(samples, run, threshold).items():
            for name, score in scores.items():
                if isinstance(score, Score):
                    title = METRICS[name].title + ("" if level == AS_GIVEN else f", {level}s")
                    points.setdefault(title, []).append(score)
    return points
