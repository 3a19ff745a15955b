"""``gpudetect detect``."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Generator
from contextlib import closing
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, SIGNALLED, say, stopping
from gpudetect.cli.meter import Meter, meter
from gpudetect.cli.saving import Saver
from gpudetect.detections import Level
from gpudetect.io.names import frame_stem, output_stems, page_stem
from gpudetect.io.writers import Failure, Format, Outcome, Result, write
from gpudetect.video.pictures import Ended
from gpudetect.video.sources import resolve

if TYPE_CHECKING:
    from gpudetect.video.stream import Stream


def detect(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Images, videos, folders, URLs and cameras' numbers."),
    ],
    model: options.Model = None,
    backend: options.Backend = "auto",
    level: Annotated[Level, Option(help="What a box holds.")] = "line",
    threshold: options.Threshold = None,
    gamma: options.Gamma = None,
    heights: options.Heights = None,
    roi: options.Roi = None,
    form: Annotated[
        Format,
        Option("--format", "-f", metavar="FORMAT", help=f"One of {', '.join(get_args(Format))}."),
    ] = "jsonl",
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A file instead of stdout; for icdar and yolo, a folder."),
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save each image or video here with its boxes.")
    ] = None,
    crops: Annotated[
        Path | None, Option(metavar="DIR", help="Save each box here, cut out and straightened.")
    ] = None,
    tracks: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save a record for each track. --crops then saves one each."),
    ] = None,
    stride: Annotated[int, Option(metavar="N", help="Take every Nth frame of a video.")] = 1,
    reconnect: Annotated[
        float, Option(metavar="SECONDS", help="How long to wait for a live source that breaks.")
    ] = inf,
) -> None:
    """Find the text in images, videos and live streams, and print or save its boxes."""
    from gpudetect.detector import check_roi
    from gpudetect.video.stream import Stream

    check_roi(roi, "--roi")
    output = None if output in (Path("-"), Path("/dev/stdout")) else output
    if tracks and os.path.realpath(tracks) == os.path.realpath(output or "/dev/stdout"):
        raise ValueError("--tracks and --output must be different files")
    folders = [folder for folder in (draw, crops) if folder]
    inputs = resolve(sources, skip=folders)
    files = [origin.location for origin in inputs if not origin.may_be_live]
    outputs = options.outputs_sparing(files, model)
    detector = options.open_detector(model, backend, threshold, gamma, heights)
    stream = Stream(detector, inputs, level, roi, stride, reconnect, bool(folders or tracks))
    video = any(origin.kind != "image" for origin in inputs)
    failures: list[Failure] = []
    with (
        stopping(stream.stop) as signals,
        Saver(outputs, draw, crops, tracks) as saver,
        meter("Detecting", inputs, shown=output is not None or not sys.stdout.isatty()) as progress,
        closing(_outcomes(stream, saver, progress, failures)) as outcomes,
    ):
        try:
            write(outcomes, form, output, outputs, video=video)
        except BrokenPipeError:
            # Ctrl-C also ends the reader in a pipeline. The files are still finished.
            stream.stop.set()
            deque(outcomes, maxlen=0)
            saver.close()
            raise
    if signals:
        raise typer.Exit(SIGNALLED + signals[0])
    if failures:
        raise typer.Exit(INPUT_FAILED)


def _outcomes(
    stream: Stream, saver: Saver, progress: Meter, failures: list[Failure]
) -> Generator[Outcome, None, None]:
    """The stream for the writers, saving and reporting on the way."""
    stems = output_stems([origin.file for origin in stream.inputs])
    stem_of = dict(zip(stream.inputs, stems, strict=True))
    with closing(stream.events()) as events:
        for event in events:
            if isinstance(event, Ended):
                origin = event.origin
                saver.end(origin, stem_of[origin])
                if summary := progress.end(origin):
                    say(f"{origin.name}: {summary}")
                if event.error:
                    say(str(event.error))
                    failures.append(Failure(origin.name, event.cause))
                    yield failures[-1]
                continue
            found, origin = event.found, event.picture.origin
            stem = frame_stem(page_stem(stem_of[origin], found.page), found.frame)
            yield Result(origin.name, stem, found, found.page)
            saver.add(event, stem_of[origin], stem)
            if found.frame is not None:
                progress.frame(origin, event.picture.share, found.dropped)
