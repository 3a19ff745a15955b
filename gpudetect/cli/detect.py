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
from gpudetect.cli.console import INPUT_FAILED, SIGNAL_EXIT_BASE, say, stop_on_signal
from gpudetect.cli.meter import ProgressMeter, progress_meter
from gpudetect.cli.saving import Saver
from gpudetect.detections import Level
from gpudetect.io.names import frame_stem, output_stems, page_stem
from gpudetect.io.roi import check_roi
from gpudetect.video.pictures import Ended
from gpudetect.video.sources import resolve
from gpudetect.writers import Failure, Format, Outcome, Result, write

if TYPE_CHECKING:
    from gpudetect.video.stream import Stream


def detect(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Images, videos, folders, URLs or camera numbers."),
    ],
    model: options.Model = None,
    backend: options.Backend = "auto",
    level: Annotated[
        Level, Option(help="Whether each box is a line, a word or a character.")
    ] = "line",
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
        Option("--output", "-o", help="Write to this file, or for icdar and yolo this folder."),
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save each image or video here with its boxes.")
    ] = None,
    crops: Annotated[
        Path | None, Option(metavar="DIR", help="Save each box here, cut out and straightened.")
    ] = None,
    tracks: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save a JSON line for each piece of text tracked through a video. "
            "--crops then saves only its sharpest crop.",
        ),
    ] = None,
    stride: Annotated[int, Option(metavar="N", help="Take every Nth frame of a video.")] = 1,
    reconnect: Annotated[
        float,
        Option(metavar="SECONDS", help="How long to keep reconnecting to a broken live source."),
    ] = inf,
) -> None:
    """Find the text in images, videos and live streams, and print or save its boxes."""
    from gpudetect.video.stream import Stream

    check_roi(roi, "--roi")
    output = None if output in (Path("-"), Path("/dev/stdout")) else output
    if tracks and os.path.realpath(tracks) == os.path.realpath(output or "/dev/stdout"):
        raise ValueError("--tracks and --output must be different files")
    folders = [folder for folder in (draw, crops) if folder]
    inputs = resolve(sources, skip=folders)
    files = [origin.location for origin in inputs if not origin.may_be_live]
    outputs = options.protected_outputs(files, model)
    detector = options.open_detector(model, backend, threshold, gamma, heights)
    stream = Stream(detector, inputs, level, roi, stride, reconnect, bool(folders or tracks))
    video = any(origin.kind != "image" for origin in inputs)
    failures: list[Failure] = []
    with (
        stop_on_signal(stream.stop) as signals,
        Saver(outputs, draw, crops, tracks) as saver,
        progress_meter(
            "Detecting", inputs, shown=output is not None or not sys.stdout.isatty()
        ) as progress,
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
        raise typer.Exit(SIGNAL_EXIT_BASE + signals[0])
    if failures:
        raise typer.Exit(INPUT_FAILED)


def _outcomes(
    stream: Stream, saver: Saver, progress: ProgressMeter, failures: list[Failure]
) -> Generator[Outcome, None, None]:
    """Yield the stream's results and failures, while saving pictures and showing progress."""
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
