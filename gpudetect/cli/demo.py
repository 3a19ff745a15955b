"""``gpudetect demo``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from gpudetect.cli import options
from gpudetect.cli.console import say
from gpudetect.writers import Result, write


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="Where to save the picture with its boxes.")
    ] = Path("gpudetect-demo.png"),
    model: options.Model = None,
    backend: options.Backend = "auto",
) -> None:
    """Detect the text in a built-in street scene, print the boxes and save a picture."""
    from gpudetect.demo import sample

    detector = options.open_detector(model, backend)
    outputs = options.protected_outputs([], model)
    image, _ = sample()
    found = detector(image)
    outputs.save_picture(output, found.draw(image))
    write([Result("demo", Path("demo"), found)], "jsonl", None, outputs)
    say(f"found {len(found)} lines of text on the {detector.backend.name} backend: see {output}")
