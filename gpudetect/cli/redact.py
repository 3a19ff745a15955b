"""``gpudetect redact``."""

from __future__ import annotations

from contextlib import closing
from typing import Annotated

import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, say
from gpudetect.cli.meter import meter
from gpudetect.redaction.settings import PADDING, QUALITY, THRESHOLD, Redaction, Style


def redact(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Images, videos, and folders of them.")
    ],
    output: Annotated[
        str,
        Option("--output", "-o", metavar="PATH", help="A file for one file. Otherwise a folder."),
    ],
    style: Annotated[Style, Option(help="What takes the place of the text.")] = "fill",
    padding: Annotated[
        float, Option(help="Added above and below each box, in its heights. The ends get more.")
    ] = PADDING,
    quality: Annotated[int, Option(help="From 1 to 100, for video and lossy images.")] = QUALITY,
    keep_metadata: Annotated[
        bool, Option("--keep-metadata", help="Keep the GPS, camera and panorama tags.")
    ] = False,
    threshold: Annotated[
        float, Option(help="The least score of a line to hide, from 0 to 1.")
    ] = THRESHOLD,
    model: options.Model = None,
    backend: options.Backend = "auto",
    gamma: options.Gamma = None,
) -> None:
    """Write copies of images and videos in which the text cannot be read."""
    from gpudetect.redaction.files import Redactor, plan
    from gpudetect.redaction.finding import permissive

    how = Redaction(style, padding, quality, keep_metadata)
    tasks = plan(sources, output)
    outputs = options.outputs_sparing([task.origin.location for task in tasks], model)
    detector = permissive(options.open_detector(model, backend, gamma=gamma), threshold)
    failed = False
    with (
        meter("Redacting", [task.origin for task in tasks]) as progress,
        closing(Redactor(detector, how, outputs, progress.frame).run(tasks)) as ends,
    ):
        for end in ends:
            progress.end(end.origin)
            if end.error:
                failed = True
                say(str(end.error))
    if failed:
        raise typer.Exit(INPUT_FAILED)
