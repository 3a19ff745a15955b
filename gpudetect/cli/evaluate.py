"""``gpudetect eval``."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, progress, say
from gpudetect.io import ImageError
from gpudetect.io.outputs import Outputs
from gpudetect.threads import ordered_map

if TYPE_CHECKING:
    from gpudetect.detector import Detector
    from gpudetect.evaluation.datasets import Found, Sample
    from gpudetect.evaluation.report import Run

_WORST_IMAGES = 10
_LEVELS = ("word", "line")


def evaluate(
    dataset: Annotated[Path, Argument(help="A folder of images and labels, or a label file.")],
    model: options.Model = None,
    backend: options.Backend = "auto",
    threshold: options.Threshold = None,
    gamma: options.Gamma = None,
    heights: options.Heights = None,
    results: Annotated[
        Path | None,
        Option(help="Score this file or folder of any detector's results, and run no model."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A folder for the precision-recall plot and worst images."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score detections against labelled images, and show which stage loses text."""
    from gpudetect.evaluation.datasets import load_dataset, load_results
    from gpudetect.evaluation.report import AS_GIVEN, score_run

    if results and (model or gamma or heights):
        raise ValueError("--results runs no model: leave out --model, --gamma and --heights")
    samples = load_dataset(dataset)
    outputs = options.protected_outputs([sample.image for sample in samples], model)
    if output:
        outputs.make_folder(output)
    losses: dict[str, float] = {}
    failed: list[ImageError] = []
    if results:
        run = unfiltered = {AS_GIVEN: load_results(results, samples)}
        if threshold is not None:
            run = {AS_GIVEN: [found.at_least(threshold) for found in unfiltered[AS_GIVEN]]}
    else:
        detector = options.open_detector(model, backend, threshold, gamma, heights)
        threshold = detector.threshold
        run, losses, failed = _detect(detector, samples, "Evaluating")
        for error in failed:
            say(f"{error}; scored as if nothing was found")
        if output:
            unthresholded = options.open_detector(model, backend, 0, gamma, heights)
            unfiltered = _detect(
                unthresholded, samples, "Detecting at threshold 0, for the plot", traced=False
            )[0]

    scores = {
        level: {name: s._asdict() if isinstance(s, tuple) else s for name, s in named.items()}
        for level, named in score_run(samples, run).items()
    }
    report = {
        "dataset": str(dataset),
        "images": len(samples),
        "boxes": sum(int((~sample.ignore).sum()) for sample in samples),
        "failed": len(failed),
        "threshold": threshold,
        "metrics": scores,
        "alive": losses,
    }
    if as_json:
        print(json.dumps(report), flush=True)
    else:
        _print_tables(report)
    if output:
        _save_pictures(samples, run, unfiltered, outputs, output)
    if failed:
        raise typer.Exit(INPUT_FAILED)


def _detect(
    detector: Detector, samples: Sequence[Sample], label: str, *, traced: bool = True
) -> tuple[Run, dict[str, float], list[ImageError]]:
    """Return every sample's words and lines, the loss table if ``traced``, and the failures."""
    from gpudetect.evaluation.datasets import Found
    from gpudetect.evaluation.losses import loss_table, survivors

    def detect_sample(
        sample: Sample,
    ) -> tuple[dict[str, Found], dict[str, np.ndarray], ImageError | None]:
        try:
            trace = detector.trace(sample.image) if traced else None
            levels = trace.found if trace else detector.levels(sample.image)
        except ImageError as error:
            return dict.fromkeys(_LEVELS, Found(np.zeros((0, 4, 2)), np.zeros(0))), {}, error
        found = {str(level): Found(each.quads, each.scores) for level, each in levels.items()}
        return found, survivors(sample, trace.stages) if trace else {}, None

    found, alive, errors = zip(
        *progress(ordered_map(detect_sample, samples), len(samples), label), strict=True
    )
    run = {level: [image[level] for image in found] for level in _LEVELS}
    return run, loss_table(alive), [error for error in errors if error]


def _print_tables(report: dict[str, Any]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    from gpudetect.evaluation.report import METRICS

    def table(names: list[str], numbers: list[str]) -> Table:
        return Table(*names, *(Column(name, justify="right") for name in numbers), box=SIMPLE_HEAD)

    console = Console(markup=False, highlight=False)
    threshold = "" if report["threshold"] is None else f", threshold {report['threshold']:.3g}"
    console.print(f"{report['images']} images, {report['boxes']} true boxes{threshold}")
    scores = table(["metric", "level"], ["precision", "recall", "F or value"])
    for level, named in report["metrics"].items():
        for name, score in named.items():
            values = score.values() if isinstance(score, dict) else (None, None, score)
            cells = ["" if value is None else f"{value:.3f}" for value in values]
            scores.add_row(METRICS[name].title, level, *cells)
    console.print(scores)

    if report["alive"]:
        losses, before = table(["stage"], ["true boxes kept", "change"]), 1.0
        for stage, alive in report["alive"].items():
            losses.add_row(stage, f"{alive:.1%}", f"{alive - before:+.1%}")
            before = alive
        console.print(losses)


def _save_pictures(
    samples: Sequence[Sample], run: Run, unfiltered: Run, outputs: Outputs, folder: Path
) -> None:
    """Save the precision-recall plot of ``unfiltered``, and the worst images of ``run``."""
    from gpudetect.evaluation.plots import draw_comparison, precision_recall_plot, worst_images
    from gpudetect.evaluation.report import AS_GIVEN, curves

    outputs.save_picture(
        folder / "precision-recall.png", precision_recall_plot(curves(samples, unfiltered))
    )
    lines = run.get("line") or run[AS_GIVEN]
    pairs = [(sample, found.quads) for sample, found in zip(samples, lines, strict=True)]
    for rank, pair in enumerate(worst_images(pairs, _WORST_IMAGES), 1):
        try:
            outputs.save_picture(
                folder / f"worst_{rank:02}_{pair[0].image.stem}.png", draw_comparison(pair)
            )
        except ImageError as error:
            say(f"{error}; not drawn")
    say(f"wrote the plot and the worst images to {folder}")
