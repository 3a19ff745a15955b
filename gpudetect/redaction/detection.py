"""The detector that redaction uses, which favours recall."""

from __future__ import annotations

from gpudetect.detector import Detector

THRESHOLD_SHIFT = 1.0
"""Log odds subtracted from the thresholds of the early stages, which cause most misses."""


def high_recall_detector(
    detector: Detector, threshold: float, shift: float = THRESHOLD_SHIFT
) -> Detector:
    """Return a copy of ``detector`` with lower early thresholds, and ``threshold`` for lines."""
    model = detector.model.lenient(shift)
    return Detector(
        model, detector.backend, threshold=threshold, gamma=detector.gamma, heights=detector.heights
    )
