"""How each feature's time per pixel or item changes at ten times the usual size."""

from __future__ import annotations

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import command, print_table
from benchmarks.features import Ready, in_python, timed
from benchmarks.pictures import assortment
from benchmarks.video import looped
from gpudetect import Detector, batch, redact
from gpudetect.evaluation.datasets import load_dataset

_PHOTOGRAPHS, _FRAMES, _DISTINCT = 20, 140, 10


def report(given: argparse.Namespace) -> None:
    """Print the tables."""
    with tempfile.TemporaryDirectory() as folder:
        scratch, pictures = Path(folder), assortment(given.data)
        usual = {"1080p": pictures["1080p"], "half a page": pictures["dense page"][:1170].copy()}
        columns = "ms", "growth", "growth from the cache"
        header = ["Feature", *(f"{name}, {what}" for name in usual for what in columns)]
        bare: dict[str, Ready] = {"NumPy's copy, for scale": lambda image: image.copy}
        rows = (
            [name, *(cell for image in usual.values() for cell in _grown(ready, image))]
            for name, ready in (in_python(scratch) | bare).items()
        )
        print_table("Ten pictures, and the ten side by side", header, rows)

        header = ["Feature", "Items", "ms each", "Items", "ms each", "Growth"]
        print_table("Many items, start-up included", header, _many(given.data, scratch))


def _grown(ready: Ready, image: np.ndarray) -> list[str]:
    """Milliseconds per picture, and the growth against ten in turn and against one again and again.

    One picture that is used again stays in the processor's cache, which ten cannot.
    """
    again, each = timed(ready, image), timed(ready, *(image.copy() for _ in range(10)))
    together = timed(ready, np.tile(image, (5, 2, 1))) / 10
    return [f"{each:.1f}", f"{together / each:.2f}", f"{together / again:.2f}"]


def _many(data: Path, scratch: Path) -> Iterator[list[object]]:
    def photographs(count: int) -> Path:
        """A labelled folder of the same few, again and again."""
        samples = load_dataset(data / "dev/icdar2015")[:_DISTINCT]
        (folder := scratch / f"{count} photographs").mkdir(exist_ok=True)
        for number in range(count):
            image = samples[number % len(samples)].image
            shutil.copy(image, folder / f"img_{number}.jpg")
            shutil.copy(image.with_name(f"gt_{image.stem}.txt"), folder / f"gt_img_{number}.txt")
        return folder

    def clip(count: int) -> Path:
        return looped(data / "media/video/plate.mp4", count, scratch / f"{count}.mp4")

    def run(name: str, output: str | None, source: Path) -> None:
        command(scratch, name, source, *(["--output", f"{source.stem}-{output}"] * bool(output)))

    def batch_in_python(source: Path) -> None:
        batch(source, source.with_name(f"{source.name}-python"), detector)

    detector = Detector(backend="numpy")
    features: dict[str, tuple[Callable[[int], Path], int, Callable[[Path], object]]] = {
        "stream, a folder": (photographs, _PHOTOGRAPHS, lambda s: list(detector.stream(s))),
        "gpudetect detect, a folder": (photographs, _PHOTOGRAPHS, partial(run, "detect", None)),
        "stream, a video": (clip, _FRAMES, lambda s: list(detector.stream(s))),
        "gpudetect detect, a video": (clip, _FRAMES, partial(run, "detect", None)),
        "redact, a folder": (photographs, _DISTINCT, lambda s: redact(s, f"{s}-hidden")),
        "gpudetect redact, a video": (clip, _FRAMES, partial(run, "redact", "hidden.mp4")),
        "batch": (photographs, _PHOTOGRAPHS, batch_in_python),
        "gpudetect batch": (photographs, _PHOTOGRAPHS, partial(run, "batch", "results")),
        "gpudetect eval": (photographs, _PHOTOGRAPHS, partial(run, "eval", "report")),
        "gpudetect train": (photographs, _DISTINCT, partial(run, "train", "model.npz")),
    }
    for name, (make, usual, work) in features.items():
        each = []
        for count in (usual, 10 * usual):
            source, start = make(count), time.perf_counter()
            work(source)
            each.append((time.perf_counter() - start) * 1000 / count)
        yield [
            name,
            usual,
            f"{each[0]:.1f}",
            10 * usual,
            f"{each[1]:.1f}",
            f"{each[1] / each[0]:.2f}",
        ]
