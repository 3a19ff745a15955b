"""The options that several commands share, and the detector that they describe."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpudetect.io.outputs import Outputs

if TYPE_CHECKING:
    from gpudetect.detector import Detector

Model = Annotated[
    str | None,
    Option("--model", "-m", help="A shipped model's name, or a model file. See: gpudetect info"),
]
Backend = Annotated[
    str,
    Option(metavar="NAME", help="Where the work runs: auto, numpy, cuda, or cuda:N for GPU N."),
]
Threshold = Annotated[
    float | None,
    Option(help="The minimum score of a line of text, from 0 to 1. Default: the model's own."),
]
Gamma = Annotated[
    float | None,
    Option(help="The camera's gamma, if known: 1 for linear sensors, about 2.2 for photographs."),
]
Heights = Annotated[
    tuple[float, float] | None,
    Option(metavar="MIN MAX", help="Find only text whose height in pixels is in this range."),
]
Roi = Annotated[
    tuple[int, int, int, int] | None,
    Option(metavar="X0 Y0 X1 Y1", help="The part of each image to search, in pixels."),
]
Dpi = Annotated[
    float | None,
    Option(help="The resolution for PDF pages. Default: 200, and for a scanned page its own."),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def new_detector(
    model: str | None,
    backend: str,
    threshold: float | None,
    gamma: float | None,
    heights: tuple[float, float] | None,
) -> Detector:
    """Build the detector without opening its backend."""
    from gpudetect.detector import Detector
    from gpudetect.model import DEFAULT_MODEL

    name = DEFAULT_MODEL if model is None else model
    return Detector(name, backend, threshold=threshold, gamma=gamma, heights=heights)


def open_detector(
    model: str | None,
    backend: str,
    threshold: float | None = None,
    gamma: float | None = None,
    heights: tuple[float, float] | None = None,
) -> Detector:
    """Build the detector and open its backend, so that a bad one fails before any work."""
    from gpudetect.backend.jit import load_without_blas

    detector = new_detector(model, backend, threshold, gamma, heights)
    _ = detector.backend
    load_without_blas()
    return detector


def protected_outputs(inputs: Iterable[Path], model: str | None, *, live: bool = False) -> Outputs:
    """Return an `Outputs` that refuses to overwrite the inputs or the model file."""
    return Outputs([*inputs, Path(model)] if model else inputs, live=live)
