"""Where the time goes: each primitive, the host's logic between them, and start-up."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image

from benchmarks.common import command, full_hd_frames, print_table
from gpudetect import Detector
from gpudetect.backend.cpu import NumpyBackend
from gpudetect.backend.threads import alone
from gpudetect.demo import sample

HOST, HOST_ALONE = "the host's logic, between those", "the host's logic, replayed alone"
_PRIMITIVES = (
    *("subsample", "pyramid", "toggle", "label", "shapes", "hog", "slices", "strip_columns"),
    *("windows", "predict", "pool", "tiles"),
)


class TimedBackend(NumpyBackend):
    """The CPU on one core, which times its primitives, or replays their last results."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = defaultdict(float)
        self.replaying = False
        self._results: deque[Any] = deque()
        for name in set(_PRIMITIVES) & set(dir(self)):
            setattr(self, name, partial(self._call, name, getattr(self, name)))

    def run(self, job: Callable[[Any], Any]) -> Any:
        """See `Backend.run`. All of a job's time outside the primitives is the host's."""
        self.seconds.clear()
        if not self.replaying:
            self._results.clear()
        with alone():
            start = time.perf_counter()
            result = job(self)
            outside = time.perf_counter() - start - sum(self.seconds.values())
        self.seconds[HOST_ALONE if self.replaying else HOST] = outside
        return result

    def in_blocks(self, function: Callable[[slice], Any], sizes: np.ndarray) -> list[Any]:
        """All in one block, as on a GPU."""
        return [function(slice(0, len(sizes)))]

    def _call(self, name: str, primitive: Callable, *arguments: Any, **options: Any) -> Any:
        if self.replaying:
            self._results.rotate(-1)
            return self._results[-1]
        start = time.perf_counter()
        self._results.append(result := primitive(*arguments, **options))
        self.seconds[name] += time.perf_counter() - start
        for method in ("shapes", "hog", "tiles") if name == "label" else ():
            setattr(result, method, partial(self._call, method, getattr(result, method)))
        return result


def report(given: argparse.Namespace) -> None:
    """Print the tables."""
    times = stage_times(full_hd_frames(given.data))
    rows = [
        [name, *(f"{average(each):.2f}" for average in (np.median, np.mean, np.max))]
        for name, each in times.items()
    ]
    print_table("scene at 1080p on one core, ms", ["Work", "Median", "Mean", "Most"], rows)
    _start_up()


def stage_times(images: Sequence[np.ndarray], rounds: int = 9) -> dict[str, np.ndarray]:
    """Each image's median milliseconds in each primitive, and in the host's logic.

    On the CPU the primitives push that logic's code and data out of the core's caches. With a GPU
    they would not, so it is also timed on their recorded results.
    """
    times = {name: np.zeros((rounds, len(images))) for name in (*_PRIMITIVES, HOST, HOST_ALONE)}

    def measure(detectors: list[Detector]) -> None:
        for turn, (index, detector) in product(range(rounds), enumerate(detectors)):
            detector(images[index])
            for name, seconds in detector.backend.seconds.items():
                times[name][turn, index] = seconds * 1000

    measure([Detector(backend=TimedBackend())] * len(images))
    recorded = [Detector(backend=TimedBackend()) for _ in images]
    for detector, image in zip(recorded, images, strict=True):
        detector(image)
        detector.backend.replaying = True
    measure(recorded)
    return {name: np.median(spent, axis=0) for name, spent in times.items()}


def _start_up() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Image.fromarray(sample()[0]).reduce(2).save(folder / "small.jpg")
        with patch.dict(os.environ, NUMBA_CACHE_DIR=name):
            first, *later = (command(folder, "detect", "small.jpg") for _ in range(10))
    rows = [["The first, which compiles", f"{first:.1f}"], ["Later", f"{np.median(later):.2f}"]]
    print_table("gpudetect detect on a small image, from start to exit", ["Run", "Seconds"], rows)
