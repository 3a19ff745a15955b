"""``gpudetect detect``."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, get_args

import numpy as np
import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, progress, say
from gpudetect.cli.threads import ordered_map
from gpudetect.detections import Detections, Level
from gpudetect.io import ImageError, read_pages
from gpudetect.io.errors import OutputError
from gpudetect.io.listing import Source, list_images
from gpudetect.io.names import output_stems, page_stem
from gpudetect.io.outputs import Outputs
from gpudetect.io.writers import Failure, Format, Outcome, Result, write


def detect(
    sources: Annotated[
        list[Path],
        Argument(metavar="SOURCE...", help="Image files, and folders of them.", readable=False),
    ],
    model: options.Model = None,
    backend: options.Backend = "auto",
    level: Annotated[Level, Option(help="What a box holds.")] = "line",
    threshold: options.Threshold = None,
    gamma: options.Gamma = None,
    heights: options.Heights = None,
    roi: Annotated[
        tuple[int, int, int, int] | None,
        Option(metavar="X0 Y0 X1 Y1", help="The part of each image to search, in pixels."),
    ] = None,
    form: Annotated[
        Format,
        Option("--format", "-f", metavar="FORMAT", help=f"One of {', '.join(get_args(Format))}."),
    ] = "jsonl",
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A file instead of stdout; for icdar and yolo, a folder."),
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save each image here with its boxes outlined.")
    ] = None,
    crops: Annotated[
        Path | None, Option(metavar="DIR", help="Save each box here, cut out and straightened.")
    ] = None,
) -> None:
    """Find the text in images, and print or save its boxes."""
    if roi and (roi[0] >= roi[2] or roi[1] >= roi[3]):
        raise ValueError(f"--roi must be left, top, right and bottom, not {roi}")
    output = None if output in (Path("-"), Path("/dev/stdout")) else output
    folders = [folder for folder in (draw, crops) if folder]
    files = list(list_images(sources, skip=folders))
    outputs = options.outputs_sparing([file.path for file in files], model)
    detector = options.open_detector(model, backend, threshold, gamma, heights)
    for folder in folders:
        outputs.folder(folder)
    job = _Job(partial(detector, level=level, roi=roi), outputs, draw, crops)
    failures = []

    def outcomes() -> Generator[Outcome, None, None]:
        with closing(ordered_map(job, zip(files, output_stems(files), strict=True))) as done:
            shown = output is not None or not sys.stdout.isatty()
            for of_file in progress(done, len(files), "Detecting", shown=shown):
                for outcome in of_file:
                    if isinstance(outcome, Failure):
                        failures.append(outcome)
                        say(f"{outcome.source}: {outcome.error}")
                    yield outcome

    with closing(outcomes()) as stream:
        write(stream, form, output, outputs)
    if failures:
        raise typer.Exit(INPUT_FAILED)


@dataclass(frozen=True)
class _Job:
    """Everything that is done for one file."""

    detect: Callable[[np.ndarray], Detections]
    outputs: Outputs
    draw: Path | None
    crops: Path | None

    def __call__(self, task: tuple[Source, Path]) -> list[Outcome]:
        path, stem = task[0].path, task[1]
        outcomes: list[Outcome] = []
        try:
            for frame, page in read_pages(path):
                result = Result(str(path), page_stem(stem, page), self.detect(frame.pixels), page)
                outcomes.append(result)
                self._save_pictures(result, frame.pixels)
        except OutputError:
            raise
        except (ValueError, MemoryError) as error:
            outcomes.append(Failure(str(path), _cause(error, path)))
        return outcomes

    def _save_pictures(self, result: Result, pixels: np.ndarray) -> None:
        if self.draw:
            self.outputs.picture(self.draw / f"{result.stem}_boxes.png", result.found.draw(pixels))
        if self.crops:
            for index, crop in enumerate(result.found.crops(pixels)):
                self.outputs.picture(self.crops / f"{result.stem}_{index:04}.png", crop)


def _cause(error: Exception, path: Path) -> str:
    if isinstance(error, ImageError) and isinstance(error.__cause__, IsADirectoryError):
        return "no images in this folder"
    return str(error).removeprefix(f"{path}: ") or "not enough memory"
