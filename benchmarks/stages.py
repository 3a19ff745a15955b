"""Where the time goes: each primitive, the host's logic between them, and start-up."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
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

HOST = "the host's logic"
_PRIMITIVES = (
    *("subsample", "pyramid", "toggle", "label", "shapes", "hog", "slices", "strip_columns"),
    *("windows", "predict", "pool", "tiles"),
)


class Stopwatch:
    """Stands for an object, and adds the time of each of its primitives to ``seconds``."""

    def __init__(self, timed: object, seconds: dict[str, float]) -> None:
        self._timed, self._seconds = timed, seconds

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._timed, name)
        if name not in _PRIMITIVES:
            return member

        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = member(*arguments, **options)
            self._seconds[name] += time.perf_counter() - start
            return Stopwatch(result, self._seconds) if name == "label" else result

        setattr(self, name, call)
        return call

    def in_blocks(self, function: Callable[[slice], Any], sizes: np.ndarray) -> list[Any]:
        """All in one block, as on a GPU."""
        return [function(slice(0, len(sizes)))]


class TimedBackend(NumpyBackend):
    """The CPU, on one core, with a `Stopwatch` on its primitives."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = defaultdict(float)
        self._ops = Stopwatch(self, self.seconds)

    def run(self, job: Callable[[Any], Any]) -> Any:
        """See `Backend.run`. All of a job's time outside the primitives is the host's."""
        self.seconds.clear()
        with alone():
            start = time.perf_counter()
            result = job(self._ops)
            self.seconds[HOST] = time.perf_counter() - start - sum(self.seconds.values())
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


def stage_times(images: Sequence[np.ndarray], rounds: int = 15) -> dict[str, np.ndarray]:
    """Each image's median milliseconds in each primitive, and in the host's logic."""
    backend = TimedBackend()
    detector = Detector(backend=backend)
    times = {name: np.zeros((rounds, len(images))) for name in (*_PRIMITIVES, HOST)}
    for turn in range(rounds):
        for index, image in enumerate(images):
            detector(image)
            for name, seconds in backend.seconds.items():
                times[name][turn, index] = seconds * 1000
    return {name: np.median(spent, axis=0) for name, spent in times.items()}


def _start_up() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Image.fromarray(sample()[0]).reduce(2).save(folder / "small.jpg")
        with patch.dict(os.environ, NUMBA_CACHE_DIR=name):
            first, *later = (command(folder, "detect", "small.jpg") for _ in range(10))
    rows = [["The first, which compiles", f"{first:.1f}"], ["Later", f"{np.median(later):.2f}"]]
    print_table("gpudetect detect on a small image, from start to exit", ["Run", "Seconds"], rows)
