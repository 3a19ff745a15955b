"""``gpudetect redact``."""

from __future__ import annotations

from contextlib import closing
from typing import Annotated

import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, say
from gpudetect.cli.meter import progress_meter
from gpudetect.redaction.settings import PADDING, QUALITY, THRESHOLD, RedactionSettings, Style


def redact(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Images, videos, and folders of them.")
    ],
    output: Annotated[
        str,
        Option(
            "--output", "-o", metavar="PATH", help="The output folder, or a file for one input."
        ),
    ],
    style: Annotated[Style, Option(help="How to hide the text. fill paints it black.")] = "fill",
    padding: Annotated[
        float,
        Option(help="The margin above and below each box, in text heights. Its ends get more."),
    ] = PADDING,
    quality: Annotated[
        int, Option(help="The quality of video and lossy images, from 1 to 100.")
    ] = QUALITY,
    keep_metadata: Annotated[
        bool, Option("--keep-metadata", help="Keep the GPS, camera and panorama tags.")
    ] = False,
    threshold: Annotated[
        float, Option(help="The minimum score of a line to hide, from 0 to 1.")
    ] = THRESHOLD,
    model: options.Model = None,
    backend: options.Backend = "auto",
    gamma: options.Gamma = None,
) -> None:
    """Write copies of images and videos in which the text cannot be read."""
    from gpudetect.redaction.detection import high_recall_detector
    from gpudetect.redaction.files import Redactor, plan_tasks

    settings = RedactionSettings(style, padding, quality, keep_metadata)
    tasks = plan_tasks(sources, output)
    outputs = options.protected_outputs([task.origin.location for task in tasks], model)
    detector = high_recall_detector(options.open_detector(model, backend, gamma=gamma), threshold)
    failed = False
    with (
        progress_meter("Redacting", [task.origin for task in tasks]) as progress,
        closing(Redactor(detector, settings, outputs, progress.frame).run(tasks)) as ends,
    ):
        for end in ends:
            progress.end(end.origin)
            if end.error:
                failed = True
                say(str(end.error))
    if failed:
        raise typer.Exit(INPUT_FAILED)
