"""The detector that redaction uses, which favours recall."""

from __future__ import annotations

from gpudetect.detector import Detector

LENIENCE = 1.0
"""Log odds taken off the thresholds that come before a line's score. Most misses are theirs."""


def permissive(like: Detector, threshold: float, lenience: float = LENIENCE) -> Detector:
    """A detector that passes weaker candidates than ``like``, and lines of this least score."""
    model = like.model.lenient(lenience)
    return Detector(
        model, like.backend, threshold=threshold, gamma=like.gamma, heights=like.heights
    )
