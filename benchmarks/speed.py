"""Speed on the CPU beside PP-OCR: whole calls, each stage, start-up, and a very large image."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import peer
from benchmarks.common import (
    FULL_HD,
    MODELS,
    full_hd_frames,
    machine,
    milliseconds,
    parser,
    print_table,
)
from benchmarks.stages import stage_times
from gpudetect import Detector
from gpudetect.demo import sample
from gpudetect.io import load_rgb
from gpudetect.model import DEFAULT_MODEL


def main() -> None:
    """Print the tables."""
    data = parser(__doc__).parse_args().data
    print(machine(*peer.PACKAGES))
    detectors = {name: Detector(name, "numpy") for name in MODELS}
    frames = full_hd_frames(data)
    work = {
        name: (
            [load_rgb(path) for path in sorted((data / "dev" / name).glob("*.jpg"))],
            peer.USUAL_SIDE,
        )
        for name in ("icdar2003", "icdar2015")
    } | {"1080p": (frames, None)}

    rows, fastest_peer = [], {}
    for name, (images, side) in work.items():
        ours = [milliseconds(detector, images) for detector in detectors.values()]
        peers = [peer.Peer(model, side) for model in peer.NAMES]
        theirs = [milliseconds(each, images, 2) for each in peers]
        fastest_peer[name] = min(theirs)
        bare = peers[int(np.argmin(theirs))]
        theirs.append(milliseconds(bare.network, [bare.tensor(image) for image in images], 2))
        rows.append(
            [name, *(f"{t:.1f}" for t in ours + theirs), f"{fastest_peer[name] / ours[0]:.1f}x"]
        )
    header = [
        "Images",
        *detectors,
        *peer.NAMES,
        "Faster network alone",
        f"Faster peer / {DEFAULT_MODEL}",
    ]
    print_table("Milliseconds an image, from decoded pixels to boxes", header, rows)

    for name, detector in detectors.items():
        times = stage_times(detector, frames, 5)
        rows = [
            [stage, f"{t:.1f}", f"{t / fastest_peer['1080p']:.1%}"] for stage, t in times.items()
        ]
        print_table(
            f"Stages of {name} at 1080p", ["Stage", "ms", "Of the faster peer's time"], rows
        )

    _scaling(detectors[DEFAULT_MODEL], frames, load_rgb(data / "media/panorama/amsterdam.jpg"))
    _command_line(data)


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


def _command_line(data: Path) -> None:
    def detect(source: object) -> None:
        command = [sys.executable, "-m", "gpudetect", "detect", str(source), "--backend", "numpy"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder) / "small.jpg"
        Image.fromarray(sample()[0]).reduce(2).save(small)
        rows = [["one small image", f"{milliseconds(detect, [small], 7) / 1000:.2f}"]]
    rows.append(
        ["dev/icdar2015, 100 files", f"{milliseconds(detect, [data / 'dev/icdar2015']) / 1000:.2f}"]
    )
    print_table("gpudetect detect, from start to exit", ["Input", "Seconds"], rows)


if __name__ == "__main__":
    main()
