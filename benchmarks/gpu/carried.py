"""The files that are carried to a machine with a GPU, in a folder that git ignores."""

from __future__ import annotations

from pathlib import Path
from zipfile import ZipFile

from benchmarks.common import FULL_HD
from gpudetect.io import load_rgb

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDER = CHECKOUT / "scratch/gpu"
PHOTOGRAPHS = FOLDER / "photographs"
PEER = FOLDER / "PP-OCRv4.onnx"
PEER_CHECK = FOLDER / "PP-OCRv4-check.npz"
"""A ``frame``, and the ``output`` that ONNX Runtime gave for it."""
WHEELS = FOLDER / "wheels"
GATHER = "python -m benchmarks.gpu.gather DATA"

_SUFFIXES = ".jpg", ".jpeg", ".png"
_MOST_PHOTOGRAPHS = 32
"""More would take time, and no batch holds them."""


def photographs_in(folder: Path) -> list[Path]:
    """A folder's first photographs by name.

    Raises:
        ValueError: There are none, or one cannot be read or is too small.
    """
    found = sorted(path for path in folder.glob("*") if path.suffix.lower() in _SUFFIXES)
    if not found:
        raise ValueError(f"There are no JPEG or PNG photographs in {folder}")
    for path in found[:_MOST_PHOTOGRAPHS]:
        height, width = load_rgb(path).shape[:2]
        if width < FULL_HD[0] or height < FULL_HD[1]:
            raise ValueError(
                f"{path} is only {width}x{height}. Enlarged to 1080p, it would have too few regions"
            )
    return found[:_MOST_PHOTOGRAPHS]


def unpacked_wheels(scratch: Path) -> list[str]:
    """Unpack each carried wheel under ``scratch``, and return the folders to import from.

    cuCIM's image processing is Python over CuPy, so it needs no more of an installation.
    """
    folders = []
    for wheel in sorted(WHEELS.glob("*.whl")):
        with ZipFile(wheel) as archive:
            archive.extractall(scratch / wheel.stem)
        folders.append(str(scratch / wheel.stem))
    return folders
