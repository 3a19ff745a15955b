"""``gpudetect redact``."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, say
from gpudetect.cli.meter import progress_meter
from gpudetect.redaction.settings import PADDING, QUALITY, THRESHOLD, RedactionSettings, Style


def redact(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Images, PDFs, videos, and folders of them.")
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
        int, Option(help="The quality of video, PDF and lossy images, from 1 to 100.")
    ] = QUALITY,
    keep_metadata: Annotated[
        bool, Option("--keep-metadata", help="Keep the GPS, camera and panorama tags.")
    ] = False,
    threshold: Annotated[
        float, Option(help="The minimum score of a small line to hide. Larger ones need more.")
    ] = THRESHOLD,
    boxes: Annotated[
        Path | None,
        Option(metavar="FILE", help="Hide the boxes of this jsonl file, and detect nothing."),
    ] = None,
    save_boxes: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the hidden boxes as jsonl, to edit and give to --boxes."),
    ] = None,
    heights: options.Heights = None,
    roi: options.Roi = None,
    dpi: options.Dpi = None,
    model: options.Model = None,
    backend: options.Backend = "auto",
    gamma: options.Gamma = None,
) -> None:
    """Write copies of images, PDFs and videos in which the text cannot be read."""
    from gpudetect.redaction.box_files import BoxFile
    from gpudetect.redaction.files import Redactor, plan_tasks
    from gpudetect.redaction.finding import Finder

    if boxes and (heights or roi):
        raise ValueError("--heights and --roi limit detection, which --boxes replaces")
    settings = RedactionSettings(style, padding, quality, keep_metadata)
    tasks = plan_tasks(sources, output, dpi)
    inputs = [task.origin for task in tasks]
    read = [origin.location for origin in inputs] + ([boxes] if boxes else [])
    outputs = options.protected_outputs(read, model)
    source = (
        BoxFile(boxes, inputs)
        if boxes
        else Finder(options.open_detector(model, backend, None, gamma, heights), threshold, roi)
    )
    failed = False
    with progress_meter("Redacting", inputs) as progress:
        redactor = Redactor(source, settings, outputs, progress.frame, save_boxes)
        with closing(redactor.run(tasks)) as ends:
            for end in ends:
                progress.end(end.origin)
                failed |= bool(end.error)
                if end.error or end.damage:
                    say(str(end.error or f"{end.origin.name}: {end.damage}"))
    for line in redactor.summary.lines():
        say(line)
    if failed:
        raise typer.Exit(INPUT_FAILED)
