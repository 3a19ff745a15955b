"""OpenCV's classical text detectors, which are in its contrib build."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from benchmarks.peer import shrunk

SWT, ER = "OpenCV SWT", "OpenCV ER"


def available(classifiers: Path | None) -> list[str]:
    """Those that run here. The extremal regions need the classifiers from OpenCV's samples."""
    return [SWT, *[ER] * bool(classifiers)] if hasattr(cv2, "text") else []


class Classical:
    """The stroke width transform (Epshtein), or extremal regions (Neumann and Matas)."""

    def __init__(self, name: str, longest_side: int | None, classifiers: Path | None) -> None:
        self._longest_side, self._filters = longest_side, None
        if name == ER:
            text = cv2.text
            first = text.loadClassifierNM1(str(classifiers / "trained_classifierNM1.xml"))
            second = text.loadClassifierNM2(str(classifiers / "trained_classifierNM2.xml"))
            self._filters = (
                text.createERFilterNM1(first, 16, 0.00015, 0.13, 0.2, True, 0.1),
                text.createERFilterNM2(second, 0.5),
            )

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """(N, 4, 2) boxes of lines, dark and bright."""
        bgr, boxes = shrunk(rgb, self._longest_side), []
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        for dark, channel in ((True, grey), (False, 255 - grey)):
            if self._filters is None:
                chains = cv2.text.detectTextSWT(bgr, dark)[2]
                boxes += [] if chains is None else np.reshape(chains, (-1, 4)).tolist()
            elif regions := cv2.text.detectRegions(channel, *self._filters):
                boxes += list(cv2.text.erGrouping(bgr, channel, [r.tolist() for r in regions]))
        boxes = np.reshape(boxes, (-1, 4)).astype(float)
        boxes[:, 2:] += boxes[:, :2]
        quads = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
        return quads * np.divide(rgb.shape[1::-1], bgr.shape[1::-1])
