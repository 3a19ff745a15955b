"""Accuracy, time and peak memory beside PP-OCR and OpenCV's detectors, from the same calls.

Each detector has a process of its own and all the cores. They take turns at every image, so that a
slow spell of the machine falls on all of them.
"""

from __future__ import annotations

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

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
    ("no-text", "line", "boxes per image", metrics.boxes_per_image),
]
SETS = list(dict.fromkeys(row[0] for row in ROWS))
_TIMED = "icdar2003", "icdar2015"
_BARE = "1080p, PP-OCR's network alone"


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
    found = _measure(names, given.data, given.er)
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


def _measure(names: list[str], data: Path, er: Path | None) -> dict[str, Measured]:
    pairs: dict[str, dict] = {name: {} for name in names}
    times: dict[str, dict] = {name: {work: [] for work in (*_TIMED, "1080p")} for name in names}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in names}

        def in_turn(work: Callable, *arguments: object) -> Iterator[tuple[str, Any]]:
            for name, process in processes.items():
                yield name, process.submit(work, name, *arguments).result()

        for group in SETS:
            for sample in load_dataset(data / "dev" / group):
                repeats = int(group in _TIMED)
                for name, (found, seconds) in in_turn(
                    _timed, peer.USUAL_SIDE, er, sample.image, repeats
                ):
                    times[name].get(group, []).append(seconds)
                    for level, quads in found.items():
                        pairs[name].setdefault((group, level), []).append((sample, quads))
        # They are handed over as files, so that one at a time counts toward the peak.
        file, bare = Path(folder) / "frame.npy", {name: [] for name in names}
        for frame in full_hd_frames(data):
            np.save(file, frame)
            for name, (_, seconds) in in_turn(_timed, None, er, file, 3):
                times[name]["1080p"].append(seconds)
        megabytes = dict(in_turn(_peak))
        for frame in full_hd_frames(data):
            np.save(file, frame)
            for name, seconds in in_turn(_bare, er, file):
                bare[name].append(seconds)
    return {
        name: Measured(
            [metric(pairs[name][group, level]) for group, level, _, metric in ROWS],
            {
                work: 1000 * float(np.mean(t))
                for work, t in (times[name] | {_BARE: bare[name]}).items()
            },
            megabytes[name],
        )
        for name in names
    }


@lru_cache(1)
def _opened(name: str, side: int | None, er: Path | None) -> Any:
    if name in peer.NAMES:
        return peer.Peer(name, side)
    return Detector(name, "numpy") if name in MODELS else classical.Classical(name, side, er)


def _timed(
    name: str, side: int | None, er: Path | None, file: Path, repeats: int
) -> tuple[dict[str, np.ndarray], float]:
    """Quads by level, and the median seconds of the calls after a first, if there are any."""
    detector, seconds = _opened(name, side, er), []
    image = np.load(file) if file.suffix == ".npy" else load_rgb(file)
    for _ in range(1 if isinstance(detector, classical.Classical) else 1 + repeats):
        start = time.perf_counter()
        if name in MODELS:
            found = {level: each.quads for level, each in detector.levels(image).items()}
        else:
            found = dict.fromkeys(("line", "word"), detector(image))
        seconds.append(time.perf_counter() - start)
    return found, float(np.median(seconds[1:] or seconds))


def _bare(name: str, er: Path | None, file: Path) -> float:
    """The seconds of a PP-OCR's network alone, or of all of any other detector."""
    if name not in peer.NAMES:
        return _timed(name, None, er, file, 3)[1]
    whole = _opened(name, None, er)
    return milliseconds(whole.network, [whole.tensor(np.load(file))], 3) / 1000


def _peak(_name: str) -> float:
    return peak_megabytes()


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
    axes.set(xlabel="Milliseconds per image on the CPU (lower is better)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.margins(x=0.18)
    axes.grid(alpha=0.3, which="both")
    figure.savefig(path, dpi=110)
