"""``gpudetect detect``."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, say
from gpudetect.cli.faults import Faults
from gpudetect.cli.meter import ProgressMeter, progress_meter
from gpudetect.cli.saving import Saver
from gpudetect.cli.signals import stop_on_signal
from gpudetect.detections import Level
from gpudetect.io.errors import OutputError
from gpudetect.io.names import frame_stem, output_stems, page_stem
from gpudetect.io.pdf.units import check_dpi
from gpudetect.io.roi import check_roi
from gpudetect.video.pictures import Ended
from gpudetect.video.sources import Input, resolve
from gpudetect.writers import Failure, Format, Outcome, Result, write
from gpudetect.writers.results import successes

if TYPE_CHECKING:
    from gpudetect.cli.truth import CocoTruth
    from gpudetect.video.stream import Stream


def detect(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...", help="Images, PDFs, videos, folders, URLs or camera numbers."
        ),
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
    dpi: options.Dpi = None,
    form: Annotated[
        Format,
        Option("--format", "-f", metavar="FORMAT", help=f"One of {', '.join(get_args(Format))}."),
    ] = "jsonl",
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write to this file, or for icdar and yolo this folder."),
    ] = None,
    truth: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="With --format coco: write a list of results with the ids of this COCO data set.",
        ),
    ] = None,
    category: Annotated[
        str | None,
        Option(metavar="NAME", help="The category of --truth that is text, if it has several."),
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
    """Find the text in images, PDFs, videos and live streams, and print or save its boxes."""
    from gpudetect.video.stream import Stream

    check_roi(roi, "--roi")
    check_dpi(dpi, "--dpi")
    output = None if output in (Path("-"), Path("/dev/stdout")) else output
    if tracks and os.path.realpath(tracks) == os.path.realpath(output or "/dev/stdout"):
        raise ValueError("--tracks and --output must be different files")
    if (truth and form != "coco") or (category and not truth):
        raise ValueError("--truth goes with --format coco, and --category with --truth")
    folders = [folder for folder in (draw, crops) if folder]
    inputs = resolve(sources, skip=folders, dpi=dpi)
    names = [origin.name for origin in inputs]
    coco = _read_truth(truth, names, category) if truth else None
    files = [origin.location for origin in inputs if not origin.may_be_live]
    outputs = options.protected_outputs(
        [*files, truth] if truth else files, model, live=any(map(_cannot_be_repeated, inputs))
    )
    detector = options.open_detector(model, backend, threshold, gamma, heights)
    images = bool(folders or tracks)
    stream = Stream(detector, inputs, level, roi, stride, reconnect, images, threaded=True)
    faults = Faults(stream.stop)
    with (
        stop_on_signal(stream.stop),
        Saver(outputs, faults, draw, crops, tracks) as saver,
        progress_meter(
            "Detecting", inputs, shown=output is not None or not sys.stdout.isatty()
        ) as progress,
        closing(_outcomes(stream, saver, progress, faults)) as outcomes,
    ):
        write(
            _in_truth(outcomes, coco, faults) if coco else outcomes,
            form,
            output,
            outputs,
            video=any(origin.kind != "image" for origin in inputs),
            sources=names,
            truth=coco.ids if coco else None,
            guard=faults.reported_for,
        )
    if faults.disk:
        raise OutputError("stopped by that disk: the results so far are kept")
    if faults.any:
        raise typer.Exit(INPUT_FAILED)


def _cannot_be_repeated(origin: Input) -> bool:
    """Whether it is a camera, a URL, or a video from a named pipe."""
    return origin.may_be_live or (origin.kind == "video" and origin.location.is_fifo())


def _read_truth(path: Path, sources: list[str], category: str | None) -> CocoTruth:
    from gpudetect.cli.truth import CocoTruth

    return CocoTruth(path, sources, category)


def _in_truth(outcomes: Iterable[Outcome], truth: CocoTruth, faults: Faults) -> Iterator[Result]:
    """Yield the results that belong to an image of the truth, and report the others."""
    for result in successes(outcomes):
        if cause := truth.mismatch(result.source, result.found):
            faults.report(result.source, cause)
        else:
            yield result


def _outcomes(
    stream: Stream, saver: Saver, progress: ProgressMeter, faults: Faults
) -> Generator[Outcome, None, None]:
    """Yield the stream's results and failures, while saving pictures and showing progress."""
    stems = output_stems([origin.file for origin in stream.inputs])
    stem_of = dict(zip(stream.inputs, stems, strict=True))
    with closing(stream.events()) as events:
        for event in events:
            if isinstance(event, Ended):
                origin = event.origin
                saver.end(origin)
                if summary := progress.end(origin):
                    say(f"{origin.name}: {summary}")
                if event.error:
                    faults.report(origin.name, event.cause)
                    yield Failure(origin.name, event.cause)
                elif event.damage:  # The stream has logged it.
                    faults.any = True
                    yield Failure(origin.name, str(event.damage))
                continue
            found, origin = event.found, event.picture.origin
            stem = frame_stem(page_stem(stem_of[origin], found.page), found.frame)
            try:
                yield Result(origin.name, stem, found, found.page)
            finally:  # Even if the result could not be written.
                saver.add(event, stem_of[origin], stem)
            if found.frame is not None:
                progress.frame(origin, event.picture.share, found.dropped)
