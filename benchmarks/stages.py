"""Where the time goes: each stage on any backend, start-up, and very large or busy images."""

from __future__ import annotations

import argparse
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import FULL_HD, MODELS, command, full_hd_frames, milliseconds, print_table
from gpudetect import Detector
from gpudetect.backend.protocol import Primitives
from gpudetect.demo import sample
from gpudetect.io import load_rgb
from gpudetect.backend.planes import Frame
from gpudetect.results import View, assemble
from gpudetect.table import Table


def report(given: argparse.Namespace) -> None:
    """Print the tables."""
    frames = full_hd_frames(given.data)
    for name in MODELS:
        times = stage_times(Detector(name, "numpy"), frames, 5)
        rows = [[stage, f"{t:.1f}", f"{t / sum(times.values()):.0%}"] for stage, t in times.items()]
        print_table(f"Stages of {name} at 1080p", ["Stage", "ms", "Share"], rows)
    panorama = load_rgb(given.data / "media/panorama/amsterdam.jpg")
    _scaling(Detector(backend="numpy"), frames, panorama)
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(sample()[0]).reduce(2).save(Path(folder) / "small.jpg")
        seconds = np.median([command(Path(folder), "detect", "small.jpg") for _ in range(9)])
    print(f"\ngpudetect detect on a small image, from start to exit: {seconds:.2f} s")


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


def _scaling(detector: Detector, frames: list[np.ndarray], panorama: np.ndarray) -> None:
    width, height = FULL_HD
    work = {
        "1080p photographs": frames,
        "32-megapixel panorama": [panorama],
        "that tiled to 100 megapixels": [np.tile(panorama, (3, 2, 1))[:10_000, :10_000].copy()],
        "1080p noise": [np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)],
        "1080p checkerboard": [
            (np.indices((height, width)).sum(axis=0) % 2 * 255).astype(np.uint8)
        ],
    }
    rows = []
    for name, images in work.items():
        pixels, peaks = images[0].shape[0] * images[0].shape[1], []
        for image in images:
            tracemalloc.start()
            detector(image)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        nanoseconds = milliseconds(detector, images) * 1e6 / pixels
        rows.append([name, f"{nanoseconds:.1f}", f"{np.mean(peaks) / pixels:.1f}"])
    print_table("Cost by size", ["Images", "ns a pixel", "Peak bytes a pixel"], rows)
