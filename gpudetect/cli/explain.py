"""``gpudetect explain``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import say
from gpudetect.io import load_frame


def explain(
    image: Annotated[Path, Argument(help="An image file.", readable=False)],
    output: Annotated[Path, Option("--output", "-o", help="The picture to write: PNG or JPEG.")],
    model: options.Model = None,
    backend: options.Backend = "auto",
    threshold: options.Threshold = None,
    gamma: options.Gamma = None,
    heights: options.Heights = None,
) -> None:
    """Draw the candidates that each stage of the detector kept and dropped in one image."""
    from gpudetect.viz.explain import explain as draw_stages

    detector = options.open_detector(model, backend, threshold, gamma, heights)
    pixels = load_frame(image).pixels
    trace = detector.trace(pixels)
    lines, words = trace.found["line"].quads, trace.found["word"].quads
    sheet = draw_stages(pixels, trace.polarity, trace.stages, lines, words)
    options.protected_outputs([image], model).save_picture(output, sheet)
    say(f"wrote {output}")
