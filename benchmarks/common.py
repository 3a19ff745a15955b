"""What the benchmarks share: arguments, timing, test frames and tables."""

from __future__ import annotations

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
from joblib import Memory

from gpudetect.io import load_rgb
from gpudetect.model import DEFAULT_MODEL, shipped_models

FULL_HD = 1920, 1080
MODELS = sorted(shipped_models(), key=lambda name: name != DEFAULT_MODEL)


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that takes the folder holding ``train``, ``dev`` and ``media``."""
    made = argparse.ArgumentParser(description=description)
    where = "the folder that holds train, dev and media"
    made.add_argument("data", type=lambda name: Path(name).resolve(), help=where)
    return made


def add_cache_option(made: argparse.ArgumentParser) -> argparse.ArgumentParser:
    """Add ``--cache``, a `joblib.Memory`. A benchmark that fits models keeps them there."""
    made.add_argument(
        "--cache",
        type=partial(Memory, verbose=0),
        default=Memory(None),
        metavar="FOLDER",
        help="keeps the fitted models, so that a second run only tests and times them; "
        "delete it when the training code or the data changes",
    )
    return made


def quietly(*_: object) -> None:
    """A progress callback that shows nothing."""


def machine(*packages: str) -> str:
    """The processor and the versions that matter."""
    info = Path("/proc/cpuinfo")
    names = [s for s in info.read_text().splitlines() if "model name" in s] if info.exists() else []
    cpu = names[0].partition(": ")[2] if names else platform.processor()
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    return f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}"


def milliseconds(work: Callable[..., object], inputs: Sequence[object], rounds: int = 3) -> float:
    """The mean over the inputs of each one's median time, after one call to warm up."""
    work(inputs[0])
    times = np.empty((rounds, len(inputs)))
    for turn in range(rounds):
        for index, given in enumerate(inputs):
            start = time.perf_counter()
            work(given)
            times[turn, index] = time.perf_counter() - start
    return float(np.median(times, axis=0).mean() * 1000)


def command(folder: Path, *line: object) -> float:
    """The seconds that ``gpudetect`` takes in this folder, from start to exit."""
    start, words = time.perf_counter(), [sys.executable, "-m", "gpudetect", *map(str, line)]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def peak_megabytes() -> float:
    """The most memory that this process has held. Linux only: `getrusage` counts its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].partition("kB")[0]) * 1024 / 1e6


def full_hd_frames(data: Path) -> list[np.ndarray]:
    """Real 1080p pictures: five container photographs, and five cuts of the street panorama."""
    frames = [load_rgb(path) for path in sorted((data / "dev/containers").glob("*.jpg"))[::2]]
    panorama, (width, height) = load_rgb(data / "media/panorama/amsterdam.jpg"), FULL_HD
    lefts = np.linspace(0, panorama.shape[1] - width, 5).astype(int)
    return frames + [panorama[1400 : 1400 + height, x : x + width].copy() for x in lefts]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table in Markdown, each row as it comes."""
    print(f"\n{title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
