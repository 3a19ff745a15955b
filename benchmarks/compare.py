"""Accuracy, time and peak memory beside PP-OCR and OpenCV's detectors, from the same calls.

Each detector has a process of its own and all the cores, and they run one after another.
"""

from __future__ import annotations

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import classical, peer
from benchmarks.common import MODELS, full_hd_frames, milliseconds, peak_megabytes, print_table
from gpudetect import Detector
from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.io import load_rgb

ROWS = [
    ("icdar2003", "word", "ICDAR 2003 F", lambda pairs: metrics.icdar2003(pairs).f),
    ("icdar2003", "word", "DetEval F", lambda pairs: metrics.deteval(pairs).f),
    ("icdar2003", "line", "coverage F", lambda pairs: metrics.coverage(pairs).f),
    ("icdar2015", "word", "IoU F", lambda pairs: metrics.iou(pairs).f),
    ("icdar2015", "line", "coverage F", lambda pairs: metrics.coverage(pairs).f),
    ("td500", "line", "IoU F", lambda pairs: metrics.iou(pairs).f),
    ("plates", "line", "located", metrics.located),
    ("containers", "line", "coverage recall", lambda pairs: metrics.coverage(pairs).recall),
    ("no-text", "line", "boxes an image", metrics.boxes_per_image),
]
SETS = list(dict.fromkeys(row[0] for row in ROWS))
_TIMED = "icdar2003", "icdar2015"
_BARE = "1080p, PP-OCR's network alone"

Find = Callable[[np.ndarray], dict[str, np.ndarray]]


class Measured(NamedTuple):
    """One detector's figures."""

    accuracy: list[float]
    milliseconds: dict[str, float]
    megabytes: float


def arguments(made: argparse.ArgumentParser) -> argparse.ArgumentParser:
    """Add this benchmark's options."""
    made.add_argument("--detectors", nargs="+", help="some of them, by the names in the tables")
    made.add_argument("--er", type=Path, help="the folder of OpenCV's trained_classifierNM1.xml")
    made.add_argument("--plot", type=Path, help="a picture of speed against accuracy to write")
    return made


def report(given: argparse.Namespace) -> None:
    """Print the tables."""
    names = given.detectors or [*MODELS, *peer.NAMES, *classical.available(given.er)]
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        # They are handed over as files, so that one at a time counts toward the peak.
        frames = [Path(folder) / f"{number}.npy" for number in range(10)]
        for path, frame in zip(frames, full_hd_frames(given.data), strict=True):
            np.save(path, frame)
        for name in names:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                found[name] = process.submit(_measure, name, given.data, frames, given.er).result()
    rows = [
        [f"{name}, {level}", title, *(f"{each.accuracy[row]:.3f}" for each in found.values())]
        for row, (name, level, title, _) in enumerate(ROWS)
    ]
    print_table("Accuracy", ["Set, level", "Metric", *names], rows)

    rows, peers = [], [found[name] for name in peer.NAMES if name in found]
    for work, ours in found[names[0]].milliseconds.items():
        faster = min((each.milliseconds[work] for each in peers), default=np.nan)
        times = (f"{each.milliseconds[work]:.1f}" for each in found.values())
        rows.append([f"{work}, ms", *times, f"{faster / ours:.1f}x"])
    rows.append(["Peak memory, MB", *(f"{each.megabytes:.0f}" for each in found.values()), ""])
    print_table("Time and memory", ["Work", *names, f"Faster PP-OCR / {names[0]}"], rows)
    if given.plot:
        _plot(found, given.plot)


def _measure(name: str, data: Path, frames: list[Path], er: Path | None) -> Measured:
    find, pairs = _opened(name, peer.USUAL_SIDE, er), {}
    calls = 1 if name in (classical.SWT, classical.ER) else 2  # The first call only warms up.
    times: dict[str, list[float]] = {group: [] for group in _TIMED}
    for group in SETS:
        for sample in load_dataset(data / "dev" / group):
            found, seconds = _timed(find, load_rgb(sample.image), calls if group in times else 1)
            times.get(group, []).append(seconds)
            for level, quads in found.items():
                pairs.setdefault((group, level), []).append((sample, quads))
    find = _opened(name, None, er)
    times["1080p"] = [_timed(find, np.load(frame), 2 * calls - 1)[1] for frame in frames]
    megabytes = peak_megabytes()

    times[_BARE] = times["1080p"]
    if name in peer.NAMES:
        whole, frame = peer.Peer(name, None), np.load(frames[0])
        whole(frame)
        times[_BARE] = [milliseconds(whole.network, [whole.tensor(frame)], 5) / 1000]
    means = {work: float(np.mean(seconds)) * 1000 for work, seconds in times.items()}
    accuracy = [metric(pairs[group, level]) for group, level, _, metric in ROWS]
    return Measured(accuracy, means, megabytes)


def _opened(name: str, side: int | None, er: Path | None) -> Find:
    if name in peer.NAMES or name in (classical.SWT, classical.ER):
        other = peer.Peer(name, side) if name in peer.NAMES else classical.Classical(name, side, er)
        return lambda image: dict.fromkeys(("line", "word"), other(image))
    detector = Detector(name, "numpy")
    return lambda image: {level: found.quads for level, found in detector.levels(image).items()}


def _timed(find: Find, image: np.ndarray, calls: int) -> tuple[dict[str, np.ndarray], float]:
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        found = find(image)
        seconds.append(time.perf_counter() - start)
    return found, float(np.median(seconds[1:] or seconds))


def _plot(found: dict[str, Measured], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    coverage = [row for row, (_, _, title, _) in enumerate(ROWS) if title == "coverage F"]
    for number, (name, each) in enumerate(found.items()):
        x = np.mean([each.milliseconds[work] for work in _TIMED])
        y, ours = np.mean(np.take(each.accuracy, coverage)), name in MODELS
        axes.scatter(x, y, 70, "#d1307a" if ours else "#555555", "o" if ours else "s")
        side = {"ha": "center", "textcoords": "offset points"}
        axes.annotate(
            f"gpudetect {name}" if ours else name, (x, y), (0, -17 if number % 2 else 9), **side
        )
    axes.set(xscale="log", ylim=(0, 1), ylabel="Coverage F (higher is better)")
    axes.set(xlabel="Milliseconds an image on the CPU (lower is better)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.margins(x=0.18)
    axes.grid(alpha=0.3, which="both")
    figure.savefig(path, dpi=110)
