"""The detector that redaction uses, which favours recall."""

from __future__ import annotations

from dataclasses import replace

from gpudetect.detector import Detector
from gpudetect.settings import Learned

LENIENCE = 1.0
"""Log odds taken off the thresholds that come before a line's score. Most misses are theirs."""


def permissive(like: Detector, threshold: float, lenience: float = LENIENCE) -> Detector:
    """A detector that passes weaker candidates than ``like``, and lines of this least score."""
    model, group = like.model, like.model.settings.group
    if isinstance(group, Learned):
        layers = [replace(s, threshold=s.threshold - lenience) for s in model.settings.layers]
        group = replace(
            group,
            evidence=group.evidence / 2**lenience,
            text=group.text - lenience / 2,
            word=group.word - lenience,
        )
        model = replace(model, settings=replace(model.settings, layers=tuple(layers), group=group))
    return Detector(
        model, like.backend, threshold=threshold, gamma=like.gamma, heights=like.heights
    )
