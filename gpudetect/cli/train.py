"""``gpudetect train``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import say, steps

if TYPE_CHECKING:
    from gpudetect.model import Model
    from gpudetect.training.driver import Source

Folders = list[Path] | None


def train(
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    datasets: Annotated[
        Folders, Argument(metavar="DATASET...", help="Sets in which all text has boxes.")
    ] = None,
    partial: Annotated[
        Folders, Option(metavar="DATASET", help="A set in which only some text has boxes.")
    ] = None,
    loose: Annotated[
        Folders, Option(metavar="DATASET", help="A partial set with roomy boxes, such as plates.")
    ] = None,
    model: options.Model = None,
    fresh: Annotated[
        Literal["scene", "fabrizio", "zini"] | None,
        Option(help="Fit by this recipe from nothing, instead of tuning a model."),
    ] = None,
    architecture: Annotated[
        Literal["single", "cascade", "pairs", "combined"] | None,
        Option(help="For --fresh zini: how its classifiers are arranged. Default: combined."),
    ] = None,
    kernel: Annotated[
        Literal["gaussian", "linear"] | None, Option(help="For --fresh zini. Default: gaussian.")
    ] = None,
    hit_rate: Annotated[
        float | None,
        Option(min=0.5, max=1, help="For --fresh zini: what a layer passes. Default: 0.995."),
    ] = None,
    fonts: Annotated[
        Folders, Option(metavar="DIR", help="Also learn from invented text in these typefaces.")
    ] = None,
    views: Annotated[int, Option(min=0, help="Variations made of each photograph.")] = 8,
    keep: Annotated[
        float,
        Option(min=0, max=1, help="The starting weights' share in the result, against forgetting."),
    ] = 0,
    every: Annotated[
        bool,
        Option(
            "--all", help="Set nothing aside: learn from every photograph, and print no scores."
        ),
    ] = False,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Tune a model on labelled photographs, and score it on some that were set aside."""
    from gpudetect.evaluation.datasets import load_dataset
    from gpudetect.model import DEFAULT_MODEL, Model
    from gpudetect.training import driver
    from gpudetect.training.zini import Design

    if fresh and (model or keep):
        raise ValueError("--fresh starts from no model: leave out --model and --keep")
    if every and fresh == "scene":
        raise ValueError("a fresh scene is calibrated on photographs set aside: leave out --all")
    kinds = (datasets, (True, False)), (partial, (False, False)), (loose, (False, True))
    named = [(path, kind) for paths, kind in kinds for path in paths or ()]
    if not named:
        raise ValueError("name a labelled set to learn from")
    choices: dict[str, Any] = {"architecture": architecture, "kernel": kernel, "hit_rate": hit_rate}
    choices = {name: value for name, value in choices.items() if value}
    if choices and fresh != "zini":
        raise ValueError("--architecture, --kernel and --hit-rate go with --fresh zini")
    start = Design(**choices) if fresh == "zini" else fresh or Model.load(model or DEFAULT_MODEL)
    sources = [driver.Source(load_dataset(path), *kind) for path, kind in named]
    learnt, unseen = (sources, []) if every else driver.set_aside(sources, seed)
    inputs = [sample.image for source in sources for sample in source.samples]
    # The file is opened first, so that a bad destination is found before the work and not after.
    with options.outputs_sparing(inputs, model).open(output) as file, steps() as progress:
        trained = driver.train(
            learnt,
            unseen,
            start,
            views=views,
            fonts=tuple(fonts or ()),
            seed=seed,
            progress=progress,
            keep=keep,
        )
        trained.save(file)
    say(f"wrote {output}")
    if every:
        return
    models = {"before": start, "after": trained} if isinstance(start, Model) else {"after": trained}
    _print_scores({str(path): part for (path, _), part in zip(named, unseen, strict=True)}, models)


def _print_scores(unseen: dict[str, Source], models: dict[str, Model]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table

    from gpudetect.detector import Detector
    from gpudetect.evaluation import metrics

    table = Table("set aside from", "images", "lines", *models, box=SIMPLE_HEAD)
    for name, source in unseen.items():
        if not source.samples:
            say(f"{name}: too few images to set any aside")
            continue
        runs = [
            [(sample, Detector(model)(sample.image).quads) for sample in source.samples]
            for model in models.values()
        ]
        rows = {"boxes an image": [metrics.boxes_per_image(run) for run in runs]}
        if any(len(sample.quads) for sample in source.samples):
            scores = [metrics.coverage(run) for run in runs]
            rows["coverage recall"] = [score.recall for score in scores]
            if source.complete:
                rows["coverage precision"] = [score.precision for score in scores]
        for title, values in rows.items():
            table.add_row(name, str(len(source.samples)), title, *(f"{v:.3f}" for v in values))
    Console(markup=False, highlight=False).print(table)
