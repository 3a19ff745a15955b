"""The time that each stage of the pipeline takes, on any backend."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpudetect import Detector
from gpudetect.backend.protocol import Primitives
from gpudetect.planes import Frame
from gpudetect.results import View, assemble
from gpudetect.table import Table


def stage_times(detector: Detector, images: Sequence[np.ndarray], rounds: int) -> dict[str, float]:
    """Milliseconds by stage: the mean over the images of each one's median.

    The device is waited for after every stage, so on a GPU the sum exceeds a real run's time.
    """
    detector(images[0])
    times = defaultdict(lambda: np.zeros((rounds, len(images))))
    for turn in range(rounds):
        for index, image in enumerate(images):
            marks: dict[str, float] = {}
            tables = detector.backend.run(partial(_marked, detector, image, marks))
            assemble(tables, [View(*image.shape[1::-1])])
            marks["results"] = time.perf_counter()
            for stage, spent in zip(list(marks)[1:], np.diff(list(marks.values())), strict=True):
                times[stage][turn, index] = spent * 1000
    return {stage: float(np.median(spent, axis=0).mean()) for stage, spent in times.items()}


def _marked(
    detector: Detector, image: np.ndarray, marks: dict[str, float], ops: Primitives
) -> dict[str, Table]:
    def mark(stage: str, *_: object) -> None:
        ops.synchronize()
        marks[stage] = time.perf_counter()

    mark("start")
    tables = replace(detector.pipeline, observe=mark)(ops, [Frame(image)])
    mark("characters and ink")
    return tables
