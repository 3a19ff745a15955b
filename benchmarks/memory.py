"""Peak memory on images made to be costly. Each case runs in its own process, under a cap.

Linux only. The cap is the images' pixels, and for the largest 1 GB and 10 bytes a pixel.
"""

from __future__ import annotations

import argparse
import os
import resource
import runpy
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.common import MODELS, machine, peak_megabytes, print_table
from gpudetect import Detector

PATTERNS = "noise", "checkerboard", "dithered scan"
THIN = 20_000_000
THREADS = 8
_BLOCK = 1000
_LINE, _LABEL_SIZE = "Northern Line trains depart from platform seven", (760, 80)
_LABELS_A_SIDE = 5
_JUST_TOO_COSTLY = 6
"""In megapixels, for a checkerboard."""
_RESERVED = 300_000_000
"""The cap counts what threads' stacks and libraries have mapped but never touch."""


def block(pattern: str) -> np.ndarray:
    """A square of a pattern. Noise is in colour, and the others are grey."""
    if pattern == "noise":
        return np.random.default_rng(0).integers(0, 256, (_BLOCK, _BLOCK, 3), np.uint8)
    if pattern == "small print":
        page = Image.new("L", (_BLOCK, _BLOCK), 255)
        lines = "\n".join([f"{_LINE} " * 4] * (_BLOCK // 14))
        ImageDraw.Draw(page).text((0, 0), lines, 0, ImageFont.load_default(16))
        return np.asarray(page)
    y, x = np.indices((_BLOCK, _BLOCK))
    if pattern == "checkerboard":
        return ((x + y) % 2 * 255).astype(np.uint8)
    shading = (170 + 40 * np.sin(2 * np.pi * x / _BLOCK)).astype(np.uint8)
    return np.asarray(Image.fromarray(shading).convert("1").convert("L"))


def picture(pattern: str, megapixels: float) -> tuple[np.ndarray, np.ndarray]:
    """A square picture with labels of one line each on a grid, and the (N, 4) boxes of the lines.

    The grid has the middle of the picture in it, so seams run across labels and along them.
    """
    side, square = int((megapixels * 1e6) ** 0.5), block(pattern)
    image = np.empty((side, side, *square.shape[2:]), np.uint8)
    for top in range(0, side, _BLOCK):
        for left in range(0, side, _BLOCK):
            image[top : top + _BLOCK, left : left + _BLOCK] = square[: side - top, : side - left]
    label, (width, height) = Image.new("L", _LABEL_SIZE, 255), _LABEL_SIZE
    ImageDraw.Draw(label).text((20, 20), _LINE, 0, ImageFont.load_default(32))
    box = label.point(lambda level: level < 128).getbbox()
    if pattern == "dithered scan":
        label = label.convert("1")
    pixels = np.asarray(label.convert("RGB" if image.ndim == 3 else "L"))
    gaps = min(_LABELS_A_SIDE + 1, side // width)
    centres = np.arange(1, gaps) * side // gaps
    corners = [(x - width // 2, y - height // 2) for x in centres for y in centres]
    for left, top in corners:
        image[top : top + height, left : left + width] = pixels
    return image, np.tile(corners, 2) + box


def lines_found(found: np.ndarray, boxes: np.ndarray) -> str:
    """How many of the boxes are over 60% covered, and how many by one find at an IoU over 0.6."""
    a, b = boxes[:, None], found[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    areas = [(each[..., 2:] - each[..., :2]).prod(axis=2) for each in (a, b)]
    overlap = shared.prod(axis=2) / (sum(areas) - shared.prod(axis=2))
    covered = shared.prod(axis=2).sum(axis=1) > 0.6 * areas[0][:, 0]
    return f"{covered.sum()} of {len(boxes)}, {(overlap > 0.6).any(axis=1).sum()} whole"


def cap(pixels: int, decoded: int) -> None:
    """Make this process fail if it takes much more than it may."""
    limit = decoded + 10**9 + 10 * pixels + _RESERVED
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def detect(model: str, pattern: str, megapixels: float, threads: int = 1) -> tuple[int, str]:
    """Search one array, on each of some threads. Returns its bytes, and the lines found."""
    image, boxes = picture(pattern, megapixels)
    cap(len(image) ** 2, image.nbytes)
    with ThreadPoolExecutor(threads) as pool:
        found = list(pool.map(Detector(model), [image] * threads))
    return image.nbytes, lines_found(found[-1].xyxy, boxes)


def detect_file(model: str, path: Path) -> tuple[int, str]:
    """Read and search a thin grey image."""
    cap(THIN, THIN)
    Detector(model)(path)
    return THIN, ""


def redact(folder: Path, pixels: int) -> tuple[int, str]:
    """Run the command on a folder of grey images, of so many pixels each."""
    decoded = pixels * len(list(folder.iterdir()))
    cap(pixels, decoded)
    sys.argv = ["gpudetect", "redact", str(folder), "--output", f"{folder}-redacted"]
    try:
        runpy.run_module("gpudetect", run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise RuntimeError(f"redact ended with status {end.code}") from None
    return decoded, ""


def _with_peak(case: Callable[..., tuple[int, str]], *arguments: object) -> list[str]:
    decoded, lines = case(*arguments)
    return [f"{decoded / 1e6:.0f}", f"{peak_megabytes() - decoded / 1e6:.0f}", lines]


def measured(case: Callable[..., tuple[int, str]], *arguments: object) -> list[str]:
    """The cells of a case's row, from a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return process.submit(_with_peak, case, *arguments).result()
        except (MemoryError, RuntimeError) as error:
            return ["", f"failed: {error}", ""]


def rows(models: list[str], sizes: list[float], folder: Path) -> Iterator[list[str]]:
    """Every case. Those with several threads use the first model and the first size."""
    for model in models:
        measured(detect, model, "checkerboard", _JUST_TOO_COSTLY)  # Compiling takes memory too.
        for size in sizes:
            for pattern in PATTERNS:
                yield [f"{pattern}, {size:g} MP", model, *measured(detect, model, pattern, size)]
        yield [
            f"small print, {sizes[0]:g} MP",
            model,
            *measured(detect, model, "small print", sizes[0]),
        ]
        for width, height in ((1, THIN), (THIN, 1)):
            path = folder / f"{width}.png"
            Image.fromarray(np.resize(np.uint8([0, 255]), (height, width))).save(path)
            yield [f"{width:,} x {height:,} PNG", model, *measured(detect_file, model, path)]
    name = f"checkerboard, {sizes[0]:g} MP"
    cells = measured(detect, models[0], "checkerboard", sizes[0], THREADS)
    yield [f"{name}, on {THREADS} threads at once", models[0], *cells]
    image, files = picture("checkerboard", sizes[0])[0], folder / "files"
    files.mkdir()
    for number in range(4):
        Image.fromarray(image).save(files / f"{number}.png")
    yield [f"`redact` on 4 files: {name}", "scene", *measured(redact, files, image.size)]


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options.add_argument("--megapixels", nargs="+", type=float, default=[25, 100, 260])
    given = options.parse_args()
    os.environ["GPUDETECT_BACKEND"] = "numpy"
    print(machine())
    header = "Image", "Model", "Decoded, MB", "Peak beyond that, MB", "Lines found"
    with TemporaryDirectory() as scratch:
        table = rows(given.models, given.megapixels, Path(scratch))
        print_table("Peak resident memory of the whole process", header, table)
